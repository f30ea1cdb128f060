"""Reads the real pixels that lie along parallel lines from those of a site."""

import numpy as np
from numpy.typing import NDArray

from ...raster.interface import Mask
from .filters import Floats, ramp

DEPTH, _REACH = 48, 256
MARGIN = DEPTH + _REACH
"""Texture is taken from up to ``DEPTH`` pixels outside a site, and goes ``_REACH`` into it."""


class Rays:
    """From each of the ``targets``, both ways along a ``slope``, to the nearest ``known`` pixel."""

    def __init__(self, known: Mask, targets: Mask, slope: float) -> None:
        self._shape, self._slope = known.shape, slope
        height, width = known.shape
        self._rows, self._columns = rows, columns = np.nonzero(targets)
        across = np.arange(width)
        shifts = np.rint(-slope * across).astype(np.intp)
        shifts -= shifts.min()
        sheared = np.zeros((height + shifts.max(), width), bool)  # Here the rays lie along rows.
        sheared[np.arange(height)[:, None] + shifts, across] = known
        self._lengths: dict[int, NDArray[np.intp]] = {}
        for sign in 1, -1:
            places = np.where(sheared, sign * across, -MARGIN - width)[:, ::sign]
            last = np.maximum.accumulate(places, axis=1)[:, ::sign]
            self._lengths[-sign] = sign * columns - last[rows + shifts[columns], columns]

    def mirrored(self, planes: Floats) -> Floats:
        """A texture folded inwards, and how far there was some to take.

        The last two ``planes`` are its mask, and how far it is whole.
        """
        total = np.zeros((len(planes) - 1, len(self._rows)), np.float32)
        squares = np.zeros(len(self._rows), np.float32)
        for sign, length in self._lengths.items():
            depth = DEPTH - np.abs(length % (2 * DEPTH) - DEPTH)
            values, below = self._sampled(planes, sign * (length + depth))
            reach = ramp(length, _REACH, 0.7 * _REACH)
            weight = reach * values[-2] * np.square(_REACH / (length + 8))
            total[:-1] += values[:-2] * (
                weight * (1 + below * (1 - below))
            )  # Between rows it fades.
            total[-1] = np.maximum(total[-1], reach * values[-1])
            squares += np.square(weight)
        total[:-1] /= np.sqrt(squares + 1e-3)  # So two textures together are no fainter than one.
        return self._placed(total)

    def between(self, planes: Floats) -> Floats:
        """The sum of the ``planes`` at both ends, the nearer weighing more."""
        total = np.zeros((len(planes), len(self._rows)), np.float32)
        for sign, length in self._lengths.items():
            weight = ramp(length, _REACH, 0.7 * _REACH) * 32 / (length + 32)
            total += self._sampled(planes, sign * (length + 4))[0] * weight
        return self._placed(total)

    def _sampled(self, planes: Floats, moves: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """That many columns along each ray, or 0 beyond the edge; and how far between two rows."""
        (height, width), flat = self._shape, planes.reshape(len(planes), -1)
        rows, below = np.divmod(self._rows + self._slope * moves, 1)
        columns = self._columns + moves
        inside = (rows >= 0) & (rows < height - 1) & (columns >= 0) & (columns < width)
        first, below = (rows.astype(np.intp) * width + columns) * inside, below.astype(np.float32)
        values = flat.take(first, axis=1) * (1 - below) + flat.take(first + width, axis=1) * below
        return values * inside, np.asarray(below, np.float32)

    def _placed(self, values: Floats) -> Floats:
        planes = np.zeros((len(values), *self._shape), np.float32)
        planes[:, self._rows, self._columns] = values
        return planes
