"""What every metric is built on: it takes tiles one at a time, and keeps little of each."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from .results import Score
from .tiles import Tile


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
