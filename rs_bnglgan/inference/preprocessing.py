"""The scene as the network sees it: standardised, gap-filled, on the lattice, and endless."""

import math
from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np
from rasterio.io import DatasetReader

from ..errors import InputError
from ..geo.box import Box, read_mirrored
from ..geo.lattice import Lattice, Pixels
from ..models.bands import Bands
from ..progress import Progress
from ..raster.interface import Raster, Values, read_filled
from ..raster.reader import RasterReader

READ_SIZE = 1024
"""About the most raster pixels a side that are resampled at once."""


def reader_for(
    dataset: DatasetReader, side: Bands, bands: Sequence[int] | None, progress: Progress
) -> RasterReader:
    """Reads a model's ``side``. A file like those it was trained on gives the same bands."""
    if bands is None and dataset.count == side.file_bands:
        bands = side.numbers or None
    reader = RasterReader(dataset, bands, None if side.is_picture else side.names, progress)
    # A file that declares no scale is taken to have the side's.
    own = [(dataset.scales[band - 1], dataset.offsets[band - 1]) for band in reader.bands]
    if side.scales and set(own) != {(1, 0)} and not np.allclose(own, side.scales):
        scale, offset = side.scales[0]
        raise InputError(
            f"{dataset.name} has another scale or offset than is expected, so its numbers mean "
            f"something else. Store it with the scale {scale:g} and the offset {offset:g}."
        )
    return reader


class PixelInput:
    def __init__(self, source: Raster, lattice: Lattice, bands: Bands) -> None:
        self._source, self._lattice, self._bands = source, lattice, bands

    def read(self, box: Box) -> Pixels:
        """Any box of the lattice. Past its edges the scene is mirrored, as it was in training."""
        return read_mirrored(self._read_lattice, self._lattice.extent, box)

    def read_each(self, box: Box, seeds: Sequence[int]) -> Iterator[Pixels]:
        """The source of each seed's version. It is one array, so it is encoded once."""
        return repeat(self.read(box), len(seeds))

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
