"""``--into``: redraws sites inside a real photo. ``edit.py`` leads, and lists the steps."""
