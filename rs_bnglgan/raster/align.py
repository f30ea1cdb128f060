"""Reads a raster on another grid: any CRS, pixel size and extent."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import rasterio.enums
import rasterio.warp
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS

from ..geo.box import Box
from ..geo.grid import Grid
from ..geo.lattice import Resampling
from .interface import Mask, Patch, Raster, Values, read_filled, to_type

_READ_SIZE = 2048
_KERNEL = 3
"""The cubic kernel reaches two pixels, which is nearly three along a diagonal."""
_MOST_CLASSES = 256
_NO_CRS = CRS.from_wkt('LOCAL_CS["pixels",UNIT["metre",1]]')


def affine_of(grid: Grid) -> Affine:
    return grid.transform or Affine.identity()


class Aligned(Raster):
    """``source``, whose pixels lie on ``own``, as a raster on ``grid``.

    Pixels are copied where the grids coincide. Otherwise they are resampled as a lattice is: gaps
    are filled, with ``centre`` far from any data, and the kernel is a widened Catmull-Rom. Each
    class is resampled as a plane, and the greatest wins. A pixel is valid if its centre is.
    """

    def __init__(
        self,
        source: Raster,
        own: Grid,
        grid: Grid,
        *,
        classes: bool = False,
        centre: Sequence[float] = (0,),
    ) -> None:
        if _in_degrees(own) and _in_degrees(grid):  # One may count from 0 to 360.
            turn = Affine.translation(float(_turns(_middle(own), _middle(grid))), 0)
            own = replace(own, transform=turn @ affine_of(own))
        self._source, self._own, self.grid, self._classes = source, own, grid, classes
        self._centre, self._shift = centre, _whole_shift(own, grid)
        self._parallel = _parallel(own, grid)
        self.masked = source.masked or not (self._parallel and _covers(own, grid, self._parallel))

    def read(self, box: Box) -> Patch:
        if self._shift is not None:
            return self._copied(box.moved(*self._shift))
        needs = self._needs(box)
        if min(needs.clipped(self._own.box).shape) <= 0:
            return _blank(self._source.read(Box(0, 0, 1, 1)), box)
        if needs.area <= _READ_SIZE**2 or box.area == 1:
            return self._scaled(box, self._parallel) if self._parallel else self._warped(box, needs)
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
        columns, rows = self._on_own(np.reshape(places, (2, -1))).astype(np.int64)
        return Box.around(rows, columns).grown(_KERNEL + 1)

    def _on_own(self, places: NDArray[np.float64]) -> NDArray[np.float64]:
        """A row of the grid's columns and a row of its rows, as the source's."""
        points = _moved(affine_of(self.grid), places)
        if self._own.crs != self.grid.crs:
            points = np.array(rasterio.warp.transform(self.grid.crs, self._own.crs, *points))
            if _in_degrees(self._own):
                points[0] += _turns(points[0], _middle(self._own))
        return _moved(~affine_of(self._own), points)

    def _scaled(self, box: Box, onto: Affine) -> Patch:
        """Rows lie along the source's rows, so the lattice's own arithmetic serves."""
        whole, steps = self._own.box, (onto.e, onto.a)
        axes = zip(box.ranges, steps, (onto.f, onto.c), strict=True)
        centres = [(np.arange(*span) + 0.5) * step + start for span, step, start in axes]
        resample = Resampling.at(centres, map(abs, steps), whole)
        needs = resample.needs
        values, valid = read_filled(self._source, whole, needs, self._centre)
        # The kernel reaches further than a centre, so only the raster's edge cuts one off.
        rows, columns = (np.floor(each).astype(np.int64) for each in centres)
        valid = valid.take(rows - needs.top, 0, mode="clip")
        valid = valid.take(columns - needs.left, 1, mode="clip")
        valid &= ((rows >= 0) & (rows < whole.bottom))[:, None]
        valid &= (columns >= 0) & (columns < whole.right)
        return self._resampled(values, valid, resample)

    def _warped(self, box: Box, needs: Box) -> Patch:
        """GDAL's cubic is the same kernel. It is told how far to widen it, so windows agree."""
        middle = np.array([[self.grid.width], [self.grid.height]]) / 2
        points = self._on_own(middle + np.array([[0, 1, 0], [0, 0, 1]]))
        across, down = np.linalg.norm(points[:, 1:] - points[:, :1], axis=1).clip(1)

        def warp(planes: Values, method: str = "cubic") -> Values:
            warped = np.zeros((len(planes), *box.shape), planes.dtype)
            rasterio.warp.reproject(
                planes,
                warped,
                src_transform=affine_of(self._own) @ Affine.translation(needs.left, needs.top),
                dst_transform=affine_of(self.grid) @ Affine.translation(box.left, box.top),
                src_crs=self._own.crs or _NO_CRS,
                dst_crs=self.grid.crs or _NO_CRS,
                resampling=rasterio.enums.Resampling[method],
                XSCALE=1 / across,
                YSCALE=1 / down,
            )
            return warped

        inner = needs.clipped(self._own.box)
        values, valid = read_filled(self._source, self._own.box, inner, self._centre)
        edges = (0, 0), *np.abs(np.subtract(inner.ranges, needs.ranges))
        values = np.pad(values, edges, "edge")
        if inner == needs and valid.all():
            valid = np.ones(box.shape, bool)
        else:
            valid = warp(np.pad(valid[None], edges).view(np.uint8), "nearest")[0] > 0
        if values.dtype == np.uint8 and not self._classes:  # GDAL rounds and clips, and is quicker.
            return Patch(warp(values) * valid, valid)
        return self._resampled(values, valid, warp)

    def _resampled(self, values: Values, valid: Mask, kernel: Callable[[Values], Values]) -> Patch:
        # With more values than this, they are no classes, which fitting will tell the user.
        if self._classes and len(classes := np.unique(values)) <= _MOST_CLASSES:
            made, most = np.zeros((1, *valid.shape), values.dtype), np.zeros((1, *valid.shape))
            for value in classes:
                share = kernel((values == value).astype(np.float32))
                made[share > most], most = value, np.maximum(most, share)
        else:
            exact = values.astype(np.result_type(values, np.float32))
            made = to_type(kernel(exact), values.dtype.name)
        made[:, ~valid] = 0
        return Patch(made, valid)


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


def _parallel(own: Grid, grid: Grid) -> Affine | None:
    """From the pixels of ``grid`` to those of ``own``, if that only scales and shifts them."""
    onto = ~affine_of(own) @ affine_of(grid)
    skew = abs(onto.b) * grid.height + abs(onto.d) * grid.width
    return onto if own.crs == grid.crs and skew < 0.01 else None


def _covers(own: Grid, grid: Grid, onto: Affine) -> bool:
    """Whether the centres of the first and last pixels of ``grid`` lie on ``own``."""
    ends = _moved(onto, np.array([[0.5, grid.width - 0.5], [0.5, grid.height - 0.5]]))
    return bool(((ends >= 0) & (ends < [[own.width], [own.height]])).all())


def _moved(transform: Affine, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """A row of x and a row of y, transformed."""
    matrix = np.reshape(transform[:6], (2, 3))
    return np.asarray(matrix[:, :2] @ points + matrix[:, 2:])


def _blank(like: Patch, box: Box) -> Patch:
    values = np.zeros((len(like.values), *box.shape), like.values.dtype)
    return Patch(values, np.zeros(box.shape, bool))
