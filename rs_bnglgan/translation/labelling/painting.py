"""Paints the chips of one scene, a block of them at a time, and writes each with its labels."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from ...geo.box import Box
from ...inference.held_kinds import HeldKinds, kind_input
from ...inference.painter import Painter
from ...inference.scene import Scene, chip_shape
from ...parallel import in_order
from ...raster.gdal import check_tiff
from ...raster.interface import Values
from ..editing.lighting import TurnedKinds
from ..tags import prefixed, scene_tags
from .chips import Chip
from .classes import NO_LABEL, Classes
from .instances import Annotation, find_buildings
from .variety import TURNS, Camera, Setting, random_for

LAYERS = IMAGES, LABELS, INSTANCES = "images", "labels", "instances"

_BLOCK = 512
"""About the lattice pixels a side that share a sun. Less would mostly paint halos."""


@dataclass(frozen=True)
class ChipForm:
    """What all chips of a data set have in common. ``suffix`` ends their files."""

    size: int
    classes: Classes
    variety: float
    suffix: str


class Sample(NamedTuple):
    """One picture of a chip, once it is written as ``file`` in each of the ``LAYERS``.

    ``pixels`` counts those of each label.
    """

    chip: Chip
    file: str
    seed: int
    sun: int
    camera: Camera
    pixels: NDArray[np.intp]
    buildings: Sequence[Annotation]


@dataclass(frozen=True)
class ChipPainter:
    """Writes under ``folder``. ``recipe`` is the tags that say how to make the data set again."""

    scene: Scene
    form: ChipForm
    folder: Path
    recipe: Mapping[str, str]

    def tags(self, seed: int) -> dict[str, str]:
        scene = self.scene
        options, credit = replace(scene.options, seed=seed), scene.source.credit
        own = scene_tags(scene.model, options, scene.lattice, scene.constants, credit)
        return {**self.recipe, **own}

    def write(self, chips: Sequence[Chip]) -> Generator[list[Sample]]:
        scene, size = self.scene, self.form.size
        side = size * max(1, int(_BLOCK / size / max(1, *scene.lattice.scale)))
        top, left = (min(chip.box[axis] for chip in chips) for axis in (0, 1))
        blocks: dict[tuple[int, int], list[Chip]] = {}
        for chip in chips:
            key = (chip.box.top - top) // side, (chip.box.left - left) // side
            blocks.setdefault(key, []).append(chip)
        with closing(in_order(self._block, blocks.values(), scene.workers)) as samples:
            yield from samples

    def _block(self, chips: Sequence[Chip]) -> list[Sample]:
        scene, form, edges = self.scene, self.form, np.array([chip.box for chip in chips])
        block = Box(*edges[:, :2].min(axis=0).tolist(), *edges[:, 2:].max(axis=0).tolist())
        seeds, origin = [each.seed for each in scene.versions], scene.grid.world_origin()
        place, number, style = block.moved(*origin), chips[0].scene, kind_input(scene).tint
        # A step of 3 gives each of eight versions another sun.
        sun = int(random_for(seeds[0], place, number).integers(len(TURNS)))
        settings = [
            Setting.draw(random_for(seed, place, number), form.variety, sun + 3 * index, style)
            for index, seed in enumerate(seeds)
        ]
        pictures, kinds, keys = self._painted(block, settings)
        samples, named = [], prefixed({"CLASSES": form.classes.text})
        for chip in chips:
            own = chip.box.inside(block)
            labels = form.classes.table.take(kinds[own])
            instances, buildings = find_buildings(kinds[own], keys[own], labels != NO_LABEL)
            counts = np.bincount(labels.ravel(), minlength=NO_LABEL + 1)
            for index, seed in enumerate(seeds):
                random = random_for(seed, chip.box.moved(*origin), number).spawn(1)[0]
                camera, tags = Camera.draw(random, form.variety), self.tags(seed)
                file = chip.name + f"_sample{index + 1}" * (len(seeds) > 1) + form.suffix
                picture = camera.photograph(pictures[index, :, *own], random)
                self._save(chip, IMAGES, file, picture, tags)
                self._save(chip, LABELS, file, labels[None], tags | named)
                self._save(chip, INSTANCES, file, instances[None], tags)
                sun = TURNS.index(settings[index].turn)
                samples.append(Sample(chip, file, seed, sun, camera, counts, buildings))
        return samples

    def _painted(
        self, block: Box, settings: Sequence[Setting]
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8], NDArray[np.uint64]]:
        """Each version's picture, and the kind and the key of each pixel's object."""
        scene, lattice = self.scene, self.scene.lattice
        pictures = np.empty((len(settings), 3, *block.shape), np.uint8)
        kinds, keys = np.empty(block.shape, np.uint8), np.empty(block.shape, np.uint64)
        shape = chip_shape(scene.model.card, replace(scene.options, samples=1), lattice, 2 * _BLOCK)
        for box in block.chips(*shape):
            where, own = lattice.needed_for(box), box.inside(block)
            held = HeldKinds.for_painting(scene, where)
            objects = held.objects_on(lattice, box, self.form.classes.table)
            kinds[own], keys[own] = held.patch.kinds.take(objects), held.patch.keys.take(objects)
            for index, (turn, tint) in enumerate(settings):
                seed, codes = scene.versions[index]
                source = replace(kind_input(scene), kinds=TurnedKinds(held, turn), tint=tint)
                painter = Painter(scene.model, scene.runtime, source, seed)
                pixels = turn.undone.pixels(painter.paint(turn.box(where), codes))
                pictures[index, :, *own] = scene.stored(lattice.to_raster(pixels, where, box))
        return pictures, kinds, keys

    def _save(
        self, chip: Chip, layer: str, file: str, values: Values, tags: Mapping[str, str]
    ) -> None:
        """With no sidecar, so that a loader may take every file of a folder."""
        path, palette = self.folder / chip.split / layer / file, self.form.classes.palette
        if path.suffix == ".png":
            image = Image.fromarray(values.transpose(1, 2, 0).squeeze())
            texts = PngImagePlugin.PngInfo()
            if layer == LABELS:
                image.putpalette([c for n in range(256) for c in palette.get(n, (0, 0, 0))])
            for key, value in tags.items():
                texts.add_text(key, value)
            image.save(path, compress_level=3, pnginfo=texts)
            return
        with rasterio.open(
            path,
            "w",
            driver="GTiff",
            count=len(values),
            dtype=values.dtype,
            nodata=NO_LABEL if layer == LABELS else None,
            **{"COMPRESS": "DEFLATE", "ZLEVEL": 1, "PREDICTOR": 2 if layer == IMAGES else 1},
            **self.scene.grid.cropped(chip.box).profile(),
        ) as dataset:
            dataset.update_tags(**tags)
            if layer == LABELS:
                dataset.write_colormap(1, palette)
            dataset.write(values)
        check_tiff(path)
