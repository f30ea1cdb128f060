"""Which files in a folder are rasters."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import rasterio

from ..errors import InputError
from .gdal import GDAL_ERRORS

INDEX_NAME = "rsgan_index.gpkg"
"""It lists the scenes of a folder run, and so marks a folder of outputs."""

MARK_NAME = ".rsgan_outputs"
"""It marks a folder that was made for outputs, and has no index."""

_RASTER = re.compile(
    r"\.(asc|bi[lp]|bmp|bsq|ecw|gif|g?tiff?|img|j2k|jp2|jpe?g|kap|ni?tf|png|sid|vrt|webp)", re.I
)
_RASTER_OR_NOT = re.compile(r"\.(dat|gpkg|mbtiles|nc)", re.I)
_SIDECAR = re.compile(
    r"\.(aux|hdr|imd|msk|ovr|prj|rpb|rrd|tab|xml"  # Of rasters,
    r"|wld|(bp|gf|j2|jg|jpe?g|pg|png|tf|tiff?)w"  # world files,
    r"|cpg|dbf|qix|sb[nx]|shx"  # of Shapefiles,
    r"|csv|db|html?|ini|json|log|lyrx?|md|qg[sz]|qlr|qm[dl]|sld|toml|txt)",  # styles and notes.
    re.I,
)


def is_sidecar(path: Path) -> bool:
    """Whether a file describes data, or is the litter of some program, and so is not data."""
    return _is_litter(path) or bool(_SIDECAR.fullmatch(path.suffix)) or path.name == INDEX_NAME


def looks_like_raster(path: Path) -> bool:
    """By its extension alone."""
    return bool(_RASTER.fullmatch(path.suffix) or _RASTER_OR_NOT.fullmatch(path.suffix))


def rasters_in(folder: Path, skipping: Collection[Path] = ()) -> list[Path]:
    """The rasters at any depth, sorted, but for those under ``skipping`` or in earlier outputs."""
    return list(_walk(folder, {path.resolve() for path in skipping} | {folder.resolve()}))


def every_raster_in(folder: Path) -> list[Path]:
    """Those in folders of outputs too."""
    return list(_walk(folder, {folder.resolve()}, outputs=True))


def _walk(folder: Path, seen: set[Path], *, outputs: bool = False) -> Iterator[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    for path in entries:
        if _is_litter(path):
            continue
        if not path.is_dir():
            if _is_raster(path):
                yield path
        elif (real := path.resolve()) not in seen and (outputs or not _holds_outputs(path)):
            seen.add(real)
            yield from _walk(path, seen, outputs=outputs)


def _holds_outputs(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (INDEX_NAME, MARK_NAME))


def _is_litter(path: Path) -> bool:
    system = ("__MACOSX", "lost+found", "$RECYCLE.BIN", "System Volume Information")
    return path.name.startswith(".") or path.name in system or path.suffix == ".partial"


def _is_raster(path: Path) -> bool:
    if not _RASTER_OR_NOT.fullmatch(path.suffix):
        return bool(_RASTER.fullmatch(path.suffix))
    try:
        rasterio.open(path).close()
    except (*GDAL_ERRORS, UnicodeEncodeError):
        return False
    return True
