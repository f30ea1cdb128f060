"""What each side of the pairs is: a picture, measurements or classes, and how it is scaled."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from rasterio.io import DatasetReader

from ..errors import InputError, OptionError
from ..files import name_key
from ..models.bands import MAX_BANDS, RGB, Bands
from ..progress import silent
from ..raster.bands import choose_data_bands, describe_bands, find_alpha, palette_of
from ..raster.gdal import open_dataset
from ..raster.reader import SCAN_SHAPE, RasterReader
from .matching import Matches
from .views import View

Kind = Literal["auto", "picture", "values", "classes"]

PICTURE = Bands(names=RGB, dtype="uint8", centre=(0, 0, 0), spread=(1, 1, 1))
_FILES_SAMPLED = 8
_MOST_CLASSES_GUESSED = 64


@dataclass(frozen=True)
class SideRequest:
    """The bands to use, counted from 1, and how to take them."""

    numbers: Sequence[int] | None = None
    kind: Kind = "auto"

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise OptionError(f"There is no kind {self.kind}. Use {', '.join(get_args(Kind))}.")


def describe(matches: Matches, source: SideRequest, target: SideRequest) -> tuple[Bands, Bands]:
    """Both sides, not yet scaled. A side of classes lists only one of them so far."""
    pairs = [*matches.pairs, *matches.validation]
    first = pairs[0]
    sources = [pair.source for pair in pairs if isinstance(pair.source, View)]
    files = {name_key(Path(view.path)) for view in (*sources[:1], first.target)}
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


def _bands_taken(side: Bands) -> set[int]:
    return set(side.numbers or (1, 2, 3))


def describe_side(
    views: Sequence[View], asked: SideRequest, role: str, *, halves: bool = False
) -> Bands:
    with open_dataset(views[0].path) as dataset:
        alpha = find_alpha(dataset, asked.numbers)
        numbers = asked.numbers or [band for band in dataset.indexes if band != alpha]
        choose_data_bands(dataset, numbers, alpha, [""] * len(numbers))
        kind = asked.kind
        if kind == "auto":
            eight_bits = halves and set(dataset.dtypes) == {"uint8"} and dataset.count <= 4
            plain = eight_bits and asked.numbers is None
            kind = "picture" if plain else _guess(dataset, numbers, views)
        taken = {"numbers": tuple(numbers), "file_bands": dataset.count}
        if kind == "picture":
            if asked.numbers is not None and len(numbers) not in (1, 3):
                raise OptionError(f"A picture has 1 or 3 bands, not {len(numbers)}.")
            spelt = taken | {"numbers": tuple(numbers) * (3 // min(3, len(numbers)))}
            return PICTURE if asked.numbers is None else PICTURE.model_copy(update=spelt)
        if odd := [view for view in views if view.dtypes != dataset.dtypes]:
            raise InputError(
                f"The {role}s differ: {views[0].path} has {_bands_of(views[0])}, and "
                f"{odd[0].path} has {_bands_of(odd[0])}. Convert them to one form."
            )
        if len(numbers) > (1 if kind == "classes" else MAX_BANDS):
            raise OptionError(
                f"The {role} has {len(numbers)} bands. Classes take one, and values at most "
                f"{MAX_BANDS}. Choose with --{role}-bands."
            )
        scales, *others = (tuple(view.scales[band - 1] for band in numbers) for view in views)
        if odd := [view for view, own in zip(views[1:], others, strict=True) if own != scales]:
            raise InputError(
                f"{views[0].path} and {odd[0].path} differ in scale or offset, so their numbers "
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


def _bands_of(view: View) -> str:
    return f"{len(view.dtypes)} bands of {view.dtypes[0]}"


def _names(dataset: DatasetReader, numbers: Sequence[int]) -> tuple[str, ...]:
    names = describe_bands(dataset)
    return tuple(
        name
        if names.count(name) == 1 and name not in ("gray", "undefined", "alpha", "palette")
        else f"band {number}"
        for number in numbers
        for name in [names[number - 1]]
    )


def _guess(dataset: DatasetReader, numbers: Sequence[int], views: Sequence[View]) -> Kind:
    if len(numbers) == 1:
        return _guess_of_one_band(views, numbers)
    names = tuple(describe_bands(dataset)[band - 1] for band in numbers)
    colours = sorted(names) == sorted(RGB) or len(numbers) == dataset.count == 3 or "cyan" in names
    return "picture" if colours and set(dataset.dtypes) == {"uint8"} else "values"


def _guess_of_one_band(views: Sequence[View], numbers: Sequence[int]) -> Kind:
    """Classes are a few whole numbers, in patches. With colour tables, those must agree.

    If a sample shows only nodata or one value, the search goes on until there is a second.
    """
    values, alike, compared, tables = set[float](), 0, 0, []
    sampled = views[:: -(-len(views) // _FILES_SAMPLED)]
    for index, view in enumerate(chain(sampled, dict.fromkeys(views))):
        if (searching := index >= len(sampled)) and len(values) > 1:
            break
        with open_dataset(view.path) as dataset:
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
