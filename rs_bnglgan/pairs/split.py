"""Sets ground apart for validation. The choice depends on the data alone, not on the seed."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import InputError
from ..geo.box import Box
from ..progress import Progress, silent
from .footprints import Footprints
from .matching import Matches
from .pair import Pair
from .reader import Block, PairReader, blocks_of

BLOCK_SIDE = 1024
_CELL_SIDES = (640, 320, 160, 80, 40)
_ONE_IN = 10
_FEWEST_CELLS = 8
_MOST_HELD_OUT = 24
_LEAST_VALID = 0.1


@dataclass(frozen=True)
class Split:
    training: Sequence[Block]
    validation: Sequence[Block]


def split(matches: Matches, reader: PairReader, progress: Progress = silent) -> Split:
    """The data's own validation pairs, or else a tenth of the ground, in up to 24 cells.

    Wherever a training pair covers validation ground, at any date or in any CRS, that is hidden.
    """
    pairs = matches.pairs
    footprints = Footprints(
        [pair.grid for pair in pairs], [pair.grid for pair in matches.validation]
    )
    validation = blocks_of(matches.validation, _CELL_SIDES[0])
    validation = validation or _held_out(pairs, footprints, reader, progress)
    if not (training := blocks_beside(validation, pairs, footprints)):
        raise InputError("The validation pairs cover all the ground of the training pairs.")
    return Split(training, validation)


def blocks_beside(
    validation: Sequence[Block], pairs: Sequence[Pair], footprints: Footprints
) -> list[Block]:
    """The blocks of ``pairs``, which have these ``footprints``, with ``validation`` hidden."""
    hidden: dict[Pair, list[Box]] = {}
    for cell in validation:
        for pair, box in _same_ground(cell, pairs, footprints).items():
            hidden.setdefault(pair, []).append(box)
    return [
        replace(block, hidden=boxes)
        for block in blocks_of(pairs, BLOCK_SIDE)
        for boxes in [tuple(hidden.get(block.pair, ()))]
        if not any(block.box.clipped(box) == block.box for box in boxes)
    ]


def _same_ground(cell: Block, pairs: Sequence[Pair], footprints: Footprints) -> dict[Pair, Box]:
    overlapping = footprints.overlapping(cell.pair.grid.cropped(cell.box), on_own=True)
    return {pairs[index]: box for index, box in overlapping.items()} | {cell.pair: cell.box}


def _held_out(
    pairs: Sequence[Pair], footprints: Footprints, reader: PairReader, progress: Progress
) -> list[Block]:
    """Every tenth cell of ground that has data, at the largest size that gives enough cells."""
    enough = _ONE_IN * _MOST_HELD_OUT
    for side in _CELL_SIDES:
        cells, found = blocks_of(pairs, side), list[Block]()
        random.Random(0).shuffle(cells)
        visited: dict[Pair, list[Box]] = {}
        for index, cell in enumerate(cells):
            progress(max(index / len(cells), len(found) / enough), "Choosing validation ground")
            repeats = (cell.box.clipped(box) for box in visited.get(cell.pair, ()))
            if sum(box.area for box in repeats if min(box.shape) > 0) > cell.box.area / 2:
                continue
            if reader.valid(cell).mean() >= _LEAST_VALID:
                found.append(cell)
                for pair, box in _same_ground(cell, pairs, footprints).items():
                    visited.setdefault(pair, []).append(box)
            if len(found) == enough:
                break
        if len(found) >= _FEWEST_CELLS:
            return found[::_ONE_IN][: round(len(found) / _ONE_IN)]
    raise InputError(
        "The pairs have too few pixels that are valid on both sides to train on and to validate. "
        "At least 100 x 100 are needed."
    )
