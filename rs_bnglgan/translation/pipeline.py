"""Streams a scene through the network: chips are read, painted and finished on threads."""

import threading
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ..explanation.gradcam import GradCam
from ..geo.box import Box
from ..geo.lattice import Pixels
from ..inference.held_kinds import HeldKinds
from ..inference.preprocessing import READ_SIZE
from ..inference.runtimes import workers_for
from ..inference.scene import Scene
from ..parallel import in_order
from ..raster.interface import Mask, Patch
from ..raster.parts import Stencil
from .outputs import Labels, Painted, RasterOutput

OutputPatches = Generator[tuple[Box, Mapping[RasterOutput, Patch]]]
"""Boxes that cover a grid, each with a patch for every output, or with none if nothing is valid."""


@dataclass(frozen=True)
class _PaintedChip:
    """``planes`` cover ``where`` on the lattice. They are None if the chip has nothing valid."""

    box: Box
    where: Box
    planes: Painted | None


@dataclass
class Pipeline:
    """Makes ``outputs`` in one pass. Those that are made from the heat need a ``cam``.

    Outside ``cutline`` nothing is valid. ``painted`` counts the chips run.
    """

    scene: Scene
    outputs: Collection[RasterOutput]
    cutline: Stencil | None = None
    cam: GradCam | None = None
    painted: int = 0

    def patches(
        self, box: Box | None = None, shape: tuple[int, int] | None = None
    ) -> OutputPatches:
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
        return valid & source.validity(box) if source.masked and valid.any() else valid

    def _paint(self, box: Box) -> _PaintedChip:
        scene = self.scene
        margin = max(0, scene.options.overlap - scene.model.card.geometry.halo)
        where = scene.lattice.needed_for(box).grown(margin)
        if not any(self._valid(part).any() for part in box.chips(READ_SIZE, READ_SIZE)):
            return _PaintedChip(box, where, None)
        labelled = any(isinstance(each, Labels) for each in self.outputs)
        only_heat = all(each.from_heat for each in self.outputs)
        with _chip_slots(scene.device, scene.precision):
            kinds = HeldKinds.for_painting(scene, where) if labelled else None
            versions = [] if only_heat else self._versions(where, kinds)
            heat = self.cam.paint(where) if self.cam else None
        return _PaintedChip(box, where, Painted(versions, heat, kinds))

    def _versions(self, where: Box, kinds: HeldKinds | None) -> list[Pixels]:
        scene = self.scene
        painter = kinds.painter(scene) if kinds else scene.painter
        painted = painter.paint_each(where, scene.versions)
        # Copies free the runtime's own memory, which may be pinned, for the next version.
        return [each.copy() for each in painted] if scene.versions[1:] else list(painted)

    def _parts(self, chips: Iterable[_PaintedChip]) -> Iterator[tuple[_PaintedChip, Box]]:
        """A chip of a very fine raster covers many of its pixels, so it is finished in parts."""
        for chip in chips:
            self.painted += chip.planes is not None
            for part in chip.box.chips(READ_SIZE, READ_SIZE):
                yield chip, part

    def _finish(self, job: tuple[_PaintedChip, Box]) -> tuple[Box, dict[RasterOutput, Patch]]:
        chip, box = job
        if chip.planes is None:
            return box, {}
        scene, (versions, heat, kinds), valid = self.scene, chip.planes, self._valid(box)
        on_box = partial(scene.lattice.to_raster, where=chip.where, box=box)
        planes = Painted(list(map(on_box, versions)), None if heat is None else on_box(heat), kinds)
        return box, {each: Patch(each.values(scene, planes, box), valid) for each in self.outputs}


@cache
def _chip_slots(device: str, precision: str) -> threading.Semaphore:
    """Scenes that run side by side share these, so that memory stays near what one takes."""
    return threading.Semaphore(workers_for(device, precision))
