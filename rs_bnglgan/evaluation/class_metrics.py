"""mIoU and accuracy: of generated classes, or of what a segmenter finds in generated pictures."""

import numpy as np
from numpy.typing import NDArray

from ..raster.interface import Patch
from .legend import UNLABELLED, Labels, Legend
from .metrics import Score, Table
from .segmenter_file import Segmenter
from .tiles import Meter, Tile


class Confusion:
    """Pixels by true class, down, and found class, across. No class found is a last column."""

    def __init__(self, classes: int) -> None:
        self._counts = np.zeros((classes, classes + 1), np.int64)

    def add(self, true: Labels, found: Labels) -> None:
        known, columns = true != UNLABELLED, self._counts.shape[1]
        cells = true[known].astype(np.int64) * columns + found[known] % columns
        self._counts += np.bincount(cells, minlength=self._counts.size).reshape(-1, columns)

    def by_class(self) -> dict[str, NDArray[np.float64]]:
        """NaN where a class has no such figure, because it does not occur."""
        right, true = self._counts.diagonal(), self._counts.sum(axis=1)
        either = true + self._counts.sum(axis=0)[:-1] - right
        with np.errstate(invalid="ignore"):
            return {"share": true / true.sum(), "iou": right / either, "accuracy": right / true}

    def summary(self) -> dict[str, float]:
        if not self._counts.any():
            return {}
        figures = self.by_class()
        return {
            "miou": float(np.nanmean(figures["iou"])),
            "class-accuracy": float(np.nanmean(figures["accuracy"])),
            "pixel-accuracy": float(self._counts.trace() / self._counts.sum()),
        }


class Agreement(Meter):
    """With a segmenter, the source has the true classes. Without, the real target has."""

    needs = "a valid pixel of a known class"

    def __init__(self, legend: Legend, segmenter: Segmenter | None = None) -> None:
        super().__init__()
        self._legend, self._segmenter, self._scores_real = legend, segmenter, True
        self._names = (*legend.names, "other")
        self._generated, self._real = Confusion(len(self._names)), Confusion(len(self._names))
        self._shapes: list[tuple[int, int]] = []
        compared = "the generated classes against the real ones"
        if segmenter:
            card = segmenter.card
            compared = f"{segmenter.name} ({card.architecture}, {card.encoder}) against the source"
        self.methods = {
            "miou": f"{compared}, mean of classes",
            "class-accuracy": f"{compared}, mean of classes",
            "pixel-accuracy": f"{compared}, mean of pixels",
        }

    def for_baseline(self, baseline: str) -> "Agreement | None":
        """A segmenter's real baseline is its score on the tile's own real picture."""
        if self._segmenter and baseline == "real":
            return None
        meter = Agreement(self._legend, self._segmenter)
        meter._scores_real = False
        return meter

    def measure(self, tile: Tile) -> dict[str, float]:
        if self._segmenter and tile.source:
            true = self._legend.labels(Patch(tile.source.values, tile.valid))
            found = self._segmenter.labels(tile.filled[1])
            if self._scores_real:
                self._real.add(true, self._segmenter.labels(tile.filled[0]))
        else:
            true, found = (
                self._legend.labels(Patch(side, tile.valid)) for side in (tile.real, tile.generated)
            )
            # A real class that the model cannot make is a miss, not nodata.
            true[tile.valid & (true == UNLABELLED)] = self._names.index("other")
        if not (known := true != UNLABELLED).any():
            return {}
        self._generated.add(true, found)
        self._shapes.append(tile.box.shape)
        return {"pixel-accuracy": float(np.mean(true[known] == found[known]))}

    def scores(self) -> dict[str, Score]:
        real = self._real.summary()
        return {
            name: Score.over(self._shapes, value, self.methods[name], real.get(name))
            for name, value in self._generated.summary().items()
        }

    def table(self) -> Table:
        columns = self._generated.by_class()
        columns |= {f"real_{k}": v for k, v in self._real.by_class().items() if k != "share"}
        rows = {
            name: {key: float(each[row]) for key, each in columns.items() if each[row] >= 0}
            for row, name in enumerate(self._names)
        }
        return {name: row for name, row in rows.items() if "iou" in row}
