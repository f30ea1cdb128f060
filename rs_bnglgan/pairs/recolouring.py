"""Augmentation for a model of kinds: one change of colour, on the source and the target alike.

The generator so learns to follow the colours that it is given, well beyond those of its town. That
is what lets a style photo, a roof's tag or a mapping choose them.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..models.bands import Bands
from ..networks import BYTE_CENTRE, KIND_PLANES
from ..training.recipe import Recipe

Image = NDArray[np.float32]
Matrix = NDArray[np.float64]
"""Takes red, green, blue and 1 to a new colour."""

_UNDIRECTED, _REPAINTED_ROOFS = 0.2, 0.3
_DIRECTION = slice(KIND_PLANES.index("direction x"), KIND_PLANES.index("direction y") + 1)
_BUILT = KIND_PLANES.index("built")
_GREEN, _MIDDLE = np.array([-0.5, 1, -0.5]), 100
_TO_GREY = np.full((3, 3), 1 / 3)
_ABOUT_GREY = np.cross(np.eye(3), np.full(3, 3**-0.5))


class Recolourer:
    """Takes and returns what ``Augmenter`` does. Nothing is flipped, so shadows fall one way."""

    def __init__(self, recipe: Recipe, target: Bands) -> None:
        self._share = recipe.recolouring
        self._centre, self._spread = (np.array(v, "f4") for v in (target.centre, target.spread))

    def __call__(
        self, source: NDArray[np.uint8], target: Image, seed: int
    ) -> tuple[NDArray[np.uint8], Image]:
        random = np.random.default_rng(seed)
        planes, both = source.transpose(1, 2, 0), np.asarray(cv2.merge(list(target)), np.float32)
        undirected, recoloured = random.random(2) < (_UNDIRECTED, self._share)
        if undirected or recoloured:
            planes = planes.copy()
        if undirected:  # A street map does not tell directions.
            planes[..., _DIRECTION] = BYTE_CENTRE
        if recoloured:
            colours = np.ascontiguousarray(planes[..., :3])
            photo = both[..., :3] * self._spread + self._centre
            if random.random() < _REPAINTED_ROOFS:
                roofs, turn = planes[..., _BUILT, None] > BYTE_CENTRE, _hue_turn(random)
                halo = (len(planes) - len(photo)) // 2
                np.copyto(colours, cv2.transform(colours, turn), where=roofs)
                np.copyto(photo, cv2.transform(photo, turn), where=roofs[halo:-halo, halo:-halo])
            change = _exposure(random)
            planes[..., :3] = cv2.transform(colours, change)
            photo = cv2.transform(photo, change).clip(0, 255)
            both[..., :3] = (photo - self._centre) / self._spread * both[..., 3:]
        return planes, both


def exposed(planes: NDArray[Any], seed: int) -> NDArray[Any]:
    """A kind raster's planes, with their colours changed as training changes them."""
    changed = planes.transpose(1, 2, 0).copy()
    change = _exposure(np.random.default_rng(seed))
    changed[..., :3] = cv2.transform(np.ascontiguousarray(changed[..., :3]), change)
    return changed.transpose(2, 0, 1)


def _hue_turn(random: np.random.Generator) -> Matrix:
    angle = random.uniform(0, 2 * np.pi)
    turn = _TO_GREY + np.cos(angle) * (np.eye(3) - _TO_GREY) + np.sin(angle) * _ABOUT_GREY
    return np.asarray(np.column_stack([turn, np.zeros(3)]))


def _exposure(random: np.random.Generator) -> Matrix:
    """Another camera, haze and season. Dry plants are redder and lighter, and greys stay grey."""
    strength = random.random()
    saturation, gain = np.exp(strength * random.normal((0, -0.05), (0.25, 0.2)))
    dryness = strength * random.uniform(-0.3, 1.3) * (random.random() < 0.6)
    mix = _TO_GREY + saturation * (np.eye(3) - _TO_GREY)
    mix = gain * mix @ (np.eye(3) + dryness * np.outer((1.3, 0.3, 0.3), _GREEN))
    shift = strength * (random.uniform(-30, 75) + random.normal(0, 6, 3))
    return np.asarray(np.column_stack([mix, shift + _MIDDLE * (1 - gain)]))
