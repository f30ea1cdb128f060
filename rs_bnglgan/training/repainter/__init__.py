"""Remakes the repainter from invented towns, each drawn in a foreign style and in rsgan's own."""
