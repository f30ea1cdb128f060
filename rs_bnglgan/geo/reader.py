"""The one reader: any raster, by window, as a model's bands and a mask."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import rasterio
from rasterio.io import DatasetReader

from ..errors import InputError
from ..progress import Progress
from . import scaling
from .bands import choose_data_bands, choose_picture_bands, find_alpha
from .chips import Box
from .datasets import damaged, pixel_bytes
from .gdal import CACHE_BYTES, GDAL_ERRORS, STRICT_READING, gdal_warnings, root_cause
from .grid import Grid
from .masks import Mask, Validity
from .scaling import Values

SCAN_SHAPE = (256, 4096)
_RANGE_SAMPLES = 1_000_000


class Patch(NamedTuple):
    """Pixels and their validity."""

    values: Values
    valid: Mask


class Source(Protocol):
    """Something to read patches from, on any thread. Unless ``masked``, every pixel is valid."""

    masked: bool

    def read(self, box: Box) -> Patch: ...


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
        self._lock = threading.Lock()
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

    @cached_property
    def white(self) -> int | None:
        """The stored value of white, if values are colours. Finding it may read the whole scene."""
        if not self._picture or self._palette is not None:
            return None
        return scaling.full_scale(self.dataset, self.bands[0], self._range)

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

    def _range(self) -> tuple[float, float]:
        """Where the valid values lie, but for a stray thousandth at either end."""
        step, parts = 1 + self.grid.box.area // _RANGE_SAMPLES, []
        for box in self.scan("Measuring the range"):
            values, valid = self._read_stored(box)
            parts.append(values.reshape(len(values), -1)[:, np.flatnonzero(valid)[::step]].ravel())
        sample = np.concatenate(parts)
        if sample.dtype.kind != "f":  # A saturated collar is white at any depth.
            sample = sample[sample < np.iinfo(sample.dtype).max]
        low, high = np.percentile(sample, (0.1, 99.9), method="nearest") if sample.size else (0, 0)
        return float(low), float(high)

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
