"""Tells the files that rsgan wrote from a user's own, in a folder that may hold both."""

import os
import sqlite3
from pathlib import Path

import rasterio

from ..files import read_sqlite
from .gdal import GDAL_ERRORS, gdal_session
from .tiles.formats import MARK

TAG_PREFIX = "RSGAN_"
_MOST_TILE_BYTES = 2 << 20

INDEX_NAME = "rsgan_index.gpkg"
"""It lists the scenes of a folder run, and so marks a folder of outputs."""

MARK_NAME = ".rsgan_outputs"
"""It marks a folder that was made for outputs, and has no index."""


class OutputFolder:
    """A folder that a run has written in, or is to write in."""

    def __init__(self, folder: Path) -> None:
        self._made_for_outputs = os.path.lexists(folder / MARK_NAME)
        self._listed = {os.path.abspath(folder / name) for name in _listed_in(folder / INDEX_NAME)}  # noqa: PTH100

    def lists(self, path: Path) -> bool:
        """Whether the index has it as a finished output."""
        return os.path.abspath(path) in self._listed  # noqa: PTH100

    def is_output(self, path: Path) -> bool:
        """By its tags. If it is too damaged to show them, the folder has to vouch for it."""
        if _is_marked_tile(path) or any(key.startswith(TAG_PREFIX) for key in tags_of(path)):
            return True
        return (self._made_for_outputs or self.lists(path)) and not _has_last_pixel(path)


def holds_outputs(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (INDEX_NAME, MARK_NAME))


def tags_of(path: Path) -> dict[str, str]:
    """Empty if it does not open."""
    try:
        with gdal_session(), rasterio.open(path) as dataset:
            return dict(dataset.tags())
    except (*GDAL_ERRORS, UnicodeError):
        return {}


def _is_marked_tile(path: Path) -> bool:
    try:
        is_tile = path.stem.isdigit() and path.stat().st_size < _MOST_TILE_BYTES
        return is_tile and MARK.encode() in path.read_bytes()
    except OSError:
        return False


def _has_last_pixel(path: Path) -> bool:
    try:
        with gdal_session(), rasterio.open(path) as dataset:
            dataset.read(window=[(side - 1, side) for side in dataset.shape])
    except (*GDAL_ERRORS, UnicodeError):
        return False
    return True


def _listed_in(index: Path) -> list[str]:
    try:
        with read_sqlite(index) as database:
            rows = database.execute("SELECT output FROM scenes").fetchall()
    except sqlite3.Error:
        return []
    return [name for (name,) in rows if isinstance(name, str)]
