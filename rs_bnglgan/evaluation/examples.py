"""Keeps the best, typical and worst tiles as they pass, in memory that does not grow."""

import io
import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..models.bands import Bands, as_picture
from .catalogue import METRICS
from .results import TileScores
from .tiles import Tile

RANKED_BY = ("lpips", "ssim", "error", "pixel-accuracy")
"""The first of these that is measured orders the tiles."""

_EACH = 3
_TYPICAL_POOL = 48
_SIZE = 600


class Example(NamedTuple):
    """``panels`` are JPEG files, by caption."""

    scores: TileScores
    panels: dict[str, bytes]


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


class Examples:
    """The typical ones are the nearest to the median among an evenly spaced few."""

    def __init__(self, metric: str, count: int, source: Bands | None) -> None:
        self.metric, self._source = metric, source
        self._step = math.ceil(count / _TYPICAL_POOL)
        self._sign = -1 if METRICS[metric].higher_is_better else 1
        self._badness: list[float] = []
        self._kept: dict[int, Example] = {}

    def offer(self, tile: Tile, scores: TileScores) -> None:
        # A sliver beside nodata would be best or worst by chance.
        if self.metric not in scores.values or (tile.valid_share < 0.25 and self._kept):
            return
        index = len(self._badness)
        self._badness.append(self._sign * scores.values[self.metric])
        order = sorted([*self._kept, index], key=self._badness.__getitem__)
        wanted = {*order[:_EACH], *order[-_EACH:], *(n for n in order if n % self._step == 0)}
        self._kept = {n: example for n, example in self._kept.items() if n in wanted}
        if index in wanted:
            panels = panels_of(tile, self._source)
            panels.pop("Another seed", None)
            self._kept[index] = Example(scores, {k: _jpeg(each) for k, each in panels.items()})

    def groups(self) -> dict[str, list[Example]]:
        """No tile is in two groups, so a few tiles make smaller groups."""
        order = sorted(self._kept, key=self._badness.__getitem__)
        if not order:
            return {}
        each, median = (
            min(_EACH, max(1, len(order) // 3), len(order) // 2),
            np.median(self._badness),
        )
        middle = sorted(
            order[each : len(order) - each], key=lambda n: abs(self._badness[n] - median)
        )
        groups = {"Best": order[:each], "Typical": middle[:_EACH], "Worst": order[::-1][:each]}
        return {name: [self._kept[n] for n in group] for name, group in groups.items() if group}


def _jpeg(picture: Image.Image) -> bytes:
    picture.thumbnail((_SIZE, _SIZE))
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=85, subsampling=0)
    return content.getvalue()
