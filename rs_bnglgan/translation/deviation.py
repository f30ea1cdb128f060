"""``--std``: how much the versions of a scene differ at each pixel, without keeping them."""

import numpy as np

from ..geo.grid import Grid
from ..geo.lattice import Pixels
from ..models.bands import Bands
from ..raster.writer import Layout

DEFAULT_SAMPLES = 8


def deviation_layout(grid: Grid, target: Bands, masked: bool) -> Layout:
    """One band for a picture or for classes. Measurements keep theirs, each in its own unit."""
    if target.classes:
        return Layout(grid, ("disagreement",), "float32", masked)
    if target.is_picture:
        return Layout(grid, ("deviation",), "float32", masked)
    names = tuple(f"deviation of {name}" for name in target.names)
    scales = tuple((abs(scale), 0.0) for scale, _ in target.scales)
    return Layout(grid, names, "float32", masked, scales=scales)


class Deviation:
    """Takes the versions of one box in turn, and keeps two running sums.

    The result is the sample standard deviation, in stored values; for a picture, its root mean
    square over the colours. For classes it is the share of versions outside the commonest class.
    """

    def __init__(self, target: Bands) -> None:
        self._target, self._count = target, 0
        self._first = self._sum = self._squares = np.empty(0, np.float32)

    def add(self, standardised: Pixels) -> None:
        values = self._target.restore(standardised)
        if self._target.is_picture:
            values.clip(0, 255, out=values)
        elif self._target.classes:
            values = values == np.array(self._target.classes)[:, None, None]
        values = values.astype(np.float32, copy=False)
        if not self._count:
            self._first, (self._sum, self._squares) = values, np.zeros((2, *values.shape), "f4")
        else:
            values -= self._first  # Sums of small differences keep their digits.
            self._sum += values
            self._squares += np.square(values, out=values)
        self._count += 1

    def result(self) -> Pixels:
        if self._target.classes:
            shares = self._first + self._sum / self._count
            return np.asarray(1 - shares.max(axis=0, keepdims=True))
        variance = (self._squares - np.square(self._sum) / self._count) / max(1, self._count - 1)
        if self._target.is_picture:
            variance = variance.mean(axis=0, keepdims=True)
        return np.asarray(np.sqrt(variance.clip(min=0)), np.float32)
