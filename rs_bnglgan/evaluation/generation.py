"""A model's tiles, made in memory just as ``translate`` makes them. The model sees no target."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from ..inference.options import Options
from ..inference.painter import Painter, Version
from ..models.archive import Model
from ..pairs.footprints import is_placed
from ..translation.sources import open_scene
from .selection import TileSelection
from .tiles import Tile

MOST_MADE_TWICE = 64
"""Diversity is a plain mean, which settles long before FID does."""


def generate(
    model: Model,
    selection: TileSelection,
    device: str,
    seed: int = 0,
    *,
    precision: str = "auto",
    twice: bool = False,
    only: Iterable[int] | None = None,
) -> Iterator[Tile | None]:
    """Each tile, or None where nothing is valid. Tile number n has the seed ``seed + n``.

    A tile is a part of the whole source's translation, on the source's own pixels.
    With ``twice``, an evenly spaced few also get the next seed's version.
    """
    blocks, reader = selection.blocks, selection.reader
    step = math.ceil(len(blocks) / MOST_MADE_TWICE)
    numbers, with_data = range(len(blocks)) if only is None else only, 0
    for pair, group in groupby(numbers, lambda number: blocks[number].pair):
        seeds = {number: (seed + number) % 2**64 for number in group}
        placed = is_placed(pair.grid)
        grid = pair.source.grid if placed else pair.grid
        source = reader.source_of(pair, grid)
        down, across = np.subtract(pair.grid.world_origin(), grid.world_origin()).tolist()
        options = Options(
            min(seeds.values()),
            device=device,
            precision=precision,
            resolution="auto" if placed else "native",
        )
        with open_scene(source, model, options) as scene:
            lattice = scene.lattice
            for number, own_seed in seeds.items():
                sample, box = reader.read(blocks[number]), blocks[number].box
                real, valid = sample.target
                if not valid.any():
                    yield None
                    continue
                count = 2 if twice and with_data % step == 0 else 1
                with_data += 1
                written = box.moved(down, across)
                where = lattice.needed_for(written)
                painter = Painter(model, scene.runtime, scene.input, own_seed)
                versions = [Version(own_seed, scene.codes)]
                if count > 1 or own_seed != options.seed:
                    versions = painter.versions(count)
                first, *others = (
                    scene.stored(lattice.to_raster(pixels, where, written))
                    for pixels in painter.paint_each(where, versions)
                )
                yield Tile(
                    pair.name, box, reader.target, real, first, valid, sample.source, *others
                )
