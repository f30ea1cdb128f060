"""A scene that lies on a part of the photo, and what it paints for one site."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import shapely

from ...cartography.kinds import KindPatch, KindRaster
from ...geo.area import Cutline
from ...geo.box import Box
from ...geo.lattice import Pixels
from ...inference.kind_planes import KindInput
from ...inference.painter import Painter, Version
from ...inference.scene import Scene
from ...parallel import in_order
from ...raster.interface import Mask
from .filters import Floats, Places, without_pattern
from .lighting import Exposure, LoneBuildings, Turn, TurnedKinds
from .sites import box_around, tiles_of

_CHIP = 768
"""It is not ``--chip``, since matching would magnify the last bit that a chip's size may change."""

_KERNEL = 3
_CELL = 4
"""The generator makes squares of this many pixels at once. Beside a photo, their pattern shows."""


@dataclass(frozen=True)
class PlacedScene:
    """A ``scene`` whose grid is the ``frame`` of the photo. Boxes are in the photo's pixels."""

    scene: Scene
    frame: Box

    @property
    def kind_input(self) -> KindInput | None:
        return self.scene.input if isinstance(self.scene.input, KindInput) else None

    def own(self, box: Box) -> Box:
        return box.moved(-self.frame.top, -self.frame.left)

    def covers(self, box: Box) -> Mask:
        """Where the source has something to draw."""
        source = self.scene.source
        return source.read(self.own(box)).valid if source.masked else np.ones(box.shape, bool)

    def places(self, box: Box, step: int = 1) -> Places:
        """Of every ``step``-th row and column."""
        lattice = self.scene.lattice
        axes = zip(self.own(box).ranges, lattice.grid.world_origin(), lattice.scale, strict=True)
        return Places(*((np.arange(*span, step) + 0.5 + at) * scale for span, at, scale in axes))

    def on_lattice(self, shape: shapely.Geometry) -> shapely.Geometry:
        lattice = self.scene.lattice
        shift = np.subtract(lattice.grid.world_origin(), self.frame[:2])[::-1]
        return shapely.transform(shape, lambda points: (points + shift) * lattice.scale[::-1])

    def kinds_at(self, kinds: KindRaster, places: Places) -> KindPatch:
        rows, columns = (np.floor(each).astype(np.int64) for each in places)
        box = Box.around(rows, columns)
        patch = kinds.read(box)
        return patch._replace(objects=patch.objects[np.ix_(rows - box.top, columns - box.left)])

    def painter(self, version: Version, kinds: KindRaster, turn: Turn) -> Callable[[Box], Pixels]:
        """Paints boxes of the lattice from other ``kinds`` than the scene's."""
        assert self.kind_input
        turned = replace(self.kind_input, kinds=TurnedKinds(kinds, turn))
        painter = Painter(self.scene.model, self.scene.runtime, turned, version.seed)
        return lambda box: turn.undone.pixels(painter.paint(turn.box(box), version.codes))

    def plain_painter(self, version: Version) -> Callable[[Box], Pixels]:
        return lambda box: next(self.scene.painter.paint_each(box, [version]))

    @cached_property
    def shadow_direction(self) -> complex:
        """That of a model of kinds. No seed enters, so that all versions are turned alike."""
        card, buildings = self.scene.model.card, LoneBuildings()
        codes = np.hstack([np.zeros_like(card.style_centre), card.style_centre]).astype(np.float32)
        picture = self.painter(Version(0, codes), buildings, Turn())(buildings.box)
        return buildings.shadow_direction(card.target.restore(picture))


class Painting:
    """One version over ``part`` of the photo. Its chips wait in ``folder``, not in memory."""

    def __init__(
        self, placed: PlacedScene, part: Cutline, paint: Callable[[Box], Pixels], folder: Path
    ) -> None:
        self._placed, self._paint, self._folder = placed, paint, folder
        reach = math.ceil(_KERNEL * max(1, *placed.scene.lattice.scale))
        shape = placed.on_lattice(part.pixels & _square(part.box)).buffer(reach, quad_segs=2)
        self.chips = list(tiles_of(Cutline(box_around(shape), shape), _CHIP))
        self._index = shapely.STRtree(list(map(_square, self.chips)))
        self._load = lru_cache(4)(lambda number: np.load(folder / f"{number}.npy"))

    def paint(self) -> Iterator[Box]:
        """Run the network, and yield each chip when it is done."""
        painted = in_order(self._paint, self.chips, self._placed.scene.workers)
        for number, pixels in enumerate(painted):
            np.save(self._folder / f"{number}.npy", pixels.astype(np.float16))
            yield self.chips[number]

    def levels(self, box: Box) -> Floats:
        """``box`` of the photo's grid. Beyond the part it is arbitrary."""
        scene, box = self._placed.scene, self._placed.own(box)
        where, target = scene.lattice.needed_for(box), scene.model.card.target
        pixels = np.zeros((target.channels, *where.shape), np.float32)
        for number in self._index.query(_square(where)).tolist():
            chip = self.chips[number]
            shared = chip.clipped(where)
            pixels[:, *shared.inside(where)] = self._load(number)[:, *shared.inside(chip)]
        if target.is_picture:
            pixels = without_pattern(pixels, _CELL)
        values = target.restore(scene.lattice.to_raster(pixels, where, box))
        return Exposure.of_bands(target).levels(values)


def _square(box: Box) -> shapely.Polygon:
    return shapely.box(box.left, box.top, box.right, box.bottom)
