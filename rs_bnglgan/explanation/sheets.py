"""Small, labelled pictures of rasters: ``--preview``, and the sheet of ``rsgan explain``."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ..geo.box import Box
from ..inference.preprocessing import READ_SIZE
from ..models.bands import RGB, Bands, as_picture
from ..progress import silent
from ..raster.gdal import gdal_session, open_dataset
from ..raster.interface import Patch, Raster, Values
from ..raster.reader import RasterReader

PANEL_SIZE = 800

Panel = tuple[str, Sequence[Values]]
"""A label, and the pictures that stand side by side under it."""

_BYTES = Bands(names=RGB, dtype="uint8", centre=(0, 0, 0), spread=(1, 1, 1), classes=())
_GAP, _LABEL, _TEXT = 10, 26, 16
_LEAST_WIDTH = 200
_NOTICE = "Made by a GAN: synthetic, and no evidence of what is on the ground."


def thumbnail(
    source: Raster | Callable[[Box], Patch],
    box: Box,
    bands: Bands,
    size: int = PANEL_SIZE,
    part: int = READ_SIZE,
) -> Values:
    """``box`` as rows, columns and RGB, at most ``size`` a side. It is read by about ``part``."""
    from PIL import Image

    read = source if callable(source) else source.read
    factor = max(1, max(box.shape) // size)
    reduced = Image.new("RGB", [math.ceil(side / factor) for side in box.shape[::-1]])
    step = factor * math.ceil(part / factor)
    for each in box.chips(step, step):
        picture = Image.fromarray(as_picture(bands, *read(each))).reduce(factor)
        reduced.paste(picture, ((each.left - box.left) // factor, (each.top - box.top) // factor))
    reduced.thumbnail((size, size))
    return np.asarray(reduced)


def file_thumbnail(path: Path, bands: Bands | None = None, size: int = PANEL_SIZE) -> Values:
    """A file that rsgan wrote: a model's ``bands``, or else a colour picture."""
    bands = bands or _BYTES
    with gdal_session(), open_dataset(str(path)) as dataset:
        numbers = range(1, len(bands.names) + 1)
        reader = RasterReader(
            dataset, list(numbers), None if bands.is_picture else bands.names, silent
        )
        return thumbnail(reader, reader.grid.box, bands, size)


def side_by_side(pictures: Mapping[str, Values], tags: Mapping[str, str] | None = None) -> bytes:
    """A PNG of labelled pictures in one row."""
    panels = [(label, [picture]) for label, picture in pictures.items()]
    return sheet(panels, len(panels), tags=tags)


def sheet(
    panels: Sequence[Panel], columns: int, footer: str = "", tags: Mapping[str, str] | None = None
) -> bytes:
    """A PNG of panels in rows, above a line that says that they are synthetic."""
    from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

    font = ImageFont.load_default(_TEXT)
    strips = [np.hstack(pictures) for _, pictures in panels]
    height = max(len(strip) for strip in strips) + _LABEL + _GAP
    width = max(_LEAST_WIDTH, *(strip.shape[1] for strip in strips)) + _GAP
    lines, rows = [*filter(None, [footer]), _NOTICE], math.ceil(len(panels) / columns)
    across = max(min(columns, len(panels)) * width, *(font.getlength(x) + _GAP for x in lines))
    page = Image.new("RGB", (round(across) + _GAP, rows * height + len(lines) * _LABEL), "white")
    pen = ImageDraw.Draw(page)
    for index, ((label, _), strip) in enumerate(zip(panels, strips, strict=True)):
        left, top = _GAP + index % columns * width, index // columns * height
        while font.getlength(label) > width - _GAP:
            label = label[:-4] + "..."
        pen.text((left, top + 5), label, "black", font)
        page.paste(Image.fromarray(strip), (left, top + _LABEL))
    for index, line in enumerate(lines):
        pen.text((_GAP, rows * height + index * _LABEL), line, "dimgray", font)
    content, texts = io.BytesIO(), PngImagePlugin.PngInfo()
    for key, value in (tags or {}).items():
        texts.add_text(key, value)
    page.save(content, "PNG", compress_level=3, pnginfo=texts)
    return content.getvalue()
