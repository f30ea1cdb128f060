"""Values that stand for missing data, though no tag says so."""

import numpy as np
from numpy.typing import DTypeLike

from ..interface import Mask, Values

_ALWAYS = (-9999, -99999, -999999, -32767, -32768, -(2**31), 1 - 2**31)
_HUGE = 1e19
"""Past this lie the lowest float, and the fills of NetCDF and of climate models."""

_OFTEN = (-999, 9999, 99999, 32767, 65535, 2**31 - 1, 2**32 - 1)
_LEAST_REPEATS, _LEAST_VARIETY = 16, 32
_GAP, _GAP_IF_USUAL = 2.0, 0.05


def sure_fills(dtype: DTypeLike) -> tuple[int, ...]:
    """Those that nothing measures, of all that the type can hold."""
    return _held(_ALWAYS, dtype)


def likely_fills(dtype: DTypeLike, low: float, high: float) -> tuple[int, ...]:
    """The usual fills that lie outside the range of a raster's real values."""
    return tuple(value for value in _held(_OFTEN, dtype) if not low <= value <= high)


def is_fill(values: Values, fills: tuple[float, ...]) -> Mask:
    """Where any band is one of ``fills``, or too large to be a measurement, or not a number."""
    found = np.zeros(values.shape[1:], bool)
    low, high = float(values.min()), float(values.max())
    if values.dtype.kind == "f" and not -_HUGE < low <= high < _HUGE:
        found |= ~(np.abs(values) < _HUGE).all(axis=0)
        low, high = -np.inf, np.inf
    for fill in fills:
        if low <= fill <= high:
            found |= (values == fill).any(axis=0)
    return found


def is_varied(sample: Values) -> bool:
    """Whether these are readings on a scale, and not a few codes or a mask."""
    return len(np.unique(sample)) >= _LEAST_VARIETY


def stray_values(sample: Values) -> tuple[float, ...]:
    """The least or the greatest of a sample, if it repeats and lies far from all the rest."""
    values, counts = np.unique(sample, return_counts=True)
    if len(values) < _LEAST_VARIETY:
        return ()
    values = values.astype(np.float64)
    span = values[-2] - values[1]
    ends = (values[0], values[1], counts[0]), (values[-1], values[-2], counts[-1])
    return tuple(
        float(end)
        for end, inner, count in ends
        if count >= _LEAST_REPEATS
        and abs(end - inner) > span * (_GAP_IF_USUAL if end in _OFTEN else _GAP)
    )


def _held(values: tuple[int, ...], dtype: DTypeLike) -> tuple[int, ...]:
    if np.dtype(dtype).kind == "f":
        return values
    limits = np.iinfo(np.dtype(dtype).name)
    return tuple(value for value in values if limits.min <= value <= limits.max)
