"""Fits each side's scaling, or lists its classes, once, from a sample of the training blocks."""

import random
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..errors import InputError
from ..inference.preprocessing import reader_for
from ..models.bands import MAX_BANDS, REACH, Bands
from ..progress import Progress, silent
from ..raster.bands import palette_of
from ..raster.datasets.units import SHIFT, SHIFT_REMEDY, Expected, hidden_shift
from ..raster.fill.strays import stray_values
from ..raster.fill.survey import stored_sample
from ..raster.gdal import open_dataset
from ..raster.interface import Mask, Values
from .pair import RasterFile
from .reader import Block, PairReader

_BLOCKS, _BLOCKS_FOR_CLASSES = 128, 2048
_PIXELS_A_BLOCK = 4096
_STRAY_PERCENT = 0.5
_COMMON = 0.01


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


def check_unshifted(files: Sequence[RasterFile], side: Bands) -> None:
    """Refuse scenes from both sides of Sentinel-2's change, if none declares its offset."""
    if side.dtype == "uint8" or len(side.names) == 1 or not files[1:]:
        return
    samples = {}
    for file in files:
        with open_dataset(file.path) as dataset:
            reader = reader_for(dataset, side, None, silent)
            if (sample := stored_sample(reader.grid.box, reader.read)).size:
                samples[file.path] = sample.astype(np.float64)
    for (one, values), (other, theirs) in combinations(samples.items(), 2):
        centre, spread = np.median(values, axis=1), values.std(axis=1).clip(1e-9)
        if hidden_shift(theirs, Expected((), tuple(centre), tuple(spread)), sure=True):
            raise InputError(
                f"The values of {one} and {other} are about {SHIFT} apart in every band, as "
                f"Sentinel-2's are from before and after January 2022. {SHIFT_REMEDY}"
            )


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
    if side.dtype != "uint8" and side.nodata is None:  # Specks of fill, too few to show in a file.
        strays = [value for value in stray_values(values) if value]
        values = values[:, ~np.isin(values, strays).any(axis=0)]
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
            "zero_is_value": not side.is_picture and bool(np.mean(~values.any(axis=0)) >= _COMMON),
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
