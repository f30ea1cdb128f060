"""Draws vector data as a map, by window, in the style that map2sat knows. No torch."""
