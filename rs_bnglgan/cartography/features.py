"""Shapes with a kind each, in one CRS, behind a spatial index."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from .shapes import (
    MOST_CORNERS,
    POLYGON,
    Bounds,
    Geometries,
    is_finite,
    oriented,
    pieces_of,
    projected,
    simple_parts,
)
from .style import STYLE, Style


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
        return type(self)(
            geometries, self.kinds[rows], self.widths[rows], self.levels[rows], self.crs
        )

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
            _, kinds, widths, levels = (column[kept] for column in self._columns)
            self._projected[crs] = replace(
                self,
                geometries=oriented(moved[kept]),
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
