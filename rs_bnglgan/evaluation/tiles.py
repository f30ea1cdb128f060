"""Tiles, the unit of scoring, and the meters that take them one at a time and keep little."""

import copy
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from ..geo.box import Box
from ..models.bands import Bands, as_picture
from ..raster.interface import Mask, Patch, Values, fill_gaps
from .metrics import Score


@dataclass(frozen=True)
class Tile:
    """A piece of real target beside what was generated for it.

    ``valid`` holds on every side. ``second`` is a version made with another seed.
    """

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


class Meter:
    """Its scores are the means of ``measure`` over tiles, unless a subclass pools them otherwise.

    Attributes:
        methods: How each of its metrics is measured, in words.
        needs: What a tile must be to count, for the note on a metric that got too few.
    """

    methods: Mapping[str, str]
    needs = "a tile with valid pixels"

    def __init__(self) -> None:
        self._rows: dict[str, list[tuple[float, float, tuple[int, int]]]] = defaultdict(list)

    def for_baseline(self, baseline: str) -> "Meter | None":
        """A meter with the same networks, if that baseline has a meaning. Ask before any tile."""
        meter = copy.copy(self)
        Meter.__init__(meter)
        return meter

    def measure(self, tile: Tile) -> dict[str, float]:
        """The metrics that this tile has a value of."""
        raise NotImplementedError

    def add(self, tile: Tile) -> dict[str, float]:
        values = self.measure(tile)
        for name, value in values.items():
            self._rows[name].append((value, tile.valid_share, tile.box.shape))
        return values

    def scores(self) -> dict[str, Score]:
        """A tile that is partly nodata counts for that much less."""
        scores = {}
        for name, rows in self._rows.items():
            values, weights, shapes = zip(*rows, strict=True)
            mean = float(np.average(values, weights=weights))
            scores[name] = Score.over(shapes, mean, self.methods[name])
        return scores


def panels_of(tile: Tile, source: Bands | None) -> dict[str, Image.Image]:
    """A tile's sides as pictures, by caption. What was not scored is black."""
    sides = {
        "Source": (source, tile.source and tile.source.values),
        "Generated": (tile.bands, tile.generated),
        "Another seed": (tile.bands, tile.second),
        "Real": (tile.bands, tile.real),
    }
    return {
        caption: Image.fromarray(as_picture(bands, values, tile.valid))
        for caption, (bands, values) in sides.items()
        if bands is not None and values is not None
    }
