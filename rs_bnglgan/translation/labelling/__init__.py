"""Labelled data: the classes of labels, and the chips of ``rsgan dataset``."""
