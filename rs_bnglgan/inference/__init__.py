"""Runs a model over a scene."""
