"""Tiles of finished pictures: a folder of generated ones beside a folder of real ones."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..errors import InputError, RsganWarning
from ..pairs.fitting import fit
from ..pairs.partners import partners
from ..pairs.reader import Block, PairReader, blocks_of
from ..pairs.survey import SideRequest, describe_side
from ..pairs.views import Pair, View, views_in
from ..training.job import last_part
from .selection import Selection, counted
from .tiles import Tile

_MOST_NAMED = 5


@dataclass(frozen=True)
class Folders(Selection):
    """Each pair's source is a generated picture, on whose grid the real one is read.

    If the folders are not paired, each picture is paired with itself, and the first
    ``unpaired_real`` blocks are the real ones.
    """

    unpaired_real: int = 0

    def tiles(self) -> Iterator[Tile | None]:
        for block in self.blocks:
            sample = self.reader.read(block)
            (real, valid), generated = sample.target, sample.source.values
            tile = Tile(block.pair.name, block.box, self.reader.target, real, generated, valid)
            yield tile if valid.any() else None


def open_folders(generated: str, real: str, asked: SideRequest, tile: int) -> Folders:
    made, true = _views(generated, real), _views(real, generated)
    bands = describe_side(true, asked, "target")
    counts = (len(bands.names), len(bands.names) + 1, bands.file_bands)
    if not bands.is_picture and (odd := [view for view in made if len(view.dtypes) not in counts]):
        raise InputError(
            f"{odd[0].path} has {counted(len(odd[0].dtypes), 'band')}, and {true[0].path} has "
            f"{len(bands.names)}. Choose the real ones with --target-bands."
        )
    unmatched: list[str] = []
    try:
        pairs = partners(made, true, unmatched)
    except InputError:
        names = [{view.key.casefold() for view in views} for views in (made, true)]
        if names[0] & names[1] or len(made) == len(true) == 1:
            raise
        pairs = []

    if pairs:
        real_blocks, blocks = [], blocks_of(pairs, tile)
        description = f"{counted(len(pairs), 'pair')} with {last_part(real)}"
        notes = _notes_on(pairs, unmatched)
    else:
        real_blocks = _alone(true, tile)
        blocks = real_blocks + _alone(made, tile)
        description = f"{len(made):,} pictures against {len(true):,} of {last_part(real)}"
        notes = [
            "The folders share no name or ground, so they were compared only as two sets. For the "
            "other metrics, give each generated picture the name of its real one."
        ]
    for note in notes:
        warnings.warn(note, RsganWarning, stacklevel=2)
    if not bands.is_picture:
        _, bands = fit(real_blocks or blocks, bands, bands)
    return Folders(blocks, PairReader(bands, bands), description, tuple(notes), len(real_blocks))


def _views(name: str, other: str) -> list[View]:
    try:
        return views_in(name, [other])
    except InputError as error:
        raise InputError(str(error).replace("holds no pairs", "holds no pictures")) from error


def _alone(views: Sequence[View], tile: int) -> list[Block]:
    return blocks_of((partners([view], [view], [])[0] for view in views), tile)


def _notes_on(pairs: Sequence[Pair], unmatched: Sequence[str]) -> list[str]:
    notes = []
    if unmatched:
        names = ", ".join(map(last_part, unmatched[:_MOST_NAMED]))
        more = f" and {len(unmatched) - _MOST_NAMED:,} more" * (len(unmatched) > _MOST_NAMED)
        notes.append(f"These have no partner, and are left out: {names}{more}.")
    if any(_resampled(pair) for pair in pairs):
        notes.append("Real pictures were resampled to the pixels of the generated ones.")
    return notes


def _resampled(pair: Pair) -> bool:
    ours, theirs = pair.grid, pair.target.grid
    assert ours.transform is not None and theirs.transform is not None
    ratio = ours.transform.determinant / theirs.transform.determinant
    return bool(ours.crs != theirs.crs or abs(ratio - 1) > 1e-3)
