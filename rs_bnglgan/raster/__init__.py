"""Reads and writes rasters: bands, masks, mosaics and formats. No torch."""
