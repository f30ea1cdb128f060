"""How rsgan sets GDAL up, and how it hears of GDAL's errors and warnings."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError

CACHE_BYTES = 48 << 20

GDAL_ERRORS = (RasterioError, CPLE_BaseError)

STRICT_READING = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GDAL_PNG_WHOLE_IMAGE_OPTIM": False}
"""Without these, GDAL makes up the pixels of a damaged JPEG or a small, truncated PNG."""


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


class _Collector(logging.Handler):
    def __init__(self, messages: list[str], level: int) -> None:
        super().__init__(level)
        self._messages, self._thread = messages, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self._messages.append(record.getMessage())


def root_cause(error: BaseException) -> str:
    """GDAL's own words, which rasterio leaves at the end of a chain of errors."""
    while error.__cause__ is not None:
        error = error.__cause__
    return (getattr(error, "strerror", None) or str(error)).strip().rstrip(".")
