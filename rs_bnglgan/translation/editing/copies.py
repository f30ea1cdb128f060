"""Files that describe themselves as the photo does: its copy, a patch, and a VRT of the two."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import rasterio
from rasterio.enums import ColorInterp
from rasterio.io import DatasetWriter

from ...errors import OptionError
from ...files import is_file
from ...geo.box import Box
from ...geo.grid import Grid
from ...raster.bands import RGB
from ...redaction import redact
from ..tags import PREFIX
from .photo import Photo

# They tell how the photo is stored, or the grid has them.
_NOT_COPIED = ("IMAGE_STRUCTURE", "SUBDATASETS", "DERIVED_SUBDATASETS", "RPC", "xml:", "json:")
_RGB = tuple(ColorInterp[name] for name in RGB)


def create_like(
    photo: Photo, path: str, grid: Grid, options: Mapping[str, Any], extra_alpha: bool = False
) -> DatasetWriter:
    """A new raster with the photo's bands, their descriptions and all its tags."""
    source, colours = photo.dataset, list(photo.dataset.colorinterp)
    for band, colour in enumerate(colours):
        if colour == ColorInterp.alpha and band != photo.alpha:  # It is near-infrared, mistagged.
            colours[band] = ColorInterp.undefined
    defaults = {"driver": "GTiff", "mode": "w", "dtype": photo.dtype, "nodata": photo.nodata}
    profile: dict[str, Any] = {**defaults, **options}
    if profile["driver"] == "GTiff":
        profile["PHOTOMETRIC"] = "RGB" if tuple(colours[:3]) == _RGB else "MINISBLACK"
        if photo.alpha is not None and source.tags(photo.alpha + 1, "IMAGE_STRUCTURE").get("ALPHA"):
            profile["ALPHA"] = "PREMULTIPLIED"
    copy = rasterio.open(path, count=source.count + extra_alpha, **profile, **grid.profile())
    if colours[0] == ColorInterp.palette:
        copy.write_colormap(1, source.colormap(1))
    copy.colorinterp = colours + [ColorInterp.alpha] * extra_alpha
    if not extra_alpha:
        copy.scales, copy.offsets, copy.units = source.scales, source.offsets, source.units
    for band in (0, *source.indexes):
        if band and (description := source.descriptions[band - 1]):
            copy.set_band_description(band, description)
        for domain in (None, *source.tag_namespaces(band)):
            if not (domain and domain.startswith(_NOT_COPIED)):
                tags = source.tags(band, domain)
                kept = {key: tags[key] for key in tags if not _is_left_out(key)}
                copy.update_tags(band, domain, **kept)
    return copy


def _is_left_out(tag: str) -> bool:
    """Statistics and an earlier run's tags would be stale. The others are rasterio's keywords."""
    return tag.startswith(("STATISTICS_", PREFIX)) or tag in ("bidx", "ns")


def name_in_vrt(photo: Photo, vrt: Path) -> tuple[str, bool]:
    """How a VRT at that path finds the photo, and whether that is relative to it."""
    if is_file(photo.name):
        path = Path(photo.name).absolute()
        path = path.parent.resolve() / path.name  # The sidecars of a link lie beside the link.
        try:
            return Path(os.path.relpath(path, vrt.parent.resolve())).as_posix(), True
        except ValueError:  # It is on another drive.
            return str(path), False
    is_url = "://" in photo.name and photo.dataset.files
    name = photo.dataset.files[0] if is_url else photo.name
    if redact(name) != name or name.startswith("/vsimem/"):
        cause = "is only in memory" if redact(name) == name else "has a password or a token in it"
        raise OptionError(f"A VRT must name the photo, and {name} {cause}. Write a .tif.")
    return name, False


def write_vrt(
    path: Path, photo: Photo, target: Path, patch: Path, box: Box, tags: Mapping[str, str]
) -> None:
    """Lay ``patch``, which covers ``box``, over the photo. The VRT will be moved to ``target``."""
    with create_like(photo, str(path), photo.grid, {"driver": "VRT"}) as empty:
        empty.update_tags(**tags)
    tree = ElementTree.parse(path)
    root = tree.getroot()
    bands = {band.attrib["band"]: band for band in root.findall("VRTRasterBand")}
    if photo.has_mask:
        mask = ElementTree.SubElement(root, "MaskBand")
        bands["mask,1"] = ElementTree.SubElement(mask, "VRTRasterBand", dataType="Byte")
    for number, band in bands.items():
        _add_source(band, "SimpleSource", *name_in_vrt(photo, target), number, photo.grid.box)
        over = _add_source(band, "ComplexSource", patch.name, True, number, box)
        key, value = ("UseMaskBand", "true") if number.isdigit() else ("NODATA", "0")
        ElementTree.SubElement(over, key).text = value
    if factors := photo.dataset.overviews(1):
        ElementTree.SubElement(root, "OverviewList").text = " ".join(map(str, factors))
    ElementTree.indent(tree)
    tree.write(path, "utf-8")


def _add_source(
    band: ElementTree.Element, kind: str, name: str, relative: bool, number: str, box: Box
) -> ElementTree.Element:
    source = ElementTree.SubElement(band, kind)
    ElementTree.SubElement(source, "SourceFilename", relativeToVRT=str(int(relative))).text = name
    ElementTree.SubElement(source, "SourceBand").text = number
    size = {"xSize": str(box.shape[1]), "ySize": str(box.shape[0])}
    ElementTree.SubElement(source, "SrcRect", size, xOff="0", yOff="0")
    ElementTree.SubElement(source, "DstRect", size, xOff=str(box.left), yOff=str(box.top))
    return source
