"""The photo that is edited: its stored bands, which of them the model makes, and its gaps."""

import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from ...errors import InputError, OptionError, RsganWarning
from ...files import Name
from ...geo.box import Box
from ...inference.preprocessing import reader_for
from ...models.bands import Bands
from ...progress import silent
from ...raster.bands import describe_bands, find_alpha
from ...raster.fill.validity import Validity
from ...raster.gdal import GDAL_ERRORS, damaged, gdal_session, open_dataset, root_cause
from ...raster.interface import Mask, Patch, Raster
from ...raster.reader import RasterReader


@contextmanager
def open_photo(
    name: Name, target: Bands, bands: Sequence[int] | None, *, for_gaps: bool
) -> Iterator["Photo"]:
    with gdal_session(), open_dataset(os.fspath(name)) as dataset:
        yield Photo(dataset, target, bands, for_gaps=for_gaps)


class Photo(Raster):
    """It reads all its bands as they are stored.

    Tracing an undeclared collar reads the whole photo, so that is done only ``for_gaps``.
    Otherwise all pure black in a picture is invalid.

    Attributes:
        drawn: The bands that the model makes, in the model's order, counted from 0.
        alpha: The band of transparency, counted from 0, if there is one.
        has_mask: Whether a mask is stored beside the bands.
        conversion: From its numbers to those of a model of measurements, if they differ.
        ground: The height and width of a pixel in metres.
    """

    def __init__(
        self, dataset: DatasetReader, target: Bands, bands: Sequence[int] | None, *, for_gaps: bool
    ) -> None:
        self.dataset, self.name, self._lock = dataset, dataset.name, threading.Lock()
        self._reader = reader = _reader_of(dataset, target, bands)
        reader.white = 255  # Only its mask is used, and finding white may read the whole photo.
        self.grid, self.files = reader.grid, reader.files
        self.drawn = [band - 1 for band in reader.bands]
        with warnings.catch_warnings(action="ignore", category=RsganWarning):  # It has been told.
            alpha = find_alpha(dataset, bands)
        self.alpha = alpha and alpha - 1
        self._declared: Validity | None = None
        if target.is_picture and not for_gaps:
            self._declared = Validity(dataset, reader.bands, alpha, None, picture=True)
        self.masked = self._declared is not None or reader.masked
        self.conversion = None if target.is_picture else reader.survey.conversion
        self.has_mask = dataset.mask_flag_enums[self.drawn[0]] == [MaskFlags.per_dataset]
        self.dtype: str = dataset.dtypes[0]
        self.nodata: float | None = dataset.nodatavals[self.drawn[0]]
        if len(set(dataset.dtypes)) > 1:
            raise InputError(
                f"The bands of {self.name} are of several types, and an output has one. Convert "
                "it: gdal_translate -ot Float32."
            )
        ground = self.grid.ground_size() if self.grid.transform is not None else None
        if ground is None:
            raise InputError(
                f"{self.name} lacks a CRS or a geotransform, so nothing can be placed on it. "
                "Georeference it, or warp it if it has control points (gdalwarp)."
            )
        self.ground: tuple[float, float] = ground

    @property
    def kept_bands(self) -> list[str]:
        """Those that stay as they were, by number and name."""
        named = enumerate(describe_bands(self.dataset))
        return [
            f"{index + 1}" + f" ({name})" * (name not in ("undefined", "gray", "alpha"))
            for index, name in named
            if index not in (*self.drawn, self.alpha)
        ]

    def read(self, box: Box) -> Patch:
        with self._reading():
            values = self.dataset.read(window=box.ranges)
            if self._declared:
                colours = values[self.drawn]
                return Patch(values, self._declared.read(box, colours) & colours.any(axis=0))
        return Patch(values, ~self.gaps(box))

    def gaps(self, box: Box) -> Mask:
        with self._reading():
            return ~self._reader.read(box).valid

    def stored(self, box: Box) -> Patch:
        """With only the mask that is stored beside the bands, which heeds no nodata value."""
        with self._reading():
            values, valid = self.dataset.read(window=box.ranges), np.ones(box.shape, bool)
            if self.has_mask:
                valid = self.dataset.read_masks(self.drawn[0] + 1, window=box.ranges) > 0
        return Patch(values, valid)

    @property
    def opaque(self) -> int:
        """What the alpha band holds at a pixel that shows in full."""
        return 65_535 if self.dtype == "uint16" else 255

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except GDAL_ERRORS as error:
            raise InputError(damaged(self.name, root_cause(error))) from error


def _reader_of(dataset: DatasetReader, target: Bands, bands: Sequence[int] | None) -> RasterReader:
    """Refuses grey, paletted and CMYK photos too, which any source may be."""
    count, listed = len(target.names), enumerate(describe_bands(dataset), 1)
    problem = (
        f"The model makes {', '.join(target.names)}, and {dataset.name} has the bands "
        f"{', '.join(f'{number} ({name})' for number, name in listed)}."
    )
    if bands is not None and not len(set(bands) & set(dataset.indexes)) == len(bands) == count:
        raise OptionError(f"{problem} --into-bands must name {count} of them.")
    remedy = "Give a photo with those bands, or another model."
    if target.is_picture and "palette" in describe_bands(dataset):
        remedy = "Expand its palette: gdal_translate -expand rgb."
    try:
        reader = reader_for(dataset, target, bands, silent)
    except InputError as error:
        if "--bands" not in str(error):
            raise
        if dataset.count >= count:
            example = ",".join(map(str, range(1, count + 1)))
            remedy = f"Say which to redraw, such as --into-bands {example}."
        raise InputError(f"{problem} {remedy}") from error
    if len(reader.bands) != count:
        raise InputError(f"{problem} {remedy}")
    return reader
