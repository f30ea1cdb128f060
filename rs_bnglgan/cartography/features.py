"""Shapes with a kind each, behind a spatial index, and mending, projecting and dividing them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from ..errors import InputError
from .kinds import NO_COLOUR, NUMBERS
from .style import STYLE, Style, channels

_PLACE_DEGREES, _PLACE_UNITS = 2e-5, 2

Geometries = NDArray[np.object_]
Rows = NDArray[np.intp]
Bounds = tuple[float, float, float, float]

POLYGON = shapely.GeometryType.POLYGON
_BATCH = 10_000
MOST_CORNERS = 20_000


class Feature(NamedTuple):
    """``width`` is a line's, in metres. ``level`` is 0 on the ground, and higher on bridges."""

    kind: str
    geometry: shapely.Geometry
    width: float = math.nan
    level: int = 0
    colour: int = NO_COLOUR


@dataclass(frozen=True, eq=False)
class Features:
    """Valid, flat polygons, outer rings anticlockwise, and lines. Each array has a row a shape.

    ``colours`` are those that the data states, and ``verges`` the part of a width that only a map
    gives a road. ``extent`` is the ground that the data covers, where that is not the bounds of
    its shapes. ``style`` has the pens that draw them. The shapes were read from ``files``, by the
    rules in the text ``mapping``.
    """

    geometries: Geometries
    kinds: NDArray[np.object_]
    widths: NDArray[np.float64]
    levels: NDArray[np.int64]
    colours: NDArray[np.int32]
    verges: NDArray[np.float64]
    crs: CRS
    extent: shapely.Geometry | None = None
    style: Style = field(default_factory=lambda: STYLE)
    mapping: str | None = None
    credit: str | None = None
    files: frozenset[Path] = frozenset()
    origins: Rows | None = None
    _projected: dict[CRS, Self] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, features: Iterable[Feature], crs: CRS | str) -> Self:
        """From geometries of any type. Points and empty ones are dropped, invalid ones mended."""
        listed = list(features)
        parts, rows = simple_parts(np.array([each.geometry for each in listed], object))
        kinds = np.array([each.kind for each in listed], object)
        widths = np.array([each.width for each in listed], float)
        levels = np.array([each.level for each in listed], np.int64)
        colours = np.array([each.colour for each in listed], np.int32)
        columns = kinds[rows], widths[rows], levels[rows], colours[rows], np.zeros(len(rows))
        return cls(parts, *columns, CRS.from_user_input(crs))

    @classmethod
    def joined(cls, groups: Sequence[Self]) -> Self:
        """All the shapes of ``groups``, in the CRS of the first."""
        crs = groups[0].crs
        columns = zip(*(group.to_crs(crs)._columns for group in groups), strict=True)
        geometries, kinds, widths, levels, colours, verges = map(np.concatenate, columns)
        return cls(geometries, kinds, widths, levels, colours, verges, crs)

    def __len__(self) -> int:
        return len(self.geometries)

    @cached_property
    def index(self) -> shapely.STRtree:
        return shapely.STRtree(self.geometries)

    @cached_property
    def divided(self) -> Self:
        """With intricate polygons in pieces, so that a window never handles a whole archipelago."""
        intricate = shapely.get_num_coordinates(self.geometries) > MOST_CORNERS
        intricate &= shapely.get_type_id(self.geometries) == POLYGON
        if not intricate.any():
            return self
        pieces = [
            (piece, row)
            for row in np.flatnonzero(intricate)
            for piece in pieces_of(self.geometries[row])
        ]
        shapes, owners = map(np.array, zip(*pieces, strict=True))
        rows = np.concatenate([np.flatnonzero(~intricate), owners])
        geometries = np.concatenate([self.geometries[~intricate], oriented(shapes)])
        return replace(self._taken(rows, geometries), origins=rows)

    @cached_property
    def wholes(self) -> Rows:
        """The row that each shape had before it was ``divided``."""
        return np.arange(len(self)) if self.origins is None else self.origins

    @cached_property
    def numbers(self) -> NDArray[np.uint8]:
        """The kinds' numbers. A mapping's own colour is lawn if it is green, and else bare soil."""
        known = NUMBERS | {name: _plain_kind(name) for name in self.style if name.startswith("#")}
        return np.array([known[name] for name in self.kinds], np.uint8)

    @cached_property
    def places(self) -> NDArray[np.uint64]:
        """Each shape's centre to about 2 m, as one number. Unlike an id, it outlasts an export."""
        centres, step = shapely.centroid(self.geometries), float(_PLACE_UNITS)
        with suppress(InputError):  # A site's own grid has no place on Earth.
            centres, step = projected(centres, self.crs, CRS.from_epsg(4326)), _PLACE_DEGREES
        # An odd offset, since drawn data often has its centres on round numbers.
        cells = np.nan_to_num(shapely.bounds(centres)[:, :2] / step + 0.137, posinf=0, neginf=0)
        x, y = np.floor(cells).astype(np.int64).view(np.uint64).T
        return np.asarray((x << np.uint64(32)) + y)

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
            kept = is_finite(moved)
            self._projected[crs] = replace(
                self._taken(kept, oriented(moved[kept])),
                crs=crs,
                extent=projected(self.extent, self.crs, crs),
            )
        return self._projected[crs]

    @property
    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.geometries, self.kinds, self.widths, self.levels, self.colours, self.verges

    def _taken(self, rows: NDArray[Any], geometries: Geometries) -> Self:
        names = "kinds", "widths", "levels", "colours", "verges"
        columns = {name: getattr(self, name)[rows] for name in names}
        return replace(self, geometries=geometries, **columns)


def projected(geometries: Any, source: CRS, target: CRS) -> Any:
    """One geometry or an array of them in another CRS. What it cannot hold becomes infinite."""
    if source == target:
        return geometries
    with np.errstate(invalid="ignore"):
        transform = _transformer(source, target).transform
        return shapely.transform(geometries, transform, interleaved=False)


def frame(bounds: Sequence[float]) -> shapely.Polygon:
    """A box with enough corners to keep its course in another CRS."""
    box = shapely.box(*bounds)
    return box.segmentize(box.length / 128) if box.area else box


def simple_parts(geometries: Geometries) -> tuple[Geometries, Rows]:
    """Single lines and valid polygons in two dimensions, and the row that each came from."""
    rows = np.flatnonzero(is_finite(geometries))
    parts = geometries[rows]
    deep = shapely.has_z(parts)
    parts[deep] = shapely.force_2d(parts[deep])
    parts, rows = _exploded(parts, rows)
    broken = (shapely.get_type_id(parts) == POLYGON) & ~shapely.is_valid(parts)
    parts[broken] = shapely.make_valid(parts[broken], method="structure", keep_collapsed=False)
    parts, rows = _exploded(parts, rows)
    kept = shapely.length(parts) > 0
    return oriented(parts[kept]), rows[kept]


def is_finite(geometries: Geometries) -> NDArray[np.bool_]:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.isfinite(shapely.length(geometries)))


def pieces_of(polygon: shapely.Polygon) -> Iterator[shapely.Polygon]:
    if shapely.get_num_coordinates(polygon) <= MOST_CORNERS:
        yield polygon
        return
    left, bottom, right, top = polygon.bounds
    xs, ys = (left - 1, (left + right) / 2, right + 1), (bottom - 1, (bottom + top) / 2, top + 1)
    for (west, east), (south, north) in product(pairwise(xs), pairwise(ys)):
        for part in shapely.get_parts(shapely.clip_by_rect(polygon, west, south, east, north)):
            yield from pieces_of(part) if part.area else ()


def oriented(shapes: Geometries) -> Geometries:
    """Turns polygons in place, a few at a time, since each is copied for it."""
    polygons = np.flatnonzero(shapely.get_type_id(shapes) == POLYGON)
    for rows in np.array_split(polygons, len(polygons) // _BATCH + 1):
        shapes[rows] = shapely.orient_polygons(shapes[rows])
    return shapes


def _plain_kind(colour: str) -> int:
    red, green, blue = channels(colour)
    return NUMBERS["grass" if green > max(red, blue) + 8 else "bare"]


@lru_cache(32)
def _transformer(source: CRS, target: CRS) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"There is no way from the CRS {source} to {target}. Export the data in one CRS."
        ) from error


def _exploded(geometries: Geometries, rows: Rows) -> tuple[Geometries, Rows]:
    while (several := shapely.get_type_id(geometries) > POLYGON).any():
        parts, owners = shapely.get_parts(geometries[several], return_index=True)
        geometries = np.concatenate([geometries[~several], parts])
        rows = np.concatenate([rows[~several], rows[several][owners]])
    return geometries, rows
