"""Turns stored values into 8-bit colour by one rule for the whole scene."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from ..errors import InputError

Values = NDArray[Any]
"""Bands, rows, columns, in any type."""

# 8, 10, 12, 14 and 16 bits, and reflectance times 10,000.
_WHITES = (255, 1023, 4095, 10_000, 16_383, 65_535)
# Resampling and sharpening push signed and floating-point pictures a little past their range.
_OVERSHOOT = 0.15


def palette_of(dataset: DatasetReader, band: int) -> NDArray[np.uint8] | None:
    """The band's colour table as four rows: red, green, blue and alpha."""
    if dataset.colorinterp[band - 1] != ColorInterp.palette:
        return None
    try:
        colours = dataset.colormap(band)
    except ValueError:  # Tagged as a palette, but there is no table.
        return None
    return np.array([colours[index] for index in range(len(colours))], np.uint8).T.copy()


def full_scale(dataset: DatasetReader, band: int, sample: Callable[[], Values]) -> int:
    """The stored value that is white: from the type or NBITS, or else from the scene's range."""
    dtype = np.dtype(dataset.dtypes[band - 1])
    bits = int(dataset.tags(band, "IMAGE_STRUCTURE").get("NBITS", 0))
    if dtype == np.uint8 or (dtype.kind == "u" and 0 < bits < 16):
        return (1 << (bits or 8)) - 1
    low, high = _range_of(sample())
    slack = 0 if dtype.kind == "u" else _OVERSHOOT
    for white in [1] * (dtype.kind == "f") + list(_WHITES):
        if low >= -slack * max(high, 1) and high <= (1 + slack) * white:
            return white
    raise InputError(
        f"{dataset.name} holds values from {low:g} to {high:g}, which are not colours, and the "
        "model takes a picture. To use it as one, stretch it: gdal_translate -scale -ot Byte."
    )


def _range_of(sample: Values) -> tuple[float, float]:
    """Where the values lie, but for a stray thousandth at either end."""
    if sample.dtype.kind != "f":  # A saturated collar is white at any depth.
        sample = sample[sample < np.iinfo(sample.dtype).max]
    low, high = np.percentile(sample, (0.1, 99.9), method="nearest") if sample.size else (0, 0)
    return float(low), float(high)


def to_bytes(values: Values, white: int) -> NDArray[np.uint8]:
    """Scale 0..``white`` to 0..255. Bytes widened by a shift or a stretch come back exactly."""
    if values.dtype == np.uint8 and white == 255:
        return values
    if white > 255:
        scaled = values * np.float32(256 / (white + 1))
    else:
        scaled = values * np.float32(255 / white) + np.float32(0.5)
    result: NDArray[np.uint8] = scaled.clip(0, 255).astype(np.uint8)
    return result


def to_rgb(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Grey, RGB or CMYK bytes as RGB."""
    if len(picture) == 4:
        light = 255 - picture.astype(np.uint16)
        picture = (light[:3] * light[3] // 255).astype(np.uint8)
    return picture if len(picture) == 3 else picture.repeat(3, axis=0)


def to_type(values: NDArray[np.float32], dtype: str) -> Values:
    """Round and clip computed values to a storage type."""
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    limits = np.iinfo(dtype)
    whole = np.rint(values)
    return whole.clip(limits.min, limits.max, out=whole).astype(dtype)
