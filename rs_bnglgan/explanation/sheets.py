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
from .gradcam import coloured

PANEL_SIZE = 800

Panel = tuple[str, Sequence[Values]]
"""A label, and the pictures that stand side by side under it."""

_BYTES = Bands(names=RGB, dtype="uint8", centre=(0, 0, 0), spread=(1, 1, 1), classes=())
_GAP, _LABEL, _TEXT = 10, 26, 16
_LEAST_WIDTH = 200
_BAR_WIDTH, _BAR_HEIGHT, _BAR_GREY = 300, 14, 160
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


def side_by_side(
    pictures: Mapping[str, Values], tags: Mapping[str, str] | None = None, heat: str = ""
) -> bytes:
    """A PNG of labelled pictures in one row. ``heat`` is the caption of a Grad-CAM among them."""
    panels = [(label, [picture]) for label, picture in pictures.items()]
    return sheet(panels, len(panels), heat, tags, colour_bar=bool(heat))


def sheet(
    panels: Sequence[Panel],
    columns: int,
    footer: str = "",
    tags: Mapping[str, str] | None = None,
    *,
    colour_bar: bool = False,
) -> bytes:
    """A PNG of panels in rows, above a line that says that they are synthetic."""
    from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

    font = ImageFont.load_default(_TEXT)
    strips = [np.hstack(pictures) for _, pictures in panels]
    height = max(len(strip) for strip in strips) + _LABEL + _GAP
    width = max(_LEAST_WIDTH, *(strip.shape[1] for strip in strips)) + _GAP
    lines, rows = [*footer.splitlines(), _NOTICE], math.ceil(len(panels) / columns)
    across = max(min(columns, len(panels)) * width, *(font.getlength(x) + _GAP for x in lines))
    foot = rows * height + colour_bar * (_BAR_HEIGHT + _LABEL + _GAP)
    page = Image.new("RGB", (round(across) + _GAP, foot + len(lines) * _LABEL), "white")
    pen = ImageDraw.Draw(page)
    for index, ((label, _), strip) in enumerate(zip(panels, strips, strict=True)):
        left, top = _GAP + index % columns * width, index // columns * height
        while font.getlength(label) > width - _GAP:
            label = label[:-4] + "..."
        pen.text((left, top + 5), label, "black", font)
        page.paste(Image.fromarray(strip), (left, top + _LABEL))
    if colour_bar:
        left = page.width - _GAP - _BAR_WIDTH  # A preview's overlay is its last panel.
        page.paste(Image.fromarray(_colour_bar()), (left, rows * height))
        for place, label, anchor in (0, "0 (low)", "la"), (0.5, "0.5", "ma"), (1, "1 (high)", "ra"):
            corner = left + place * _BAR_WIDTH, rows * height + _BAR_HEIGHT + 2
            pen.text(corner, label, "black", font, anchor)
    for index, line in enumerate(lines):
        pen.text((_GAP, foot + index * _LABEL), line, "dimgray", font)
    content, texts = io.BytesIO(), PngImagePlugin.PngInfo()
    for key, value in (tags or {}).items():
        texts.add_text(key, value)
    page.save(content, "PNG", compress_level=3, pnginfo=texts)
    return content.getvalue()


def _colour_bar() -> Values:
    """Heat from 0 to 1, as it looks over a light grey."""
    heat = np.tile(np.linspace(0, 1, _BAR_WIDTH, dtype=np.float32), (_BAR_HEIGHT, 1))
    return coloured(heat, np.full((*heat.shape, 3), _BAR_GREY, np.uint8)).transpose(1, 2, 0)
