"""Reads pairs in blocks, both sides on one grid."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise, product
from typing import Self

import numpy as np

from ..geo.box import Box
from ..geo.grid import Grid
from ..inference.preprocessing import PixelInput, reader_for
from ..models.bands import Bands
from ..progress import silent
from ..raster.align import Aligned
from ..raster.gdal import open_dataset
from ..raster.interface import FILL_REACH, Mask, Patch, Raster, Values, fill_gaps, to_type
from ..raster.reader import RasterReader
from .pair import Pair, RasterFile, TargetShift

_OPEN_FILES = 32


@dataclass(frozen=True)
class Block:
    """A box of a pair's grid. What lies in ``hidden`` is read as nodata, on both sides.

    Each of its pixels is drawn for training ``weight`` times as often as is usual.
    """

    pair: Pair
    box: Box
    hidden: tuple[Box, ...] = ()
    weight: float = 1


@dataclass(frozen=True)
class PairSample:
    """The source over ``around``, and the target over ``box``, valid only where both are.

    ``planes`` is what the network gets of resampled classes, which mix where they meet.
    """

    source: Patch
    target: Patch
    box: Box
    around: Box
    planes: Values | None = None

    def box_on_data(self, side: int) -> Box:
        """The middle square or, if that is mostly nodata, one around a valid pixel."""
        middle, valid = next(self.box.samples(1, side)), self.target.valid
        if valid[middle.inside(self.box)].mean() >= 0.5 or not valid.any():
            return middle
        rows, columns = valid.nonzero()
        row = int(rows[len(rows) // 2])
        column = int(np.quantile(columns[rows == row], 0.5, method="lower"))
        return self.box_around(row, column, side)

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


def spread_out(blocks: Sequence[Block], count: int) -> Sequence[Block]:
    return blocks[:: -(-len(blocks) // count)]


class PairReader:
    """Reads the bands of a model's two sides, on any thread."""

    def __init__(self, source: Bands, target: Bands) -> None:
        self.source, self.target = source, target
        self._reader = lru_cache(_OPEN_FILES)(_open)
        self._shift: TargetShift | None = None

    def correcting(self, shift: TargetShift | None) -> Self:
        """A reader that moves each target back onto its source, which stays where it is."""
        reader = copy.copy(self)
        reader._shift = shift
        return reader

    def source_of(self, pair: Pair, grid: Grid | None = None) -> Raster:
        """The source on ``grid``, or else on the pair's."""
        if isinstance(pair.source, RasterFile):
            return self._aligned(pair.source, self.source, grid or pair.grid)
        return pair.source.on(grid or pair.grid)

    def read(self, block: Block, margin: int = 0) -> PairSample:
        around = block.box.grown(margin).clipped(block.pair.grid.box)
        return self._with_target(block, self.source_of(block.pair).read(around), around)

    def read_preprocessed(self, block: Block, margin: int) -> PairSample:
        """As ``read``, with the source as translation gives it to the network: it has no gaps.

        The sides must have been fitted.
        """
        pair, side = block.pair, self.source
        if pair.window is None or not isinstance(pair.source, RasterFile):
            sample = self.read(block, margin)
            values, seen = sample.source
            if not seen.all() and sample.target.valid.any():
                neutral = np.array(side.centre).astype(values.dtype)
                values = fill_gaps(values, seen, FILL_REACH, neutral)
            return replace(sample, source=Patch(values, np.broadcast_to(True, seen.shape)))
        window, own = pair.window, self.source_of(pair, pair.source.grid)
        around = block.box.grown(margin).clipped(pair.grid.box)
        prepared = PixelInput(
            _Hiding(own, list(map(window.under, block.hidden))), window.lattice, side
        )
        pixels = prepared.read(around.moved(*window.box[:2]))
        values = to_type(side.model_copy(update={"limits": ()}).restore(pixels), side.dtype)
        source = Patch(values, np.broadcast_to(True, around.shape))
        planes = pixels.astype(np.float16) if side.classes else None
        sample = (
            self.read(block, margin) if own.masked else self._with_target(block, source, around)
        )
        return replace(sample, source=source, planes=planes)

    def valid(self, block: Block) -> Mask:
        """Where both sides are valid. A side that has no gaps is neither read nor drawn."""
        pair, box = block.pair, block.box
        valid = _in_area(block, _without(block.hidden, np.ones(box.shape, bool), box))
        for side in self._aligned(pair.target, self.target, pair.grid), self.source_of(pair):
            if side.masked and valid.any():
                valid &= side.read(box).valid
        return valid

    def read_target(self, block: Block) -> Patch:
        """The target alone, without what is hidden or outside the area."""
        pair, box = block.pair, block.box
        where = box.moved(*self._shift.on(pair.grid)) if self._shift else box
        values, valid = self._aligned(pair.target, self.target, pair.grid).read(where)
        if self._shift:  # Past the pair's edge may lie the other half of its file.
            inside = np.zeros(box.shape, bool)
            if min((shared := where.clipped(pair.grid.box)).shape) > 0:
                inside[shared.inside(where)] = True
            valid = valid & inside
        return Patch(values, _in_area(block, _without(block.hidden, valid, box)))

    def _with_target(self, block: Block, source: Patch, around: Box) -> PairSample:
        values, valid = self.read_target(block)
        seen = _without(block.hidden, source.valid, around)
        target = Patch(values, valid & seen[block.box.inside(around)])
        return PairSample(Patch(source.values, seen), target, block.box, around)

    def _aligned(self, file: RasterFile, side: Bands, grid: Grid) -> Raster:
        # The halves of a side-by-side picture share a reader, so that it is decoded once.
        source = self.source
        alike = side.is_picture and source.is_picture and _reading(side) == _reading(source)
        reader = self._reader(file.path, source if alike else side)
        return Aligned(reader, file.grid, grid, classes=bool(side.classes), centre=side.centre)


class _Hiding(Raster):
    """A source in which some boxes are nodata."""

    masked = True

    def __init__(self, source: Raster, hidden: Sequence[Box]) -> None:
        self.source, self.hidden, self.grid = source, hidden, source.grid

    def read(self, box: Box) -> Patch:
        values, valid = self.source.read(box)
        return Patch(values, _without(self.hidden, valid, box))


def _in_area(block: Block, valid: Mask) -> Mask:
    pair = block.pair
    return valid if pair.area is None else valid & pair.area.on(pair.grid).mask(block.box)


def _without(hidden: Iterable[Box], valid: Mask, box: Box) -> Mask:
    """The mask of ``box``, with ``hidden`` taken out."""
    valid = valid.copy()
    for part in (each.clipped(box) for each in hidden):
        if min(part.shape) > 0:
            valid[part.inside(box)] = False
    return valid


def _reading(side: Bands) -> object:
    return side.numbers, side.taken_from, side.by_number, side.nodata


def _open(path: str, side: Bands) -> RasterReader:
    """The file closes when the last thread lets go of its reader."""
    nodata = None if side.nodata is None else float(side.nodata)
    return reader_for(open_dataset(path), side, None, silent, nodata=nodata)
