"""What ``--style`` does to a scene. ``translation.style_files`` reads the file that it names.

A model of kinds gets a ``Tint``, which moves its palette to a photo's exposure and colours. Any
other has its codes moved, so that its mean colour goes towards the reference's.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from rasterio.errors import CRSError
from rasterio.warp import transform

from ..cartography.kinds import KINDS, NUMBERS, KindRaster, Tier, kin
from ..geo.box import Box
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..models.bands import Bands
from ..models.card import Palette
from ..networks import CODE_SIZE
from ..raster.gdal import GDAL_ERRORS
from ..raster.interface import Patch
from .codes import Codes

type Colours = NDArray[np.float64]
"""A row of RGB for each object or kind."""

TRIALS = np.eye(2 * CODE_SIZE + 1, 2 * CODE_SIZE, -1, np.float32)
"""Changes to the codes whose colours must be measured: none, then 1 in each value."""

_DAMPING = 0.005  # A direction that moves the colour less than this, in spreads, is hardly used.
_MOST_A_DIRECTION, _MOST_IN_ALL = 3.0, 4.0  # In deviations of the codes.

_PLANTED = np.array([kind.tier <= Tier.COVER and kind.traits[1] <= "3" for kind in KINDS])
_WET = np.array([kind.tier == Tier.WATER for kind in KINDS])
_GAINS = 0.6, 1.25
_PROBES_A_SIDE, _PROBE_SIZE = 4, 256
_LEAST_PIXELS = 600


@dataclass(frozen=True)
class Tint:
    """A colour is multiplied by ``gain``, and then its kind's row of ``shifts`` is added."""

    gain: float
    shifts: Colours

    @classmethod
    def of_photo(cls, pixels: NDArray[np.floating], target: Bands) -> Self:
        """Takes the training photos' median and contrast to those of a photo's RGB ``pixels``.

        The median's hue tells mostly of plants. Roofs, roads and water take that of the photo's
        brightest quarter, or a town's greys would turn them pink. Water stays dark in the sun.
        """
        gain = round(float(np.clip(np.mean(pixels.std(axis=1) / target.spread), *_GAINS)), 2)
        shift = np.median(pixels, axis=1) - gain * np.array(target.centre)
        brightness = pixels.mean(axis=0)
        bright = np.median(pixels[:, brightness >= np.quantile(brightness, 0.75)], axis=1)
        unplanted = shift.mean() + bright - bright.mean()
        shifts = np.where(_PLANTED[:, None], shift, unplanted)
        shifts[_WET] -= max(0, shift.mean()) / 2
        return cls(gain, shifts.round())

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Raises ``ValueError`` unless it is what ``text`` gives."""
        try:
            rows = json.loads(text)
            gain = float(rows["gain"])
            named = (next(filter(rows.__contains__, kin(kind.name)), "") for kind in KINDS)
            shifts = np.array([rows[name] for name in named], float).reshape(len(KINDS), 3)
        except (KeyError, TypeError) as error:
            raise ValueError(text) from error
        if not np.isfinite(gain * shifts).all():
            raise ValueError(text)
        return cls(gain, shifts)

    @property
    def text(self) -> str:
        rows = dict(zip(NUMBERS, self.shifts.astype(int).tolist(), strict=True))
        return json.dumps({"gain": self.gain, **rows}, separators=(",", ":"))


@dataclass(frozen=True)
class StylePhoto:
    """A style photo, which is read again where it covers a scene. ``read_on`` resamples it."""

    grid: Grid
    read_on: Callable[[Sequence[Grid]], list[Patch]]

    def box_on(self, scene: Grid) -> Box | None:
        """Around the pixels of ``scene`` that the photo covers, if it covers any."""
        if not all(grid.crs and grid.transform for grid in (self.grid, scene)):
            return None
        try:
            outline = np.column_stack(transform(self.grid.crs, scene.crs, *self.grid.outline().T))
        except (CRSError, *GDAL_ERRORS):  # It lies where the scene's CRS does not reach.
            return None
        if not np.isfinite(outline).all():
            return None
        # A photo is often on the scene's own grid, where a corner must not fall either way.
        columns, rows = np.floor(scene.to_pixels(outline) + 1e-3).astype(np.int64).T
        shared = Box.around(rows, columns).clipped(scene.box)
        return shared if min(shared.shape) > 0 else None

    def probes(self, lattice: Lattice) -> list[Box]:
        """Boxes of the lattice, spread over the ground that the photo shares with it."""
        if (shared := self.box_on(lattice.grid)) is None:
            return []
        return list(lattice.needed_for(shared).samples(_PROBES_A_SIDE, _PROBE_SIZE))

    def by_kind(self, tint: Tint, kinds: KindRaster, lattice: Lattice, palette: Palette) -> Tint:
        """``tint``, with the photo's own colour for each kind of which it shows enough."""
        if not (probes := self.probes(lattice)):
            return tint
        numbers, pixels = [], []
        photos = self.read_on(list(map(lattice.grid_of, probes)))
        for box, (values, valid) in zip(probes, photos, strict=True):
            patch = kinds.read(box)
            numbers.append(patch.kinds[patch.objects[valid]])
            pixels.append(values[:, valid])
        medians, sizes = median_colours(np.concatenate(numbers), np.hstack(pixels), len(KINDS))
        usual = np.array([np.median(table, axis=0) for table in palette.colour_tables])
        measured, shifts = (medians - tint.gain * usual).round(), tint.shifts.copy()
        for number, kind in enumerate(KINDS):
            near = [NUMBERS[name] for name in kin(kind.name)]
            seen = [n for n in near if KINDS[n].tier == kind.tier and sizes[n] >= _LEAST_PIXELS]
            if seen:
                shifts[number] = measured[seen[0]]
        return Tint(tint.gain, shifts)


@dataclass(frozen=True)
class ReferenceStyle:
    """``z_s`` is None where the seed still chooses it. ``files`` are those that were read.

    ``colour`` is a reference picture's mean in each standardised channel, to steer towards. A
    model of kinds gets a ``tint`` instead, which the ``photo`` refines where it covers the scene.
    """

    z_t: Codes
    z_s: Codes | None
    colour: NDArray[np.float32] | None
    files: frozenset[Path]
    tint: Tint | None = None
    photo: StylePhoto | None = None

    @property
    def content(self) -> list[object]:
        """What tells it from another style."""
        codes = [None if x is None else x.tolist() for x in (self.z_t, self.z_s, self.colour)]
        return [
            *codes,
            *([self.tint.text, self.photo and self.photo.grid.profile()] if self.tint else []),
        ]


def step_towards(wanted: NDArray[np.float32], colours: NDArray[np.float32]) -> Codes:
    """The change to both codes, given the mean of each channel for each of the ``TRIALS``.

    E_t gives what it learnt to, which for a starter is little more than brightness. The codes can
    do more, such as lush or parched ground. So each is tried in turn on the probe,
    and the least change that closes the gap is taken, within the range of natural pictures.
    """
    directions, strengths, hues = np.linalg.svd(colours[1:] - colours[0], full_matrices=False)
    amounts = strengths * (hues @ (wanted - colours[0])) / (strengths**2 + _DAMPING**2)
    # Each is limited alone, or a gap in brightness that cannot be closed would crowd out hue.
    step = directions @ amounts.clip(-_MOST_A_DIRECTION, _MOST_A_DIRECTION)
    return within(step, _MOST_IN_ALL)


def within(code: Codes, radius: float) -> Codes:
    return np.asarray(code * radius / max(radius, float(np.linalg.norm(code))), np.float32)


def median_colours(
    groups: NDArray[np.integer], pixels: NDArray[np.uint8], count: int
) -> tuple[Colours, NDArray[np.intp]]:
    """The median of each of ``count`` groups of RGB ``pixels``, or else 0, and its size."""
    sizes = np.bincount(groups, minlength=count)
    middles, medians = (sizes.cumsum() - (sizes + 1) // 2)[sizes > 0], np.zeros((count, 3))
    for band, values in enumerate(pixels):
        medians[sizes > 0, band] = np.sort(groups.astype(np.uint32) << 8 | values)[middles] & 255
    return medians, sizes
