"""Boxes of pixels: their arithmetic, cutting them into chips, and mirroring past an edge."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Box(NamedTuple):
    """Rows ``top`` to ``bottom`` and columns ``left`` to ``right``, the ends left out."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> Self:
        """The smallest box that holds these rows and columns."""
        return cls(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The box as rasterio takes a window."""
        return (self.top, self.bottom), (self.left, self.right)

    def moved(self, down: int, across: int) -> "Box":
        return Box(self.top + down, self.left + across, self.bottom + down, self.right + across)

    def grown(self, margin: int) -> "Box":
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def clipped(self, bounds: Self) -> "Box":
        return Box(*map(max, self[:2], bounds[:2]), *map(min, self[2:], bounds[2:]))

    def snapped(self, step: int) -> "Box":
        """The smallest box around this one with every edge on a multiple of ``step``."""
        top, left, bottom, right = self
        return Box(
            top - top % step, left - left % step, bottom + -bottom % step, right + -right % step
        )

    def inside(self, outer: Self) -> tuple[slice, slice]:
        """Where this box lies in an array that covers ``outer``."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )

    def chips(self, height: int, width: int) -> Iterator["Box"]:
        """Cover the box once, row by row. The last chips of a row or column are smaller."""
        for top in range(self.top, self.bottom, height):
            for left in range(self.left, self.right, width):
                yield Box(top, left, top + height, left + width).clipped(self)

    def samples(self, count: int, size: int) -> Iterator["Box"]:
        """Up to ``count`` x ``count`` boxes of ``size``, spread evenly."""
        tops, lefts = (
            [start + max(0, (2 * i + 1) * length // (2 * n) - size // 2) for i in range(n)]
            for start, length in zip(self[:2], self.shape, strict=True)
            for n in [max(1, min(count, length // size))]
        )
        for top in tops:
            for left in lefts:
                yield Box(top, left, top + size, left + size).clipped(self)


def mirrored(start: int, stop: int, low: int, high: int) -> NDArray[np.int64]:
    """The places ``start`` to ``stop``, folded back into ``low`` to ``high`` as by two mirrors."""
    period = 2 * (high - low)
    places = (np.arange(start, stop, dtype=np.int64) - low) % period
    return low + np.minimum(places, period - 1 - places)


def read_mirrored[Value: np.generic](
    read: Callable[[Box], NDArray[Value]], extent: Box, box: Box
) -> NDArray[Value]:
    """Any box of a picture that ``read`` gives within ``extent``, mirrored past its edges."""
    rows, columns = (
        mirrored(*span, *limits) for span, limits in zip(box.ranges, extent.ranges, strict=True)
    )
    inner = Box.around(rows, columns)
    pixels = read(inner)
    if inner == box:
        return pixels
    before, after = np.subtract(inner[:2], box[:2]), np.subtract(box[2:], inner[2:])
    if inner == box.clipped(extent):  # As at the edge of a scene, and several times as fast.
        widths: list[tuple[int, int]] = [(0, 0), *zip(before, after, strict=True)]
        return np.pad(pixels, widths, "symmetric")
    return np.asarray(pixels.take(rows - inner.top, axis=1).take(columns - inner.left, axis=2))
