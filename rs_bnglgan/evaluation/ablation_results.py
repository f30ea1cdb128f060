"""The outcome of an ablation, its tables, and its grid of pictures."""

import csv
import io
import statistics
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from typing import Self

import numpy as np
from PIL import Image, ImageOps

from ..explanation.sheets import Panel, sheet
from ..models.archive import Model
from ..models.card import Variant
from ..models.record import Record
from ..raster.interface import Values
from .generation import generate
from .metrics import METRICS, Score, shown
from .selection import TileSelection
from .tiles import panels_of

_ROWS = 6
_SIDE = 256


class AblationRun(Record):
    variant: Variant
    seed: int
    steps: int
    scores: dict[str, Score]


class Spread(Record):
    """``deviation`` is the sample standard deviation over seeds. One seed has none."""

    mean: float
    deviation: float | None
    values: tuple[float, ...]

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        values = tuple(values)
        deviation = statistics.stdev(values) if len(values) > 1 else None
        return cls(mean=statistics.fmean(values), deviation=deviation, values=values)


class Ablation(Record):
    """``table`` is by variant, then by metric."""

    data: str
    runs: tuple[AblationRun, ...]
    table: dict[str, dict[str, Spread]]

    @classmethod
    def of(cls, data: str, runs: Iterable[AblationRun]) -> Self:
        runs = tuple(runs)
        metrics = [name for name in METRICS if all(name in run.scores for run in runs)]
        table: dict[str, dict[str, Spread]] = {
            variant: {
                name: Spread.of(run.scores[name].value for run in runs if run.variant == variant)
                for name in metrics
            }
            for variant in dict.fromkeys(run.variant for run in runs)
        }
        return cls(data=data, runs=runs, table=table)

    def as_json(self) -> str:
        return self.model_dump_json(indent=2, exclude_none=True)

    def as_csv(self) -> str:
        """A row for each variant and metric, with the value of every seed."""
        text = io.StringIO()
        writer = csv.writer(text)
        seeds = (f"seed_{seed}" for seed in self._seeds)
        writer.writerow(["variant", "metric", "mean", "deviation", *seeds])
        for variant, row in self.table.items():
            for name, spread in row.items():
                writer.writerow([variant, name, spread.mean, spread.deviation, *spread.values])
        return text.getvalue()

    def as_markdown(self) -> str:
        first = self.runs[0]
        metrics = list(self.table[first.variant])
        rows = [["Variant", *(METRICS[name].label for name in metrics)]]
        rows += [
            [v, *(_cell(name, row[name]) for name in metrics)] for v, row in self.table.items()
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
        seeds = ", ".join(map(str, self._seeds))
        over = f"Mean ± standard deviation of seeds {seeds}"
        if len(self._seeds) == 1:
            over = f"Seed {seeds} alone, so a difference may be chance"
        lines += ["", f"{over}. Each run took {first.steps:,} steps.", ""]
        for name in metrics:
            metric, score = METRICS[name], first.scores[name]
            lines.append(
                f"- {metric.label} ({'higher' if metric.higher_is_better else 'lower'} is better): "
                f"{score.tiles} tiles of {score.size}; {_as_text(score.method)}."
            )
        return "\n".join(lines) + "\n"

    @property
    def _seeds(self) -> list[int]:
        return list(dict.fromkeys(run.seed for run in self.runs))


def picture_grid(models: Mapping[str, Model], selection: TileSelection, seed: int) -> bytes:
    """A PNG: a few tiles down, and each variant's versions of them across.

    ``seed`` is that of the models' training, for the caption.
    """
    count = len(selection.blocks)
    spaced = np.unique((np.arange(_ROWS) + 0.5) * count // _ROWS).astype(int).tolist()
    candidates = dict.fromkeys(chain(spaced, range(count)))
    with_data = (
        n for n in candidates if selection.reader.read(selection.blocks[n]).target.valid.any()
    )
    numbers = sorted(islice(with_data, _ROWS))
    panels: list[Panel] = []
    for number in numbers:
        sides = {
            variant: {
                name: _middle(each) for name, each in panels_of(tile, model.card.source).items()
            }
            for variant, model in models.items()
            for tile in filter(None, generate(model, selection, "cpu", twice=True, only=[number]))
        }
        first = next(iter(sides.values()))
        panels.append(("Source, and real target", [_stacked(first["Source"], first["Real"])]))
        panels += [(v, [_stacked(s["Generated"], s["Another seed"])]) for v, s in sides.items()]
    footer = f"The runs with seed {seed}. Under each variant are two versions of the same tile."
    return sheet(panels, 2 * (len(models) + 1) if len(numbers) > 3 else len(models) + 1, footer)


def _cell(metric: str, spread: Spread) -> str:
    figures = [spread.mean] if spread.deviation is None else [spread.mean, spread.deviation]
    return " ± ".join(shown(metric, figure) for figure in figures)


def _as_text(words: str) -> str:
    """A method may hold a user's file name, which must not become markup."""
    return "".join(f"\\{c}" if c in "\\`*[]<>&" else c if c.isprintable() else " " for c in words)


def _stacked(upper: Values, lower: Values) -> Values:
    return np.vstack([upper, np.full_like(upper[:2], 255), lower])


def _middle(picture: Image.Image) -> Values:
    """At full size where the tile allows: texture is what tells the variants apart."""
    side = min(_SIDE, *picture.size)
    left, top = ((size - side) // 2 for size in picture.size)
    middle = picture.crop((left, top, left + side, top + side))
    return np.asarray(ImageOps.contain(middle, (_SIDE, _SIDE), Image.Resampling.NEAREST))
