"""Grids, chips, and reading and writing rasters. Nothing here imports torch."""
