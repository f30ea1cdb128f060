"""The one reader: any file or array, by window, as a model's bands and a mask."""

import hashlib
import logging
import os
import re
import tempfile
import threading
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from ..errors import InputError
from ..geo.box import Box
from ..geo.grid import Grid
from ..progress import Progress
from .bands import (
    choose_data_bands,
    choose_picture_bands,
    find_alpha,
    full_scale,
    palette_of,
    to_bytes,
    to_rgb,
)
from .gdal import (
    CACHE_BYTES,
    GDAL_ERRORS,
    STRICT_READING,
    check_tiff,
    damaged,
    files_behind,
    gdal_warnings,
    open_dataset,
    pixel_bytes,
    root_cause,
)
from .interface import Mask, Patch, Raster, Values
from .tiles.metadata import credit_in

SCAN_SHAPE = (256, 4096)
RANGE_SAMPLES = 1_000_000

_log = logging.getLogger(__name__)


class RasterReader(Raster):
    """Reads RGB bytes or, given the names of ``measurements``, that many bands as stored.

    ``nodata`` takes the place of the file's own nodata tag. Alpha and mask bands still count.
    """

    def __init__(
        self,
        dataset: DatasetReader,
        bands: Sequence[int] | None,
        measurements: Sequence[str] | None,
        progress: Progress,
        *,
        nodata: float | None = None,
    ) -> None:
        self.dataset, self._progress = dataset, progress
        self._lock, self._measuring = threading.Lock(), threading.Lock()
        self._white: int | None = None
        self.credit = credit_in(dataset.tags())
        self._picture, self._palette = measurements is None, None
        self._negative = dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES"
        with self._reading():
            self.grid = Grid.of(dataset)
            alpha = find_alpha(dataset, bands)
        if measurements is None:
            self.bands = choose_picture_bands(dataset, bands, alpha)
        else:
            self.bands = choose_data_bands(dataset, bands, alpha, measurements)
        self._validity = _Validity(dataset, self.bands, alpha, nodata, picture=self._picture)
        self.masked = self._validity.can_fail
        if self._picture and len(set(self.bands)) == 1:
            self._palette = palette_of(dataset, self.bands[0], tag_applies=nodata is None)
        if self._palette is not None:
            self.masked |= not self._palette[3].all()

    @cached_property
    def files(self) -> Collection[Path]:  # type: ignore[override]
        return files_behind(self.dataset)

    @property
    def white(self) -> int | None:
        """The stored value of white, if values are colours. Finding it may read the whole scene."""
        return self._white or self.settle_white(lambda: self.sample(self.grid.box.area))

    @white.setter
    def white(self, white: int | None) -> None:
        self._white = white

    @property
    def depth(self) -> str | None:
        """How colours are stored, if they are. Parts of one scene that agree share a white."""
        if not self._picture or self._palette is not None:
            return None
        bits = self.dataset.tags(self.bands[0], "IMAGE_STRUCTURE").get("NBITS", "")
        return f"{self.dataset.dtypes[self.bands[0] - 1]} {bits}"

    @property
    def nodata(self) -> float | None:
        """The value that was declared, or else the file's own."""
        value: float | None = self._validity.nodatavals[self.bands[0] - 1]
        return value

    @property
    def traits(self) -> str:
        """All that a sidecar may change in how the file is read."""
        palette = None if self._palette is None else zlib.crc32(self._palette.tobytes())
        return repr((self.grid.profile(), self.bands, self._validity.nodatavals, palette))

    def fingerprint(self) -> list[str]:
        return [self.traits + pixel_digest(self.dataset.name)]

    def settle_white(self, sample: Callable[[], Values]) -> int | None:
        """Find ``white``. If the type does not tell it, ``sample`` gives values of the scene."""
        with self._measuring:
            if self._white is None and self._picture and self._palette is None:
                self._white = full_scale(self.dataset, self.bands[0], sample)
        return self._white

    def valid_share(self) -> float:
        """About what part of the scene is valid, from a quick sample."""
        if not self.masked:
            return 1
        read = self._read_stored if self._palette is None else self.read
        return float(np.mean([read(box).valid.mean() for box in self.grid.box.samples(8, 16)]))

    def read(self, box: Box) -> Patch:
        values, valid = self._read_stored(box)
        if values.dtype.kind == "f":
            values[:, ~valid] = 0
        if self._palette is not None:
            colours = self._palette.take(values[0].astype(np.intp), axis=1, mode="clip")
            return Patch(colours[:3], valid & (colours[3] > 0))
        if self.white is not None:
            values = to_bytes(values, self.white)
            values = to_rgb(255 - values if self._negative else values)
        return Patch(values, valid)

    @contextmanager
    def opened(self, rows: int, scratch: Path | None) -> Iterator[Raster]:
        """Itself or, if it is too wide to read in chips, a tiled working copy.

        Each chip of a striped TIFF, a PNG or a JPEG costs whole rows. Once those no longer fit
        GDAL's cache they are decoded again for every chip, and time grows with the square of the
        width.
        """
        _log.debug("Reading bands %s, with white at %s", self.bands, self.white)
        area = min(rows, self.grid.height) * self.grid.width
        needed = area * (pixel_bytes(self.dataset) + self.masked)
        if not self.in_strips or needed <= 0.6 * CACHE_BYTES:
            yield self
            return
        with tempfile.TemporaryDirectory(".partial", "input.", scratch) as folder:
            path = _tiled(self, Path(folder, "input.partial"))
            with closing(rasterio.open(path)) as copy:
                yield _TiledCopy(copy, self)

    def scan(self, activity: str) -> Iterator[Box]:
        """Boxes that cover the raster in file order, with the cache to decode each block once."""
        rows = SCAN_SHAPE[0] + 2 * self.dataset.block_shapes[0][0]
        band = rows * self.grid.width * (pixel_bytes(self.dataset) + 1) if self.in_strips else 0
        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES + band):
            for box in self.grid.box.chips(*SCAN_SHAPE):
                self._progress(box.top / self.grid.height, activity)
                yield box

    @property
    def in_strips(self) -> bool:
        """Whether a small window may cost whole rows. A VRT hides how its parts are kept."""
        dataset = self.dataset
        return bool(dataset.block_shapes[0][1] >= dataset.width or dataset.driver == "VRT")

    def _read_stored(self, box: Box) -> Patch:
        with self._lock, self._reading():
            values = self.dataset.read(self.bands, window=box.ranges)
            return Patch(values, self._validity.read(box, values))

    def sample(self, scene_area: int) -> Values:
        """Valid values from all over: this raster's share of those for a scene of that area."""
        step, parts = 1 + scene_area // RANGE_SAMPLES, []
        for box in self.scan("Measuring the range"):
            values, valid = self._read_stored(box)
            parts.append(values.reshape(len(values), -1)[:, np.flatnonzero(valid)[::step]].ravel())
        return np.concatenate(parts)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        name = self.dataset.name
        try:
            with rasterio.Env(**STRICT_READING), gdal_warnings() as complaints:
                yield
        except GDAL_ERRORS as error:
            cause = root_cause(error)
            if "No such file" in cause:
                raise InputError(f"{name} refers to a file that is missing ({cause}).") from error
            raise InputError(damaged(name, cause)) from error
        # Damage to a TIFF's JPEG tiles draws only a warning.
        for complaint in complaints:
            if re.search("Corrupt JPEG|Premature end", complaint):
                raise InputError(damaged(name, complaint))


def pixel_digest(name: str) -> str:
    """Only for a URL, a member of an archive and the like, which have no file of their own."""
    if os.path.lexists(name):
        return ""
    digest = hashlib.sha256()
    with closing(open_dataset(name)) as dataset:
        try:
            for _, window in dataset.block_windows(1):
                for band in dataset.indexes:
                    digest.update(dataset.read(band, window=window).tobytes())
        except GDAL_ERRORS as error:
            raise InputError(f"Cannot read {name}: {root_cause(error)}.") from error
    return digest.hexdigest()


class _Validity:
    """Nodata, alpha, mask bands, NaN and infinity together. GDAL's own mask heeds only one.

    A picture's pixel is nodata when all its bands are, since pure red has no green. A pixel of
    measurements is nodata when any band is. A ``declared`` value replaces the file's own.
    """

    def __init__(
        self,
        dataset: DatasetReader,
        bands: Sequence[int],
        alpha: int | None,
        declared: float | None,
        *,
        picture: bool,
    ) -> None:
        self._dataset, self._alpha = dataset, alpha
        self._across_bands = np.any if picture else np.all
        self.nodatavals = dataset.nodatavals
        if declared is not None:  # As a float, so that 0 and 0.0 have one fingerprint.
            self.nodatavals = (float(declared),) * dataset.count
        nodata = [self.nodatavals[band - 1] for band in bands]
        self._nodata = [] if picture and None in nodata else nodata
        flags = {band: set(dataset.mask_flag_enums[band - 1]) for band in bands}
        derived = (
            {MaskFlags.all_valid},
            {MaskFlags.nodata},
            {MaskFlags.per_dataset, MaskFlags.alpha},
        )
        masked = [band for band in flags if flags[band] not in derived]
        if declared is not None:  # GDAL makes a mask of a nodata colour, such as a PNG's.
            masked = [band for band in masked if MaskFlags.nodata not in flags[band]]
        self._masked = masked[:1] if MaskFlags.per_dataset in flags[bands[0]] else masked
        self._floats = any(np.dtype(dataset.dtypes[band - 1]).kind == "f" for band in bands)
        has_nodata = any(value is not None for value in self._nodata)
        self.can_fail = bool(alpha or masked or self._floats or has_nodata)

    def read(self, box: Box, values: Values) -> Mask:
        """The validity of ``values``, which were read from ``box``."""
        valid = np.ones(box.shape, bool)
        if self._nodata:
            bands = zip(values, self._nodata, strict=True)
            valid &= self._across_bands([_differs(*band) for band in bands], axis=0)
        if self._floats:
            valid &= np.isfinite(values).all(axis=0)
        if self._alpha:
            valid &= self._dataset.read(self._alpha, window=box.ranges) > 0
        if self._masked:
            masks = self._dataset.read_masks(self._masked, window=box.ranges)
            valid &= self._across_bands(masks, axis=0)
        return valid


def _differs(band: Values, nodata: float | None) -> Mask:
    if nodata is None:
        return np.ones(band.shape, bool)
    if band.dtype.kind == "f":  # The tag is often a rounded print of the value, as in -3.40282e38.
        with np.errstate(over="ignore", invalid="ignore"):
            return ~np.isclose(band, np.float64(nodata), rtol=2e-6, atol=0)
    different: Mask = band != (int(nodata) if float(nodata).is_integer() else nodata)
    return different


class _TiledCopy(Raster):
    """The decoded bands of ``original``, and validity as one band more."""

    def __init__(self, dataset: DatasetReader, original: Raster) -> None:
        self._dataset, self.grid, self.masked = dataset, original.grid, original.masked
        self._lock = threading.Lock()

    def read(self, box: Box) -> Patch:
        with self._lock:
            bands = self._dataset.read(window=box.ranges)
        return Patch(bands[:-1], bands[-1] > 0)


def _tiled(reader: RasterReader, path: Path) -> Path:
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
