"""Gives what was painted the photo's tones, sharpness and grain.

The ring around a site is painted too, so there the two can be compared, kind by kind.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...cartography.kinds import KINDS
from ...geo.box import Box
from ...inference.codes import texture_noise
from ...raster.interface import Mask
from .filters import Cells, Floats, Places, blurred, local_mean, ramp
from .surroundings import HARD

_BUILT = len(KINDS)
"""Detail on and beside hard kinds is measured as one, after all the kinds."""

_FEW_PIXELS = 300
_MOST_SHIFT, _MOST_VARIED = 40, 12
_GAINS, _SHARPNESSES, _CONTRASTS = (0.25, 1.6), (0.75, 1.25), (0.5, 1.5)
_MOST_GRAIN = 3
_FINEST_GAIN = 1.15
"""More, of the finest detail or of the colours, would bring out the network's own pattern."""


@dataclass(frozen=True)
class SiteTile:
    """A ``box`` of the photo beside what was painted for it, both in levels.

    Attributes:
        inside: The pixels of the site that were painted.
        known: The real pixels that were painted too. ``photo`` is 0 at all others.
        comparable: Those of them where the two are meant to show the same thing.
        kinds: The kind of each pixel. It is 0 for a model that has none.
    """

    box: Box
    places: Places
    photo: Floats
    painted: Floats
    inside: Mask
    known: Mask
    comparable: Mask
    kinds: NDArray[np.uint8]


def detail_scales(pixels_a_painted: float) -> list[float]:
    """The blurs, in the photo's pixels, between which detail is matched."""
    return [0.55, 1.1, 2.3, 5, 12][: 4 + (pixels_a_painted > 2)]


class Comparison:
    """Sums over the ring. ``cells`` cover it."""

    def __init__(self, cells: Cells, scales: list[float], bands: int) -> None:
        self.cells, self.scales = cells, scales
        self.tones: dict[int, Floats] = {}
        """For each kind and cell: the photo's bands, the painted ones, and the pixels."""
        self.moments = np.zeros((2, 2, bands))
        """Sums and sums of squares, of the photo and of the painting."""
        self.detail = np.zeros((2, len(scales) + 2, _BUILT + 1))
        """Roots of each scale's detail and then of the colours', real and painted, by kind."""
        self.counts = np.zeros(_BUILT + 1)

    def add(self, tile: SiteTile, core: Box) -> None:
        """Only ``core`` counts. The rest of the tile is there for the blurs."""
        counted = np.zeros(tile.box.shape, bool)
        counted[core.inside(tile.box)] = tile.comparable[core.inside(tile.box)]
        both = np.concatenate([tile.photo, tile.painted, counted[None]], dtype=np.float32)
        for kind in np.flatnonzero(np.bincount(tile.kinds[counted])).tolist():
            sums = self.cells.summed(both * (counted & (tile.kinds == kind)), tile.places)
            self.tones[kind] = self.tones.get(kind, 0) + sums
        # Beside a planned house, the photo has none of its shadow and its paths.
        hard = HARD[tile.kinds]
        built = _beside(hard, self.scales) > 0.3
        counted &= ~built | (_beside(hard & tile.comparable, self.scales) > 0.3)
        groups = np.where(built, _BUILT, tile.kinds)[counted]
        self.counts += np.bincount(groups, minlength=_BUILT + 1)
        for side, levels in enumerate((tile.photo, tile.painted)):
            values = levels[:, counted].astype(np.float64)
            self.moments[:, side] += values.sum(axis=1), np.square(values).sum(axis=1)
            brightness, colours = map(np.abs, _detail(levels, tile.comparable, self.scales))
            for index, plane in enumerate([*brightness, *colours.mean(axis=1)]):
                roots = np.sqrt(plane[counted])  # So that a few bright lines do not decide.
                self.detail[side, index] += np.bincount(groups, roots, _BUILT + 1)


class Match:
    """What a ``Comparison`` asks for. With ``any_contrast``, it fits the exposure too."""

    def __init__(self, ring: Comparison, *, any_contrast: bool) -> None:
        self._cells, self._scales, count = ring.cells, ring.scales, max(ring.counts.sum(), 1)
        real, painted = (ring.moments[1] - np.square(ring.moments[0]) / count).mean(axis=1) / count
        contrast = np.sqrt((real + 100) / (painted + 100)).clip(*_CONTRASTS)
        self._contrast = np.float32(contrast if any_contrast else 1)
        self._shifts = {
            kind: self._membrane(sums, free=any_contrast) for kind, sums in ring.tones.items()
        }

        sizes = np.square(ring.detail / ring.counts.clip(1)) + 1e-3
        real, painted = sizes[0], sizes[1] * self._contrast
        overall = (real @ ring.counts + 1) / (painted @ ring.counts + 1)
        # How the finer scales fall off from the coarsest tells of the camera, whatever it shows.
        sharpness = (overall / overall[-3]).clip(*_SHARPNESSES)[:, None]
        sharpness[-1], sharpness[[0, -2], 0] = 1, (overall[[0, -2]] / overall[[2, -1]]).clip(0.3, 1)
        trust = ring.counts / (ring.counts + _FEW_PIXELS)
        gains = sharpness * ((real / painted).clip(*_GAINS) / sharpness) ** trust
        gains[[0, -2]] = np.minimum(gains[[0, -2]], gains[[2, -1]] * sharpness[[0, -2]] ** 0.5)
        gains[[0, -2, -1]] = gains[[0, -2, -1]].clip(max=_FINEST_GAIN)
        self._gains = gains.astype(np.float32)
        lacking = np.square(real) - np.square(gains * painted)
        grains = trust * np.sqrt(lacking.clip(0))[:-2]
        self._grains = grains.clip(0, _MOST_GRAIN).astype(np.float32)

    def _membrane(self, sums: Floats, *, free: bool) -> Floats:
        """What to add in each cell. Unless ``free``, the painting is taken to be nearly right."""
        real, painted = np.split(sums[:-1], 2)
        gaps, pixels = real - self._contrast * painted, sums[-1]
        mean = gaps.sum(axis=(1, 2), keepdims=True) / pixels.sum()
        # A cell with a roof or a road that the source lacks would spread a haze.
        limit = pixels * _MOST_VARIED * (1 + 2 * free)
        varied = (gaps - mean * pixels).clip(-limit, limit)
        varied -= pixels * varied.sum(axis=(1, 2), keepdims=True) / pixels.sum()
        fields = self._cells.spread(np.concatenate([varied, sums[-1:]]))
        shifts = mean + fields[:-1] / fields[-1]
        trust = pixels.sum() / (pixels.sum() + _FEW_PIXELS / 2)
        return np.asarray(shifts if free else trust * shifts.clip(-_MOST_SHIFT, _MOST_SHIFT))

    def applied(self, tile: SiteTile, seed: int) -> Floats:
        levels, painted = tile.painted * self._contrast, tile.inside | tile.known
        built = _beside(HARD[tile.kinds], self._scales)

        def by_pixel(table: Floats) -> Floats:
            values = table.take(tile.kinds, axis=1)
            return np.asarray(values + built * (table[:, _BUILT, None, None] - values))

        brightness, colours = _detail(levels, painted, self._scales)
        gains = by_pixel(self._gains - 1)
        levels += (brightness * gains[:-2]).sum(axis=0) + (colours * gains[-2:, None]).sum(axis=0)
        if self._grains.any():
            levels += (_grain(seed, tile.box, self._scales) * by_pixel(self._grains)).sum(axis=0)
        shifts = np.zeros_like(levels)
        for kind, field in self._shifts.items():
            if (where := tile.kinds == kind).any():
                np.copyto(shifts, self._cells.sampled(field, tile.places), where=where)
        return levels + local_mean(shifts, painted, 1)


def _beside(hard: Mask, scales: list[float]) -> Floats:
    """1 on hard kinds and in their shadows, and 0 away from them."""
    return np.asarray(ramp(blurred(hard, scales[-1]), 0.01, 0.12), np.float32)


def _detail(levels: Floats, where: Mask, scales: list[float]) -> tuple[Floats, Floats]:
    """What each blur in turn takes from the brightness, and the colours' fine and coarse detail."""
    brightness = levels.mean(axis=0)
    blurs = [brightness, *(local_mean(brightness, where, sigma) for sigma in scales)]
    colour = levels - brightness
    colours = [colour, *(local_mean(colour, where, sigma) for sigma in (scales[1], scales[-1]))]
    return -np.diff(blurs, axis=0), -np.diff(colours, axis=0)


def _grain(seed: int, box: Box, scales: list[float]) -> Floats:
    """Noise at each scale of ``_detail``, with a mean size of about 1."""
    bytes_ = texture_noise(seed, box.top, box.left, *box.shape, len(scales))
    white = (bytes_ - np.float32(127.5)) / 74
    impulse = np.pad(np.ones((1, 1), np.float32), 40)
    planes = []
    for noise, (finer, coarser) in zip(white, pairwise([0, *scales]), strict=True):
        band, response = (
            (blurred(each, finer) if finer else each) - blurred(each, coarser)
            for each in (noise, impulse)
        )
        planes.append(band / np.linalg.norm(response))
    return np.stack(planes)
