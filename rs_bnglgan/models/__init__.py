"""The model file, its card, and the starter models."""

DEFAULT_MODEL = "osm2sat"
