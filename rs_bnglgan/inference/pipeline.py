"""Streams a scene through the network: chips are read, painted and finished on threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ..geo.chips import Box
from ..geo.lattice import Lattice, Pixels
from ..geo.reader import Patch, Source
from ..geo.scaling import to_type
from ..geo.writer import BLOCK
from ..models.bands import Bands
from .feed import READ_SIZE
from .painter import Painter
from .runtimes import Codes, usable_cores

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def chip_shape(lattice: Lattice, chip: int | None) -> tuple[int, int]:
    """The raster pixels that one chip covers. By default, whole blocks of the output file."""
    # Larger chips waste less on their halos, but each one in the network holds its own memory.
    size = chip or (1024 if usable_cores() <= 2 else 768)
    sides = (max(1, int(size / scale)) for scale in lattice.scale)
    down, across = (side if chip or side < BLOCK else side - side % BLOCK for side in sides)
    return down, across


@dataclass(frozen=True)
class _Painted:
    """``pixels`` cover ``where`` on the lattice. They are None if the chip has nothing valid."""

    box: Box
    where: Box
    pixels: Pixels | None


@dataclass
class Pipeline:
    """``margin`` is painted around each chip and thrown away. ``painted`` counts the chips run."""

    source: Source
    lattice: Lattice
    painter: Painter
    codes: Codes
    target: Bands
    margin: int
    painted: int = 0

    def patches(self, shape: tuple[int, int], workers: int) -> Generator[tuple[Box, Patch]]:
        """The finished output, in order. Only a few chips are in memory at a time."""
        boxes = self.lattice.grid.box.chips(*shape)
        with closing(_in_order(self._paint, boxes, workers)) as chips:
            yield from _in_order(self._finish, self._parts(chips), max(1, workers // 2))

    def _paint(self, box: Box) -> _Painted:
        where = self.lattice.needed_for(box).grown(self.margin)
        parts = box.chips(READ_SIZE, READ_SIZE)
        if self.source.masked and not any(self.source.read(part).valid.any() for part in parts):
            return _Painted(box, where, None)
        return _Painted(box, where, self.painter.paint(where, self.codes))

    def _parts(self, chips: Iterable[_Painted]) -> Iterator[tuple[_Painted, Box]]:
        """A chip of a very fine raster covers many of its pixels, so it is finished in parts."""
        for chip in chips:
            self.painted += chip.pixels is not None
            for part in chip.box.chips(READ_SIZE, READ_SIZE):
                yield chip, part

    def _finish(self, job: tuple[_Painted, Box]) -> tuple[Box, Patch]:
        chip, box = job
        if chip.pixels is None:
            nothing = np.zeros((len(self.target.names), *box.shape), self.target.dtype)
            return box, Patch(nothing, np.zeros(box.shape, bool))
        if self.lattice.is_native:
            pixels = chip.pixels[:, *self.lattice.needed_for(box).inside(chip.where)]
        else:
            resample = self.lattice.onto_raster(box)
            pixels = resample(chip.pixels[:, *resample.needs.inside(chip.where)])
        valid = self.source.read(box).valid if self.source.masked else np.ones(box.shape, bool)
        return box, Patch(to_type(self.target.restore(pixels), self.target.dtype), valid)


def _in_order(
    work: Callable[[_Job], _Result], jobs: Iterable[_Job], workers: int
) -> Generator[_Result]:
    """Like ``Executor.map``, but it takes jobs only a little ahead of the results."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[_Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
