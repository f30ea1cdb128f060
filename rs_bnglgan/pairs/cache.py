"""Blocks held in memory in their stored types, and standardised crops cut from them."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geo.box import Box, read_mirrored
from ..raster.interface import Patch, Values
from .reader import Block, PairReader, PairSample


class Crops(NamedTuple):
    """Standardised crops. Sources have the generator's halo around them, and kinds are bytes.

    A batch has its channels last. ``valid`` has one channel, of 0 and 1. Where it is 0, the
    target is 0 too.
    """

    source: NDArray[np.float32 | np.uint8]
    target: NDArray[np.float32]
    valid: NDArray[np.float32]


class BlockCache:
    """Reads blocks when they are asked for, and keeps the last ``capacity`` that have data."""

    def __init__(
        self, blocks: Sequence[Block], reader: PairReader, halo: int, capacity: int
    ) -> None:
        self.blocks, self.reader, self._halo, self._capacity = blocks, reader, halo, capacity
        self._kept: OrderedDict[int, Future[PairSample | None]] = OrderedDict()
        self._empty: set[int] = set()
        self._lock = threading.Lock()

    def sample(self, index: int) -> PairSample | None:
        """A block with its source's gaps filled as in translation. None if nothing is valid."""
        with self._lock:
            if index in self._empty:
                return None
            known = index in self._kept
            future = self._kept.setdefault(index, Future())
            self._kept.move_to_end(index)
        if not known:
            try:
                future.set_result(self._load(self.blocks[index]))
            except BaseException as error:
                future.set_exception(error)
            self._make_room(index, empty=future.result() is None)
        return future.result()

    def crop(self, sample: PairSample, box: Box) -> Crops:
        """One crop, channels first. Past the block, the source is mirrored as a scene is."""
        source, target = self.reader.source, self.reader.target
        values, around = _cut(sample.target.values, sample.box, box), box.grown(self._halo)
        inner, valid = box.clipped(sample.box), np.zeros((1, *box.shape), np.float32)
        valid[0, *inner.inside(box)] = sample.target.valid[inner.inside(sample.box)]
        if source.is_kinds:
            given = _cut(sample.source.values, sample.around, around)
        elif sample.planes is None:
            given = source.standardise(_cut(sample.source.values, sample.around, around))
        else:
            given = _cut(sample.planes, sample.around, around).astype(np.float32)
        return Crops(given, target.standardise(values) * valid, valid)

    def _make_room(self, index: int, *, empty: bool) -> None:
        with self._lock:
            if empty:
                self._empty.add(index)
                self._kept.pop(index, None)
            elif len(self._kept) > self._capacity:
                self._kept.popitem(last=False)

    def _load(self, block: Block) -> PairSample | None:
        sample = self.reader.read_preprocessed(block, self._halo)
        target, valid = sample.target
        if classes := self.reader.target.classes:
            valid = valid & np.isin(target[0], classes)
        if not valid.any():
            return None
        if valid.all():
            valid = np.broadcast_to(True, valid.shape)
        else:
            neutral = np.array(self.reader.target.centre).astype(target.dtype)
            target = np.where(valid, target, neutral[:, None, None])
        return replace(sample, target=Patch(target, valid))


def _cut(values: Values, held: Box, box: Box) -> Values:
    return read_mirrored(lambda inner: values[:, *inner.inside(held)], held, box)
