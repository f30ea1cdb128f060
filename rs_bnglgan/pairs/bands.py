"""What each side of the pairs is: a picture, measurements or classes, and how it is scaled.

The scaling is fitted, or the classes are listed, once, from a sample of the training blocks.
"""

import random
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader

from ..errors import InputError, OptionError
from ..files import name_key
from ..geo.box import Box
from ..models.bands import MAX_BANDS, REACH, RGB, Bands
from ..models.card import Card
from ..progress import Progress, silent
from ..raster.bands import choose_data_bands, describe_bands, find_alpha, palette_of
from ..raster.gdal import open_dataset
from ..raster.interface import Mask, Values
from ..raster.reader import SCAN_SHAPE, RasterReader
from .matching import Matches
from .pair import Pair, RasterFile
from .reader import Block, PairReader
from .spec import BandChoice, PairSpec, PixelKind, counted

PICTURE = Bands(names=RGB, dtype="uint8", centre=(0, 0, 0), spread=(1, 1, 1))

_FILES_SAMPLED = 8
_MOST_CLASSES_GUESSED = 64
_BLOCKS, _BLOCKS_FOR_CLASSES = 128, 2048
_PIXELS_A_BLOCK = 4096
_STRAY_PERCENT = 0.5


def describe_sides(matches: Matches, spec: PairSpec) -> tuple[Bands, Bands]:
    """Both sides, not yet scaled. A side of classes lists only one of them so far."""
    pairs = [*matches.pairs, *matches.validation]
    first, (source, target) = pairs[0], spec.choices.values()
    sources = [pair.source for pair in pairs if isinstance(pair.source, RasterFile)]
    files = {name_key(Path(file.path)) for file in (*sources[:1], first.target)}
    one_file = bool(sources) and len(files) == 1
    halves = one_file and sources[0].grid.transform != first.target.grid.transform
    given = describe_side(sources, source, "source", halves=halves) if sources else PICTURE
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
            kind = "picture" if plain else _guess(dataset, numbers, files)
        taken = {"numbers": tuple(numbers), "file_bands": dataset.count}
        if kind == "picture":
            if asked.numbers is not None and len(numbers) not in (1, 3):
                raise OptionError(f"A picture has 1 or 3 bands, not {len(numbers)}.")
            spelt = taken | {"numbers": tuple(numbers) * (3 // min(3, len(numbers)))}
            return PICTURE if asked.numbers is None else PICTURE.model_copy(update=spelt)
        if odd := [file for file in files if file.dtypes != dataset.dtypes]:
            raise InputError(
                f"The {role}s differ: {files[0].path} has {_bands_of(files[0])}, and "
                f"{odd[0].path} has {_bands_of(odd[0])}. Convert them to one form."
            )
        if len(numbers) > (1 if kind == "classes" else MAX_BANDS):
            raise OptionError(
                f"The {role} has {len(numbers)} bands. Classes take one, and values at most "
                f"{MAX_BANDS}. Choose with --{role}-bands."
            )
        scales, *others = (tuple(file.scales[band - 1] for band in numbers) for file in files)
        if odd := [file for file, own in zip(files[1:], others, strict=True) if own != scales]:
            raise InputError(
                f"{files[0].path} and {odd[0].path} differ in scale or offset, so their numbers "
                "mean different things. Convert them, as with gdal_translate -unscale -ot Float32."
            )
        return Bands(
            names=_names(dataset, numbers),
            dtype=dataset.dtypes[numbers[0] - 1],
            centre=(0,) * len(numbers),
            spread=(1,) * len(numbers),
            classes=(0,) * (kind == "classes"),
            scales=scales if set(scales) != {(1, 0)} else (),
            **taken,
        )


def reader_for_model(matches: Matches, spec: PairSpec, card: Card) -> PairReader:
    """It reads a model's sides from the bands that ``spec`` names, or else as in training."""
    first = (matches.validation or matches.pairs)[0]
    reader = PairReader(
        _taken_from(first.source, card.source, spec.source_bands, "source"),
        _taken_from(first.target, card.target, spec.target_bands, "target"),
    )
    _try_reading(reader, first)
    return reader


def fit_scaling(
    blocks: Sequence[Block], source: Bands, target: Bands, progress: Progress = silent
) -> tuple[Bands, Bands]:
    """``source`` and ``target`` as ``describe_sides`` gave them, with their scaling."""
    reader, found = PairReader(source, target), list[tuple[Values, ...]]()
    enough = _BLOCKS_FOR_CLASSES if source.classes or target.classes else _BLOCKS
    for block in random.Random(0).sample(blocks, len(blocks)):
        progress(len(found) / min(enough, len(blocks)), "Measuring the bands")
        sample = reader.read(block)
        if (valid := sample.target.valid).any():
            sides = (source, sample.source.values), (target, sample.target.values)
            found.append(tuple(_digest(side, values, valid) for side, values in sides))
        if len(found) == enough:
            break
    if not found:
        raise InputError("The pairs have no pixel that is valid in both source and target.")
    sources, targets = (np.concatenate(parts, axis=1) for parts in zip(*found, strict=True))
    pair = blocks[0].pair
    return _fitted(source, sources, pair.source), _fitted(target, targets, pair.target)


def _bands_taken(side: Bands) -> set[int]:
    return set(side.numbers or (1, 2, 3))


def _bands_of(file: RasterFile) -> str:
    return f"{len(file.dtypes)} bands of {file.dtypes[0]}"


def _names(dataset: DatasetReader, numbers: Sequence[int]) -> tuple[str, ...]:
    names = describe_bands(dataset)
    return tuple(
        name
        if names.count(name) == 1 and name not in ("gray", "undefined", "alpha", "palette")
        else f"band {number}"
        for number in numbers
        for name in [names[number - 1]]
    )


def _guess(
    dataset: DatasetReader, numbers: Sequence[int], files: Sequence[RasterFile]
) -> PixelKind:
    if len(numbers) == 1:
        return _guess_of_one_band(files, numbers)
    names = tuple(describe_bands(dataset)[band - 1] for band in numbers)
    colours = sorted(names) == sorted(RGB) or len(numbers) == dataset.count == 3 or "cyan" in names
    return "picture" if colours and set(dataset.dtypes) == {"uint8"} else "values"


def _guess_of_one_band(files: Sequence[RasterFile], numbers: Sequence[int]) -> PixelKind:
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
            reader = RasterReader(dataset, numbers, ["band"], silent)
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


def _digest(side: Bands, values: Values, valid: Mask) -> Values:
    """An even sample of the valid pixels, with every class or each band's extremes."""
    # Indexing would interleave the bands, which makes all that follows many times as slow.
    values = values.reshape(len(values), -1)
    values = values if valid.all() else values.compress(valid.ravel(), axis=1)
    if side.classes:
        rare = np.unique(values)[None, : MAX_BANDS + 1]
    else:
        rare = np.stack([values.min(axis=1), values.max(axis=1)], axis=1)
    step = values.shape[1] // _PIXELS_A_BLOCK | 1
    return np.concatenate([values[:, ::step], rare], axis=1)


def _fitted(side: Bands, values: Values, file: object) -> Bands:
    if side.classes:
        assert isinstance(file, RasterFile)
        return _with_classes(side, values, file)
    values = values.astype(np.float64)
    low, centre, high = np.percentile(values, (_STRAY_PERCENT, 50, 100 - _STRAY_PERCENT), axis=1)
    # Not the quartiles: most of a map is ground, and its other classes would fall off the scale.
    spread = values.clip(low[:, None], high[:, None]).std(axis=1)
    spread = np.where(spread > 0, spread, values.std(axis=1))
    whole = np.dtype(side.dtype).kind != "f"
    spread = np.maximum(spread, 1) if whole else np.where(spread > 0, spread, 1)
    limits = np.stack([values.min(axis=1), values.max(axis=1)])
    limits = limits.clip(centre - REACH * spread, centre + REACH * spread)
    return side.model_copy(
        update={
            "centre": tuple(centre.tolist()),
            "spread": tuple(float(f"{each:.4g}") for each in spread),
            "limits": () if side.dtype == "uint8" else tuple(zip(*limits.tolist(), strict=True)),
        }
    )


def _with_classes(side: Bands, values: Values, file: RasterFile) -> Bands:
    classes, counts = np.unique(values, return_counts=True)
    if len(classes) > MAX_BANDS or (classes % 1).any():
        raise InputError(
            f"{file.path} was taken as classes, but those are at most {MAX_BANDS} whole numbers. "
            "Give --source-kind values or --target-kind values."
        )
    with open_dataset(file.path) as dataset:
        table = palette_of(dataset, side.numbers[0])
    colours = () if table is None else table[:3].take(classes, axis=1, mode="clip").T.tolist()
    return side.model_copy(
        update={
            "classes": tuple(map(int, classes)),
            "centre": (float(classes[counts.argmax()]),),
            "colours": tuple(map(tuple, colours)),
        }
    )


def _taken_from(file: object, side: Bands, numbers: Sequence[int] | None, role: str) -> Bands:
    """``side`` with the bands that it is read from, once it is clear that the files have them."""
    if not isinstance(file, RasterFile):
        if not side.is_picture:
            raise InputError(f"Vectors are drawn as a map, and the model takes {_listed(side)}.")
        return side
    count, takes = len(file.dtypes), len(side.names)
    if numbers is not None:
        if len(numbers) != takes or not all(1 <= number <= count for number in numbers):
            raise OptionError(
                f"--{role}-bands must name {takes} of the {counted(count, 'band')} of {file.path}."
            )
        return side.model_copy(update={"numbers": tuple(numbers), "file_bands": count})
    if not side.is_picture and count not in (takes, takes + 1, side.file_bands):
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
