"""Paired augmentation: geometry on both sides, colour on the source alone.

albumentations is unmaintained, so no other module imports it.
"""

import math
import os
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..models.bands import REACH
from .recipe import Flips

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Or it would call PyPI as it is imported.
import albumentations
import cv2

cv2.setNumThreads(0)

Image = NDArray[np.float32]

_DEVIATION = 1 / (2 * REACH)  # It clips floats to 0..1, so the standardised range is put there.
_MOST_CHANNELS = 127  # OpenCV fails on more.


class Augmenter:
    """``jitter`` is the strength of tint and grain, in deviations of the source.

    Sharpness varies with it too, as exporting, compressing or resampling a source would vary it.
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


def _groups(planes: Image) -> list[Image]:
    return np.array_split(planes, math.ceil(len(planes) / _MOST_CHANNELS))


def _channels_last(planes: Image) -> Image:
    """Several times as fast as numpy's copy."""
    return np.asarray(cv2.merge(list(planes))).reshape(*planes.shape[1:], -1)
