"""What each side of the pairs is: a picture, measurements or classes, and from which bands."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.io import DatasetReader

from ..errors import InputError, OptionError
from ..files import name_key
from ..geo.box import Box
from ..inference.preprocessing import reader_for
from ..models.bands import MAX_BANDS, RGB, Bands
from ..models.card import Card
from ..progress import silent
from ..raster.bands import choose_data_bands, describe_bands, find_alpha, palette_of
from ..raster.datasets.names import band_names, match_names, real_names, spelling
from ..raster.datasets.scales import UNSCALED
from ..raster.gdal import open_dataset
from ..raster.reader import SCAN_SHAPE, RasterReader
from .matching import Matches
from .pair import Pair, RasterFile
from .reader import Block, PairReader
from .scaling import check_unshifted
from .spec import BandChoice, PairSpec, PixelKind, counted

PICTURE = Bands(names=RGB, dtype="uint8", centre=(0, 0, 0), spread=(1, 1, 1))

_FILES_SAMPLED = 8
_MOST_CLASSES_GUESSED = 64


def describe_sides(matches: Matches, spec: PairSpec) -> tuple[Bands, Bands]:
    """Both sides, not yet scaled. A side of classes lists only one of them so far."""
    pairs = [*matches.pairs, *matches.validation]
    first, (source, target) = pairs[0], spec.choices.values()
    sources = [pair.source for pair in pairs if isinstance(pair.source, RasterFile)]
    files = {name_key(Path(file.path)) for file in (*sources[:1], first.target)}
    one_file = bool(sources) and len(files) == 1
    halves = one_file and sources[0].grid.transform != first.target.grid.transform
    given = describe_side(sources, source, "source", halves=halves) if sources else PICTURE
    if not sources and source.nodata is not None:
        raise OptionError("Vectors have no nodata value. Leave --source-nodata out.")
    wanted = describe_side([pair.target for pair in pairs], target, "target", halves=halves)
    if one_file and not halves and _bands_taken(wanted) <= _bands_taken(given):
        raise OptionError(
            "The source and the target are the same file, and the source has all the target's "
            "bands. Say which are which, such as --source-bands 1,2,3 --target-bands 4."
        )
    return given, wanted


def describe_side(
    files: Sequence[RasterFile], asked: BandChoice, role: str, *, halves: bool = False
) -> Bands:
    with open_dataset(files[0].path) as dataset:
        alpha = find_alpha(dataset, asked.numbers)
        numbers = asked.numbers or [band for band in dataset.indexes if band != alpha]
        choose_data_bands(dataset, numbers, alpha, [""] * len(numbers))
        kind = asked.kind
        if kind == "auto":
            eight_bits = halves and set(dataset.dtypes) == {"uint8"} and dataset.count <= 4
            plain = eight_bits and asked.numbers is None
            kind = "picture" if plain else _guess(dataset, numbers, files, asked.nodata)
        # GDAL tags any three bands of bytes as colours. A source keeps the names that they have.
        described = real_names(dataset.descriptions)
        own = [name for band in numbers if (name := described[band - 1])]
        guessed = asked.kind == "auto" and kind == "picture" and len(own) == 3
        if guessed and role == "source" and sorted(map(spelling, own)) != sorted(RGB):
            kind = "values"
        names = _names(files, numbers, by_number=asked.numbers is not None)
        taken: dict[str, Any] = {"numbers": tuple(numbers), "file_bands": dataset.count}
        declared: dict[str, Any] = {"nodata": asked.stored_nodata}
        if kind == "picture":
            if asked.numbers is None:
                return PICTURE.model_copy(update=declared)
            if len(numbers) not in (1, 3):
                raise OptionError(f"A picture has 1 or 3 bands, not {len(numbers)}.")
            spelt = {"numbers": tuple(numbers) * (3 // len(numbers))}
            known = {"taken_from": names if len(own) == 3 and all(real_names(names)) else ()}
            return PICTURE.model_copy(update=taken | declared | spelt | known)
        if len(numbers) > (1 if kind == "classes" else MAX_BANDS):
            raise OptionError(
                f"The {role} has {len(numbers)} bands. Classes take one, and values at most "
                f"{MAX_BANDS}. Choose with --{role}-bands."
            )
        scales = tuple(files[0].scales[band - 1] for band in numbers)
        side = Bands(
            names=names,
            dtype=dataset.dtypes[numbers[0] - 1],
            centre=(0,) * len(numbers),
            spread=(1,) * len(numbers),
            classes=(0,) * (kind == "classes"),
            scales=scales if set(scales) != {UNSCALED} else (),
            **taken | declared,
        )
    _check_alike(files, side, role)
    return side


def reader_for_model(matches: Matches, spec: PairSpec, card: Card) -> PairReader:
    """It reads a model's sides from the bands that ``spec`` names, or else as in training."""
    first = (matches.validation or matches.pairs)[0]
    reader = PairReader(
        _taken_from(first.source, card.source, spec.choices["source"], "source"),
        _taken_from(first.target, card.target, spec.choices["target"], "target"),
    )
    _try_reading(reader, first)
    return reader


def _bands_taken(side: Bands) -> set[int]:
    return set(side.numbers or (1, 2, 3))


def _bands_of(file: RasterFile) -> str:
    return f"{len(file.dtypes)} bands of {file.dtypes[0]}"


def _names(
    files: Sequence[RasterFile], numbers: Sequence[int], *, by_number: bool
) -> tuple[str, ...]:
    """Bands that were chosen ``by_number`` have no name if the files call them differently."""

    def name_of(number: int) -> str:
        found = [file.names[number - 1] for file in files if number <= len(file.names)]
        disputed = by_number and len({spelling(name) for name in found if name}) > 1
        return found[0] if found[0] and not disputed else f"band {number}"

    return tuple(map(name_of, numbers))


def _check_alike(files: Sequence[RasterFile], side: Bands, role: str) -> None:
    """Every file must give the side's bands, in numbers that are known to mean the same."""
    first, forms = files[0], {(file.dtypes, file.scales, file.names): file for file in files}
    for file in forms.values():
        named = all(real_names(side.names)) and all(file.names)
        scaled = [set(each.scales) != {UNSCALED} for each in (first, file)]
        if (len(file.dtypes) != len(first.dtypes) and not named) or (
            file.dtypes[0] != first.dtypes[0] and not all(scaled)
        ):
            raise InputError(
                f"The {role}s differ: {first.path} has {_bands_of(first)}, and "
                f"{file.path} has {_bands_of(file)}. Convert them to one form."
            )
        if scaled[0] != scaled[1]:
            raise InputError(
                f"Only one of {first.path} and {file.path} declares a scale or offset, so their "
                "numbers may mean different things. Declare both, as with gdal_edit -scale."
            )
        with open_dataset(file.path) as dataset:
            try:
                reader_for(dataset, side, None, silent)
            except InputError as error:
                raise InputError(
                    f"The {role}s differ: {first.path} has the bands {', '.join(side.names)}, and "
                    f"{file.path} has {', '.join(describe_bands(dataset))}. To take them by their "
                    f"order, give --{role}-bands."
                ) from error
    if not (side.scales or side.classes):
        check_unshifted(files[:: -(-len(files) // _FILES_SAMPLED)], side)


def _guess(
    dataset: DatasetReader,
    numbers: Sequence[int],
    files: Sequence[RasterFile],
    nodata: float | None,
) -> PixelKind:
    if len(numbers) == 1:
        return _guess_of_one_band(files, numbers, nodata)
    names = tuple(dataset.colorinterp[band - 1].name for band in numbers)
    if all(given := [band_names(dataset)[band - 1] for band in numbers]) and match_names(
        RGB, given
    ):
        names = RGB if len(numbers) == 3 else names
    colours = sorted(names) == sorted(RGB) or len(numbers) == dataset.count == 3 or "cyan" in names
    return "picture" if colours and set(dataset.dtypes) == {"uint8"} else "values"


def _guess_of_one_band(
    files: Sequence[RasterFile], numbers: Sequence[int], nodata: float | None
) -> PixelKind:
    """Classes are a few whole numbers, in patches. With colour tables, those must agree.

    If a sample shows only nodata or one value, the search goes on until there is a second.
    """
    values, alike, compared, tables = set[float](), 0, 0, []
    sampled = files[:: -(-len(files) // _FILES_SAMPLED)]
    for index, file in enumerate(chain(sampled, dict.fromkeys(files))):
        if (searching := index >= len(sampled)) and len(values) > 1:
            break
        with open_dataset(file.path) as dataset:
            if dataset.count < numbers[0]:
                return "values"
            reader = RasterReader(dataset, numbers, ["band"], silent, nodata=nodata)
            tables.append(palette_of(dataset, numbers[0]))
            whole = reader.grid.box
            for box in whole.chips(*SCAN_SHAPE) if searching else whole.samples(4, 128):
                if searching and len(values) > 1:
                    break
                (band,), valid = reader.read(box)
                values.update(np.unique(band[valid])[: 2 * _MOST_CLASSES_GUESSED].tolist())
                equal = (band[:, 1:] == band[:, :-1])[valid[:, 1:] & valid[:, :-1]]
                alike, compared = alike + int(equal.sum()), compared + equal.size
    few = 1 < len(values) <= _MOST_CLASSES_GUESSED and all(float(v).is_integer() for v in values)
    classes = few and alike >= 0.6 * compared
    if any(table is not None for table in tables):
        agree = len({b"" if table is None else table.tobytes() for table in tables}) == 1
        return "classes" if classes and agree else "picture"
    return "classes" if classes else "values"


def _taken_from(file: object, side: Bands, asked: BandChoice, role: str) -> Bands:
    """``side`` with the bands that it is read from, once it is clear that the files have them."""
    if not isinstance(file, RasterFile):
        if not side.is_picture:
            raise InputError(f"Vectors are drawn as a map, and the model takes {_listed(side)}.")
        return side
    if asked.nodata is not None:
        side = side.model_copy(update={"nodata": asked.stored_nodata})
    numbers = asked.numbers
    count, takes = len(file.dtypes), len(side.names)
    if numbers is not None:
        if len(numbers) != takes or not all(1 <= number <= count for number in numbers):
            raise OptionError(
                f"--{role}-bands must name {takes} of the {counted(count, 'band')} of {file.path}."
            )
        chosen = {"numbers": tuple(numbers), "file_bands": count, "by_number": True}
        return side.model_copy(update=chosen)
    named = all(real_names(side.names)) and any(file.names)
    if not (side.is_picture or named) and count not in (takes, takes + 1, side.file_bands):
        raise InputError(
            f"The model's {role} is {_listed(side)}, and {file.path} has "
            f"{counted(count, 'band')}.{f' Choose with --{role}-bands.' * (count > takes)}"
        )
    return side


def _listed(side: Bands) -> str:
    return f"{counted(len(side.names), 'band')} ({', '.join(side.names)})"


def _try_reading(reader: PairReader, pair: Pair) -> None:
    """A reader's errors speak of --bands, which here is one of two options."""
    role = "source"
    try:
        reader.source_of(pair)
        role = "target"
        reader.read(Block(pair, Box(0, 0, 1, 1)))
    except InputError as error:
        raise InputError(str(error).replace("--bands", f"--{role}-bands")) from error
