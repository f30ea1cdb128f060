"""The unit of scoring: a piece of real target beside what was generated for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geo.box import Box
from ..models.bands import Bands, as_picture
from ..raster.interface import Mask, Patch, Values, fill_gaps


@dataclass(frozen=True)
class Tile:
    """``valid`` holds on every side. ``second`` is a version made with another seed."""

    name: str
    box: Box
    bands: Bands
    real: Values
    generated: Values
    valid: Mask
    source: Patch | None = None
    second: Values | None = None

    @cached_property
    def valid_share(self) -> float:
        return float(self.valid.mean())

    @cached_property
    def filled(self) -> list[Values]:
        """The real target and each version, with their own valid pixels mirrored into the gaps.

        A network reads whole rectangles. One flat fill on both sides would make them look alike.
        """
        sides = [self.real, self.generated, *([] if self.second is None else [self.second])]
        if self.valid_share == 1:
            return sides
        neutral = np.zeros(len(self.real), np.uint8)
        return [fill_gaps(side, self.valid, max(self.box.shape), neutral) for side in sides]

    @cached_property
    def pictures(self) -> Values:
        """``filled`` as RGB bytes: pictures, bands, rows, columns."""
        return np.stack([as_picture(self.bands, side) for side in self.filled]).transpose(
            0, 3, 1, 2
        )
