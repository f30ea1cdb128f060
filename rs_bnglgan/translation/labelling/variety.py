"""What varies between the pictures of a data set. None of it moves a pixel from its label."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from ...cartography.kinds import KINDS, Tier
from ...geo.box import Box
from ...inference.style import Tint
from ..editing.lighting import Turn

MOST_VARIETY = 2
TURNS = [Turn(*flags) for flags in product((False, True), repeat=3)]

_TIERS = np.array([kind.tier for kind in KINDS])
# Deviations in levels, for each tier: of its brightness, of its hue, and of each of its kinds.
_SPREADS = np.array([(6, 2, 2), (6, 2, 4), (12, 5, 0), (14, 2, 4), (16, 2, 3), (10, 2, 4)])
_STOPS, _CAST = 0.35, 0.025
_MOST_HAZE, _HAZE_COLOUR = 0.2, (185, 195, 205)
_SHARPNESS, _MOST_GRAIN = (-0.8, 0.8), 3


def random_for(seed: int, place: Box, scene: int) -> np.random.Generator:
    """Keyed to the place, so that no draw depends on the order of the work."""
    return np.random.default_rng([seed, scene, *(edge % 2**64 for edge in place)])


class Setting(NamedTuple):
    """What a block is painted with. Turning its kinds, and its picture back, moves the sun."""

    turn: Turn
    tint: Tint | None

    @classmethod
    def draw(
        cls, random: np.random.Generator, variety: float, sun: int, style: Tint | None
    ) -> Self:
        """``sun`` counts through the turns. The colours vary around those of any ``style``."""
        if not variety:
            return cls(Turn(), style)
        light, hue, own = variety * _SPREADS.T
        shared = random.normal(0, light)[:, None] + random.normal(0, hue[:, None], (len(Tier), 3))
        shifts = shared[_TIERS] + random.normal(0, own[_TIERS])[:, None]
        style = style or Tint(1, np.zeros_like(shifts))
        return cls(TURNS[sun % len(TURNS)], Tint(style.gain, style.shifts + shifts))


@dataclass(frozen=True)
class Camera:
    """How one chip is photographed. With 0 for each, it is as it was painted.

    Attributes:
        exposure: In stops.
        cast: Further stops for red, green and blue.
        haze: The share of the light that is haze.
        sharpness: At -1 the finest detail is lost, and at 1 it is doubled.
        grain: The deviation of the sensor's noise, in levels.
    """

    exposure: float
    cast: tuple[float, ...]
    haze: float
    sharpness: float
    grain: float

    @classmethod
    def draw(cls, random: np.random.Generator, variety: float) -> Self:
        return cls(
            exposure=variety * random.uniform(-_STOPS, _STOPS),
            cast=tuple(variety * random.normal(0, _CAST, 3)),
            haze=variety * _MOST_HAZE * random.random() ** 2,
            sharpness=max(-1, variety * random.uniform(*_SHARPNESS)),
            grain=variety * _MOST_GRAIN * random.random(),
        )

    def photograph(
        self, picture: NDArray[np.uint8], random: np.random.Generator
    ) -> NDArray[np.uint8]:
        """Of bands, rows and columns."""
        blur = ImageFilter.GaussianBlur(1)
        soft = np.stack([np.asarray(Image.fromarray(band).filter(blur)) for band in picture])
        pixels = picture.astype(np.float32)
        pixels += self.sharpness * (pixels - soft)
        pixels *= (1 - self.haze) * np.exp2(np.add(self.cast, self.exposure))[:, None, None]
        pixels += self.haze * np.array(_HAZE_COLOUR)[:, None, None]
        pixels += self.grain * random.standard_normal(pixels.shape[1:], np.float32)
        return np.asarray(pixels.round().clip(0, 255), np.uint8)
