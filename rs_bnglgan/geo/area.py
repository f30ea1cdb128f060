"""An area of interest: polygons in any CRS, and the pixels of a grid that they cover."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import rasterio.features
import shapely
from affine import Affine
from numpy.typing import NDArray
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError, ProjError
from shapely.affinity import translate

from ..errors import InputError, NoOverlapError, OptionError
from .box import Box
from .grid import Grid

_PIECES_A_SIDE = 200


@dataclass(frozen=True)
class Cutline:
    """An area on one grid. A pixel is inside if its centre is. ``box`` holds all that are."""

    box: Box
    pixels: shapely.Geometry

    @property
    def is_whole(self) -> bool:
        """Whether every pixel of ``box`` is inside."""
        top, left, bottom, right = self.box
        return bool(
            self.pixels.covers(shapely.box(left + 0.49, top + 0.49, right - 0.49, bottom - 0.49))
        )

    def mask(self, box: Box) -> NDArray[np.bool_]:
        top, left, bottom, right = box.grown(1)
        near = shapely.clip_by_rect(self.pixels, left, top, right, bottom)
        if near.is_empty:
            return np.zeros(box.shape, bool)
        corner = Affine.translation(box.left, box.top)
        inside: NDArray[np.bool_] = rasterio.features.geometry_mask(
            [near], box.shape, corner, invert=True
        )
        return inside


@dataclass(frozen=True)
class Area:
    """Polygons, in ``crs`` or with None in the raster's own. ``name`` is for messages and tags."""

    geometry: shapely.Geometry
    crs: Any = None
    name: str = "the area"
    files: tuple[Path, ...] = ()

    @classmethod
    def from_bounds(cls, bounds: Sequence[float], crs: Any = None) -> Self:
        """Left, bottom, right, top. In degrees, a left beyond the right crosses 180."""
        text = ",".join(f"{value:.12g}" for value in bounds)
        if len(bounds) != 4 or not np.isfinite(bounds).all():
            raise OptionError(f"--bounds takes four numbers, left,bottom,right,top, not {text}.")
        crs = parse_crs(crs)
        left, bottom, right, top = bounds
        if crs and crs.is_geographic and left > 0 > right:
            right += 360
        if left >= right or bottom >= top:
            raise OptionError(f"--bounds must be left,bottom,right,top in that order, not {text}.")
        return cls(shapely.box(left, bottom, right, top), crs, f"--bounds {text}")

    @property
    def sha256(self) -> str:
        crs = CRS.from_user_input(self.crs).to_string() if self.crs else ""
        return hashlib.sha256(self.geometry.wkb + crs.encode()).hexdigest()

    def on(self, grid: Grid) -> Cutline:
        """The pixels of ``grid`` in the area. Without georeferencing, x and y count pixels."""
        geometry, crs = merged_polygons(self.geometry), grid.placing_crs
        if self.crs and crs is None:
            raise InputError(
                f"The raster has no CRS, so {self.name} cannot be placed on it. Give the raster "
                "one, or give --bounds in its own coordinates."
            )
        if crs is not None:
            try:
                geometry = _moved(geometry, CRS.from_user_input(self.crs or crs), grid)
            except ProjError as error:
                raise InputError(
                    f"Some or all of {self.name} has no place in the raster's CRS. Cut it down to "
                    "the part over the raster, and save it in that CRS."
                ) from error
        pixels = merged_polygons(shapely.transform(geometry, grid.to_pixels))
        pixels = merged_polygons(pixels & shapely.box(0, 0, grid.width, grid.height))
        if not pixels.is_empty:
            left, top, right, bottom = (math.floor(edge + 0.5) for edge in pixels.bounds)
            if bottom > top and right > left:
                return Cutline(Box(top, left, bottom, right), pixels)
        raise NoOverlapError(
            f"No pixel of the raster is in {self.name}, which spans "
            f"{_span(self.geometry.bounds, self.crs or crs)}. The raster spans "
            f"{_span(grid.bounds(), crs)}."
        )


def parse_crs(crs: Any) -> CRS | None:
    try:
        return None if crs is None else CRS.from_user_input(crs)
    except CRSError:
        raise OptionError(f"There is no CRS {crs}. Give one such as EPSG:4326.") from None


def merged_polygons(geometries: Any) -> shapely.Geometry:
    """One valid shape from all the polygons among ``geometries``, however they are nested."""
    parts = shapely.get_parts(geometries)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    parts = parts[shapely.get_dimensions(parts) == 2]
    return shapely.union_all(shapely.make_valid(parts, method="structure", keep_collapsed=False))


def _moved(geometry: shapely.Geometry, crs: CRS, grid: Grid) -> shapely.Geometry:
    """The part near the grid, in the grid's CRS. Far parts may have no place in a projection."""
    target, own = CRS.from_user_input(grid.placing_crs), grid.bounds()
    forward = Transformer.from_crs(crs, target, always_xy=True) if crs != target else None
    near = own if forward is None else forward.transform_bounds(*own, direction="INVERSE")
    if not np.isfinite(near).all():
        near = geometry.bounds
    left, bottom, right, top = near
    if crs.is_geographic:
        right += 360 * (right < left)
        if left < -180 or right > 180 or geometry.bounds[2] > 180:
            geometry = merged_polygons([translate(geometry, turn) for turn in (-360, 0, 360)])
    size = max(right - left, top - bottom)
    spare = 0 if crs.is_geographic and size > 300 else size / 20
    geometry = merged_polygons(geometry & shapely.box(left, bottom, right, top).buffer(spare))
    geometry = shapely.segmentize(geometry, size / _PIECES_A_SIDE)
    if forward is None:
        return geometry

    def project(points: NDArray[np.float64]) -> NDArray[np.float64]:
        xs, ys = forward.transform(points[:, 0], points[:, 1], errcheck=True)
        if target.is_geographic and not crs.is_geographic:
            xs += 360 * np.round(((own[0] + own[2]) / 2 - xs) / 360)
        return np.column_stack([xs, ys])

    return shapely.transform(geometry, project)


def _span(bounds: Sequence[float], crs: Any) -> str:
    where = f" in {CRS.from_user_input(crs).name}" if crs else ""
    return ",".join(f"{value:.9g}" for value in bounds) + where
