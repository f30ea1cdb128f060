"""Which tiles are scored: of a model's pairs, or of finished pictures beside real ones.

By default, a model is scored on no ground that it was trained on.
"""

import shlex
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ..errors import InputError, NoOverlapError, OptionError, RsganWarning
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..models.card import Card
from ..pairs.bands import describe_side, reader_for_model
from ..pairs.matching import Matches, at_pixel_size, match_for_model, pair_up
from ..pairs.pair import Pair, RasterFile, find_rasters, stacked
from ..pairs.reader import Block, PairReader, blocks_of
from ..pairs.scaling import fit_scaling
from ..pairs.shift import UNDECIDED, correction_for, measure_shift
from ..pairs.spec import BandChoice, PairSpec, counted, last_part
from ..pairs.split import split
from ..raster.datasets.names import real_names
from .tiles import Tile

_MOST_NAMED = 5


@dataclass(frozen=True)
class TileSelection:
    """The tiles to score, on their sources' own pixels, in the order that gives each its seed.

    The baselines are fitted to ``training``, which is the ground that is not scored, if any is.
    It has a reader of its own, since its targets may be shifted in another way.
    """

    blocks: Sequence[Block]
    reader: PairReader
    description: str
    notes: tuple[str, ...]
    training: tuple[Sequence[Block], PairReader] | None = None


@dataclass(frozen=True)
class FolderTiles(TileSelection):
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


def select(spec: PairSpec, card: Card, tile: int, *, everything: bool) -> TileSelection:
    matches = match_for_model(spec, card)
    first, reader = (matches.validation or matches.pairs)[0], reader_for_model(matches, spec, card)
    where = last_part(spec.data or spec.target or "")
    written = _as_written([*matches.pairs, *matches.validation])
    notes = _notes_on(matches, written.get(first, first))
    trained_on = card.training.fingerprint == matches.fingerprint
    apart, plain = () if everything else matches.validation, reader
    as_trained = reader
    if not spec.keep_shift:
        alignment = usual = measure_shift(matches.pairs, plain)
        if apart and (own := measure_shift(apart, plain)).finding not in UNDECIDED:
            alignment = own
        reader = plain.correcting(correction_for(alignment))
        as_trained = plain.correcting(usual.correction)
        if alignment.is_suspect:
            notes += (str(alignment) + " They were moved back." * bool(alignment.correction),)
    if apart:
        description = f"{counted(len(matches.validation), 'validation pair')} of {where}"
        pairs = [written[pair] for pair in matches.validation if pair in written]
        training = blocks_of(matches.pairs, tile), as_trained
        return TileSelection(blocks_of(pairs, tile), reader, description, notes, training)
    if trained_on and card.training.validation == "held out" and not everything:
        parts = split(matches, plain)
        cells = _on_written(parts.validation, written)
        description = f"the ground of {where} that training held out"
        training = list(parts.training), as_trained
        return TileSelection(list(_cut(cells, tile)), reader, description, notes, training)

    if trained_on:
        notes += ("The model was trained on these pairs, so the scores flatter it.",)
        warnings.warn(notes[-1], RsganWarning, stacklevel=2)
    elif card.training.validation == "held out":
        if not everything and _lacks_its_area(spec, card):
            raise OptionError(
                f"The model was trained on a part of {where}. Give the same --aoi to score the "
                "ground that it held out, another for other ground, or --all-pairs."
            )
        notes += (
            "These are not the very pairs and area that the model was trained with, so all their "
            "ground was scored. Any that it learnt from flatters the scores.",
        )
    pairs = list(written.values())
    return TileSelection(
        blocks_of(pairs, tile), reader, f"{counted(len(pairs), 'pair')} of {where}", notes
    )


def open_folders(generated: str, real: str, asked: BandChoice, tile: int) -> FolderTiles:
    made, true = _pictures_in(generated, real), _pictures_in(real, generated)
    bands = describe_side(true, asked, "target")
    counts = (len(bands.names), len(bands.names) + 1, bands.file_bands)
    unnamed = [file for file in made if not (any(file.names) and all(real_names(bands.names)))]
    if not bands.is_picture and (
        odd := [each for each in unnamed if len(each.dtypes) not in counts]
    ):
        raise InputError(
            f"{odd[0].path} has {counted(len(odd[0].dtypes), 'band')}, and {true[0].path} has "
            f"{len(bands.names)}. Choose the real ones with --target-bands."
        )
    unmatched: list[str] = []
    try:
        pairs = pair_up(made, true, unmatched)
    except InputError:
        names = [{file.key.casefold() for file in files} for files in (made, true)]
        if names[0] & names[1] or len(made) == len(true) == 1:
            raise
        pairs = []

    if pairs:
        real_blocks, blocks = [], blocks_of(pairs, tile)
        description = f"{counted(len(pairs), 'pair')} with {last_part(real)}"
        notes = _notes_on_folders(pairs, unmatched)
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
        _, bands = fit_scaling(real_blocks or blocks, bands, bands)
    reader = PairReader(bands, bands)
    return FolderTiles(blocks, reader, description, tuple(notes), unpaired_real=len(real_blocks))


def _as_written(pairs: Iterable[Pair]) -> dict[Pair, Pair]:
    """Each pair on the grid on which ``translate`` writes its output, which is its source's."""
    written = {}
    for pair in pairs:
        with suppress(NoOverlapError):  # An area may hold a lattice pixel and none of the source.
            written[pair] = at_pixel_size(pair, None) if pair.window else pair
    return written


def _on_written(cells: Iterable[Block], written: dict[Pair, Pair]) -> Iterator[Block]:
    for cell in cells:
        if (window := cell.pair.window) is None:
            yield cell
        elif pair := written.get(cell.pair):
            where = window.under(cell.box).moved(*pair.source.grid.world_origin())
            box = Lattice(pair.grid).native_box(where).clipped(pair.grid.box)
            if min(box.shape) > 0:
                yield Block(pair, box)


def _lacks_its_area(spec: PairSpec, card: Card) -> bool:
    """Whether these look like the training files, given without the training's --aoi."""
    command, names = card.training.command, (spec.data, spec.target, *spec.source)
    alike = all(f" {shlex.quote(last_part(name))} " in command for name in names if name)
    return alike and spec.aoi is None and " --aoi " in command


def _notes_on(matches: Matches, first: Pair) -> tuple[str, ...]:
    notes = []
    if matches.unmatched:
        notes.append(f"Left out, with no partner: {counted(len(matches.unmatched), 'file')}.")
    if matches.pixel_size and (size := first.grid.ground_size()):
        notes.append(f"Scored on pixels of about {max(size):.3g} m.")
    return tuple(notes)


def _cut(cells: Iterable[Block], tile: int) -> Iterable[Block]:
    for cell in sorted(cells, key=lambda cell: (cell.pair.name, cell.box)):
        for part in blocks_of([replace(cell.pair, grid=Grid(*cell.box.shape))], tile):
            yield Block(cell.pair, part.box.moved(cell.box.top, cell.box.left))


def _pictures_in(name: str, other: str) -> list[RasterFile]:
    try:
        return stacked(find_rasters(name, [other]))
    except InputError as error:
        raise InputError(str(error).replace("holds no pairs", "holds no pictures")) from error


def _alone(files: Sequence[RasterFile], tile: int) -> list[Block]:
    return blocks_of((pair_up([file], [file], [])[0] for file in files), tile)


def _notes_on_folders(pairs: Sequence[Pair], unmatched: Sequence[str]) -> list[str]:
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
