"""The pixels that the network works on, and resampling between them and a raster's own.

Lattice pixels are numbered from the origin of the CRS, and every weight depends on those numbers
alone. So a pixel's value never depends on the window in which it was computed.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from affine import Affine
from numpy.typing import NDArray

from .box import Box
from .grid import Grid

Pixels = NDArray[np.float32]
"""Bands, rows, columns."""

_STRIP_ROWS = 48


@dataclass(frozen=True)
class _Taps:
    """Along one axis: the places that each new pixel reads, and their weights, tap by tap."""

    places: NDArray[np.int64]
    weights: NDArray[np.float32]

    @classmethod
    def cubic(cls, centres: NDArray[np.float64], step: float, limit: int | None = None) -> Self:
        """Catmull-Rom weights, widened when the new pixels are ``step`` old ones apart."""
        width = max(1.0, step)
        first = np.floor(centres + 0.5 - 2 * width).astype(np.int64)
        places = first + np.arange(math.ceil(4 * width))[:, None]
        x = np.minimum(np.abs(places + 0.5 - centres) / width, 2)
        weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
        if limit is not None:
            places = places.clip(0, limit - 1)
        return cls(places, (weights / weights.sum(axis=0)).astype(np.float32))

    def along_rows(self, pixels: Pixels, start: int) -> Pixels:
        result = np.zeros((len(pixels), self.places.shape[1], pixels.shape[2]), pixels.dtype)
        for places, weights in zip(self.places - start, self.weights, strict=True):
            term = pixels.take(places, axis=1)
            term *= weights[:, None]
            result += term
        return result


@dataclass(frozen=True)
class Resampling:
    """Makes one box of new pixels from the old pixels in ``needs``."""

    rows: _Taps
    columns: _Taps

    @classmethod
    def at(cls, centres: Iterable[NDArray[np.float64]], steps: Iterable[float], whole: Box) -> Self:
        """New rows and columns at ``centres`` of the raster ``whole``, and ``steps`` apart."""
        return cls(*(_Taps.cubic(*axis) for axis in zip(centres, steps, whole.shape, strict=True)))

    @property
    def needs(self) -> Box:
        return Box.around(self.rows.places, self.columns.places)

    def __call__(self, pixels: Pixels) -> Pixels:
        top, left, _, _ = self.needs
        height, width = self.rows.places.shape[1], self.columns.places.shape[1]
        result = np.empty((len(pixels), height, width), pixels.dtype)
        pixels = np.ascontiguousarray(pixels)
        for first in range(0, height, _STRIP_ROWS):  # A strip stays in the processor's cache.
            strip = np.s_[:, first : first + _STRIP_ROWS]
            rows = _Taps(self.rows.places[strip], self.rows.weights[strip])
            turned = np.ascontiguousarray(rows.along_rows(pixels, top).swapaxes(1, 2))
            result[strip] = self.columns.along_rows(turned, left).swapaxes(1, 2)
        return result


@dataclass(frozen=True)
class Lattice:
    """A raster's grid with ``scale`` lattice pixels to each of its own, down and across."""

    grid: Grid
    scale: tuple[float, float] = (1.0, 1.0)

    @property
    def is_native(self) -> bool:
        return self.scale == (1, 1)

    @property
    def extent(self) -> Box:
        """The lattice pixels that the raster covers."""
        (top, left), (down, across) = self.grid.world_origin(), self.scale
        return Box(
            math.floor(top * down),
            math.floor(left * across),
            math.ceil((top + self.grid.height) * down),
            math.ceil((left + self.grid.width) * across),
        )

    def grid_of(self, where: Box) -> Grid:
        """A box of the lattice as a grid of its own."""
        assert self.grid.transform is not None
        (top, left), (down, across) = self.grid.world_origin(), self.scale
        corner = Affine.translation(where.left / across - left, where.top / down - top)
        transform = self.grid.transform @ corner @ Affine.scale(1 / across, 1 / down)
        return Grid(*where.shape, self.grid.crs, transform)

    def native_box(self, box: Box) -> Box:
        """The raster's pixels that are ``box`` of a native lattice."""
        top, left = self.grid.world_origin()
        return box.moved(-top, -left)

    def under(self, where: Box) -> Box:
        """About the raster's pixels that ``where`` lies on, counting on past its edges."""
        top, left, bottom, right = (round(edge) for edge in np.divide(where, self.scale * 2))
        return self.native_box(Box(top, left, bottom, right))

    def needed_for(self, box: Box) -> Box:
        """The lattice pixels that ``box`` of the raster is made from."""
        if not self.is_native:
            return self.onto_raster(box).needs
        return box.moved(*self.grid.world_origin())

    def to_raster(self, pixels: Pixels, where: Box, box: Box) -> Pixels:
        """``box`` of the raster, from ``pixels`` that cover ``where`` on the lattice."""
        if self.is_native:
            return pixels[:, *self.needed_for(box).inside(where)]
        resample = self.onto_raster(box)
        return resample(pixels[:, *resample.needs.inside(where)])

    def onto_lattice(self, box: Box) -> Resampling:
        """From the raster's pixels to ``box`` of the lattice."""
        axes = zip(box.ranges, self.grid.world_origin(), self.scale, strict=True)
        centres = ((np.arange(*span) + 0.5) / scale - origin for span, origin, scale in axes)
        return Resampling.at(centres, (1 / scale for scale in self.scale), self.grid.box)

    def onto_raster(self, box: Box) -> Resampling:
        """From lattice pixels to ``box`` of the raster."""
        axes = zip(box.ranges, self.grid.world_origin(), self.scale, strict=True)
        return Resampling(
            *(
                _Taps.cubic((np.arange(*span) + 0.5 + origin) * scale, scale)
                for span, origin, scale in axes
            )
        )
