"""Samples a scene, and checks it: is it what the model knows, a foreign map, or something else?

The sample's places depend on the scene alone.
"""

import math
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cartography.style import GROUND, STYLE, channels
from ..errors import InputError, RsganWarning
from ..geo.box import Box
from ..models.bands import Bands
from ..models.card import Card
from ..raster.datasets.names import is_spectral
from ..raster.datasets.units import SHIFT_REMEDY, describe_shift, hidden_shift
from ..raster.interface import Raster, Values

_PROBES_A_SIDE, _PROBE_SIZE = 5, 96
_ENOUGH = 4 * _PROBE_SIZE**2
_SEARCH_SIZE = 1024
_GOLDEN = (math.sqrt(5) - 1) / 2

# Roofs, streets and car parks are left out, because other styles have much the same colours.
_TELLING = (
    *("park", "grass", "water", "paved", "sand"),
    *("campus", "hospital", "cemetery", "highway", "motorway"),
)
_OWN = np.array(
    [channels(STYLE[kind].coats[-1].colour) for kind in _TELLING]
    + [channels(GROUND)]
    + [(201, 223, 176), (186, 210, 186), (238, 226, 210)],  # More fills of the training maps.
    np.int16,
)
_WATER, _SHORE = channels(STYLE["water"].coats[-1].colour), channels(STYLE["water"].shore or GROUND)
# Land, housing, buildings, water, forest, grass, parks, farmland and industry.
_CARTO_FILLS = "f2efe9 e0dfdf d9d0c9 aad3df add19e cdebb0 c8facc eef0d5 ebdbe8"
_CARTO, _LEAST_CARTO = np.array(list(map(channels, _CARTO_FILLS.split())), np.int16), 0.15
_TOLERANCE = 3
_LEAST_OWN, _LEAST_OWN_IF_LETTERED = 0.25, 0.8
_INK, _LETTERED = 75, 0.003
_PALE_WEIGHT = 0.06

_LIGHT, _VERY_LIGHT = 140, 178
_PAPER, _SHARP, _LEAST_SHARP, _INKED, _LEAST_INKED = 215, 8, 0.1, 64, 0.01
_FAR, _MOST = 2.75, 0.75
_SQUEEZED, _LEAST_DB = 0.01, -40


class PixelSample(NamedTuple):
    """Bands by pixels. ``neighbours`` holds the pixel diagonally below each of ``values``."""

    values: Values
    neighbours: Values
    may_be_measured: bool = False


def sample_boxes(whole: Box) -> list[Box]:
    """All of a raster that ``take_sample`` reads, unless it searches."""
    return list(whole.samples(_PROBES_A_SIDE, _PROBE_SIZE))


def take_sample(source: Raster, whole: Box, *, search: bool) -> PixelSample:
    """With ``search``, a raster whose probes are mostly nodata is read until it shows enough."""
    parts = [_valid_in(source, box) for box in sample_boxes(whole)]
    found = sum(part.values.shape[1] for part in parts)
    if search and source.masked and found < _ENOUGH:
        chips = list(whole.chips(_SEARCH_SIZE, _SEARCH_SIZE))
        for index in np.argsort(np.arange(len(chips)) * _GOLDEN % 1):
            parts.append(_valid_in(source, chips[index]))
            if (found := found + parts[-1].values.shape[1]) >= _ENOUGH:
                break
    values = np.concatenate([part.values for part in parts], axis=1)
    neighbours = np.concatenate([part.neighbours for part in parts], axis=1)
    return PixelSample(values, neighbours, source.may_be_measured)


def needs_repainting(sample: PixelSample, card: Card) -> bool:
    """Whether the scene is a street map in a foreign style. Warns if it is nothing like it.

    Raises:
        InputError: If the model takes a map, and the scene holds heights or other measurements.
    """
    values = sample.values
    if not ((card.street_map or card.palette) and card.source.is_picture):
        if values.size and (shift := _shift(values, card.source)):
            message = f"The input may be shifted. {describe_shift(shift)} {SHIFT_REMEDY}"
            warnings.warn(message, RsganWarning, stacklevel=3)
        elif values.size and (difference := _difference(values, card.source)):
            _warn(f"The input is not what {card.name} knows: {difference}.")
        return False
    if sample.may_be_measured and values.size and not _is_drawn(values, sample.neighbours):
        raise InputError(
            f"The input holds heights or other measurements, and {card.name} takes a street map. "
            "To train a model on them: rsgan train --source INPUTS --target OUTPUTS --out RUN. If "
            "it is a picture after all, stretch it: gdal_translate -scale -ot Byte."
        )
    shown = values.any(axis=0)  # Pure black tells nothing of a map's style.
    colours, neighbours = (each.compress(shown, axis=1).astype(np.int16) for each in sample[:2])
    if not shown.any():
        return not values.size  # With nothing to go on, a user's map is most likely foreign.
    greys, steps = colours.mean(axis=0), np.abs(colours - neighbours).max(axis=0)
    flat = steps <= 2
    least = _LEAST_OWN_IF_LETTERED if (greys < _INK).mean() > _LETTERED else _LEAST_OWN
    if _own_share(colours.compress(flat, axis=1) if flat.mean() >= 0.1 else colours) >= least:
        return False
    if _is_light_map(greys, steps):
        return True
    _warn(
        f"The input looks like a photo or a dark map, and {card.name} expects a light street map, "
        "such as an export of OpenStreetMap. To turn a photo into a map, give --model sat2map.",
    )
    return False


def is_openstreetmap(sample: PixelSample) -> bool:
    """Whether a picture is largely in the colours of OpenStreetMap's standard style."""
    colours = sample.values[:, :: 1 + sample.values.shape[1] // 20_000].astype(np.int16)
    near = (np.abs(colours - fill[:, None]).max(axis=0, initial=0) <= 2 for fill in _CARTO)
    return bool(sum(map(np.count_nonzero, near)) > _LEAST_CARTO * colours.shape[1])


def _valid_in(source: Raster, box: Box) -> PixelSample:
    values, valid = source.read(box)
    down, across = (int(side > 1) for side in box.shape)
    here = np.s_[: box.shape[0] - down, : box.shape[1] - across]
    places = np.flatnonzero(valid[here] & valid[down:, across:])
    places = places[:: 1 + len(places) // _ENOUGH]
    both = values[:, *here], values[:, down:, across:]
    # Indexing would interleave the bands, which makes all that follows several times as slow.
    first, second = (each.reshape(len(values), -1).take(places, axis=1) for each in both)
    return PixelSample(first, second)


def _is_drawn(values: Values, neighbours: Values) -> bool:
    """A map has areas of one colour and sharp edges. Heights slope, and readings are noisy.

    Roofs in a surface model are flat and sharp too, so a map in grey must also be on light paper.
    """
    steps = np.abs(values.astype(np.int16) - neighbours).max(axis=0)
    light = np.median(values) > _LIGHT and np.percentile(values, 99) > _PAPER
    if not steps.any():  # A blank sheet.
        return bool(light)
    changes, is_grey = steps[steps > 0], not np.ptp(values, axis=0).any()
    flat = np.mean(steps == 0) >= (0.25 if light else 0.4)
    sharp = np.mean(changes >= _SHARP) >= _LEAST_SHARP
    scanned = light and np.mean(steps >= _INKED) >= _LEAST_INKED
    return bool(scanned or (flat and sharp and (light or not is_grey)))


def _shift(values: Values, bands: Bands) -> int:
    measured = not (bands.is_picture or bands.classes)
    return hidden_shift(values, bands.expected, sure=False) if measured else 0


def _is_light_map(greys: NDArray[np.float64], steps: NDArray[np.int16]) -> bool:
    """A map has areas of one colour. If JPEG has roughened them, it is still lighter than land."""
    light = (greys > _LIGHT).mean()
    if (steps == 0).mean() >= 0.25:
        return bool(light >= 0.5)
    return bool(light >= 0.8 and np.median(greys) >= _VERY_LIGHT)


def _own_share(colours: NDArray[np.int16]) -> float:
    """How much is in the training style's colours. Pale greys say little either way."""
    colours = np.ascontiguousarray(colours[:, :: 1 + colours.shape[1] // 20_000])
    own = _between(colours, _WATER, _SHORE)
    for colour in _OWN:
        own |= np.abs(colours - colour[:, None]).max(axis=0) <= _TOLERANCE
    pale = _between(colours, channels(GROUND), (255, 255, 255))
    pale |= _between(colours, channels(STYLE["parking"].coats[-1].colour), (255, 255, 255))
    weights = np.where(pale & ~own, _PALE_WEIGHT, 1)
    return float(np.average(own, weights=weights))


def _between(
    colours: NDArray[np.int16], start: tuple[int, ...], end: tuple[int, ...]
) -> NDArray[np.bool_]:
    """Which colours are mixtures of two."""
    offsets, span = colours - np.array(start)[:, None], np.subtract(end, start)
    share = (span @ offsets / (span @ span)).clip(0, 1)
    return np.asarray(np.abs(offsets - span[:, None] * share).max(axis=0) <= _TOLERANCE)


def _difference(values: NDArray[np.generic], bands: Bands) -> str | None:
    """How the values plainly differ from those of training, if they do.

    Raises:
        InputError: If they are radar's power, and the model learnt its decibels.
    """
    if bands.classes:  # Unknown classes are named as they are met.
        return None
    low, middle, high = np.percentile(values.astype(np.float64), (10, 50, 90), axis=1)
    centre, spread = np.array(bands.centre), np.array(bands.spread)
    standardised = bands.standardise(values[..., None])[..., 0]
    far = np.maximum(*((side * standardised > _FAR).all(axis=0).mean() for side in (1, -1))) > _MOST
    if bands.limits and not bands.is_picture:
        least, greatest = np.array(bands.limits).T
        far = far and ((middle < least) | (middle > greatest)).any()
    # Other units: reflectance as a fraction for one times 10,000, or power for decibels.
    squeezed = (low < high) & (high - low < _SQUEEZED * spread) & (abs(middle - centre) > spread)
    positive = (centre + spread < 0) & (centre > _LEAST_DB) & (low >= 0) & (high > low)
    if positive.all() and (len(centre) > 1 or is_spectral(bands.names[0])):
        raise InputError(
            f"The input's values are all positive, and the model learnt from about {centre[0]:.3g}"
            ", as radar in dB is. Convert power to dB, which is 10 times its logarithm."
        )
    if not (far or squeezed.all() or positive.all()):
        return None
    band = int(np.argmax(abs(middle - centre) / spread))
    usual = f"{centre[band] - spread[band]:.4g} to {centre[band] + spread[band]:.4g}"
    return (
        f"its {bands.names[band]} values are mostly {low[band]:.4g} to {high[band]:.4g}, and the "
        f"model expects about {usual}. It takes {', '.join(bands.names)}, in that order. "
        "Check the model, the bands and their units"
    )


def _warn(problem: str) -> None:
    warnings.warn(
        f"{problem} To train a model on inputs like this one: "
        "rsgan train --source INPUTS --target OUTPUTS --out RUN",
        RsganWarning,
        stacklevel=4,
    )
