"""The model file, its card, and the starter models."""
