"""Blurs, and smooth fields that carry what is known around a site into it."""

import math
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...geo.box import Box

Floats = NDArray[np.float32]
"""Rows and columns, after any other axes."""

SMOOTH = 4
"""At about 0.5 m a pixel, most fields have less ``roughness`` than this, and most woods more."""

_RUN = 64
_LEAST_CELL, _MOST_CELLS = 16, 128


class Places(NamedTuple):
    """Where some rows and columns of pixels lie on the lattice."""

    rows: NDArray[np.float64]
    columns: NDArray[np.float64]

    @classmethod
    def of(cls, box: Box) -> Self:
        """The lattice's own pixels."""
        return cls(*(np.arange(*span) + 0.5 for span in box.ranges))


def blur_reach(sigma: float) -> int:
    return math.ceil(3 * sigma)


def blurred(planes: NDArray[Any], sigma: float) -> Floats:
    """A Gaussian blur, with zeros beyond the edges."""
    reach, kernel = blur_reach(sigma), _kernel(sigma)
    result = planes.astype(np.float32, copy=False)
    for along_rows in False, True:
        length = result.shape[-1 if along_rows else -2]
        source, result = result, np.empty(result.shape, np.float32)
        for start in range(0, length, _RUN):  # Products of matrices beat a sum of shifted copies.
            stop = min(start + _RUN, length)
            low, high = max(0, start - reach), min(length, stop + reach)
            part = kernel[low - start + reach : high - start + reach, : stop - start]
            if along_rows:
                result[..., start:stop] = source[..., low:high] @ part
            else:
                result[..., start:stop, :] = part.T @ source[..., low:high, :]
    return result


def broad_blur(planes: NDArray[Any], sigma: float) -> Floats:
    """About ``blurred``, and quick for a ``sigma`` of many pixels."""
    down, across = (
        _bell(
            np.subtract.outer(np.arange(0, length + sigma, sigma), np.arange(length)),
            sigma / 2**0.5,
        )
        for length in planes.shape[-2:]
    )
    return np.asarray(down.T @ (down @ planes @ across.T) @ across / np.float32(np.pi * sigma) ** 2)


def local_mean(planes: NDArray[Any], weights: NDArray[Any], sigma: float) -> Floats:
    """A blur that takes nothing from pixels without weight. Far from all others it is 0."""
    return blurred(planes * weights, sigma) / np.maximum(blurred(weights, sigma), np.float32(1e-6))


def roughness(brightness: Floats, known: NDArray[np.bool_]) -> Floats:
    """The local contrast in the smoothest direction, so that furrows and tracks do not count."""
    smooth, least = local_mean(brightness, known, 1), np.full(known.shape, np.inf, np.float32)
    for step in (0, 3), (3, 0), (2, 2), (2, -2):
        roots = np.sqrt(np.abs(smooth - np.roll(smooth, step, (0, 1))))
        least = np.minimum(least, local_mean(roots, known & np.roll(known, step, (0, 1)), 7))
    return np.square(least)


def agreed(*estimates: Floats) -> Floats:
    """The one nearest to 0 where all have one sign, and else 0."""
    return np.asarray(np.clip(0, reduce(np.minimum, estimates), reduce(np.maximum, estimates)))


def without_pattern(planes: Floats, period: int) -> Floats:
    """Less the fine detail that repeats with that ``period`` both down and across."""
    detail = planes - local_mean(planes, np.ones(planes.shape[1:], bool), 1)
    down, across = (
        np.roll(detail, period, axis) + np.roll(detail, -period, axis) for axis in (1, 2)
    )
    return planes - agreed(detail, down * np.float32(0.6), across * np.float32(0.6))


def ramp(values: Any, low: float, high: float) -> Any:
    """0 at ``low``, 1 at ``high``, and level beyond them."""
    return np.clip((values - low) / (high - low), 0, 1)


def greenness(rgb: NDArray[Any]) -> Any:
    return rgb[1] - (rgb[0] + rgb[2]) / 2


@dataclass(frozen=True)
class Cells:
    """Squares over a ``box`` of the lattice. There are never many, however large it is."""

    box: Box

    @property
    def size(self) -> int:
        return max(_LEAST_CELL, math.ceil(max(self.box.shape) / _MOST_CELLS))

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.box.shape
        return math.ceil(height / self.size), math.ceil(width / self.size)

    def summed(self, planes: NDArray[Any], places: Places) -> Floats:
        """The sum of the pixels in each cell."""
        rows, columns = (np.abs(gaps).argmin(axis=1) for gaps in self._gaps(places))
        down, across = (np.eye(count, dtype=np.float32) for count in self.shape)
        return np.asarray(down[rows].T @ planes.astype(np.float32, copy=False) @ across[columns])

    def sampled(self, field: Floats, places: Places) -> Floats:
        """A value for each cell, interpolated at pixels."""
        down, across = ((1 - np.abs(gaps)).clip(0) for gaps in self._gaps(places))
        return np.asarray(down @ field @ across.T)

    def spread(self, sums: Floats) -> Floats:
        """Each cell's sum, shared among all cells by about the inverse cube of their distance.

        That is Poisson's kernel. So the ratio of two such fields is like a membrane: it meets what
        is known at the edge of a site, and tends to the mean of the whole edge in the middle.
        """
        total = np.zeros(sums.shape, np.float32)
        gaps = [np.subtract.outer(np.arange(count), np.arange(count)) for count in self.shape]
        for level in range(max(self.shape).bit_length() + 1):
            sigma = 0.7 * 2**level
            down, across = (_bell(each, sigma) for each in gaps)
            total += down @ sums @ across / sigma**3
        return total

    def _gaps(self, places: Places) -> list[Floats]:
        """From each row, and then each column, to the middle of each cell, counted in cells."""
        axes = zip(places, self.box[:2], self.shape, strict=True)
        inside = [((each - start) / self.size - 0.5).clip(0, n - 1) for each, start, n in axes]
        pairs = zip(inside, self.shape, strict=True)
        return [np.subtract.outer(each, np.arange(n)).astype(np.float32) for each, n in pairs]


def _bell(gaps: NDArray[Any], sigma: float) -> Floats:
    heights = np.exp(-0.5 * np.square(gaps / sigma))
    return np.asarray(heights * (np.abs(gaps) <= blur_reach(sigma)), np.float32)


@cache
def _kernel(sigma: float) -> Floats:
    """From a run of pixels, and those that reach it on each side, to that run."""
    reach = blur_reach(sigma)
    weights = _bell(np.subtract.outer(np.arange(-reach, _RUN + reach), np.arange(_RUN)), sigma)
    return np.asarray(weights / weights.sum(axis=0))
