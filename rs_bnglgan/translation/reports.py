"""What a run did: the results that the caller gets, and the index of an output folder.

The index is a GeoPackage that lists the scenes, with their footprints.
"""

import io
import os
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from ..errors import OutputError
from ..files import check_replaceable, read_sqlite, write_whole
from ..redaction import redact

Status = Literal["done", "skipped", "outside", "failed"]
Footprint = tuple[tuple[float, float], ...]
"""Longitudes and latitudes around a scene, or none if it has no place on Earth."""

LAYER = "scenes"
_COLUMNS = ("source", "output", "status", "message")


@dataclass(frozen=True)
class Translation:
    """What a finished translation did. ``scale`` is network pixels to a pixel, down and across.

    ``samples`` are all the versions that were written, ``output`` first. An edit of a photo has
    a ``mask`` of the redrawn pixels and, for each VRT, one of the ``patches``. ``band_shares``
    is from ``explain``: how much each source band counted.
    """

    output: Path
    width: int
    height: int
    model: str
    seed: int
    device: str
    scale: tuple[float, float]
    chips: int
    seconds: float
    samples: tuple[Path, ...] = ()
    std: Path | None = None
    gradcam: Path | None = None
    preview: Path | None = None
    heat: Path | None = None
    precision: str = "float32"
    mask: Path | None = None
    patches: tuple[Path, ...] = ()
    labels: Path | None = None
    band_shares: dict[str, float] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class SceneReport:
    """A scene is ``skipped`` if an earlier run finished it, and ``outside`` if not in the area.

    ``source`` is as it was given, so that it can be tried again. A URL's may hold a secret.
    """

    source: str = field(repr=False)
    output: Path | None
    status: Status
    message: str | None
    warnings: tuple[str, ...]
    translation: Translation | None
    footprint: Footprint = field(repr=False)

    @property
    def is_finished(self) -> bool:
        return self.status in ("done", "skipped")


@dataclass(frozen=True)
class ScenesReport:
    """What ``translate_scenes`` did. ``index`` is a GeoPackage of footprints and status."""

    output: Path
    index: Path
    scenes: tuple[SceneReport, ...]
    seconds: float

    @property
    def failed(self) -> list[SceneReport]:
        return [scene for scene in self.scenes if scene.status == "failed"]

    @property
    def counts(self) -> dict[str, int]:
        statuses = [scene.status for scene in self.scenes]
        return {status: statuses.count(status) for status in get_args(Status)}


def check_index(path: Path, *, overwrite: bool) -> None:
    """Each run brings the index up to date, so only somebody else's file is in the way."""
    is_empty = path.is_file() and not path.stat().st_size
    if os.path.lexists(path) and not (overwrite or is_empty or _is_an_index(path)):
        raise OutputError(
            f"{path} exists, and is not just an index. Add --overwrite to replace it."
        )
    check_replaceable(path)


def write_index(path: Path, scenes: Sequence[SceneReport]) -> None:
    """Rows of earlier runs stay for as long as their outputs do."""
    import geopandas
    import pyogrio
    import shapely

    from ..raster.vectors import gdal_name

    rows: list[dict[str, Any]] = [
        {
            "source": _text(scene.source),
            "output": scene.output
            and _text(scene.output.relative_to(path.parent.absolute()).as_posix()),
            "status": scene.status,
            "message": _text(scene.message or " ".join(scene.warnings)) or None,
            "geometry": shapely.Polygon(scene.footprint) if scene.footprint else None,
        }
        for scene in scenes
    ]
    renewed = {row[key] for row in rows for key in ("source", "output")}
    earlier = pyogrio.read_dataframe(gdal_name(path)) if _is_an_index(path) else None
    for row in () if earlier is None else earlier.to_dict("records"):
        is_there = isinstance(row["output"], str) and (path.parent / row["output"]).exists()
        if is_there and renewed.isdisjoint([row["source"], row["output"]]):
            rows.append(row)
    table = geopandas.GeoDataFrame(rows, crs=4326).astype(dict.fromkeys(_COLUMNS, object))
    # In memory, since GDAL does not tell of a full disk. GDAL before 3.7 warns of later versions.
    content, options = io.BytesIO(), {"geometry_type": "Polygon", "VERSION": "1.2"}
    pyogrio.write_dataframe(table, content, LAYER, "GPKG", **options)
    try:
        write_whole(path, content.getvalue())
    except OutputError as error:
        failed = [scene for scene in scenes if scene.status == "failed"]
        raise OutputError(
            f"{error} Free some space, or close it in any program that has it open, and run this "
            f"again. {sum(scene.is_finished for scene in scenes)} of {len(scenes)} scenes are "
            "finished." + "".join(f"\n  {each.source} failed: {each.message}" for each in failed)
        ) from error


def _is_an_index(path: Path) -> bool:
    """Whether it holds the one layer, and no column that a user has added."""
    try:
        with read_sqlite(path) as database:
            layers = {name for (name,) in database.execute("SELECT table_name FROM gpkg_contents")}
            columns = {row[1] for row in database.execute(f"PRAGMA table_info({LAYER})")}
    except sqlite3.Error:
        return False
    return layers == {LAYER} and columns == {"fid", "geom", *_COLUMNS}


def _text(name: str) -> str:
    """A file's name need not be Unicode, and a URL may hold a password or a token."""
    return redact(name).encode(errors="backslashreplace").decode()
