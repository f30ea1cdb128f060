"""Shapes with a kind each, in one CRS, behind a spatial index."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from ..errors import InputError
from .kinds import NO_COLOUR, NUMBERS
from .shapes import (
    MOST_CORNERS,
    POLYGON,
    Bounds,
    Geometries,
    Rows,
    is_finite,
    oriented,
    pieces_of,
    projected,
    simple_parts,
)
from .style import STYLE, Style, channels

_PLACE_DEGREES, _PLACE_UNITS = 2e-5, 2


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


def _plain_kind(colour: str) -> int:
    red, green, blue = channels(colour)
    return NUMBERS["grass" if green > max(red, blue) + 8 else "bare"]
