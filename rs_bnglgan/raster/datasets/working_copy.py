"""A tiled copy of a raster that is stored in strips too wide to read in chips."""

import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio.io import DatasetReader

from ...geo.box import Box
from ..gdal import check_tiff
from ..interface import Patch, Raster


@contextmanager
def working_copy(original: Raster, boxes: Iterable[Box], scratch: Path | None) -> Iterator[Raster]:
    """``boxes`` cover the original in the order that reads it fastest, in whole tiles of 256."""
    with tempfile.TemporaryDirectory(".partial", "input.", scratch) as folder:
        path = _tiled(original, boxes, Path(folder, "input.partial"))
        with closing(rasterio.open(path)) as copy:
            yield _TiledCopy(copy, original)


class _TiledCopy(Raster):
    """The decoded bands of ``original``, and validity as one band more."""

    def __init__(self, dataset: DatasetReader, original: Raster) -> None:
        self._dataset, self.grid, self.masked = dataset, original.grid, original.masked
        self.may_be_measured = original.may_be_measured
        self._lock = threading.Lock()

    def read(self, box: Box) -> Patch:
        with self._lock:
            bands = self._dataset.read(window=box.ranges)
        return Patch(bands[:-1], bands[-1] > 0)


def _tiled(reader: Raster, boxes: Iterable[Box], path: Path) -> Path:
    grid, corner = reader.grid, reader.read(Box(0, 0, 1, 1)).values
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=grid.width,
        height=grid.height,
        count=len(corner) + 1,
        dtype=corner.dtype,
        photometric="minisblack",
        interleave="band",
        tiled=True,
        compress="zstd",
        zstd_level=1,
        bigtiff="yes",
    ) as copy:
        for box in boxes:
            values, valid = reader.read(box)
            copy.write(np.concatenate([values, valid[None]]), window=box.ranges)
    check_tiff(path)
    return path
