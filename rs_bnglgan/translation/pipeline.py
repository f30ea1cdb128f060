"""Streams a scene through the network: chips are read, painted and finished on threads."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..geo.box import Box
from ..geo.lattice import Pixels
from ..inference.preprocessing import READ_SIZE
from ..inference.runtimes import workers_for
from ..inference.scene import Scene
from ..parallel import in_order
from ..raster.interface import Mask, Patch, Values
from ..raster.outputs import Patches
from ..raster.parts import Stencil


@cache
def _places(device: str, precision: str) -> threading.Semaphore:
    """Scenes that run side by side share these, so that memory stays near what one takes."""
    return threading.Semaphore(workers_for(device, precision))


@dataclass(frozen=True)
class _Painted:
    """``pixels`` cover ``where`` on the lattice. They are None if the chip has nothing valid."""

    box: Box
    where: Box
    pixels: Pixels | None


@dataclass
class Pipeline:
    """Makes one or more outputs of a scene. ``painted`` counts the chips run.

    ``paint`` makes planes over a box of the lattice. ``finish`` takes them, resampled onto a
    box of the raster, to the values of each output. Outside ``cutline`` nothing is valid.
    """

    scene: Scene
    paint: Callable[[Box], Pixels]
    finish: Callable[[Pixels, Box], Sequence[Values]]
    cutline: Stencil | None = None
    painted: int = 0

    def patches(self, box: Box | None = None, shape: tuple[int, int] | None = None) -> Patches:
        """``box`` in order, as counted from its corner. By default, all that may be valid."""
        box = box or (self.cutline or self.scene.grid).box
        boxes, workers = box.chips(*shape or self.scene.chip_shape), self.scene.workers
        with (
            closing(in_order(self._paint, boxes, workers)) as chips,
            closing(in_order(self._finish, self._parts(chips), max(1, workers // 2))) as parts,
        ):
            for part, patches in parts:
                yield part.moved(-box.top, -box.left), patches

    def _valid(self, box: Box) -> Mask:
        source = self.scene.source
        valid = self.cutline.mask(box) if self.cutline else np.ones(box.shape, bool)
        return valid & source.read(box).valid if source.masked and valid.any() else valid

    def _paint(self, box: Box) -> _Painted:
        scene = self.scene
        margin = max(0, scene.options.overlap - scene.model.card.geometry.halo)
        where = scene.lattice.needed_for(box).grown(margin)
        if not any(self._valid(part).any() for part in box.chips(READ_SIZE, READ_SIZE)):
            return _Painted(box, where, None)
        with _places(scene.device, scene.precision):
            return _Painted(box, where, self.paint(where))

    def _parts(self, chips: Iterable[_Painted]) -> Iterator[tuple[_Painted, Box]]:
        """A chip of a very fine raster covers many of its pixels, so it is finished in parts."""
        for chip in chips:
            self.painted += chip.pixels is not None
            for part in chip.box.chips(READ_SIZE, READ_SIZE):
                yield chip, part

    def _finish(self, job: tuple[_Painted, Box]) -> tuple[Box, list[Patch]]:
        chip, box = job
        if chip.pixels is None:
            return box, []
        pixels, valid = self.scene.lattice.to_raster(chip.pixels, chip.where, box), self._valid(box)
        return box, [Patch(values, valid) for values in self.finish(pixels, box)]
