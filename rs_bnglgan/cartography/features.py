"""Shapes with a kind each, in one CRS, behind a spatial index."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from ..errors import InputError
from .style import STYLE, Style

Geometries = NDArray[np.object_]
Rows = NDArray[np.intp]
Bounds = tuple[float, float, float, float]

LINE, POLYGON = shapely.GeometryType.LINESTRING, shapely.GeometryType.POLYGON
_BATCH = 10_000


class Feature(NamedTuple):
    """``width`` is a line's, in metres. ``level`` is 0 on the ground, and higher on bridges."""

    kind: str
    geometry: shapely.Geometry
    width: float = math.nan
    level: int = 0


@dataclass(frozen=True, eq=False)
class Features:
    """Valid, flat polygons, outer rings anticlockwise, and lines. Each array has a row a shape.

    ``extent`` is the ground that the data covers, where that is not the bounds of its shapes.
    ``style`` has a pen for each kind. The shapes were read from ``files``, by the rules in the
    text ``mapping``.
    """

    geometries: Geometries
    kinds: NDArray[np.object_]
    widths: NDArray[np.float64]
    levels: NDArray[np.int64]
    crs: CRS
    extent: shapely.Geometry | None = None
    style: Style = field(default_factory=lambda: STYLE)
    mapping: str | None = None
    files: frozenset[Path] = frozenset()
    _projected: dict[CRS, Self] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, features: Iterable[Feature], crs: CRS | str) -> Self:
        """From geometries of any type. Points and empty ones are dropped, invalid ones mended."""
        listed = list(features)
        parts, rows = simple_parts(np.array([each.geometry for each in listed], object))
        kinds = np.array([each.kind for each in listed], object)
        widths = np.array([each.width for each in listed], float)
        levels = np.array([each.level for each in listed], np.int64)
        return cls(parts, kinds[rows], widths[rows], levels[rows], CRS.from_user_input(crs))

    @classmethod
    def joined(cls, groups: Sequence[Self]) -> Self:
        """All the shapes of ``groups``, in the CRS of the first."""
        crs = groups[0].crs
        columns = zip(*(group.to_crs(crs)._columns for group in groups), strict=True)
        geometries, kinds, widths, levels = map(np.concatenate, columns)
        return cls(geometries, kinds, widths, levels, crs)

    def __len__(self) -> int:
        return len(self.geometries)

    @cached_property
    def index(self) -> shapely.STRtree:
        return shapely.STRtree(self.geometries)

    @cached_property
    def widest(self) -> float:
        return float(np.fmax.reduce(self.widths, initial=0))

    @cached_property
    def bounds(self) -> Bounds:
        covered = self.geometries if self.extent is None else self.extent
        left, bottom, right, top = shapely.total_bounds(covered).tolist()
        return left, bottom, right, top

    def to_crs(self, crs: CRS) -> Self:
        """Projected once for each CRS. A shape that the CRS cannot hold is dropped."""
        if crs == self.crs:
            return self
        if crs not in self._projected:
            moved = projected(self.geometries, self.crs, crs)
            kept = _finite(moved)
            _, kinds, widths, levels = (column[kept] for column in self._columns)
            self._projected[crs] = replace(
                self,
                geometries=_oriented(moved[kept]),
                kinds=kinds,
                widths=widths,
                levels=levels,
                crs=crs,
                extent=projected(self.extent, self.crs, crs),
            )
        return self._projected[crs]

    @property
    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.geometries, self.kinds, self.widths, self.levels


def projected(geometries: Any, source: CRS, target: CRS) -> Any:
    """One geometry or an array of them in another CRS. What it cannot hold becomes infinite."""
    if source == target:
        return geometries
    with np.errstate(invalid="ignore"):
        transform = _transformer(source, target).transform
        return shapely.transform(geometries, transform, interleaved=False)


@lru_cache(32)
def _transformer(source: CRS, target: CRS) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"There is no way from the CRS {source} to {target}. Export the data in one CRS."
        ) from error


def frame(bounds: Sequence[float]) -> shapely.Polygon:
    """A box with enough corners to keep its course in another CRS."""
    box = shapely.box(*bounds)
    return box.segmentize(box.length / 128) if box.length else box


def simple_parts(geometries: Geometries) -> tuple[Geometries, Rows]:
    """Single lines and valid polygons in two dimensions, and the row that each came from."""
    rows = np.flatnonzero(_finite(geometries))
    parts = geometries[rows]
    deep = shapely.has_z(parts)
    parts[deep] = shapely.force_2d(parts[deep])
    parts, rows = _exploded(parts, rows)
    broken = (shapely.get_type_id(parts) == POLYGON) & ~shapely.is_valid(parts)
    parts[broken] = shapely.make_valid(parts[broken], method="structure", keep_collapsed=False)
    parts, rows = _exploded(parts, rows)
    kept = shapely.length(parts) > 0
    return _oriented(parts[kept]), rows[kept]


def _oriented(shapes: Geometries) -> Geometries:
    """Turns polygons in place, a few at a time, since each is copied for it."""
    polygons = np.flatnonzero(shapely.get_type_id(shapes) == POLYGON)
    for rows in np.array_split(polygons, len(polygons) // _BATCH + 1):
        shapes[rows] = shapely.orient_polygons(shapes[rows])
    return shapes


def _finite(geometries: Geometries) -> NDArray[np.bool_]:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.isfinite(shapely.length(geometries)))


def _exploded(geometries: Geometries, rows: Rows) -> tuple[Geometries, Rows]:
    while (several := shapely.get_type_id(geometries) > POLYGON).any():
        parts, owners = shapely.get_parts(geometries[several], return_index=True)
        geometries = np.concatenate([geometries[~several], parts])
        rows = np.concatenate([rows[~several], rows[several][owners]])
    return geometries, rows
