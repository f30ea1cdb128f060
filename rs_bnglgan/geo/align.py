"""Reads a raster on another grid: any CRS, pixel size and extent."""

import math
from dataclasses import replace

import numpy as np
import rasterio.warp
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.enums import Resampling

from .chips import Box
from .grid import Grid
from .reader import Patch, Source
from .scaling import to_type

_READ_SIZE = 2048
_KERNEL = 2
_NO_CRS = CRS.from_wkt('LOCAL_CS["pixels",UNIT["metre",1]]')


def affine_of(grid: Grid) -> Affine:
    return grid.transform or Affine.identity()


class Aligned:
    """``source``, whose pixels lie on ``own``, as a source on ``grid``.

    Pixels are copied where the grids coincide. Otherwise classes take the nearest or commonest
    value, and the rest are interpolated, or averaged where they are much finer.
    """

    def __init__(self, source: Source, own: Grid, grid: Grid, *, classes: bool = False) -> None:
        if _in_degrees(own) and _in_degrees(grid):  # One may count from 0 to 360.
            turn = Affine.translation(float(_turns(_middle(own), _middle(grid))), 0)
            own = replace(own, transform=turn @ affine_of(own))
        self._source, self._own, self._grid, self._classes = source, own, grid, classes
        self._shift = _whole_shift(own, grid)
        covered = self._shift and own.box.clipped(grid.box.moved(*self._shift)).shape
        self.masked = source.masked or covered != grid.box.shape

    def read(self, box: Box) -> Patch:
        if self._shift is not None:
            return self._copied(box.moved(*self._shift))
        needs = self._needs(box)
        if needs.area <= _READ_SIZE**2 or box.area == 1:
            return self._warped(box, needs)
        parts = {part: self.read(part) for part in box.chips(*(-(-n // 2) for n in box.shape))}
        whole = _blank(next(iter(parts.values())), box)
        for part, patch in parts.items():
            whole.values[:, *part.inside(box)], whole.valid[part.inside(box)] = patch
        return whole

    def _copied(self, box: Box) -> Patch:
        """``box`` of the source's own pixels, which may reach beyond them."""
        inner = box.clipped(self._own.box)
        if inner == box:
            return self._source.read(box)
        if min(inner.shape) <= 0:
            return _blank(self._source.read(Box(0, 0, 1, 1)), box)
        patch = self._source.read(inner)
        whole = _blank(patch, box)
        whole.values[:, *inner.inside(box)], whole.valid[inner.inside(box)] = patch
        return whole

    def _needs(self, box: Box) -> Box:
        """The source's pixels under ``box``, and those that interpolation reads around them."""
        top, left, bottom, right = box.grown(_KERNEL)
        places = np.meshgrid(np.linspace(left, right, 9), np.linspace(top, bottom, 9))
        points = _moved(affine_of(self._grid), np.reshape(places, (2, -1)))
        if self._own.crs != self._grid.crs:
            points = np.array(rasterio.warp.transform(self._grid.crs, self._own.crs, *points))
            if _in_degrees(self._own):
                points[0] += _turns(points[0], _middle(self._own))
        columns, rows = _moved(~affine_of(self._own), points).astype(np.int64)
        return Box.around(rows, columns).grown(_KERNEL + 1)

    def _warped(self, box: Box, needs: Box) -> Patch:
        finer = math.sqrt(needs.area / box.grown(_KERNEL).area) >= 2
        if self._classes:
            method = Resampling.mode if finer else Resampling.nearest
        else:
            method = Resampling.average if finer else Resampling.bilinear
        values, valid = self._copied(needs)
        exact = np.result_type(values, np.float32)
        warped = np.full((len(values), *box.shape), np.nan, exact)
        rasterio.warp.reproject(
            np.where(valid, values, exact.type(np.nan)),
            warped,
            src_transform=affine_of(self._own) @ Affine.translation(needs.left, needs.top),
            dst_transform=affine_of(self._grid) @ Affine.translation(box.left, box.top),
            src_crs=self._own.crs or _NO_CRS,
            dst_crs=self._grid.crs or _NO_CRS,
            src_nodata=np.nan,
            dst_nodata=np.nan,
            resampling=method,
        )
        return Patch(to_type(np.nan_to_num(warped), values.dtype.name), ~np.isnan(warped[0]))


def _in_degrees(grid: Grid) -> bool:
    return bool(grid.crs and CRS.from_user_input(grid.crs).is_geographic)


def _middle(grid: Grid) -> float:
    return float((affine_of(grid) @ (grid.width / 2, grid.height / 2))[0])


def _turns(longitudes: float | NDArray[np.float64], near: float) -> NDArray[np.float64]:
    """The multiples of 360 that bring ``longitudes`` closest to ``near``."""
    return np.asarray(360 * np.round((near - longitudes) / 360))


def _whole_shift(own: Grid, grid: Grid) -> tuple[int, int] | None:
    """Where ``grid`` begins in ``own``, if their pixels coincide."""
    if own.crs != grid.crs:
        return None
    corners = np.array([[0.0, grid.width, 0], [0, 0, grid.height]])
    moves = _moved(~affine_of(own) @ affine_of(grid), corners) - corners
    across, down = whole = np.rint(moves[:, 0])
    return (int(down), int(across)) if np.abs(moves - whole[:, None]).max() < 0.01 else None


def _moved(transform: Affine, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """A row of x and a row of y, transformed."""
    matrix = np.reshape(transform[:6], (2, 3))
    return np.asarray(matrix[:, :2] @ points + matrix[:, 2:])


def _blank(like: Patch, box: Box) -> Patch:
    values = np.zeros((len(like.values), *box.shape), like.values.dtype)
    return Patch(values, np.zeros(box.shape, bool))
