"""Reads vector files. It loads the vector libraries, so import it only when one is given."""

from .layer import FrameLayer, Layer, gdal_name, reading_vectors
from .opening import choose_layers, layers_of, names_of, read_area

__all__ = [
    "FrameLayer",
    "Layer",
    "choose_layers",
    "gdal_name",
    "layers_of",
    "names_of",
    "read_area",
    "reading_vectors",
]
