"""How GDAL is asked to read an OpenStreetMap file."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

LAYERS = ("lines", "multipolygons")

# GDAL's own list, so that a file and its export to a GeoPackage give one map.
_AREA_KEYS = (
    "aeroway,amenity,boundary,building,craft,geological,historic,landuse,leisure,military,natural,"
    "office,place,shop,sport,tourism,highway=platform,public_transport=platform"
)


def is_extract(path: Path) -> bool:
    return path.suffix.lower() in (".pbf", ".osm")


@contextmanager
def read_options(path: Path, keys: Iterable[str]) -> Iterator[dict[str, object]]:
    """GDAL's options that give the tags ``keys`` as fields, and no others. None for other files."""
    if not is_extract(path):
        yield {}
        return
    lines = [f"closed_ways_are_polygons={_AREA_KEYS}", "attribute_name_laundering=no"]
    fields = ",".join(sorted({key for key in keys if key.isprintable()}))
    for layer in LAYERS:
        lines += [f"[{layer}]", "osm_id=no", "other_tags=no", f"attributes={fields}"]
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "osmconf.ini")
        settings.write_text("\n".join(lines) + "\n", "utf-8")
        # GDAL's fast index needs nodes in order, which editors and Overpass do not keep in XML.
        in_order = "YES" if path.suffix.lower() == ".pbf" else "NO"
        yield {"CONFIG_FILE": str(settings), "USE_CUSTOM_INDEXING": in_order}
