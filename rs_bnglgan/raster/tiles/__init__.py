"""Web Mercator tiles: pyramids as outputs, and map tiles as sources."""
