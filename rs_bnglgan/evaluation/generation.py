"""A model's tiles, made in memory just as ``translate`` makes them. The model sees no target."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from ..geo.chips import Box
from ..geo.grid import Grid
from ..geo.reader import Patch, Source
from ..inference.options import Options
from ..inference.painter import Painter, Version
from ..inference.scene import open_scene
from ..models.archive import Model
from .selection import Selection
from .tiles import Tile

MOST_MADE_TWICE = 64
"""Diversity is a plain mean, which settles long before FID does."""


@dataclass
class _SourceOfPair:
    """The source side of a pair, as a scene takes it."""

    source: Source
    grid: Grid
    masked: bool
    files: Collection[Path] = ()

    def read(self, box: Box) -> Patch:
        return self.source.read(box)

    def valid_share(self) -> float:
        return 1


def generate(
    model: Model,
    selection: Selection,
    device: str,
    seed: int = 0,
    *,
    precision: str = "auto",
    twice: bool = False,
    only: Iterable[int] | None = None,
) -> Iterator[Tile | None]:
    """Each tile, or None where nothing is valid. Tile number n has the seed ``seed + n``.

    A tile is its own scene as far as the codes go, but is painted with the source around it.
    With ``twice``, an evenly spaced few also get the next seed's version.
    """
    blocks, reader = selection.blocks, selection.reader
    step = math.ceil(len(blocks) / MOST_MADE_TWICE)
    numbers, with_data = range(len(blocks)) if only is None else only, 0
    for pair, group in groupby(numbers, lambda number: blocks[number].pair):
        seeds = {number: (seed + number) % 2**64 for number in group}
        source = reader.source_of(pair)
        options = Options(
            min(seeds.values()), device=device, precision=precision, resolution="native"
        )
        with open_scene(_SourceOfPair(source, pair.grid, source.masked), model, options) as scene:
            for number, own_seed in seeds.items():
                sample, box = reader.read(blocks[number]), blocks[number].box
                real, valid = sample.target
                if not valid.any():
                    yield None
                    continue
                count = 2 if twice and with_data % step == 0 else 1
                with_data += 1
                where = scene.lattice.needed_for(box)
                painter = Painter(model, scene.runtime, scene.feed, own_seed)
                versions = [Version(own_seed, scene.codes)]
                if count > 1 or box != pair.grid.box:
                    versions = painter.versions(where, count)
                first, *others = (
                    scene.finish(pixels, box)[0] for pixels in painter.paint_each(where, versions)
                )
                yield Tile(
                    pair.name, box, reader.target, real, first, valid, sample.source, *others
                )
