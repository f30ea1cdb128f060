"""A source whose output goes on another grid: ``--like``, ``--pixel-size`` and tiles."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
import rasterio.warp
from affine import Affine

from ..errors import InputError, NoOverlapError
from ..geo.box import Box
from ..geo.grid import Grid, Points
from ..geo.lattice import Lattice
from ..geo.scaling import Pair, at_pixel_size
from .align import Aligned, affine_of
from .gdal import GDAL_ERRORS, why_too_large
from .interface import Mask, Patch, Raster
from .parts import Part

SURROUNDINGS = 4096
"""Lattice pixels beyond the output's grid within which the source is read, and not mirrored."""

_WARPED_BLOCK, _WARPED_KEPT = 512, 64
_STRAIGHT = 256
_OUTLINE = Grid(1, 1).outline()
_MOST_READ = 2048**2


@runtime_checkable
class Rescalable(Protocol):
    """A source that goes straight onto a lattice, and not by way of the output's pixels."""

    def on_lattice(self, lattice: Lattice) -> tuple[Raster, Lattice]:
        """Itself in the lattice's pixels, and a native lattice that numbers them the same."""


class Regridded(Raster):
    """``source`` as a raster on ``grid``. ``classes`` and ``centre`` are as for ``Aligned``.

    For a grid that was cut to fit the source, ``fitted`` places the source's pixels on it.
    """

    def __init__(
        self,
        source: Raster,
        grid: Grid,
        fitted: Grid | None = None,
        *,
        classes: bool = False,
        centre: Sequence[float] = (0,),
    ) -> None:
        self.source, self.grid = source, grid
        self._own, self._fitted = fitted or source.grid, fitted
        self._classes, self._centre, self.credit = classes, centre, source.credit
        self.may_be_measured = source.may_be_measured
        self._placed = Grid(grid.height, grid.width, grid.crs, affine_of(grid))
        self._covered = _box_on(self._own, self._placed)
        if min(self._covered.clipped(grid.box).shape) <= 0:
            raise NoOverlapError(
                "No pixel of the source is on the output's grid. The source spans "
                f"{_span(source.grid)}, and the grid {_span(grid)}. Check the CRS of both."
            )
        self._aligned = self._on(self._placed)
        self.masked = source.masked if fitted else self._aligned.masked

    @classmethod
    def at(
        cls, source: Raster, metres: float, ground: Pair, *, classes: bool, centre: Sequence[float]
    ) -> "Regridded":
        """With pixels of ``metres``, from those of ``ground``."""
        grid, to_source = at_pixel_size(source.grid, metres, ground)
        own = source.grid if grid.transform else replace(source.grid, transform=~to_source)
        return cls(source, grid, own, classes=classes, centre=centre)

    @property
    def files(self) -> Collection[Path]:  # type: ignore[override]
        return self.source.files

    @property
    def ratio(self) -> Pair:
        """The source's pixels to one of the grid's, down and across."""
        if self._own.crs == self.grid.crs:
            onto = ~affine_of(self._own) @ affine_of(self.grid)
            return math.hypot(onto.b, onto.e), math.hypot(onto.a, onto.d)
        new, old = self.grid.ground_size() or (1, 1), self._own.ground_size() or (1, 1)
        return new[0] / old[0], new[1] / old[1]

    def read(self, box: Box) -> Patch:
        patch = self._aligned.read(box)
        return patch if self.masked else patch._replace(valid=np.ones(box.shape, bool))

    def validity(self, box: Box) -> Mask:
        """That of the source's pixel under each centre. No value is resampled for it."""
        if not self.masked:
            return np.ones(box.shape, bool)
        under = _box_on(self._placed.cropped(box), self._own).grown(2)
        inner = under.clipped(self._own.box)
        if min(inner.shape) <= 0:
            return np.zeros(box.shape, bool)
        if inner.area <= _MOST_READ or box.area == 1:
            valid = self.source.validity(inner)
            if (is_whole := inner == under and valid.all()) or not valid.any():
                return np.full(box.shape, is_whole)
            if max(box.shape) <= _STRAIGHT:
                return self._under(box, valid, inner)
        valid = np.empty(box.shape, bool)
        for quarter in box.chips(*(-(-side // 2) for side in box.shape)):
            valid[quarter.inside(box)] = self.validity(quarter)
        return valid

    def _under(self, box: Box, valid: Mask, held: Box) -> Mask:
        """``valid``, which covers ``held`` of the source, on a box that no projection bends."""
        from PIL import Image

        top, left, bottom, right = box
        corners = np.array([(left, top), (left, bottom), (right, bottom), (right, top)], float)
        places = _moved(corners, self._placed, self._own) - (held.left, held.top)
        if not np.isfinite(places).all():
            return self._aligned.validity(box)
        quad = places.ravel().tolist()
        return np.array(
            Image.fromarray(valid).transform(box.shape[::-1], Image.Transform.QUAD, quad)
        )

    def on_lattice(self, lattice: Lattice) -> tuple[Raster, Lattice]:
        """It goes on past the grid's edge as far as the source does, so that no edge shows."""
        placed = replace(lattice, grid=self._placed)
        near = lattice.extent.grown(SURROUNDINGS)
        extent = _box_on(self._own, placed.grid_of(near)).moved(*near[:2]).clipped(near)
        extent = extent if min(extent.shape) > 0 else lattice.extent
        grid, numbered = placed.grid_of(extent), Affine.translation(extent.left, extent.top)
        raster: Raster = self._on(grid)
        if self._own.crs != grid.crs:
            raster = _InBlocks(raster, extent)
        return raster, Lattice(Grid(*extent.shape, None, numbered))

    def part(self, part: Part) -> Part:
        """A part of the source, such as a sheet, as the pixels of the grid whose centres it has."""
        box = _box_on(self._own.cropped(part.box), self._placed).clipped(self.grid.box)
        if min(box.shape) <= 0:
            raise NoOverlapError(f"It spans {_span(part.grid)}, which is off the output's grid.")
        own, grid = self._own.cropped(part.box), self._placed.cropped(box)
        stencil = Aligned(_PartMask(part), own, grid)

        def valid(inner: Box) -> Mask:
            return stencil.read(inner.moved(-box.top, -box.left)).valid

        masked = part.masked if self._fitted else stencil.masked
        return Part(self.grid.cropped(box), box, masked, (valid,) * masked)

    @contextmanager
    def opened(self, rows: int, scratch: Path | None) -> Iterator[Raster]:
        with self.source.opened(math.ceil(rows * self.ratio[0]), scratch) as ready:
            yield Regridded(
                ready, self.grid, self._fitted, classes=self._classes, centre=self._centre
            )

    def valid_share(self) -> float:
        covered = self._covered.clipped(self.grid.box).area / self.grid.box.area
        return covered * self.source.valid_share()

    def fingerprint(self) -> list[str]:
        return self.source.fingerprint()

    def check_output(self, box: Box) -> None:
        if problem := why_too_large(*box.shape):
            raise InputError(f"The output {problem} Give it larger pixels, or --bounds.")

    def _on(self, grid: Grid) -> Aligned:
        return Aligned(self.source, self._own, grid, classes=self._classes, centre=self._centre)


def original(source: Raster) -> Raster:
    """The source on its own grid."""
    return source.source if isinstance(source, Regridded) else source


class _InBlocks(Raster):
    """Reads a warped raster in fixed blocks of the lattice, of which it covers ``extent``.

    GDAL's warper interpolates between points of a window, so its pixels depend a little on that.
    """

    def __init__(self, warped: Raster, extent: Box) -> None:
        self.grid, self.masked, self._corner = warped.grid, warped.masked, extent[:2]
        self._block = lru_cache(_WARPED_KEPT)(warped.read)

    def read(self, box: Box) -> Patch:
        top, left = self._corner
        around = box.moved(top, left).snapped(_WARPED_BLOCK).moved(-top, -left)
        whole = None
        for block in around.chips(_WARPED_BLOCK, _WARPED_BLOCK):
            values, valid = self._block(block)
            whole = whole or Patch(
                np.empty((len(values), *box.shape), values.dtype), np.empty(box.shape, bool)
            )
            shared = block.clipped(box)
            whole.values[:, *shared.inside(box)] = values[:, *shared.inside(block)]
            whole.valid[shared.inside(box)] = valid[shared.inside(block)]
        assert whole is not None
        return whole


class _PartMask(Raster):
    """Only the validity of a part, on the part's own grid."""

    def __init__(self, part: Part) -> None:
        self._part, self.grid, self.masked = part, part.grid, part.masked

    def read(self, box: Box) -> Patch:
        valid = self._part.mask(box.moved(*self._part.box[:2]))
        return Patch(np.zeros((1, *box.shape), np.uint8), valid)


def _box_on(own: Grid, grid: Grid) -> Box:
    """Around the pixels of ``grid``, counting on past its edges, whose centres lie in ``own``."""
    places = _moved(_OUTLINE * (own.width, own.height), own, grid)
    if not np.isfinite(places).all():  # A continent has no outline in a UTM zone.
        return grid.box
    pixels = np.floor(places + 0.4999).astype(np.int64)
    (left, top), (right, bottom) = pixels.min(axis=0).tolist(), pixels.max(axis=0).tolist()
    return Box(top, left, max(bottom, top + 1), max(right, left + 1))


def _moved(places: Points, own: Grid, grid: Grid) -> Points:
    """Columns and rows of ``own`` as those of ``grid``. They are infinite if they have no place."""
    xs, ys = affine_of(own) @ tuple(places.T)
    if own.crs != grid.crs:
        try:
            xs, ys = np.array(rasterio.warp.transform(own.crs, grid.crs, xs, ys))
        except GDAL_ERRORS:
            xs = ys = np.full(len(places), np.inf)
    if not np.isfinite([xs, ys]).all():
        return np.full_like(places, np.inf)
    if grid.crs and grid.crs.is_geographic:  # One may count from 0 to 360.
        middle, _ = affine_of(grid) @ (grid.width / 2, grid.height / 2)
        xs = np.unwrap(xs, period=360)
        xs += 360 * round((middle - xs.mean()) / 360)
    return np.column_stack(~affine_of(grid) @ (xs, ys))


def _span(grid: Grid) -> str:
    return f"{','.join(f'{edge:.9g}' for edge in grid.bounds())} in {grid.placing_crs}"
