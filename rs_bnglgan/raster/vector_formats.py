"""Tells vector files from rasters, and which reader each needs. It loads no vector library."""

import re
import sqlite3
import zipfile
from pathlib import Path
from typing import Literal

from ..files import Name, read_sqlite
from .arguments import frame_of

Reader = Literal["gdal", "osm pbf", "osm xml", "osm json", "csv", "parquet"]

SUFFIXES = {".shp", ".geojson", ".geojsonl", ".geojsons", ".fgb", ".gml", ".tab", ".mif", ".dxf"}
SUFFIXES |= {".gdb"}
"""What GDAL reads only as vectors, even within a zip."""

_UNZIPPED = {".json", ".jsonl", ".ndjson", ".topojson", ".shz", ".gdbtable", ".gpx"}
PICTURE_SUFFIXES = {".tif", ".tiff", ".jp2", ".img", ".png", ".jpg", ".jpeg"}
_ENDINGS: dict[Reader, tuple[str, ...]] = {
    "osm pbf": (".pbf",),
    "osm xml": (".osm.gz", ".osm.bz2"),
    "parquet": (".parquet", ".geoparquet"),
    "csv": (".csv", ".tsv"),
}
_HEAD_BYTES = 1 << 16
_OSM_XML = re.compile(rb"<osm[\s>]")
_OSM_JSON = re.compile(rb'[^[]*"elements"\s*:\s*\[')
_XYZ = re.compile(rb"(?:[^\n]*\n)(?:[-+.\deE]+(?:[,;\s]+[-+.\deE]+){2}\s*\n){3}")


def reader_of(path: Path) -> Reader:
    """Overpass names its answers ``interpreter`` or ``export.json``, so those go by content."""
    name = path.name.lower()
    for reader, endings in _ENDINGS.items():
        if name.endswith(endings) and not path.is_dir():
            return reader
    if path.suffix.lower() in ("", ".osm", ".xml", ".json", ".geojson"):
        head = _head(path)
        if _OSM_JSON.match(head):
            return "osm json"
        if name.endswith(".osm") or _OSM_XML.search(head, 0, 1024):
            return "osm xml"
    return "gdal"


def is_vector(name: Name) -> bool:
    """Whether ``name`` is vector data. A GeoPackage or an archive with a raster in it is not."""
    if frame_of(name) is not None:
        return True
    path = Path(name)
    suffix = path.suffix.lower()
    try:
        if suffix == ".gpkg":
            with read_sqlite(path) as database:
                database.execute("PRAGMA writable_schema = ON")  # Opens one that is cut short.
                held = {kind for (kind,) in database.execute("SELECT data_type FROM gpkg_contents")}
            return "features" in held and not held & {"tiles", "2d-gridded-coverage"}
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                held = {Path(member).suffix.lower() for member in archive.namelist()}
            return bool(held & {*SUFFIXES, ".gpkg", ".kml"}) and not held & PICTURE_SUFFIXES
        if suffix == ".kmz":
            with zipfile.ZipFile(path) as archive:
                first = next(each for each in archive.namelist() if each.lower().endswith(".kml"))
                with archive.open(first) as document:
                    return not _is_overlay(document.read(_HEAD_BYTES))
        if suffix == ".kml":
            return not _is_overlay(_head(path))
        if suffix in _ENDINGS["csv"]:
            return not _XYZ.match(_head(path))
        return suffix in SUFFIXES | _UNZIPPED or reader_of(path) != "gdal"
    except (OSError, ValueError, StopIteration, sqlite3.Error, zipfile.BadZipFile):
        return False


def _is_overlay(kml: bytes) -> bool:
    return b"<Placemark" not in kml and (b"<GroundOverlay" in kml or b"<NetworkLink" in kml)


def _head(path: Path) -> bytes:
    if not path.is_file():  # A pipe can be read only once.
        return b""
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:  # Whatever opens it will say why.
        return b""
