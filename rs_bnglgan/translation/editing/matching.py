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
_MOST_SHIFT = 60
_GAINS, _SHARPNESSES, _CONTRASTS = (0.25, 1.8), (0.4, 1.5), (0.5, 1.5)
_MOST_GRAIN = 3


@dataclass(frozen=True)
class Tile:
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
    return [0.8, 2, 5, 12][: 3 + (pixels_a_painted > 2)]


class Comparison:
    """Sums over the ring. ``cells`` cover it."""

    def __init__(self, cells: Cells, scales: list[float], bands: int) -> None:
        self.cells, self.scales = cells, scales
        self.tones: dict[int, Floats] = {}
        """For each kind and cell: the photo's bands, the painted ones, and the pixels."""
        self.moments = np.zeros((2, 2, bands))
        """Sums and sums of squares, of the photo and of the painting."""
        self.detail = np.zeros((2, len(scales) + 1, _BUILT + 1))
        """The size of each scale's detail and then of the colours', real and painted, by kind."""
        self.counts = np.zeros(_BUILT + 1)

    def add(self, tile: Tile, core: Box) -> None:
        """Only ``core`` counts. The rest of the tile is there for the blurs."""
        counted = np.zeros(tile.box.shape, bool)
        counted[core.inside(tile.box)] = tile.comparable[core.inside(tile.box)]
        both = np.concatenate([tile.photo, tile.painted, counted[None]], dtype=np.float32)
        for kind in np.flatnonzero(np.bincount(tile.kinds[counted])).tolist():
            sums = self.cells.summed(both * (counted & (tile.kinds == kind)), tile.places)
            self.tones[kind] = self.tones.get(kind, 0) + sums
        groups = np.where(_builtness(tile, self.scales) > 0.5, _BUILT, tile.kinds)[counted]
        self.counts += np.bincount(groups, minlength=_BUILT + 1)
        for side, levels in enumerate((tile.photo, tile.painted)):
            values = levels[:, counted].astype(np.float64)
            self.moments[:, side] += values.sum(axis=1), np.square(values).sum(axis=1)
            brightness, colour = _detail(levels, tile.comparable, self.scales)
            for index, plane in enumerate([*np.abs(brightness), np.abs(colour).mean(axis=0)]):
                self.detail[side, index] += np.bincount(groups, plane[counted], _BUILT + 1)


class Match:
    """What a ``Comparison`` asks for. With ``any_contrast``, it fits the exposure too."""

    def __init__(self, ring: Comparison, *, any_contrast: bool) -> None:
        self._cells, self._scales, count = ring.cells, ring.scales, max(ring.counts.sum(), 1)
        real, painted = (ring.moments[1] - np.square(ring.moments[0]) / count).mean(axis=1) / count
        contrast = np.sqrt((real + 100) / (painted + 100)).clip(*_CONTRASTS)
        self._contrast = np.float32(contrast if any_contrast else 1)
        self._shifts = {}
        for kind, sums in ring.tones.items():
            real, painted = np.split(sums[:-1], 2)
            fields = self._cells.spread(
                np.concatenate([real - self._contrast * painted, sums[-1:]])
            )
            shifts, pixels = fields[:-1] / fields[-1], sums[-1].sum()
            if not any_contrast:
                shifts = shifts.clip(-_MOST_SHIFT, _MOST_SHIFT) * pixels / (pixels + _FEW_PIXELS)
            self._shifts[kind] = shifts

        real, painted = ring.detail[0], ring.detail[1] * self._contrast
        overall = (real.sum(axis=1) + 1) / (painted.sum(axis=1) + 1)
        # How the finer scales fall off from the coarsest tells of the camera, whatever it shows.
        sharpness = (overall / overall[-2]).clip(*_SHARPNESSES)[:, None]
        sharpness[-1] = 1
        trust = ring.counts / (ring.counts + _FEW_PIXELS)
        measured = ((real + 1e-3) / (painted + 1e-3)).clip(*_GAINS)
        self._gains = (sharpness * (measured / sharpness) ** trust).astype(np.float32)
        lacking = np.square(real) - np.square(measured * painted)
        grain = trust * np.sqrt(lacking.clip(0)) / ring.counts.clip(1)
        self._grains = grain[:-1].clip(0, _MOST_GRAIN).astype(np.float32)

    def applied(self, tile: Tile, seed: int) -> Floats:
        levels, painted = tile.painted * self._contrast, tile.inside | tile.known
        built = _builtness(tile, self._scales)

        def by_pixel(table: Floats) -> Floats:
            values = table.take(tile.kinds, axis=1)
            return np.asarray(values + built * (table[:, _BUILT, None, None] - values))

        brightness, colour = _detail(levels, painted, self._scales)
        gains = by_pixel(self._gains - 1)
        levels += (brightness * gains[:-1]).sum(axis=0) + colour * gains[-1]
        if self._grains.any():
            levels += (_grain(seed, tile.box, self._scales) * by_pixel(self._grains)).sum(axis=0)
        shifts = np.zeros_like(levels)
        for kind, field in self._shifts.items():
            if (where := tile.kinds == kind).any():
                np.copyto(shifts, self._cells.sampled(field, tile.places), where=where)
        return levels + local_mean(shifts, painted, 1)


def _builtness(tile: Tile, scales: list[float]) -> Floats:
    """1 on hard kinds and in their shadows, and 0 away from them."""
    return np.asarray(ramp(blurred(HARD[tile.kinds], scales[-1]), 0.01, 0.12), np.float32)


def _detail(levels: Floats, where: Mask, scales: list[float]) -> tuple[Floats, Floats]:
    """What each blur in turn takes from the brightness, and what all take from the colours."""
    brightness = levels.mean(axis=0)
    blurs = [brightness, *(local_mean(brightness, where, sigma) for sigma in scales)]
    colour = levels - brightness
    colour -= local_mean(colour, where, scales[-1])
    return np.stack([finer - coarser for finer, coarser in pairwise(blurs)]), colour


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
