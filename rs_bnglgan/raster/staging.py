"""A tiled working copy of a raster that is too wide to read in chips.

Each chip of a striped TIFF, a PNG or a JPEG costs whole rows. Once those no longer fit GDAL's
cache they are decoded again for every chip, and time grows with the square of the width.
"""

import logging
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio.io import DatasetReader

from ..geo.chips import Box
from .datasets import pixel_bytes
from .gdal import CACHE_BYTES
from .reader import SCAN_SHAPE, Patch, Reader, Source
from .verify import check_tiff

_log = logging.getLogger(__name__)


class _Copy:
    """Decoded bands, and validity as one band more."""

    def __init__(self, dataset: DatasetReader, *, masked: bool) -> None:
        self._dataset, self.masked = dataset, masked
        self._lock = threading.Lock()

    def read(self, box: Box) -> Patch:
        with self._lock:
            bands = self._dataset.read(window=box.ranges)
        return Patch(bands[:-1], bands[-1] > 0)


@contextmanager
def windowed(source: Source, rows: int, scratch: Path | None) -> Iterator[Source]:
    """``source`` itself, or a copy under ``scratch`` if reading ``rows`` at a time would thrash."""
    if isinstance(source, Reader):
        _log.debug("Reading bands %s, with white at %s", source.bands, source.white)
        area = min(rows, source.grid.height) * source.grid.width
        needed = area * (pixel_bytes(source.dataset) + source.masked)
        if source.in_strips and needed > 0.6 * CACHE_BYTES:
            with tempfile.TemporaryDirectory(".partial", "input.", scratch) as folder:
                path = _tiled(source, Path(folder, "input.partial"))
                with closing(rasterio.open(path)) as copy:
                    yield _Copy(copy, masked=source.masked)
            return
    yield source


def _tiled(reader: Reader, path: Path) -> Path:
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
        blockysize=SCAN_SHAPE[0],
        compress="zstd",
        zstd_level=1,
        bigtiff="yes",
    ) as copy:
        for box in reader.scan("Tiling the input"):
            values, valid = reader.read(box)
            copy.write(np.concatenate([values, valid[None]]), window=box.ranges)
    check_tiff(path)
    return path
