"""Heat as colour over a picture: blue is low, and red is high."""

import numpy as np
from numpy.typing import NDArray

from ..raster.interface import Values

_STOPS = (
    (30, 30, 130),
    (30, 110, 235),
    (40, 210, 200),
    (150, 235, 70),
    (255, 210, 40),
    (250, 110, 20),
    (200, 10, 10),
)
_STEPS = 1024
_OPACITY = 0.6
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_RAMP = np.array(
    [
        np.interp(np.linspace(0, len(_STOPS) - 1, _STEPS), range(len(_STOPS)), band)
        for band in zip(*_STOPS, strict=True)
    ],
    np.float32,
)


def blended(heat: NDArray[np.float32], picture: Values) -> Values:
    """RGB bands from heat of 0 to 1. The picture is made grey, so that hue means heat alone."""
    steps = (heat.clip(0, 1) * (_STEPS - 1)).astype(np.intp)
    colours = (_OPACITY * _RAMP + 0.5).take(steps, axis=1)
    colours += np.einsum("ijk,k->ij", picture, (1 - _OPACITY) * _LUMA)
    return np.asarray(colours, np.uint8)
