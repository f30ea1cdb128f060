"""What a first look at a raster's pixels adds to its header: its fill, and its numbers' units.

It depends on the raster alone, and is kept, because folders and training open a file many times.
"""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...geo.box import Box
from ..datasets.scales import Scale
from ..datasets.units import Conversion, Expected, into_units
from ..interface import Mask, Patch, Values
from .border import Beside, Levels, edge_probes
from .collar import Collar, Scan, find_collar
from .strays import is_fill, is_varied, likely_fills, stray_values

_MOST_KEPT = 1024
_UNHEARD_OF = 16
"""Spreads from the training data's centre."""

_CLEAR = 16
"""The least level of a number that is not zero. None of those is a ripple of compression."""

_kept: OrderedDict[Hashable, "RasterSurvey"] = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True)
class RasterSurvey:
    """``fills`` are stored values that mean no data, wherever they are."""

    fills: tuple[float, ...] = ()
    collar: Collar | None = None
    conversion: Conversion | None = None

    @property
    def masks(self) -> bool:
        return bool(self.fills or self.collar)

    def without_fill(self, box: Box, stored: Patch) -> Mask:
        """The mask of ``stored``, which was read from ``box``, less the fill."""
        valid = stored.valid & ~is_fill(stored.values, self.fills) if self.fills else stored.valid
        return valid & ~self.collar.mask(box) if self.collar else valid


def surveyed_boxes(whole: Box, dtype: str) -> list[Box]:
    """What a survey reads of a raster that has no collar. Of bytes, a picture's needs no sample."""
    return edge_probes(whole) + ([] if dtype == "uint8" else _sample_boxes(whole))


def stored_sample(whole: Box, read: Callable[[Box], Patch]) -> Values:
    """Bands by valid pixels."""
    patches = map(read, _sample_boxes(whole))
    return np.concatenate([values[:, valid] for values, valid in patches], axis=1)


def survey_picture(
    whole: Box,
    read: Callable[[Box], Patch],
    levels: Callable[[Box], Levels] | None,
    scan: Scan,
    dtype: str,
    beside: Beside | None = None,
) -> RasterSurvey:
    """A value far above the rest is white, so only a negative one can be a stray.

    With no ``levels``, no collar is sought.
    """
    signed = np.dtype(dtype).kind != "u"
    strays = stray_values(stored_sample(whole, read)) if signed else ()
    return RasterSurvey(
        tuple(each for each in strays if each < 0),
        find_collar(whole, levels, scan, beside=beside) if levels else None,
    )


def survey_measurements(
    whole: Box,
    read: Callable[[Box], Patch],
    scan: Scan,
    scales: tuple[Scale, ...],
    spectral: Sequence[bool],
    expected: Expected,
    *,
    seek_fill: bool,
    beside: Beside | None = None,
) -> RasterSurvey:
    """``spectral`` says which bands are a sensor's. Their zeros are no reading."""
    sample, fills, collar = stored_sample(whole, read), tuple[float, ...](), None
    if seek_fill and expected.classes:
        ends = {0, 255, 65_535} - set(expected.classes)
        fills = tuple(sorted(ends)) if expected.is_fitted else ()
    elif seek_fill:
        fills = tuple(v for v in stray_values(sample) if v or not expected.zero_is_value)
        sample = sample[:, ~np.isin(sample, fills).any(axis=0)]
        if not expected.zero_is_value:
            collar = _collar_of_zeros(whole, read, scan, sample, spectral, expected, beside)
    if collar:
        sample = sample[:, sample.any(axis=0)]
    conversion = into_units(scales, expected, sample)
    if seek_fill and expected.is_fitted and not (expected.classes or conversion):
        reach = _UNHEARD_OF * np.array(expected.spread)
        low, high = (expected.centre - reach).min(), (expected.centre + reach).max()
        fills += likely_fills(sample.dtype, low, high)
    return RasterSurvey(fills, collar, conversion)


def remembered(
    files: Sequence[str], how: Hashable, make: Callable[[], RasterSurvey]
) -> RasterSurvey:
    """The survey of ``files`` read in this way, made again only if they have changed."""
    try:
        facts = [os.stat(file) for file in files]  # noqa: PTH116
    except (OSError, ValueError):
        facts = []
    if not facts:
        return make()
    key = how, *((f.st_dev, f.st_ino, f.st_size, f.st_mtime_ns, f.st_ctime_ns) for f in facts)
    with _lock:
        survey = _kept.pop(key, None)
    survey = survey or make()
    with _lock:
        _kept[key] = survey
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
    return survey


def _sample_boxes(whole: Box) -> list[Box]:
    return list(whole.samples(4, 64))


def _collar_of_zeros(
    whole: Box,
    read: Callable[[Box], Patch],
    scan: Scan,
    sample: Values,
    spectral: Sequence[bool],
    expected: Expected,
    beside: Beside | None,
) -> Collar | None:
    readings = sample[:, sample.any(axis=0)]
    never_zero = bool(expected.limits) and any(low * high > 0 for low, high in expected.limits)
    imagery = len(sample) > 2 and (not readings.size or all(map(is_varied, readings)))
    sure = any(spectral) or never_zero or imagery
    if not (sure or is_varied(readings)):  # A mask, or a few codes.
        return None
    typical = float(np.median(np.abs(readings.astype(np.float64)))) if readings.size else 0
    levels = partial(_levels, read, np.flatnonzero(spectral), typical)
    return find_collar(whole, levels, scan, doubtful=not sure, beside=beside)


def _levels(read: Callable[[Box], Patch], spectral: Values, typical: float, box: Box) -> Levels:
    """Bytes are their own levels, as JPEG may have rippled them. Others have ``typical`` at 128.

    The bands of a sensor end a few pixels apart, so there one zero is enough.
    """
    values, valid = read(box)
    if values.dtype == np.uint8:
        return np.where(valid, values.max(axis=0), np.uint8(255))
    sizes = np.abs(np.where(valid, values, 1), dtype=np.float32)
    size = sizes[spectral].min(axis=0) if len(spectral) else sizes.max(axis=0)
    levels = (size * np.float32(128 / typical) if typical else size).clip(_CLEAR, 255)
    return np.asarray(np.where(valid, levels * (size > 0), 255), np.uint8)
