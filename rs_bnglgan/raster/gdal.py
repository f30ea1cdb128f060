"""GDAL's settings and errors, opening what it opens, and proving that a written file is whole."""

import logging
import os
import re
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from ..errors import InputError
from ..files import is_file
from ..redaction import redact
from .datasets.stack import Stack, StackDataset, files_of
from .datasets.upright import upright

CACHE_BYTES = 48 << 20

GDAL_ERRORS = (RasterioError, CPLE_BaseError)

STRICT_READING = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GDAL_PNG_WHOLE_IMAGE_OPTIM": False}
"""Without these, GDAL makes up the pixels of a damaged JPEG or a small, truncated PNG."""

MAX_SIDE = 2_000_000
MAX_PIXELS = 100_000_000_000
MAX_BANDS = 1024
MAX_BLOCK_BYTES = 1 << 30

_UNBUILT_FORMATS = {".ecw": "ECW", ".sid": "MrSID", ".hdf": "HDF4", ".pdf": "PDF"}
_VECTOR_SUFFIXES = (".shp", ".geojson", ".kml", ".pbf", ".osm", ".fgb", ".gpkg", ".mbtiles")
# Not the colon after a drive's letter.
_AROUND_A_PATH = re.compile(r'://|[,="?&]|(?<!\W[A-Za-z]):|:(?![/\\])')
_listening = threading.Lock()

_CUT_SHORT = "part of it did not reach the disk, which may be full or over a quota"


@contextmanager
def gdal_session() -> Iterator[None]:
    """GDAL with a small, fixed block cache. By default it grows to a twentieth of all memory."""
    # Some formats and CRSs keep their georeferencing only in a PAM sidecar.
    options = {"GDAL_TIFF_INTERNAL_MASK": True, "GDAL_PAM_ENABLED": True}
    with (
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, **options, **STRICT_READING),
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
    ):
        yield


@contextmanager
def gdal_warnings(level: int = logging.WARNING) -> Iterator[list[str]]:
    """Collects the warnings that GDAL gives on this thread."""
    messages: list[str] = []
    logger, handler = logging.getLogger("rasterio"), _Collector(messages, level)
    logger.addHandler(handler)
    try:
        yield messages
    finally:
        logger.removeHandler(handler)


def root_cause(error: BaseException) -> str:
    """GDAL's own words, which rasterio leaves at the end of a chain of errors."""
    while error.__cause__ is not None:
        error = error.__cause__
    return (getattr(error, "strerror", None) or str(error)).strip().rstrip(".")


def shown_cause(name: str, error: Exception) -> Exception | None:
    """None if ``name`` holds a secret: a traceback would show GDAL's words, which quote it."""
    return error if redact(name) == name else None


def open_dataset(name: str) -> DatasetReader:
    """Open a file, a ``Stack``, or a GDAL name such as a subdataset's, that is within limits."""
    if isinstance(name, Stack):
        with ExitStack() as parts:
            stack = StackDataset(
                name, [parts.enter_context(closing(open_dataset(each))) for each in name.files]
            )
            parts.pop_all()
        return stack
    try:
        dataset = rasterio.open(_with_sound_sidecars(os.fspath(name)))
    except GDAL_ERRORS as error:
        raise InputError(_why_unreadable(name, error)) from shown_cause(name, error)
    except UnicodeEncodeError:
        raise InputError(
            f"{name} has a name that is not UTF-8, as GDAL needs. Rename it."
        ) from None
    if problem := _why_unusable(dataset):
        dataset.close()
        raise InputError(f"{name} {problem}")
    return upright(dataset)


def files_behind(dataset: DatasetReader) -> set[Path]:
    """Every file that reading ``dataset`` may touch, through any depth of VRTs."""
    return files_named_in([dataset.name, *dataset.files])


def files_named_in(names: Iterable[str]) -> set[Path]:
    """The files that these GDAL names stand for, and those behind any that is a VRT."""
    found: set[Path] = set()
    waiting = [file for name in names for file in files_of(name)]
    while waiting:
        name = waiting.pop()
        # A GDAL name may wrap a path, as in GTIFF_DIR:1:map.tif or /vsisubfile/0,map.tif.
        for part in [name] if is_file(name) else _AROUND_A_PATH.split(name):
            if is_file(part) and (path := Path(part).resolve()) not in found:
                found.add(path)
                waiting += _vrt_sources(path)
    return found


def why_too_large(height: int, width: int) -> str | None:
    if max(height, width) <= MAX_SIDE and height * width <= MAX_PIXELS:
        return None
    return (
        f"is {width:,} x {height:,} px. The limit is {MAX_SIDE:,} px a side and "
        f"{MAX_PIXELS // 10**9} gigapixels."
    )


def damaged(name: str, cause: str) -> str:
    return f"{name} is damaged or cut short ({cause}). Copy or export it again."


def pixel_bytes(dataset: DatasetReader) -> int:
    """The bytes that one pixel takes, over all bands."""
    return sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)


def check_tiff(
    path: Path, *, masked: bool = False, overviews: int = 0, sparse: bool = False
) -> None:
    """Raise OSError unless every block of the image, its mask and its overviews is in the file.

    GDAL writes its last blocks while closing a file, and rasterio does not raise if that fails.
    """
    size = path.stat().st_size
    try:
        for offset, length in tiff_blocks(path, (1 + masked) * (1 + overviews)):
            if offset + length > size or not (length or sparse):
                raise OSError(_CUT_SHORT)
    except GDAL_ERRORS as error:
        raise OSError(_CUT_SHORT) from error


def tiff_blocks(path: Path, directories: int) -> Iterator[tuple[int, int]]:
    """The offset and length of each block of the last band, in the first ``directories``."""
    for directory in range(1, directories + 1):
        with rasterio.open(f"GTIFF_DIR:{directory}:{path}") as image:
            for (row, column), _ in image.block_windows(image.count):
                offset, length = (
                    int(image.get_tag_item(f"{key}_{column}_{row}", "TIFF", image.count) or 0)
                    for key in ("BLOCK_OFFSET", "BLOCK_SIZE")
                )
                yield offset, length


def check_copy(path: Path, tags: Mapping[str, str], *, masked: bool, sparse: bool) -> None:
    """Raise OSError unless a converted file has its tags, its mask and its last pixel."""
    with rasterio.open(path) as image:
        corner = (image.height - 1, image.height), (image.width - 1, image.width)
        image.read(window=corner)
        image.read_masks(1, window=corner)
        flags = [flag.name for flag in image.mask_flag_enums[0]]
        if not tags.items() <= image.tags().items() or (masked and flags == ["all_valid"]):
            raise OSError(_CUT_SHORT)
        if image.driver == "GTiff":
            has_mask = flags == ["per_dataset"]
            check_tiff(path, masked=has_mask, overviews=len(image.overviews(1)), sparse=sparse)


class _Collector(logging.Handler):
    def __init__(self, messages: list[str], level: int) -> None:
        super().__init__(level)
        self._messages, self._thread = messages, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self._messages.append(record.getMessage())


def _with_sound_sidecars(name: str) -> str:
    """GDAL finds a sidecar by adding .msk or .ovr to a name, which must thus end in a URL's path.

    Otherwise the server gives the raster as its own mask, which has a mask in turn, without end.
    """
    head, found, query = str(name).partition("/vsicurl?")
    if not found:
        return name
    options = sorted(query.split("&"), key=lambda option: option.lower().startswith("url="))
    has_query = "?" in unquote(options[-1])
    return head + found + "&".join(["empty_dir=yes"] * has_query + options)


def _vrt_sources(path: Path) -> list[str]:
    try:
        with rasterio.open(path, driver="VRT") as inner:
            return list(inner.files)
    except (*GDAL_ERRORS, UnicodeEncodeError):
        return []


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
        return (
            f"{name} is a folder, not a raster. To translate what is in it, give --out a folder "
            "too, or --mosaic."
        )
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
            "with rsgan render."
        )
    return f"{name} is damaged, cut short or not a raster ({cause}). Copy or export it again."


def _lost_a_directory(dataset: DatasetReader) -> bool:
    """GDAL carries on without a TIFF's unreadable mask, and rasterio logs that only as INFO."""
    logger = logging.getLogger("rasterio._env")
    with _listening, gdal_warnings(logging.INFO) as messages:
        level = logger.level
        logger.setLevel(logging.INFO)
        try:
            _ = dataset.mask_flag_enums
        finally:
            logger.setLevel(level)
    return any("Failed to read directory" in message for message in messages)


def _why_unusable(dataset: DatasetReader) -> str | None:
    if dataset.count == 0:
        tags = dataset.tags(ns="SUBDATASETS")
        names = "".join(f"\n  {name}" for key, name in tags.items() if key.endswith("_NAME"))
        return f"is a container. Give one of its subdatasets:{names}" if names else "has no bands."
    if _lost_a_directory(dataset):
        return "is damaged or cut short: its mask or overviews are lost. Copy or export it again."
    if any(dtype.startswith("complex") for dtype in dataset.dtypes):
        return "holds complex numbers. Convert it to amplitude or intensity first."
    if problem := why_too_large(*dataset.shape):
        return f"{problem} Cut it into sheets."
    if dataset.count > MAX_BANDS:
        return f"has {dataset.count} bands; the limit is {MAX_BANDS}. Copy out those you need."
    if dataset.driver == "ENVI" and is_file(dataset.name):  # GDAL reads what is missing as 0.
        whole = dataset.width * dataset.height * pixel_bytes(dataset)
        packed = dataset.tags(ns="ENVI").get("file_compression") == "1"
        if not packed and Path(dataset.name).stat().st_size < whole:
            return "is cut short: it is smaller than its header says. Copy or export it again."
    rows, columns = dataset.block_shapes[0]
    if rows * columns * pixel_bytes(dataset) > MAX_BLOCK_BYTES:
        return (
            f"is stored in blocks of {columns:,} x {rows:,} px, over the limit of 1 GB each. "
            "Rewrite it with gdal_translate -co TILED=YES."
        )
    return None
