"""The one reader: any raster, by window, as a model's bands and a mask."""

import re
import threading
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import rasterio
from rasterio.io import DatasetReader

from ..errors import InputError
from ..geo.chips import Box
from ..geo.grid import Grid
from ..progress import Progress
from . import scaling
from .bands import choose_data_bands, choose_picture_bands, find_alpha
from .datasets import damaged, files_behind, pixel_bytes
from .gdal import CACHE_BYTES, GDAL_ERRORS, STRICT_READING, gdal_warnings, root_cause
from .masks import Mask, Validity
from .scaling import Values

SCAN_SHAPE = (256, 4096)
RANGE_SAMPLES = 1_000_000


class Patch(NamedTuple):
    """Pixels and their validity."""

    values: Values
    valid: Mask


class Source(Protocol):
    """Something to read patches from, on any thread. Unless ``masked``, every pixel is valid."""

    masked: bool

    def read(self, box: Box) -> Patch: ...


class Raster(Source, Protocol):
    """A whole source. Reading it may touch ``files``."""

    @property
    def grid(self) -> Grid: ...

    @property
    def files(self) -> Collection[Path]: ...

    @property
    def credit(self) -> str | None:
        """What it asks to be credited with."""

    def valid_share(self) -> float:
        """About what part of it is valid."""


class Reader:
    """Reads RGB bytes or, given the names of ``measurements``, that many bands as stored."""

    def __init__(
        self,
        dataset: DatasetReader,
        bands: Sequence[int] | None,
        measurements: Sequence[str] | None,
        progress: Progress,
    ) -> None:
        self.dataset, self._progress = dataset, progress
        self._lock, self._measuring = threading.Lock(), threading.Lock()
        self._white: int | None = None
        self.credit: str | None = dataset.tags().get("TIFFTAG_COPYRIGHT")
        self._picture, self._palette = measurements is None, None
        self._negative = dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES"
        with self._reading():
            self.grid = Grid.of(dataset)
            alpha = find_alpha(dataset, bands)
        if measurements is None:
            self.bands = choose_picture_bands(dataset, bands, alpha)
        else:
            self.bands = choose_data_bands(dataset, bands, alpha, measurements)
        self._validity = Validity(dataset, self.bands, alpha, picture=self._picture)
        self.masked = self._validity.can_fail
        if self._picture and len(set(self.bands)) == 1:
            self._palette = scaling.palette_of(dataset, self.bands[0])
        if self._palette is not None:
            self.masked |= not self._palette[3].all()

    @property
    def files(self) -> set[Path]:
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
    def traits(self) -> str:
        """All that a sidecar may change in how the file is read."""
        palette = None if self._palette is None else zlib.crc32(self._palette.tobytes())
        return repr((self.grid.profile(), self.bands, self.dataset.nodatavals, palette))

    def settle_white(self, sample: Callable[[], Values]) -> int | None:
        """Find ``white``. If the type does not tell it, ``sample`` gives values of the scene."""
        with self._measuring:
            if self._white is None and self._picture and self._palette is None:
                self._white = scaling.full_scale(self.dataset, self.bands[0], sample)
        return self._white

    def valid_share(self) -> float:
        """About what part of the scene is valid, from a quick sample."""
        if not self.masked:
            return 1
        read = self._read_stored if self._palette is None else self.read
        return float(np.mean([read(box).valid.mean() for box in self.grid.box.samples(8, 16)]))

    def read(self, box: Box) -> Patch:
        """``box`` must lie inside the raster. Invalid pixels hold arbitrary, finite values."""
        values, valid = self._read_stored(box)
        if values.dtype.kind == "f":
            values[:, ~valid] = 0
        if self._palette is not None:
            colours = self._palette.take(values[0].astype(np.intp), axis=1, mode="clip")
            return Patch(colours[:3], valid & (colours[3] > 0))
        if self.white is not None:
            values = scaling.to_bytes(values, self.white)
            values = scaling.to_rgb(255 - values if self._negative else values)
        return Patch(values, valid)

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
