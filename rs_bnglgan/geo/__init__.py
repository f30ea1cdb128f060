"""Grids, boxes, lattices and areas: arithmetic only. Nothing here opens a file."""
