"""Adjoining sheets in a folder run: which they are, and how each sees across its edges."""
