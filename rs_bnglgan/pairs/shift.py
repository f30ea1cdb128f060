"""Measures how far the targets lie from their sources, even where the two look nothing alike.

A map and a photo share no colours, but their edges lie in the same places and run the same ways.
So each side becomes a field of edge directions, blind to which side of an edge is the brighter, and
the two fields are cross-correlated in windows spread over the pairs.
"""

import random
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import RsganWarning
from ..models.bands import Bands
from ..progress import Progress, silent
from ..raster.interface import Mask, Values
from .pair import Pair, TargetShift
from .reader import PairReader, blocks_of

REACH = 32
"""The greatest shift that is looked for, down and across."""

_SIDE, _LEAST_PIXELS = 256, 48**2
_WINDOWS, _ROUNDS, _MOST_TRIED = 32, 2, 128
"""Pairs that look sound are done after one round of windows."""
_MOST_PLANES = 8
_SHARPENING = 4
"""Pixels. Broader likeness than this, such as of town to town, places nothing."""

# Windows of unrelated ground reached a height of 5.1 and, at a lower height, a lead of 1.5.
_LEAST_HEIGHT, _LEAST_LEAD, _PEAK_RADIUS = 6, 1.4, 4
_ALIKE = 0.35
"""Bands of one sensor correlate above this, and a map or radar with a photo below half of it."""
_TOLERANCE, _TOLERANCE_IF_ALIKE = 3, 0.75
"""Pixels. Leaning roofs, shadows and layover move the edges of unlike sides by one or two."""
_FEW_WINDOWS, _MOST_LEAN = 12, 8
"""On so little ground, a few tall buildings can pass for a shift of this many pixels."""
_MOST_DISSENT, _LEAST_GAIN = 0.1, 0.8

Finding = Literal["aligned", "shifted", "doubtful", "varies", "unclear"]
UNDECIDED = ("unclear", "doubtful")
Surface = NDArray[np.float32]
"""The correlation at each shift, with no shift in the middle."""


@dataclass(frozen=True)
class Alignment:
    """``shift`` is None unless it is clear and the same all over."""

    finding: Finding
    shift: TargetShift | None = None

    @property
    def correction(self) -> TargetShift | None:
        return self.shift if self.finding == "shifted" else None

    @property
    def is_suspect(self) -> bool:
        return self.finding not in ("aligned", "unclear")

    def __str__(self) -> str:
        return {
            "aligned": f"The targets lie on their sources, with an offset of only {self.shift}.",
            "shifted": f"The targets are shifted {self.shift} against their sources.",
            "doubtful": f"The targets may be shifted {self.shift} against their sources. On so "
            "little ground that could be leaning roofs, so they are not moved.",
            "varies": "Some targets are shifted against their sources, but not all alike, so "
            "none is moved. Register them, or leave those out.",
            "unclear": f"The two sides share too few edges within {REACH} px to measure a shift.",
        }[self.finding]


class _Peak(NamedTuple):
    """``place`` is rows and columns from the middle, to a fraction of a pixel."""

    place: NDArray[np.float64]
    is_clear: bool


def correction_for(alignment: Alignment) -> TargetShift | None:
    """The shift to take out, if any. A fault is named in a warning, whether or not it is mended."""
    if alignment.finding == "shifted":
        message = f"{alignment} They are moved back. If they belong there, give --keep-shift."
        warnings.warn(message, RsganWarning, stacklevel=2)
    elif alignment.is_suspect:
        warnings.warn(str(alignment), RsganWarning, stacklevel=2)
    return alignment.correction


def validation_shift(
    pairs: Sequence[Pair], reader: PairReader, of_training: TargetShift
) -> TargetShift | None:
    """Pairs that were set apart have a shift of their own, unless they are too few to tell."""
    own = measure_shift(pairs, reader)
    return of_training if own.finding in UNDECIDED else own.correction


def measure_shift(
    pairs: Sequence[Pair], reader: PairReader, progress: Progress = silent
) -> Alignment:
    """The same pairs always give the same answer. The sides need not have been fitted."""
    windows, surfaces = _surfaces(pairs, reader), list[Surface]()
    alignment = Alignment("unclear")
    for _ in range(_ROUNDS):
        progress(0, "Looking for a shift")
        if surfaces := [*surfaces, *islice(windows, _WINDOWS)]:
            alignment = _judged(np.stack(surfaces), pairs[len(pairs) // 2].grid.ground_size())
        if alignment.finding == "aligned":
            break
    return alignment


def _surfaces(pairs: Sequence[Pair], reader: PairReader) -> Iterator[Surface]:
    """Of windows in a fixed random order, but for those with no data or no edge."""
    blocks = blocks_of(pairs, _SIDE)
    for block in random.Random(0).sample(blocks, min(len(blocks), _MOST_TRIED)):
        if block.box.area < _LEAST_PIXELS or min(block.box.shape) < REACH:
            continue
        sample = reader.read(block)
        if (valid := sample.target.valid).sum() < _LEAST_PIXELS:
            continue
        source = _edges(reader.source, sample.source.values, valid)
        target = _edges(reader.target, sample.target.values, valid)
        if source.any() and target.any():
            yield _correlation(source, target)


def _judged(surfaces: Surface, pixel: tuple[float, float] | None) -> Alignment:
    whole = surfaces.mean(axis=0)
    peak, alike = _peak(whole), whole.max() >= _ALIKE
    tolerance = _TOLERANCE_IF_ALIKE if alike else _TOLERANCE + (len(surfaces) < _WINDOWS)
    places = [each.place for each in map(_peak, surfaces) if each.is_clear]
    dissent = sum(np.linalg.norm(place - peak.place) > tolerance + 0.5 for place in places)
    if dissent > max(1, _MOST_DISSENT * len(places)):
        return Alignment("varies")
    if not peak.is_clear:
        return Alignment("unclear")
    down, across = (peak.place.round(1) + 0.0).tolist()
    shift = TargetShift(down, across, pixel)
    if (size := np.hypot(down, across)) < tolerance:
        return Alignment("aligned", shift)
    # Windows that are too faint to place alone still tell whether the move would do them good.
    gains = surfaces[:, REACH + round(down), REACH + round(across)] - surfaces[:, REACH, REACH]
    if gains.clip(min=0).sum() < _LEAST_GAIN * np.abs(gains).sum():
        return Alignment("varies" if dissent else "unclear")
    if not alike and len(places) < len(surfaces) < _FEW_WINDOWS and size < _MOST_LEAN:
        return Alignment("doubtful", shift)
    return Alignment("shifted", shift)


def _peak(surface: Surface) -> _Peak:
    """It is clear if it stands high and alone. Along a ridge or in a pattern, it does not."""
    top, shifts = surface.max(), np.indices(surface.shape) - REACH
    place = shifts.reshape(2, -1)[:, surface.argmax()]
    if top <= 0 or np.abs(place).max() == REACH:
        return _Peak(place.astype(np.float64), False)
    near = np.linalg.norm(shifts - place[:, None, None], axis=0) <= _PEAK_RADIUS
    least = max(_LEAST_HEIGHT * surface.std(), _LEAST_LEAD * surface[~near].max())
    # The top of a broad peak is flat, so its centre of mass is steadier than its highest point.
    weights = (surface[near] - top / 2).clip(min=0)
    return _Peak(np.average(shifts[:, near], axis=1, weights=weights), bool(top >= least))


def _correlation(source: NDArray[np.complex64], target: NDArray[np.complex64]) -> Surface:
    size = [side + REACH + -side % 32 for side in source.shape]
    spectrum = np.fft.fft2(target, size) * np.fft.fft2(source, size).conj()
    squares = np.add.outer(*(np.fft.fftfreq(side) ** 2 for side in size))
    spectrum *= 1 - np.exp(-2 * (np.pi * _SHARPENING) ** 2 * squares)
    shifts = np.arange(-REACH, REACH + 1)
    return np.asarray(np.fft.ifft2(spectrum).real[np.ix_(shifts, shifts)], np.float32)


def _edges(side: Bands, values: Values, valid: Mask) -> NDArray[np.complex64]:
    """Each pixel's edge as ``exp(2j * angle)``, shorter where it is faint, with a norm of 1.

    Both sides have the same gaps, so the edge of a gap must not count.
    """
    planes = _smoothed(_planes(side, values, valid))
    across = planes[:, 1:-1, 2:] - planes[:, 1:-1, :-2]
    down = planes[:, 2:, 1:-1] - planes[:, :-2, 1:-1]
    inner = _smoothed(_smoothed(valid.astype(np.float32))) == 1
    xx, yy, xy = ((a * b).sum(axis=0) for a, b in ((across, across), (down, down), (across, down)))
    strength = (xx + yy) * inner
    if not strength.any():
        return np.zeros(inner.shape, np.complex64)
    field = (xx - yy + 2j * xy) / (strength + strength[inner].mean())
    field = (field - field[inner].mean()) * inner
    return np.asarray(field / (np.linalg.norm(field) or 1), np.complex64)


def _planes(side: Bands, values: Values, valid: Mask) -> NDArray[np.float32]:
    """The commonest classes, or some of the bands, each on a like scale."""
    if side.classes:
        classes, counts = np.unique(values[0][valid], return_counts=True)
        return np.asarray(values == classes[np.argsort(-counts)[:_MOST_PLANES], None, None], "f4")
    values = values[:: -(-len(values) // _MOST_PLANES)]
    if values.dtype == np.uint8:
        return values.astype(np.float32)
    # A few bright points, as in radar, would outweigh all the rest.
    low, high = np.percentile(values[:, valid][:, ::5], (1, 99), axis=1)[..., None, None]
    scaled = (np.where(valid, values, low).clip(low, high) - low) / np.where(
        high > low, high - low, 1
    )
    return np.asarray(scaled, np.float32)


def _smoothed(planes: NDArray[np.float32]) -> NDArray[np.float32]:
    """By a 3 x 3 binomial kernel, which costs a pixel on each side."""
    planes = planes[..., :-2, :] + 2 * planes[..., 1:-1, :] + planes[..., 2:, :]
    return np.asarray((planes[..., :-2] + 2 * planes[..., 1:-1] + planes[..., 2:]) / 16)
