"""The HTML report: one file, with its example pictures inside and no script."""

import base64
import io
import math
from importlib import resources
from typing import NamedTuple

import jinja2
import numpy as np
from PIL import Image

from .. import __version__
from ..models.bands import Bands
from .metrics import METRICS, Evaluation, TileScores, shown
from .tiles import Tile, panels_of

RANKED_BY = ("lpips", "ssim", "error", "pixel-accuracy")
"""The first of these that is measured orders the tiles."""


_COLUMNS = {
    "mean_error": "Mean error",
    "rms_error": "RMS error",
    "bias": "Bias",
    "share": "Share of pixels",
    "iou": "IoU",
    "real_iou": "IoU on real",
    "accuracy": "Accuracy",
    "real_accuracy": "Accuracy on real",
}
_EACH = 3
_TYPICAL_POOL = 48
_SIZE = 600


class Example(NamedTuple):
    """``panels`` are JPEG files, by caption."""

    scores: TileScores
    panels: dict[str, bytes]


class Examples:
    """Keeps the best, typical and worst tiles as they pass, in memory that does not grow.

    The typical ones are the nearest to the median among an evenly spaced few.
    """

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


def report_page(result: Evaluation, examples: Examples | None) -> bytes:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    template = (resources.files(__package__) / "report.html").read_text("utf-8")
    tables = {
        heading: (table, {k: v for k, v in _COLUMNS.items() if any(k in r for r in table.values())})
        for heading, table in (("Band", result.bands), ("Class", result.classes))
        if table
    }
    page = environment.from_string(template).render(
        result=result,
        tables=tables,
        groups=examples.groups() if examples else {},
        ranked_by=examples and METRICS[examples.metric].label,
        metrics=METRICS,
        shown=shown,
        version=__version__,
    )
    return page.encode(errors="replace")


def _jpeg(picture: Image.Image) -> bytes:
    picture.thumbnail((_SIZE, _SIZE))
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=85, subsampling=0)
    return content.getvalue()
