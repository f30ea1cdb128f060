"""A part of the kind raster that is read once, to make both a picture and its labels from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..cartography.kinds import KindPatch
from ..geo.box import Box
from ..geo.lattice import Lattice
from ..geo.majority import by_majority
from .kind_planes import MARGIN, KindInput
from .painter import Painter, reach
from .scene import Scene


@dataclass(frozen=True)
class HeldKinds:
    """A ``KindRaster`` that holds only ``window``."""

    window: Box
    patch: KindPatch

    @classmethod
    def for_painting(cls, scene: Scene, where: Box) -> Self:
        """All that is needed to paint that box of the lattice."""
        card, geometry = scene.model.card, scene.model.card.geometry
        chip = where.snapped(geometry.stride).grown(geometry.halo)
        window = (where.grown(reach(card)) if geometry.feathered else chip).grown(MARGIN)
        return cls(window, kind_input(scene).kinds.read(window))

    def read(self, box: Box) -> KindPatch:
        assert box.clipped(self.window) == box, f"{box} is not in {self.window}"
        return self.patch._replace(objects=self.patch.objects[box.inside(self.window)])

    def painter(self, scene: Scene) -> Painter:
        """The scene's own, but that it reads what is held."""
        source = replace(kind_input(scene), kinds=self)
        return Painter(scene.model, scene.runtime, source, scene.options.seed)

    def objects_on(
        self, lattice: Lattice, box: Box, classes: NDArray[np.uint8]
    ) -> NDArray[np.intp]:
        """The objects on a box of the raster. ``classes`` has the class of each kind."""
        return by_majority(lattice, box, self.patch.objects, self.window, classes[self.patch.kinds])


def kind_input(scene: Scene) -> KindInput:
    assert isinstance(scene.input, KindInput)
    return scene.input
