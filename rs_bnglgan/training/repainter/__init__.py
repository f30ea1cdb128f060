"""Trains the map reader on invented towns, drawn in many styles."""
