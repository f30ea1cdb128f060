"""Training: pairs in, a model file out."""
