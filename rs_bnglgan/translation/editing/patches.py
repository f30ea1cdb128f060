"""The redrawn pixels and their mask as sparse files, and the photo with a patch laid over it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.io import DatasetReader, DatasetWriter

from ...geo.box import Box
from ...raster.formats import DEFAULT_OPTIONS
from ...raster.gdal import check_tiff
from ...raster.interface import Mask, Patch, Raster
from .copies import create_like
from .photo import Photo

# Blocks that no site touches are never written, so the size of the photo does not matter.
_SPARSE: dict[str, Any] = DEFAULT_OPTIONS["GTiff"] | {
    "mode": "w+",
    "NUM_THREADS": "1",
    "SPARSE_OK": "YES",
    "BLOCKXSIZE": "512",
    "BLOCKYSIZE": "512",
}
_OVERVIEWS_FROM = 4096**2
_MASK_COLOURS = {0: (0, 0, 0), 1: (255, 0, 255)}


class PatchFile:
    """The photo's bands over ``box`` of it. They are valid where they were redrawn."""

    def __init__(self, dataset: DatasetWriter, box: Box) -> None:
        self._dataset, self._box, self.pixels = dataset, box, 0

    def put(self, box: Box, patch: Patch) -> None:
        """It keeps what other sites have put in that box."""
        dataset, window = self._dataset, box.moved(-self._box.top, -self._box.left).ranges
        earlier = dataset.read(window=window)
        dataset.write(np.where(patch.valid, patch.values, earlier), window=window)
        dataset.write_mask(patch.valid | (dataset.read_masks(1, window=window) > 0), window=window)
        self.pixels += int(patch.valid.sum())


@contextmanager
def new_patch(
    path: Path, photo: Photo, box: Box, tags: Mapping[str, str], *, kept: bool
) -> Iterator[PatchFile]:
    """A large one gets overviews, if it is to be ``kept``."""
    options, factors = _SPARSE | {"nodata": None}, list[int]()
    with create_like(photo, str(path), photo.grid.cropped(box), options) as dataset:
        dataset.update_tags(**tags)
        dataset.write_mask(np.zeros((1, 1), bool), window=((0, 1), (0, 1)))
        yield (patch := PatchFile(dataset, box))
        if kept and patch.pixels >= _OVERVIEWS_FROM:
            factors = [2**level for level in range(1, (max(box.shape) // 512).bit_length())]
            dataset.build_overviews(factors, Resampling.nearest)
    check_tiff(path, masked=True, overviews=len(factors), sparse=True)


class MaskFile:
    """1 where a pixel was redrawn, and 0 where it is the photo's."""

    def __init__(self, dataset: DatasetWriter) -> None:
        self._dataset = dataset

    def put(self, box: Box, redrawn: Mask) -> None:
        earlier = self._dataset.read(1, window=box.ranges)
        self._dataset.write(earlier | redrawn, 1, window=box.ranges)


@contextmanager
def new_mask(path: Path, photo: Photo, tags: Mapping[str, str]) -> Iterator[MaskFile]:
    profile = _SPARSE | photo.grid.profile() | {"count": 1, "dtype": "uint8", "PREDICTOR": "1"}
    with rasterio.open(path, driver="GTiff", **profile) as dataset:
        point = {"AREA_OR_POINT": "Point"} if photo.grid.pixel_is_point else {}
        dataset.update_tags(**tags, **point)
        dataset.set_band_description(1, "redrawn")
        dataset.write_colormap(1, _MASK_COLOURS)
        yield MaskFile(dataset)
    check_tiff(path, sparse=True)


class Patched(Raster):
    """The photo under a finished patch that covers ``box``. It is valid by the stored mask."""

    def __init__(self, photo: Photo, patch: DatasetReader, box: Box) -> None:
        self._photo, self._patch, self._box = photo, patch, box
        self.grid, self.masked = photo.grid, photo.has_mask

    def read(self, box: Box) -> Patch:
        values, valid = self._photo.stored(box)
        shared = box.clipped(self._box)
        if min(shared.shape) > 0:
            window = shared.moved(-self._box.top, -self._box.left).ranges
            if (redrawn := self._patch.read_masks(1, window=window) > 0).any():
                within = shared.inside(box)
                np.copyto(values[:, *within], self._patch.read(window=window), where=redrawn)
                valid[within] |= redrawn
        return Patch(values, valid)
