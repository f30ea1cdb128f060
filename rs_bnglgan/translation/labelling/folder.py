"""The folder of a data set: what it may replace, and the files that describe it."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pyogrio
from PIL import Image

from ...errors import OutputError
from ...explanation.sheets import sheet
from ...files import LOCK_NAME, locked, rename_all, scratch_beside, sweep_beside
from ...raster.earlier_outputs import MARK_NAME
from ...raster.folders import looks_like_raster
from ...raster.writer import writing
from .chips import SPLITS
from .painting import IMAGES, LABELS, LAYERS

DESCRIPTION, INDEX, PREVIEW, CREDIT = "dataset.json", "chips.gpkg", "preview.png", "CREDIT.txt"
COCO = "buildings.json"

_ENTRIES = *SPLITS, INDEX, PREVIEW, CREDIT, MARK_NAME, DESCRIPTION
"""In the order in which they appear. The last marks a data set as whole."""

# What a GIS or a file manager leaves where it has looked.
_LITTER = ".aux.xml", ".ovr", ".DS_Store", "Thumbs.db", "desktop.ini"
_SHOWN, _COLUMNS, _PANEL = 12, 3, 256

Row = dict[str, Any]


def check_folder(folder: Path, inputs: Collection[Path], *, overwrite: bool) -> None:
    """It must be new, empty or an earlier data set, with no file of the user's among the chips."""
    if not folder.is_dir():
        if folder.exists() or folder.is_symlink() or looks_like_raster(folder):
            raise OutputError(f"A data set is a folder, so give --out one in place of {folder}.")
        return
    if not (listed := _listed(folder)):
        ignored = (*_LITTER, LOCK_NAME, ".partial", "lost+found")
        if other := next((p for p in folder.iterdir() if not p.name.endswith(ignored)), None):
            raise OutputError(
                f"{folder} is no data set, and holds {other.name}. Give --out an empty folder."
            )
        return
    if not overwrite:
        raise OutputError(f"{folder} holds a data set. Add --overwrite to replace it.")
    entries = [folder.resolve() / name for name in _ENTRIES]
    for path in map(Path.resolve, inputs):
        if any(map(path.is_relative_to, entries)):
            raise OutputError(f"{path} is an input of this run. Choose another --out.")
    for path in (path for split in SPLITS for path in (folder / split).rglob("*")):
        if not (path in listed or path.name.endswith(_LITTER) or path.is_dir()):
            raise OutputError(
                f"{path} is not rsgan's, and would be lost with the data set. Move it, or choose "
                "another --out."
            )


@contextmanager
def building(folder: Path, inputs: Collection[Path], *, overwrite: bool) -> Iterator[Path]:
    """An empty data set to fill, which then moves into ``folder``.

    It is made inside that folder, which may be a mounted disk or somebody's working directory.
    """
    was_there = folder.exists()
    try:
        with locked(folder):
            sweep_beside([folder / DESCRIPTION])
            with scratch_beside(folder / DESCRIPTION) as scratch, writing(folder):
                new, old = scratch / "new", scratch / "old"
                old.mkdir()
                for path in (new / split / layer for split in SPLITS for layer in LAYERS):
                    path.mkdir(parents=True)
                (new / MARK_NAME).touch()
                yield new
                check_folder(folder, inputs, overwrite=overwrite)
                moves = [(folder / name, old / name) for name in reversed(_ENTRIES)]
                rename_all([*moves, *((new / name, folder / name) for name in _ENTRIES)])
    except BaseException:
        with suppress(OSError):
            if not was_there and [path.name for path in folder.iterdir()] in ([], [LOCK_NAME]):
                (folder / LOCK_NAME).unlink(missing_ok=True)
                folder.rmdir()
        raise


def describe(folder: Path, facts: Mapping[str, Any], rows: Sequence[Row]) -> None:
    """Write the description, the credit, the index and the preview. ``rows`` are the index's."""
    (folder / DESCRIPTION).write_text(json.dumps(facts, indent=2) + "\n", "utf-8")
    (folder / CREDIT).write_text(f"{facts['description']}\n\n{facts['credit']}\n", "utf-8")
    options = {"layer": "chips", "geometry_type": "Polygon", "VERSION": "1.2"}
    try:
        pyogrio.write_dataframe(geopandas.GeoDataFrame(rows, crs=4326), folder / INDEX, **options)
    except RuntimeError as error:
        raise OSError(error) from error
    panels = []
    for number in np.unique(np.linspace(0, len(rows) - 1, _SHOWN, dtype=int)):
        split, file = rows[number]["split"], rows[number]["file"]
        pictures = [_thumbnail(folder / split / layer / file) for layer in (IMAGES, LABELS)]
        panels.append((f"{split}: {file}", pictures))
    tags = {"RSGAN_SYNTHETIC": "YES", "RSGAN_CREDIT": facts["credit"]}
    (folder / PREVIEW).write_bytes(sheet(panels, _COLUMNS, tags=tags))


def _thumbnail(path: Path) -> Any:
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB").resize((_PANEL, _PANEL)))


def _listed(folder: Path) -> set[Path]:
    """The files under the splits of an earlier data set. None if there is no such thing."""
    try:
        address = f"{(folder / INDEX).resolve().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as database:
            rows = database.execute("SELECT split, file, sun, haze FROM chips").fetchall()
    except sqlite3.Error:
        return set()
    files = {folder / f"{split}/{layer}/{file}" for split, file, *_ in rows for layer in LAYERS}
    return files | {folder / split / COCO for split in SPLITS}
