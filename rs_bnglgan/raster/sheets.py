"""Where adjoining sheets lie on one grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ..errors import InputError
from ..geo.chips import Box
from ..geo.grid import Grid
from .reader import Reader

_MOST_DRIFT = 0.25
"""Pixels by which a sheet may be larger or smaller than its place. World files round sizes."""


@dataclass(frozen=True)
class Sheet:
    """What is known of a sheet while it is closed."""

    name: str
    grid: Grid
    masked: bool
    depth: str | None
    traits: str
    files: frozenset[Path]
    credit: str | None

    @classmethod
    def of(cls, reader: Reader) -> Self:
        name, grid = reader.dataset.name, reader.grid
        if grid.transform is None or grid.transform.is_degenerate:
            raise InputError(
                f"{name} has no geotransform, so --mosaic cannot tell where it lies. Georeference "
                "it, or leave --mosaic out."
            )
        files = frozenset(reader.files)
        return cls(name, grid, reader.masked, reader.depth, reader.traits, files, reader.credit)


def lay_out(sheets: Sequence[Sheet]) -> tuple[Grid, list[Box], float]:
    """The grid around all sheets, their boxes on it, and the most pixels that any had to move."""
    first, boxes, moved = sheets[0], [], 0.0
    for sheet in sheets:
        grid = sheet.grid
        if not _same_crs(grid, first.grid):
            raise _misfit(sheet, first, "CRS")
        own = np.array([(0, 0), (grid.width, 0), (0, grid.height)], float)
        shifts = first.grid.to_pixels(grid.to_world(own)) - own
        if np.ptp(shifts, axis=0).max() > _MOST_DRIFT:
            raise _misfit(sheet, first, "pixel size or rotation")
        left, top = map(round, shifts[0].tolist())
        moved = max(moved, abs(shifts[0] - (left, top)).max())
        boxes.append(grid.box.moved(top, left))
    edges = np.array(boxes)
    around = Box(*edges[:, :2].min(axis=0).tolist(), *edges[:, 2:].max(axis=0).tolist())
    placed = [box.moved(-around.top, -around.left) for box in boxes]
    whole = Grid(*first.grid.box.shape, first.grid.crs, first.grid.transform)
    return whole.cropped(around), placed, float(moved)


def has_gaps(boxes: Sequence[Box], around: Box) -> bool:
    """Whether any pixel of ``around`` is in none of ``boxes``."""
    tops, lefts, bottoms, rights = np.array(sorted(boxes, key=lambda box: box.left)).T
    for row in {around.top, *bottoms.tolist()} - {around.bottom}:
        crossing = (tops <= row) & (row < bottoms)
        reached = np.maximum.accumulate([around.left, *rights[crossing]])
        if (np.append(lefts[crossing], around.right) > reached).any():
            return True
    return False


def _same_crs(one: Grid, other: Grid) -> bool:
    """A .prj and a GeoTIFF's keys word one CRS differently."""
    if not (one.crs and other.crs):
        return not (one.crs or other.crs)
    if one.crs.wkt == other.crs.wkt or one.crs == other.crs:
        return True
    return (code := one.crs.to_epsg()) is not None and code == other.crs.to_epsg()


def _misfit(sheet: Sheet, first: Sheet, what: str) -> InputError:
    return InputError(
        f"{sheet.name} and {first.name} differ in {what}, so they cannot be joined. Warp the "
        "sheets to one grid (gdalwarp -t_srs CRS -tr X Y -tap), or leave --mosaic out."
    )
