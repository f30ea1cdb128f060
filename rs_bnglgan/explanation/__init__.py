"""Grad-CAM, its overlays, and sheets of labelled pictures."""
