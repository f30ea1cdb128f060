"""``--style`` for a model of kinds: moves its palette to a photo's exposure and colours."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from rasterio.errors import CRSError
from rasterio.warp import transform

from ..cartography.kinds import KINDS, NUMBERS, KindRaster, kin
from ..geo.box import Box
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..models.bands import Bands
from ..models.card import Palette
from ..progress import silent
from ..raster.align import Aligned
from ..raster.gdal import GDAL_ERRORS, gdal_session, open_dataset
from .preprocessing import reader_for

type Colours = NDArray[np.float64]
"""A row of RGB for each object or kind."""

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
        """Takes the training photos' median and contrast to those of a photo's RGB ``pixels``."""
        gain = round(float(np.clip(np.mean(pixels.std(axis=1) / target.spread), *_GAINS)), 2)
        shift = np.median(pixels, axis=1) - gain * np.array(target.centre)
        return cls(gain, np.tile(shift.round(), (len(KINDS), 1)))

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
class Photo:
    """A style photo, which is read again where it covers a scene."""

    name: str
    grid: Grid

    def probes(self, lattice: Lattice) -> list[Box]:
        """Boxes of the lattice, spread over the ground that the photo shares with it."""
        scene = lattice.grid
        if not all(grid.crs and grid.transform for grid in (self.grid, scene)):
            return []
        try:
            outline = np.column_stack(transform(self.grid.crs, scene.crs, *self.grid.outline().T))
        except (CRSError, *GDAL_ERRORS):  # It lies where the scene's CRS does not reach.
            return []
        if not np.isfinite(outline).all():
            return []
        columns, rows = scene.to_pixels(outline).astype(np.int64).T
        shared = Box.around(rows, columns).clipped(scene.box)
        if min(shared.shape) <= 0:
            return []
        return list(lattice.needed_for(shared).samples(_PROBES_A_SIDE, _PROBE_SIZE))

    def by_kind(
        self, tint: Tint, kinds: KindRaster, lattice: Lattice, palette: Palette, target: Bands
    ) -> Tint:
        """``tint``, with the photo's own colour for each kind of which it shows enough."""
        if not (probes := self.probes(lattice)):
            return tint
        numbers, pixels = [], []
        with gdal_session(), open_dataset(self.name) as dataset:
            reader = reader_for(dataset, target, None, silent)
            for box in probes:
                grid = lattice.grid_of(box)
                values, valid = Aligned(reader, self.grid, grid, centre=target.centre).read(
                    grid.box
                )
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


def median_colours(
    groups: NDArray[np.integer], pixels: NDArray[np.uint8], count: int
) -> tuple[Colours, NDArray[np.intp]]:
    """The median of each of ``count`` groups of RGB ``pixels``, or else 0, and its size."""
    sizes = np.bincount(groups, minlength=count)
    middles, medians = (sizes.cumsum() - (sizes + 1) // 2)[sizes > 0], np.zeros((count, 3))
    for band, values in enumerate(pixels):
        medians[sizes > 0, band] = np.sort(groups.astype(np.uint32) << 8 | values)[middles] & 255
    return medians, sizes
