"""Turns a scan or a photo as its EXIF orientation says, so that it is read as a viewer shows it."""

from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
from rasterio.io import DatasetReader

from ...files import is_file
from ...geo.box import Box
from ..interface import Values
from .view import DatasetView, Window

_ORIENTATION = 274
# Whether the stored rows run backwards, whether the columns do, and whether the two are swapped.
_TURNS = {
    2: (False, True, False),
    3: (True, True, False),
    4: (True, False, False),
    5: (False, False, True),
    6: (True, False, True),
    7: (True, True, True),
    8: (False, True, True),
}
# GDAL gives only a JPEG's orientation. These are Pillow's readers of the other headers.
_PILLOW = {"GTiff": "Tiff", "PNG": "Png", "WEBP": "WebP"}


def upright(dataset: DatasetReader) -> DatasetReader:
    """Georeferencing places the pixels as they are stored, so such a file is never turned."""
    if not dataset.transform.is_identity or dataset.gcps[0] or dataset.rpcs:
        return dataset
    turn = _TURNS.get(_orientation(dataset))
    return dataset if turn is None else UprightDataset(dataset, *turn)


class UprightDataset(DatasetView):
    def __init__(self, stored: DatasetReader, rows: bool, columns: bool, swapped: bool) -> None:
        super().__init__([stored])
        self._backwards, self._swapped = (rows, columns), swapped
        self.height, self.width = self.shape = stored.shape[::-1] if swapped else stored.shape
        self.block_shapes = [(1, self.width)] * stored.count

    def stored_box(self, box: Box) -> Box:
        spans = box.ranges[::-1] if self._swapped else box.ranges
        axes = zip(spans, self.parts[0].shape, self._backwards, strict=True)
        (top, bottom), (left, right) = (
            (size - stop, size - start) if backwards else (start, stop)
            for (start, stop), size, backwards in axes
        )
        return Box(top, left, bottom, right)

    def read(self, bands: int | Sequence[int], window: Window) -> Values:
        return self._turned(self.parts[0].read, bands, window)

    def read_masks(self, bands: int | Sequence[int], window: Window) -> Values:
        return self._turned(self.parts[0].read_masks, bands, window)

    def _turned(self, read: Any, bands: int | Sequence[int], window: Window) -> Values:
        (top, bottom), (left, right) = window
        values = read(bands, window=self.stored_box(Box(top, left, bottom, right)).ranges)
        down, across = (-1 if backwards else 1 for backwards in self._backwards)
        values = values[..., ::down, ::across]
        return np.ascontiguousarray(values.swapaxes(-1, -2) if self._swapped else values)


def _orientation(dataset: DatasetReader) -> int:
    if (text := dataset.tags().get("EXIF_Orientation", "")).isdigit() and dataset.driver == "JPEG":
        return int(text)
    if (kind := _PILLOW.get(dataset.driver)) is None or not is_file(dataset.name):
        return 1
    from PIL import Image

    header = getattr(import_module(f"PIL.{kind}ImagePlugin"), f"{kind}ImageFile")
    # Pillow knows fewer kinds of TIFF than GDAL, and no camera or scanner writes the others.
    with suppress(OSError, SyntaxError, ValueError), header(dataset.name) as image:
        # A PNG's own getexif would decode all its pixels.
        return int(Image.Image.getexif(image).get(_ORIENTATION, 1))
    return 1
