"""What the map reader takes and what it tells apart, for its training and its use alike."""

import math

import numpy as np
from numpy.typing import NDArray

BLOCK = 4
"""The side of the squares of pixels that the reader takes and gives as channels."""

HALO, STRIDE = 66, 16

PLANES = ("building", "water", "outline", "road", "path", "rail")
"""Found for each pixel. The outlines are those of buildings, fields and pitches."""

COVERS = (
    *("ground", "residential", "campus", "industrial", "commercial", "farmland", "grass", "park"),
    *("cemetery", "allotments", "orchard", "heath", "wetland", "scrub", "wood", "bare", "sand"),
    *("pitch", "paved", "parking", "runway"),
)
"""The kinds of what lies in no plane. They are scored at the blocks' corners, and interpolated."""

ROADS = ("paved", "service", "street", "avenue", "highway", "motorway")
"""The kinds of what lies in the road plane, scored in the same way."""

SCORE_STEPS, SCORE_ZERO = 8, 128
"""The graph gives a score s, a logit, as the byte ``SCORE_ZERO + SCORE_STEPS * s``."""

HINTS = 4
LIGHT, CONTRAST = 215, 32
"""The middle and the spread of the bytes that the reader takes."""


def hints(pixel_metres: float, *, own_style: bool) -> NDArray[np.uint8]:
    """The ``HINTS`` bytes that follow the pixels of every block.

    A road's true width does not follow from its drawn one, and a roof in rsgan's own style has the
    colour of OpenStreetMap's bare ground, so the reader is told the scale and the style.
    """
    octaves = math.log2(min(max(pixel_metres, 0.4), 1.25) / 0.7)
    pair = LIGHT + 40 * np.array([octaves, 1 if own_style else -1])
    return np.tile(pair.round().astype(np.uint8), HINTS // 2)
