"""Finds, aligns, splits and reads the pairs that train and score a model."""
