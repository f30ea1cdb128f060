"""The one reader: any file or array, by window, as a model's bands and a mask."""

import hashlib
import logging
import os
import re
import threading
import warnings
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import rasterio
from rasterio.io import DatasetReader

from ..errors import InputError, RsganWarning
from ..geo.box import Box
from ..geo.grid import Grid
from ..progress import Progress
from .bands import (
    byte_scales,
    choose_data_bands,
    choose_picture_bands,
    find_alpha,
    full_scale,
    is_coloured,
    palette_of,
    to_bytes,
    to_rgb,
    unpremultiplied,
)
from .datasets.names import band_names, is_spectral
from .datasets.scales import UNSCALED, declared_scales
from .datasets.stack import files_of
from .datasets.units import Expected, conversion
from .datasets.upright import UprightDataset
from .datasets.working_copy import working_copy
from .fill.border import Beside, Levels, edge_probes
from .fill.collar import TILE, Collar
from .fill.survey import (
    RasterSurvey,
    remembered,
    stored_sample,
    survey_measurements,
    survey_picture,
)
from .fill.validity import Validity
from .gdal import (
    CACHE_BYTES,
    GDAL_ERRORS,
    STRICT_READING,
    damaged,
    files_behind,
    gdal_warnings,
    open_dataset,
    pixel_bytes,
    root_cause,
    shown_cause,
)
from .interface import Patch, Raster, Values
from .tiles.metadata import credit_in

SCAN_SHAPE = (256, 4096)
RANGE_SAMPLES = 1_000_000

_log = logging.getLogger(__name__)


class RasterReader(Raster):
    """Reads RGB bytes or, given the names of ``measurements``, that many bands.

    Those are as stored, unless what a model ``expected`` of them is given. ``nodata`` takes the
    place of the file's own nodata tag, and of the search for a fill. Alpha and masks still count.
    With ``black_is_value``, a picture has no collar.
    """

    def __init__(
        self,
        dataset: DatasetReader,
        bands: Sequence[int] | None,
        measurements: Sequence[str] | None,
        progress: Progress,
        *,
        nodata: float | None = None,
        expected: Expected | None = None,
        black_is_value: bool = False,
    ) -> None:
        self.dataset, self._progress = dataset, progress
        self._lock, self._measuring = threading.Lock(), threading.RLock()
        self._white: int | None = None
        self._survey: RasterSurvey | None = None
        self._declared, self._expected = nodata, expected
        self._black_is_value = black_is_value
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
        self._validity = Validity(dataset, self.bands, alpha, nodata, picture=self._picture)
        if self._picture and len(set(self.bands)) == 1:
            self._palette = palette_of(dataset, self.bands[0], tag_applies=nodata is None)
        self._dtype, scales = dataset.dtypes[self.bands[0] - 1], declared_scales(dataset)
        self._scales = tuple(scales[band - 1] for band in self.bands)
        if self._picture and self._dtype == "uint8":
            self._scales = byte_scales(self._scales)
        self._unscale = conversion(self._scales) if self.depth else None
        kind = alpha and dataset.tags(alpha, "IMAGE_STRUCTURE").get("ALPHA")
        self._premultiplied_by = alpha if kind == "PREMULTIPLIED" else None

    @cached_property
    def may_be_measured(self) -> bool:  # type: ignore[override]
        """Three unnamed bands that use all 16 bits are a picture. Reflectance uses 14."""
        if not self.depth or is_coloured(self.dataset, self.bands):
            return False
        if self._dtype != "uint16" or len(set(self.bands)) < 3 or any(band_names(self.dataset)):
            return True
        sample = stored_sample(self.grid.box, self._read_stored)
        return not sample.size or bool(np.percentile(sample, 99) < 2**15)

    @cached_property
    def masked(self) -> bool:  # type: ignore[override]
        """If the header does not settle it, this reads the raster's edges."""
        transparent = self._palette is not None and not self._palette[3].all()
        return self._validity.can_fail or transparent or self.survey.masks

    @property
    def survey(self) -> RasterSurvey:
        """An array brings its own, because it may not be in hand."""
        with self._measuring:
            if self._survey is None:
                how = self.dataset.name, self.traits, repr(self._declared), self._expected
                self._survey = getattr(self.dataset, "survey", None) or remembered(
                    self.dataset.files, (*how, self._picture, self._black_is_value), self._surveyed
                )
                if (convert := self._survey.conversion) and convert.note:
                    warnings.warn(f"{self.dataset.name} {convert.note}", RsganWarning, stacklevel=1)
        return self._survey

    def collar_beside(self, beside: Beside) -> Collar | None:
        """Its collar as a sheet, where that of another may run on into it."""
        return self._surveyed(beside).collar

    def use_collar(self, collar: Collar | None) -> None:
        """In place of its own."""
        self._survey = replace(self.survey, collar=collar)
        self.__dict__.pop("masked", None)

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
        return f"{self._dtype} {bits}{' scaled' * (set(self._scales) != {UNSCALED})}"

    @property
    def nodata(self) -> float | None:
        """The value that was declared, or else the file's own."""
        value: float | None = self._validity.nodatavals[self.bands[0] - 1]
        return value

    @property
    def traits(self) -> str:
        """All that a sidecar may change in how the file is read."""
        palette = None if self._palette is None else zlib.crc32(self._palette.tobytes())
        scales = () if set(self._scales) == {UNSCALED} else self._scales
        return repr((self.grid.profile(), self.bands, self._validity.nodatavals, palette, *scales))

    def fingerprint(self) -> list[str]:
        return [self.traits + pixel_digest(self.dataset.name)]

    def settle_white(self, sample: Callable[[], Values]) -> int | None:
        """Find ``white``. If the type does not tell it, ``sample`` gives values of the scene."""
        with self._measuring:
            if self._white is None and self._picture and self._palette is None:
                scale = self._scales[0] if self._unscale else None
                self._white = full_scale(self.dataset, self.bands[0], sample, scale)
        return self._white

    def valid_share(self) -> float:
        """About what part of the scene is valid, from a quick sample."""
        if not self.masked:
            return 1
        read = self._read_values if self._palette is None else self.read
        return float(np.mean([read(box).valid.mean() for box in self.grid.box.samples(8, 16)]))

    def read(self, box: Box) -> Patch:
        patch = self._read_values(box)
        return self._coloured(patch) if self._picture else patch

    @contextmanager
    def opened(self, rows: int, scratch: Path | None) -> Iterator[Raster]:
        """Itself or, if it is too wide to read in chips, a tiled working copy.

        Each chip of a striped TIFF, a PNG or a JPEG costs whole rows. Once those no longer fit
        GDAL's cache they are decoded again for every chip, and time grows with the square of the
        width.
        """
        _log.debug("Reading bands %s, with white at %s", self.bands, self.white)
        if isinstance(self.dataset, UprightDataset):  # Its rows may be stored in any order.
            rows = self.grid.height
        area = min(rows, self.grid.height) * self.grid.width
        needed = area * (pixel_bytes(self.dataset) + self.masked)
        if not self.in_strips or needed <= 0.6 * CACHE_BYTES:
            yield self
            return
        with working_copy(self, self.scan("Tiling the input"), scratch) as copy:
            yield copy

    def scan(self, activity: str, shape: tuple[int, int] = SCAN_SHAPE) -> Iterator[Box]:
        """Boxes that cover the raster in file order, with the cache to decode each block once."""
        dataset, boxes = self.dataset, list(self.grid.box.chips(*shape))
        rows, width = 2 * (shape[0] + dataset.block_shapes[0][0]), self.grid.width
        if isinstance(dataset, UprightDataset):
            boxes = sorted(self.grid.box.chips(shape[0], shape[0]), key=dataset.stored_box)
            width = max(dataset.shape)
        band = rows * width * (pixel_bytes(dataset) + 1) if self.in_strips else 0
        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES + band):
            for done, box in enumerate(boxes):
                self._progress(done / len(boxes), activity)
                yield box

    @property
    def in_strips(self) -> bool:
        """Whether a small window may cost whole rows. A VRT hides how its parts are kept."""
        dataset = self.dataset
        return bool(dataset.block_shapes[0][1] >= dataset.width or dataset.driver == "VRT")

    def _read_stored(self, box: Box) -> Patch:
        """With the mask that the raster itself gives."""
        with self._lock, self._reading():
            values = self.dataset.read(self.bands, window=box.ranges)
            valid = self._validity.read(box, values)
            if alpha := self._premultiplied_by:
                values = unpremultiplied(values, self.dataset.read(alpha, window=box.ranges))
        return Patch(values, valid)

    def _read_values(self, box: Box) -> Patch:
        """Without any fill, and in the model's units or, for a picture, in those it declares."""
        survey, stored = self.survey, self._read_stored(box)
        values, valid = stored.values, survey.without_fill(box, stored)
        if values.dtype.kind == "f":
            values[:, ~valid] = 0
        convert = self._unscale or survey.conversion
        return Patch(convert(values) if convert else values, valid)

    def _coloured(self, patch: Patch) -> Patch:
        values, valid = patch
        if self._palette is not None:
            colours = self._palette.take(values[0].astype(np.intp), axis=1, mode="clip")
            return Patch(colours[:3], valid & (colours[3] > 0))
        assert self.white is not None
        values = to_bytes(values, self.white)
        return Patch(to_rgb(255 - values if self._negative else values), valid)

    def _surveyed(self, beside: Beside | None = None) -> RasterSurvey:
        whole, read = self.grid.box, self._read_stored
        scan = partial(self.scan, "Finding the collar", (TILE, TILE))
        if self._expected is not None:
            names = band_names(self.dataset)
            spectral = [is_spectral(names[band - 1]) for band in self.bands]
            seek = self._declared is None
            return survey_measurements(
                whole,
                read,
                scan,
                self._scales,
                spectral,
                self._expected,
                seek_fill=seek,
                beside=beside,
            )
        two_tone = self.dataset.tags(self.bands[0], "IMAGE_STRUCTURE").get("NBITS") in ("1", "2")
        declared = self._declared is not None and not self._is_rippled
        if not self._picture or two_tone or declared:
            return RasterSurvey()
        # If its own mask reaches its edge, the collar has been declared, and black is data.
        may_declare = self._validity.can_fail and not self._is_rippled
        if self._black_is_value or (
            may_declare and not all(read(box).valid.all() for box in edge_probes(whole))
        ):
            return survey_picture(whole, read, None, scan, self._dtype)
        return survey_picture(whole, read, self._levels, scan, self._dtype, beside)

    @cached_property
    def _is_rippled(self) -> bool:
        """Whether lossy compression has left part of a collar that is nodata with other values."""
        compression = self.dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")
        lossy = re.search("JPEG|JP2|WEBP|JXL", f"{self.dataset.driver} {compression}")
        return bool(lossy) and self.nodata == 0

    def _levels(self, box: Box) -> Levels:
        """How far from black each pixel of a picture is. One that is masked counts as light."""
        values, valid = patch = self._read_stored(box)
        if self._palette is not None or (self._dtype == "uint8" and not self._unscale):
            values, valid = self._coloured(patch)
            levels = values.max(axis=0)
        else:  # Its white is not known yet.
            black = ~values.any(axis=0)
            if self._unscale:
                black |= (abs(self._unscale(values)) < abs(self._scales[0][0]) / 2).all(axis=0)
            # Any light level will do, if it varies as the values do.
            light = values.max(axis=0).astype(np.float32).view(np.uint32) % 127 + 128
            levels = np.where(black & (not self._negative), 0, light).astype(np.uint8)
        return levels if self._is_rippled else np.where(valid, levels, np.uint8(255))

    def sample(self, scene_area: int) -> Values:
        """Valid values from all over: this raster's share of those for a scene of that area."""
        step, parts = 1 + scene_area // RANGE_SAMPLES, []
        for box in self.scan("Measuring the range"):
            values, valid = self._read_values(box)
            if self._unscale:  # Under an offset, a stored 0 is a fill far below black.
                valid &= (values != self._unscale(np.zeros_like(values[:, :1, :1]))).any(axis=0)
            parts.append(values.reshape(len(values), -1)[:, np.flatnonzero(valid)[::step]].ravel())
        return np.concatenate(parts)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        name = self.dataset.name
        try:
            with rasterio.Env(**STRICT_READING), gdal_warnings() as complaints:
                yield
        except GDAL_ERRORS as error:
            cause, shown = root_cause(error), shown_cause(name, error)
            if "No such file" in cause:
                raise InputError(f"{name} refers to a file that is missing ({cause}).") from shown
            raise InputError(damaged(name, cause)) from shown
        # Damage to a TIFF's JPEG tiles draws only a warning.
        for complaint in complaints:
            if re.search("Corrupt JPEG|Premature end", complaint):
                raise InputError(damaged(name, complaint))


def pixel_digest(name: str) -> str:
    """Only for a URL, a member of an archive and the like, which have no file of their own."""
    if all(map(os.path.lexists, files_of(name))):
        return ""
    digest = hashlib.sha256()
    with closing(open_dataset(name)) as dataset:
        try:
            for _, window in dataset.block_windows(1):
                for band in dataset.indexes:
                    digest.update(dataset.read(band, window=window).tobytes())
        except GDAL_ERRORS as error:
            problem = f"Cannot read {name}: {root_cause(error)}."
            raise InputError(problem) from shown_cause(name, error)
    return digest.hexdigest()
