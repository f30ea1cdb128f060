"""A raster as the network takes it: its bands chosen, standardised, gap-filled and on the lattice.

``PixelInput.read`` is where a chip is read. ``kind_planes`` does the same for a model of kinds.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReader

from ..geo.box import Box, read_mirrored
from ..geo.lattice import Lattice, Pixels
from ..models.bands import Bands
from ..progress import Progress
from ..raster.bands import bands_named
from ..raster.datasets.names import band_names, match_names
from ..raster.interface import Mask, Patch, Raster, Values, read_filled
from ..raster.reader import RasterReader

READ_SIZE = 1024
"""About the most raster pixels a side that are resampled at once."""

_SHARE = Bands(names=("share",), dtype="uint8", centre=(0,), spread=(1,), classes=())


def reader_for(
    dataset: DatasetReader,
    side: Bands,
    bands: Sequence[int] | None,
    progress: Progress,
    *,
    nodata: float | None = None,
) -> RasterReader:
    """Reads a model's ``side`` in its own units: ``bands``, or else those with its bands' names.

    Failing names, a file like those that it was trained on gives the same bands.
    """
    usual = side.numbers if dataset.count == side.file_bands else ()
    if bands is None and usual and side.by_number:
        bands = usual
    if side.is_picture:
        if bands is None and side.taken_from:
            bands = match_names(side.taken_from, band_names(dataset))
        bands = bands if bands is not None else usual or None
        on_black = side.expected.is_fitted and not any(side.centre)  # As labels are.
        return RasterReader(dataset, bands, None, progress, nodata=nodata, black_is_value=on_black)
    if bands is None:
        bands = bands_named(dataset, side.names, usual) or usual or None
    if nodata is None and side.nodata is not None and set(dataset.nodatavals) == {None}:
        nodata = float(side.nodata)
    return RasterReader(dataset, bands, side.names, progress, nodata=nodata, expected=side.expected)


class GeneratorInput(NamedTuple):
    """``hues`` has a row of RGB levels to add to the picture for each number in ``objects``."""

    source: Values
    hues: NDArray[np.float64] | None = None
    objects: NDArray[np.intp] | None = None


class PixelInput:
    """The input of a model that takes a raster's own values."""

    def __init__(self, source: Raster, lattice: Lattice, bands: Bands) -> None:
        self._source, self._lattice, self._bands = source, lattice, bands

    def read(self, box: Box) -> Pixels:
        """Any box of the lattice. Past its edges the scene is mirrored, as it was in training."""
        return read_mirrored(self._read_lattice, self._lattice.extent, box)

    def read_each(self, box: Box, seeds: Sequence[int]) -> Iterator[GeneratorInput]:
        """The source of each seed's version. It is one array, so it is encoded once."""
        return repeat(GeneratorInput(self.read(box)), len(seeds))

    def _read_lattice(self, box: Box) -> Pixels:
        lattice = self._lattice
        if lattice.is_native:
            return self._read_raster(lattice.native_box(box))
        pixels = np.empty((self._bands.channels, *box.shape), np.float32)
        for part in box.chips(*(math.ceil(READ_SIZE * scale) for scale in lattice.scale)):
            resample = lattice.onto_lattice(part)
            pixels[:, *part.inside(box)] = resample(self._read_raster(resample.needs))
        return pixels

    def _read_raster(self, box: Box) -> Pixels:
        whole, bands = self._lattice.grid.box, self._bands
        return self._scaled(read_filled(self._source, whole, box, bands.centre, bands.dtype).values)

    def _scaled(self, values: Values) -> Values:
        return self._bands.standardise(values)


class Coverage:
    """How much each pixel of a lattice counts in a scene-wide figure: nodata counts for nothing.

    ``within`` gives a further mask for any box of the raster.
    """

    def __init__(
        self, source: Raster, lattice: Lattice, within: Callable[[Box], Mask] | None = None
    ) -> None:
        self._extent = lattice.extent
        partial = source.masked or within is not None
        self._input = (
            PixelInput(_MaskAsValues(source, within), lattice, _SHARE) if partial else None
        )

    def read(self, box: Box) -> Pixels:
        """One plane from 0 to 1 over any box of the lattice. It is 0 beyond the scene."""
        shares, inner = np.zeros((1, *box.shape), np.float32), box.clipped(self._extent)
        if min(inner.shape) > 0:
            shares[:, *inner.inside(box)] = self._input.read(inner).clip(0, 1) if self._input else 1
        return shares


class _MaskAsValues(Raster):
    """A source's mask, as the values of another."""

    masked = False

    def __init__(self, source: Raster, within: Callable[[Box], Mask] | None) -> None:
        self._source, self._within, self.grid = source, within, source.grid

    def read(self, box: Box) -> Patch:
        everywhere = np.ones(box.shape, bool)
        valid = self._within(box) if self._within else everywhere
        if self._source.masked and valid.any():
            valid = valid & self._source.read(box).valid
        return Patch(valid[None].view(np.uint8), everywhere)
