"""Shows any side of a model as an 8-bit colour picture, for sheets and previews."""

import numpy as np
from numpy.typing import NDArray

from ..raster.interface import Values, to_type
from .bands import RGB, Bands


def as_picture(bands: Bands, values: Values, valid: NDArray[np.bool_] | None = None) -> Values:
    """Bands, rows, columns of values as rows, columns, RGB. Invalid pixels are black.

    Measurements are stretched by the model's own scaling, so that all its pictures compare.
    """
    if bands.is_picture:
        picture = to_type(values.astype(np.float32), "uint8")
    elif bands.is_kinds:
        picture = to_type(values[:3].astype(np.float32), "uint8")
    elif bands.classes:
        picture = np.zeros((3, *values.shape[1:]), np.uint8)
        for value, colour in bands.palette.items():
            picture[:, values[0] == value] = np.array(colour)[:, None]
    else:
        picture = to_type(110 + 50 * bands.standardise(values)[_shown(bands.names)], "uint8")
    return np.ascontiguousarray((picture if valid is None else picture * valid).transpose(1, 2, 0))


def _shown(names: tuple[str, ...]) -> list[int]:
    if set(RGB) <= set(names):
        return [names.index(colour) for colour in RGB]
    if len(names) >= 12:  # Sentinel-2's order.
        return [3, 2, 1]
    return [index % len(names) for index in range(3)]
