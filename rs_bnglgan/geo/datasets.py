"""Opens whatever GDAL opens, or says why not and what to do."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from ..errors import InputError

MAX_SIDE = 2_000_000
MAX_PIXELS = 100_000_000_000
MAX_BANDS = 1024
MAX_BLOCK_BYTES = 1 << 30
CACHE_BYTES = 48 << 20

GDAL_ERRORS = (RasterioError, CPLE_BaseError)

_UNBUILT_FORMATS = {".ecw": "ECW", ".sid": "MrSID", ".hdf": "HDF4", ".pdf": "PDF"}
_VECTOR_SUFFIXES = (".shp", ".geojson", ".kml", ".pbf", ".osm", ".fgb", ".gpkg", ".mbtiles")


@contextmanager
def gdal_session() -> Iterator[None]:
    """GDAL with a small, fixed block cache. By default it grows to a twentieth of all memory."""
    with (
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, GDAL_TIFF_INTERNAL_MASK=True),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield


def root_cause(error: BaseException) -> str:
    """GDAL's own words, which rasterio leaves at the end of a chain of errors."""
    while error.__cause__ is not None:
        error = error.__cause__
    return (getattr(error, "strerror", None) or str(error)).strip().rstrip(".")


def open_dataset(name: str) -> DatasetReader:
    """Open a file, or a GDAL name such as a subdataset's, that has bands and is within limits."""
    try:
        dataset = rasterio.open(name)
    except GDAL_ERRORS as error:
        raise InputError(_why_unreadable(name, error)) from error
    if problem := _why_unusable(dataset):
        dataset.close()
        raise InputError(f"{name} {problem}")
    return dataset


def files_behind(dataset: DatasetReader) -> set[Path]:
    """Every file that reading ``dataset`` may touch, through any depth of VRTs."""
    found: set[Path] = set()
    waiting = list(dataset.files)
    while waiting:
        path = Path(waiting.pop()).resolve()
        if path not in found and path.is_file():
            found.add(path)
            if path.suffix.lower() == ".vrt":
                with open_dataset(str(path)) as inner:
                    waiting += inner.files
    return found


def pixel_bytes(dataset: DatasetReader) -> int:
    """The bytes that one pixel takes, over all bands."""
    return sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)


def _why_unreadable(name: str, error: Exception) -> str:
    path, cause = Path(name), root_cause(error)
    suffix = path.suffix.lower()
    if not os.path.lexists(name):
        return (
            f"There is no file {name}."
            if "No such file" in cause
            else f"Cannot open {name}: {cause}."
        )
    if path.is_dir():
        return f"{name} is a folder. Give one raster file."
    if not os.access(name, os.R_OK):
        return f"Cannot read {name}: permission is denied, or it is a broken link."
    if path.stat().st_size == 0:
        return f"{name} is empty (0 bytes). Copy or export it again."
    if suffix in _UNBUILT_FORMATS:
        return (
            f"{name} is {_UNBUILT_FORMATS[suffix]}, which this build of GDAL cannot read. Convert "
            "it to GeoTIFF with a program that can, such as QGIS (Export > Save As)."
        )
    if suffix in _VECTOR_SUFFIXES:
        return (
            f"{name} holds no raster that GDAL can read. If it is vector data, draw it as a map "
            "and export that as a GeoTIFF."
        )
    return f"{name} is damaged, cut short or not a raster ({cause}). Copy or export it again."


def _why_unusable(dataset: DatasetReader) -> str | None:
    if dataset.count == 0:
        tags = dataset.tags(ns="SUBDATASETS")
        names = "".join(f"\n  {name}" for key, name in tags.items() if key.endswith("_NAME"))
        return f"is a container. Give one of its subdatasets:{names}" if names else "has no bands."
    if any(dtype.startswith("complex") for dtype in dataset.dtypes):
        return "holds complex numbers. Convert it to amplitude or intensity first."
    if max(dataset.shape) > MAX_SIDE or dataset.width * dataset.height > MAX_PIXELS:
        return (
            f"is {dataset.width:,} x {dataset.height:,} px. The limit is {MAX_SIDE:,} px a side "
            f"and {MAX_PIXELS // 10**9} gigapixels. Cut it into sheets."
        )
    if dataset.count > MAX_BANDS:
        return f"has {dataset.count} bands; the limit is {MAX_BANDS}. Copy out those you need."
    rows, columns = dataset.block_shapes[0]
    if rows * columns * pixel_bytes(dataset) > MAX_BLOCK_BYTES:
        return (
            f"is stored in blocks of {columns:,} x {rows:,} px, over the limit of 1 GB each. "
            "Rewrite it with gdal_translate -co TILED=YES."
        )
    return None
