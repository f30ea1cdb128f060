"""Which bands of a raster are the model's, and which one is transparency."""

import warnings
from collections.abc import Sequence

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from ..errors import InputError, OptionError, RsganWarning
from ..geo.chips import Box

RGB = ("red", "green", "blue")
_CMYK = ("cyan", "magenta", "yellow", "black")


def describe_bands(dataset: DatasetReader) -> list[str]:
    """Each band's colour tag, or failing that its description."""
    return [
        (description or tag.name).lower() if tag.name in ("undefined", "gray") else tag.name
        for tag, description in zip(dataset.colorinterp, dataset.descriptions, strict=True)
    ]


def alpha_samples(whole: Box) -> list[Box]:
    return list(whole.samples(4, 64))


def find_alpha(dataset: DatasetReader, asked: Sequence[int] | None) -> int | None:
    """The band that is transparency, if one is.

    GDAL tags a TIFF's fourth byte band as alpha unless told otherwise, so near-infrared often
    carries that tag. Real transparency is largely opaque, or smooth; a measurement is neither.
    """
    if ColorInterp.alpha not in dataset.colorinterp or dataset.count == 1:
        return None
    band: int = dataset.colorinterp.index(ColorInterp.alpha) + 1
    if band in (asked or ()):
        return None
    if band != 4 or dataset.dtypes[3] != "uint8" or dataset.driver not in ("GTiff", "VRT"):
        return band
    boxes = alpha_samples(Box(0, 0, *dataset.shape))
    sample = np.concatenate([dataset.read(band, window=box.ranges).ravel() for box in boxes])
    shown = sample[sample > 0].astype(int)
    if (
        shown.size < 3
        or np.mean(shown == 255) >= 0.25
        or np.mean(abs(np.diff(shown, 2)) <= 1) >= 0.8
    ):
        return band
    if shown.size < sample.size:
        warnings.warn(
            f"Band 4 of {dataset.name} is tagged as alpha but looks like a measurement, such as "
            "near-infrared, so its zeros were not taken as transparent.",
            RsganWarning,
            stacklevel=4,
        )
    return None


def choose_picture_bands(
    dataset: DatasetReader, asked: Sequence[int] | None, alpha: int | None
) -> list[int]:
    """One band (grey or palette), three (red, green, blue) or four (CMYK)."""
    if asked is not None:
        return _checked(dataset, asked, (1, 3))
    names = describe_bands(dataset)
    for colours in (RGB, _CMYK):
        if all(names.count(colour) == 1 for colour in colours):
            return [names.index(colour) + 1 for colour in colours]
    return _all_but_alpha(dataset, alpha, (1, 3), "red, green and blue", "3,2,1")


def choose_data_bands(
    dataset: DatasetReader, asked: Sequence[int] | None, alpha: int | None, wanted: Sequence[str]
) -> list[int]:
    """As many bands as a model of measurements takes."""
    if asked is not None:
        return _checked(dataset, asked, (len(wanted),))
    example = ",".join(map(str, range(1, len(wanted) + 1)))
    return _all_but_alpha(dataset, alpha, (len(wanted),), ", ".join(wanted), example)


def _all_but_alpha(
    dataset: DatasetReader, alpha: int | None, counts: Sequence[int], wanted: str, example: str
) -> list[int]:
    bands = [band for band in dataset.indexes if band != alpha]
    if len(bands) not in counts:
        raise InputError(
            f"The model takes {wanted}, and {dataset.name} does not say which bands those are. "
            f"It has {_listing(dataset)}. Choose with --bands, such as --bands "
            f"{example if len(bands) > max(counts) else 1}."
        )
    return bands


def _checked(dataset: DatasetReader, asked: Sequence[int], counts: Sequence[int]) -> list[int]:
    if len(asked) not in counts:
        takes = " or ".join(map(str, counts))
        raise OptionError(f"--bands names {len(asked)} bands, and the model takes {takes}.")
    if missing := [band for band in asked if band not in dataset.indexes]:
        raise OptionError(f"{dataset.name} has no band {missing[0]}. It has {_listing(dataset)}.")
    return list(asked)


def _listing(dataset: DatasetReader) -> str:
    return ", ".join(f"{band} ({name})" for band, name in enumerate(describe_bands(dataset), 1))
