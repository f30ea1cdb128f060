"""Brings a raster's numbers into the units that a model learnt, and finds a hidden shift."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..interface import Values
from .scales import UNSCALED, Scale

SHIFT = 1000
"""What Sentinel-2 has added to every number since 25 January 2022."""

SHIFT_REMEDY = (
    "Declare each file's offset, as with gdal_edit -scale 0.0001 -offset -0.1, or -offset 0 for a "
    "scene from before 2022."
)

_FULL_REFLECTANCE, _DARKEST, _MOST_UNLIKE = 10_000.0, 50, 4
_LEAST_BANDS = 3
_SURE_WITHIN, _MOST_STRETCH = 150, 1.6
_LEAST_DOUBT = 400


@dataclass(frozen=True)
class Expected:
    """What a model's side says of the measurements that it takes. It may not be fitted yet.

    Attributes:
        scales: Those of its own numbers, if its training data declared any.
        limits: The least and greatest value of each band in training, if known.
        zero_is_value: Pixels of zeros were common in training, so they are no collar.
    """

    scales: tuple[Scale, ...] = ()
    centre: tuple[float, ...] = ()
    spread: tuple[float, ...] = ()
    limits: tuple[tuple[float, float], ...] = ()
    classes: tuple[int, ...] = ()
    zero_is_value: bool = False

    @property
    def is_fitted(self) -> bool:
        return len(self.classes) > 1 or any(self.centre) or bool(set(self.spread) - {1})


class Conversion(NamedTuple):
    """Stored numbers times ``gains``, plus ``biases``.

    For one that was inferred, ``note`` says what was seen. It follows the raster's name.
    """

    gains: tuple[float, ...]
    biases: tuple[float, ...]
    note: str | None = None

    def __call__(self, values: Values) -> Values:
        """Bands come first."""
        dtype, shape = np.result_type(values, np.float32), (-1, *[1] * (values.ndim - 1))
        result: Values = values * np.array(self.gains, dtype).reshape(shape)
        result += np.array(self.biases, dtype).reshape(shape)
        return result


def conversion(own: tuple[Scale, ...], to: tuple[Scale, ...] = ()) -> Conversion | None:
    """Between two scales of each band. With no ``to``, into the values that they stand for."""
    if np.allclose(own, to := to or (UNSCALED,) * len(own), rtol=1e-6, atol=0):
        return None
    (scales, offsets), (their_scales, their_offsets) = np.transpose(own), np.transpose(to)
    gains, biases = scales / their_scales, (offsets - their_offsets) / their_scales
    return Conversion(tuple(gains.tolist()), tuple(biases.tolist()))


def into_units(own: tuple[Scale, ...], expected: Expected, sample: Values) -> Conversion | None:
    """For a raster that declares the scales ``own``. ``sample`` has its bands by valid pixels."""
    declared, can_compare = set(own) != {UNSCALED}, expected.is_fitted and sample.size > 0
    if expected.classes or not can_compare or (declared and expected.scales):
        return conversion(own, expected.scales) if declared and expected.scales else None
    if declared:
        return _into_undeclared(own, expected, sample)
    if expected.scales and sample.dtype.kind == "f":  # The scale may have been applied already.
        unlikeness = partial(_unlikeness, sample=sample, expected=expected)
        if applied := min(None, conversion(own, expected.scales), key=unlikeness):
            return applied
    if fraction := _as_other_reflectance(sample, expected):
        return fraction
    if not (shift := hidden_shift(sample, expected, sure=True)):
        return None
    note = f"is shifted. {describe_shift(shift)} They were moved back. {SHIFT_REMEDY}"
    return Conversion((1.0,) * len(own), (-float(shift),) * len(own), note)


def hidden_shift(sample: Values, expected: Expected, *, sure: bool) -> int:
    """Plus or minus ``SHIFT`` if every band lies that far from the training data, or else 0.

    Brighter or darker ground moves the bands by unlike amounts. To be ``sure``, it also takes
    several bands that vary about as much as they did.
    """
    centre, spread = np.array(expected.centre), np.array(expected.spread)
    if len(centre) < (_LEAST_BANDS if sure else 2) or not 0 < centre.min() <= centre.max() < 12_000:
        return 0
    floor, typical = np.percentile(sample.astype(np.float64), (1, 50), axis=1)
    moves = typical - centre
    shift = SHIFT if moves.mean() > 0 else -SHIFT
    # Shifted numbers have a floor that real ground, with its water and shadows, does not.
    learnt = (centre - 2 * spread).min()
    lower, upper = (learnt, floor.min()) if shift > 0 else (floor.min(), centre.min())
    if not lower < 0.9 * SHIFT < upper:
        return 0
    if not sure:
        slack = np.maximum(_LEAST_DOUBT, spread).clip(max=0.8 * SHIFT)
        return shift if (abs(moves - shift) <= slack).all() else 0
    stretch = np.median(sample.std(axis=1, dtype=np.float64) / spread)
    alike = 1 / _MOST_STRETCH < stretch < _MOST_STRETCH
    return shift if alike and (abs(moves - shift) <= _SURE_WITHIN).all() else 0


def describe_shift(shift: int) -> str:
    return (
        f"In every band, its values are about {SHIFT} {'above' if shift > 0 else 'below'} those "
        f"that the model learnt from. Sentinel-2 has had an offset of {SHIFT} since January 2022."
    )


def _as_other_reflectance(sample: Values, expected: Expected) -> Conversion | None:
    """Reflectance is kept as a fraction or times 10,000, and either may be undeclared."""
    typical, centre = np.median(sample, axis=1), np.array(expected.centre)
    gain = _FULL_REFLECTANCE if centre.mean() > 1 else 1 / _FULL_REFLECTANCE
    fractions, whole = (typical, centre) if gain > 1 else (centre, typical)
    if len(centre) < 2 or not ((fractions > 0) & (fractions < 1) & (whole > _DARKEST)).all():
        return None
    convert = Conversion((gain,) * len(centre), (0.0,) * len(centre))
    if _unlikeness(convert, sample, expected) > _MOST_UNLIKE:
        return None
    note = f"holds reflectance in other units than the model's, and was multiplied by {gain:g}."
    return convert._replace(note=note)


def _unlikeness(convert: Conversion | None, sample: Values, expected: Expected) -> float:
    """How far the converted sample is from the training data, in level and in spread."""
    values = (convert(sample) if convert else sample).astype(np.float64)
    distance = abs(np.median(values, axis=1) - expected.centre) / expected.spread
    stretch = values.std(axis=1) / expected.spread
    return float(np.median(distance + abs(np.log(stretch)) if stretch.all() else distance))


def _into_undeclared(
    own: tuple[Scale, ...], expected: Expected, sample: Values
) -> Conversion | None:
    """The model learnt from files with no scale: of real values, or of stored numbers like these.

    Such numbers had this offset too only if they lay above it. Sentinel-2's had none before 2022.
    """
    unlikeness = partial(_unlikeness, sample=sample, expected=expected)
    real, numbers = conversion(own), conversion(own, tuple((scale, 0.0) for scale, _ in own))
    if numbers is not None:
        floor = -np.array(numbers.biases)
        above = (floor > 0).all() and (floor < expected.centre).all()
        clear = expected.limits and (np.array(expected.limits)[:, 0] >= 0.9 * floor).all()
        if (above and clear) or (
            (above or (floor < 0).any()) and unlikeness(None) < unlikeness(numbers)
        ):
            numbers = None
    if {scale for scale, _ in own} == {1}:
        return numbers
    return min(real, numbers, key=unlikeness)
