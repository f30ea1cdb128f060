"""Metrics, reports and the ablation."""
