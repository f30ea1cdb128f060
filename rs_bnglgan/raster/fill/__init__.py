"""Which pixels hold no data: those that a raster marks, and a fill that it does not declare."""
