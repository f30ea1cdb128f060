"""Paints the blocks of one scene on a cluster. Each travels with the pixels around it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..cartography.kinds import Drawn, KindPatch, KindRaster
from ..errors import OptionError
from ..geo.box import Box
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..inference.kind_planes import KindInput
from ..inference.options import Options
from ..inference.scene import Scene, SceneConstants, chip_shape, context, lattice_context
from ..models.archive import Model
from ..parallel import in_order
from ..progress import Progress
from ..raster.interface import Mask, Patch, Raster
from ..raster.outputs import Patches
from ..raster.parts import Stencil
from .pipeline import Pipeline
from .products import Products

if TYPE_CHECKING:
    from .cluster import Cluster

_USUAL_SIDE, _LARGEST_SIDE = 1024, 2048
_FINEST = 1 / 8


@dataclass
class Excerpt(Raster):
    """A ``Raster`` that holds only ``window`` of its grid."""

    grid: Grid
    window: Box
    patch: Patch
    masked: bool

    def read(self, box: Box) -> Patch:
        assert box.clipped(self.window) == box, f"{box} is not in {self.window}"
        place = box.inside(self.window)
        return Patch(self.patch.values[:, *place], self.patch.valid[place])


@dataclass(frozen=True)
class _HeldKinds:
    """A ``KindRaster`` that holds only ``window``."""

    window: Box
    patch: KindPatch

    def read(self, box: Box) -> KindPatch:
        assert box.clipped(self.window) == box, f"{box} is not in {self.window}"
        return self.patch._replace(objects=self.patch.objects[box.inside(self.window)])


@dataclass
class _DrawnExcerpt(Excerpt):
    """Of vectors, whose kinds travel with it."""

    kinds: _HeldKinds

    def kinds_on(self, lattice: Lattice) -> KindRaster:
        return self.kinds


@dataclass(frozen=True)
class _Block:
    """A ``Stencil`` of one chip, with all else that painting it takes but the model."""

    box: Box
    wanted: Mask
    excerpt: Excerpt
    options: Options
    lattice: Lattice
    survey: SceneConstants
    kept: int
    deviation: bool

    def mask(self, box: Box) -> Mask:
        return self.wanted[box.inside(self.box)]

    def paint(self, model: Model) -> list[tuple[Box, Sequence[Patch]]]:
        scene = Scene(model, self.options, self.excerpt, self.lattice, self.survey)
        products = Products(scene, self.kept, self.deviation)
        pipeline = Pipeline(scene, products.paint, products.finish, self)
        return list(pipeline.patches(shape=self.box.shape))


@dataclass
class RemotePipeline:
    """A ``Pipeline`` whose chips are read and written here, and painted by the workers."""

    cluster: "Cluster"
    products: Products
    options: Options
    part: Stencil
    progress: Progress
    painted: int = 0

    def patches(self) -> Patches:
        scene, whole = self.products.scene, self.part.box
        if min(scene.lattice.scale) < _FINEST:
            raise OptionError(
                "The input is over 8 times as fine as the model, so sending it to workers would "
                "take longer than painting it. Leave --scheduler out."
            )
        sides = chip_shape(scene.model.card, self.options, scene.lattice, _USUAL_SIDE)
        shape = [min(side, _LARGEST_SIDE) for side in sides]
        done = 0

        def waiting(activity: str) -> None:
            self.progress(done / whole.area, activity)

        with (
            closing(in_order(self._block, whole.chips(*shape), 2)) as blocks,
            closing(
                self.cluster.in_order((each.paint if each else None for each in blocks), waiting)
            ) as results,
        ):
            for box, parts in zip(whole.chips(*shape), results, strict=True):
                self.painted += parts is not None
                done += box.area
                for piece, patches in parts or [(box.moved(-box.top, -box.left), [])]:
                    yield piece.moved(box.top - whole.top, box.left - whole.left), patches

    def _block(self, box: Box) -> _Block | None:
        products, scene = self.products, self.products.scene
        if not (wanted := self.part.mask(box)).any():
            return None
        source, lattice = scene.source, scene.lattice
        margin = context(scene.model.card, self.options, lattice, masked=source.masked)
        window = box.grown(margin).clipped(scene.grid.box)
        if isinstance(scene.input, KindInput) and isinstance(source, Drawn):
            where = lattice.needed_for(box).grown(lattice_context(scene.model.card, self.options))
            blank = Patch(np.empty((0, *box.shape), np.uint8), np.ones(box.shape, bool))
            kinds = _HeldKinds(where, scene.input.kinds.read(where))
            excerpt: Excerpt = _DrawnExcerpt(scene.grid, box, blank, False, kinds)
        else:
            excerpt = Excerpt(scene.grid, window, source.read(window), source.masked)
        if not (wanted & excerpt.read(box).valid).any():
            return None
        return _Block(
            box,
            wanted,
            excerpt,
            self.options,
            lattice,
            scene.survey,
            products.kept,
            products.deviation,
        )
