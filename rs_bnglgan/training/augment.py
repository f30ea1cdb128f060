"""Paired augmentation: geometry on both sides, colour on the source alone.

albumentations is unmaintained, so no other module imports it.
"""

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
"""Rows, columns, channels."""

_DEVIATION = 1 / (2 * REACH)  # It clips floats to 0..1, so the standardised range is put there.


class Augmenter:
    """``jitter`` is the strength of tint and grain, in deviations of the source.

    Sharpness varies with it too, as exporting, compressing or resampling a source would vary it.
    """

    def __init__(self, flips: Flips, jitter: float) -> None:
        self._flips, self._jitter = flips, jitter
        self._local = threading.local()

    def __call__(self, source: Image, target: Image, seed: int) -> tuple[Image, Image]:
        """The crops are squares with one centre. The same seed gives the same result."""
        if not hasattr(self._local, "pipeline"):
            self._local.pipeline = self._pipeline()
        self._local.pipeline.set_random_seed(seed)
        result = self._local.pipeline(image=source * _DEVIATION + 0.5, mask=target)
        return (result["image"] - 0.5) / _DEVIATION, result["mask"]

    def _pipeline(self) -> Any:
        steps = {
            "none": [],
            "mirror": [albumentations.HorizontalFlip()],
            "all": [albumentations.D4()],
        }[self._flips]
        if strength := self._jitter * _DEVIATION:

            def noise(mode: str, reach: float, chance: float) -> Any:
                limits = {"ranges": [(-reach * strength, reach * strength)]}
                return albumentations.AdditiveNoise("uniform", mode, limits, p=chance)

            light = 1.7 * strength
            steps += [
                albumentations.GaussianBlur(blur_limit=(3, 3), sigma_limit=(0.3, 1.2), p=0.4),
                albumentations.RandomBrightnessContrast(light, contrast_limit=0, p=1),
                noise("constant", 0.9, 1),
                noise("per_pixel", 1.2, 0.4),
            ]
        return albumentations.Compose(steps, is_check_shapes=False)
