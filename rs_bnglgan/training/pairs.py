"""Reads pairs in blocks, both sides on one grid."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, product

import numpy as np

from ..geo.align import Aligned
from ..geo.chips import Box
from ..geo.datasets import open_dataset
from ..geo.reader import Patch, Reader, Source
from ..inference.feed import reader_for
from ..models.bands import Bands
from ..progress import silent
from .views import Pair, View

_OPEN_FILES = 32


@dataclass(frozen=True)
class Block:
    """A box of a pair's grid. What lies in ``hidden`` is read as nodata, on both sides."""

    pair: Pair
    box: Box
    hidden: tuple[Box, ...] = ()


@dataclass(frozen=True)
class Sample:
    """The source over ``around``, and the target over ``box``, valid only where both are."""

    source: Patch
    target: Patch
    box: Box
    around: Box

    def box_on_data(self, side: int) -> Box:
        """The middle square or, if that is mostly nodata, one around a valid pixel."""
        middle, valid = next(self.box.samples(1, side)), self.target.valid
        if valid[middle.inside(self.box)].mean() >= 0.5 or not valid.any():
            return middle
        rows, columns = valid.nonzero()
        row = rows[len(rows) // 2]
        return self.box_around(row, np.quantile(columns[rows == row], 0.5, method="lower"), side)

    def box_around(self, row: int, column: int, side: int) -> Box:
        """A square around a pixel of the target, within the block as far as it fits."""
        room = np.maximum(np.subtract(self.box.shape, side), 0)
        corner = np.subtract((row, column), side // 2).clip(0, room) + self.box[:2]
        return Box(0, 0, side, side).moved(*corner.tolist())


def blocks_of(pairs: Iterable[Pair], side: int) -> list[Block]:
    """Cut each pair evenly into blocks of at most ``side`` pixels a side."""

    def spans(length: int) -> Iterable[tuple[int, int]]:
        count = math.ceil(length / side)
        return pairwise(length * index // count for index in range(count + 1))

    return [
        Block(pair, Box(top, left, bottom, right))
        for pair in pairs
        for (top, bottom), (left, right) in product(*map(spans, pair.grid.box.shape))
    ]


class PairReader:
    """Reads the bands of a model's two sides, on any thread."""

    def __init__(self, source: Bands, target: Bands) -> None:
        self.source, self.target = source, target
        self._reader = lru_cache(_OPEN_FILES)(_open)

    def source_of(self, pair: Pair) -> Source:
        if isinstance(pair.source, View):
            return self._aligned(pair, pair.source, self.source)
        return pair.source.on(pair.grid)

    def read(self, block: Block, margin: int = 0) -> Sample:
        pair, box = block.pair, block.box
        around = box.grown(margin).clipped(pair.grid.box)
        source = self.source_of(pair).read(around)
        target = self._aligned(pair, pair.target, self.target).read(box)
        seen = source.valid.copy()
        for hidden in (each.clipped(around) for each in block.hidden):
            if min(hidden.shape) > 0:
                seen[hidden.inside(around)] = False
        valid = target.valid & seen[box.inside(around)]
        if pair.area is not None:
            valid &= pair.area.on(pair.grid).mask(box)
        return Sample(Patch(source.values, seen), Patch(target.values, valid), box, around)

    def _aligned(self, pair: Pair, view: View, side: Bands) -> Source:
        # The halves of a side-by-side picture share a reader, so that it is decoded once.
        alike = side.is_picture and self.source.is_picture and side.numbers == self.source.numbers
        reader = self._reader(view.path, self.source if alike else side)
        return Aligned(reader, view.grid, pair.grid, classes=bool(side.classes))


def _open(path: str, side: Bands) -> Reader:
    """The file closes when the last thread lets go of its reader."""
    return reader_for(open_dataset(path), side, None, silent)
