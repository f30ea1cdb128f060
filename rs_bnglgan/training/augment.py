"""Augmentation of pairs of crops.

albumentations is unmaintained, so no other module imports it.
"""

import math
import os
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..models.bands import REACH, Bands
from ..networks import BYTE_CENTRE, KIND_PLANES
from .recipe import Flips, Recipe

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Or it would call PyPI as it is imported.
import albumentations
import cv2

cv2.setNumThreads(0)

Image = NDArray[np.float32]
Matrix = NDArray[np.float64]
"""Takes red, green, blue and 1 to a new colour."""


_DEVIATION = 1 / (2 * REACH)  # It clips floats to 0..1, so the standardised range is put there.
_MOST_CHANNELS = 127  # OpenCV fails on more.
_UNDIRECTED, _REPAINTED_ROOFS, _FLOODED = 0.2, 0.3, 0.3
_WATER_SIDE = 25
_HIGHEST = 240  # The byte of a trait at its fullest, and of the farthest distance from an outline.
_DIRECTION = slice(KIND_PLANES.index("direction x"), KIND_PLANES.index("direction y") + 1)
_BUILT, _WET, _DISTANCE = map(KIND_PLANES.index, ("built", "wet", "distance"))
_GREEN, _MIDDLE = np.array([-0.5, 1, -0.5]), 100
_TO_GREY = np.full((3, 3), 1 / 3)
_ABOUT_GREY = np.cross(np.eye(3), np.full(3, 3**-0.5))


class Augmenter:
    """Changes the geometry of both sides, and the colour of the source alone.

    ``jitter`` is the strength of tint and grain, in deviations of the source. Sharpness varies with
    it too, as exporting, compressing or resampling a source would vary it.
    """

    def __init__(self, flips: Flips, jitter: float) -> None:
        self._flips, self._jitter = flips, jitter
        self._local = threading.local()

    def __call__(self, source: Image, target: Image, seed: int) -> tuple[Image, Image]:
        """Takes squares with one centre, channels first, and returns them channels last."""
        if max(len(source), len(target)) <= _MOST_CHANNELS:
            return self._augment(source, target, seed)
        # The seed moves every group of bands alike. The side with fewer groups repeats its last.
        sources, targets = _groups(source), _groups(target)
        groups = [
            self._augment(sources[: index + 1][-1], targets[: index + 1][-1], seed)
            for index in range(max(len(sources), len(targets)))
        ]
        images, masks = zip(*groups, strict=True)
        return np.dstack(images[: len(sources)]), np.dstack(masks[: len(targets)])

    def _augment(self, source: Image, target: Image, seed: int) -> tuple[Image, Image]:
        if self._flips == "none" and not self._jitter:
            return _channels_last(source), _channels_last(target)
        if not hasattr(self._local, "pipeline"):
            self._local.pipeline = self._pipeline()
        self._local.pipeline.set_random_seed(seed)
        image = _channels_last(source)
        image *= _DEVIATION
        image += 0.5
        result = self._local.pipeline(image=image, mask=_channels_last(target))
        image = result["image"]
        image -= 0.5
        image /= _DEVIATION
        return image, result["mask"]

    def _pipeline(self) -> Any:
        steps = {
            "none": [],
            "mirror": [albumentations.HorizontalFlip()],
            "all": [albumentations.D4()],
        }[self._flips]
        if strength := self._jitter * _DEVIATION:
            # Values lie close to a half, so a factor shifts them all alike, and in one pass.
            light, tint = (
                (1 - 2 * reach * strength, 1 + 2 * reach * strength) for reach in (1.7, 0.9)
            )
            grain = {"ranges": [(-1.2 * strength, 1.2 * strength)]}
            steps += [
                albumentations.GaussianBlur(blur_limit=(3, 3), sigma_limit=(0.3, 1.2), p=0.4),
                albumentations.MultiplicativeNoise(light, p=1),
                albumentations.MultiplicativeNoise(tint, per_channel=True, p=1),
                albumentations.AdditiveNoise("uniform", "per_pixel", grain, p=0.3),
            ]
        return albumentations.Compose(steps, is_check_shapes=False)


class Recolourer:
    """For a model of kinds: one change of colour, on the source and the target alike.

    The generator so learns to follow the colours that it is given, well beyond those of its town.
    That is what lets a style photo, a roof's tag or a mapping choose them.
    It takes and returns what ``Augmenter`` does. Nothing is flipped, so shadows fall one way.
    """

    def __init__(self, recipe: Recipe, target: Bands) -> None:
        self._share = recipe.recolouring
        self._centre, self._spread = (np.array(v, "f4") for v in (target.centre, target.spread))

    def __call__(
        self, source: NDArray[np.uint8], target: Image, seed: int
    ) -> tuple[NDArray[np.uint8], Image]:
        random = np.random.default_rng(seed)
        planes, both = source.transpose(1, 2, 0), np.asarray(cv2.merge(list(target)), np.float32)
        undirected, recoloured = random.random(2) < (_UNDIRECTED, self._share)
        if random.random() < _FLOODED:
            planes, both = _open_water(planes, both, random)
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


def _groups(planes: Image) -> list[Image]:
    return np.array_split(planes, math.ceil(len(planes) / _MOST_CHANNELS))


def _channels_last(planes: Image) -> Image:
    """Several times as fast as numpy's copy."""
    return np.asarray(cv2.merge(list(planes))).reshape(*planes.shape[1:], -1)


def _open_water(
    planes: NDArray[np.uint8], target: Image, random: np.random.Generator
) -> tuple[NDArray[np.uint8], Image]:
    """The crop's water that lies far from the shore, if it has any, mirrored over all of it.

    An inland town has no water so wide that the generator sees nothing else, as it will at sea.
    """
    halo, half = (len(planes) - len(target)) // 2, _WATER_SIDE // 2
    inner = planes[halo:-halo, halo:-halo]
    deep = (inner[..., _WET] == _HIGHEST) & (inner[..., _DISTANCE] == _HIGHEST)
    deep &= target[..., -1] > 0
    square = np.ones((_WATER_SIDE, _WATER_SIDE), np.uint8)
    middles = np.argwhere(cv2.erode(deep.view(np.uint8), square, borderValue=(0,)))
    if not len(middles):
        return planes, target
    row, column = random.choice(middles)
    water = target[row - half : row + half + 1, column - half : column + half + 1]
    more = (0, len(target) - _WATER_SIDE)
    flooded = np.tile(inner[row, column], (*planes.shape[:2], 1))
    return flooded, np.pad(water, (more, more, (0, 0)), "symmetric")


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
