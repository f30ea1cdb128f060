"""What an evaluation finds. Its JSON is these records."""

from collections.abc import Iterable
from typing import Self

from ..models.record import Record
from .catalogue import METRICS

Table = dict[str, dict[str, float]]
"""Figures by row, then by column."""


class Score(Record):
    """One figure. ``real`` is the same figure for the real pictures, where that has a meaning."""

    value: float
    tiles: int
    size: str
    method: str
    real: float | None = None

    @classmethod
    def over(
        cls, shapes: Iterable[tuple[int, int]], value: float, method: str, real: float | None = None
    ) -> Self:
        """The score of tiles of these shapes."""
        sides = [side for shape in shapes for side in shape]
        size = " to ".join(map(str, sorted({min(sides), max(sides)})))
        return cls(value=value, tiles=len(sides) // 2, size=f"{size} px", method=method, real=real)


class TileScores(Record):
    """``box`` is top, left, bottom and right, in pixels of the pair's grid."""

    name: str
    box: tuple[int, int, int, int]
    values: dict[str, float]


class Evaluation(Record):
    """Scores by metric, and what they were measured on.

    Attributes:
        subject: The model's name, or the folder of generated pictures.
        data: The real pictures, and which part of them was scored.
        bands: The error of each band.
        classes: The scores of each class.
        notes: What was left out, and what to keep in mind.
    """

    subject: str
    model_sha256: str | None = None
    data: str
    seed: int | None = None
    precision: str | None = None
    device: str
    seconds: float
    scores: dict[str, Score]
    bands: Table = {}  # noqa: RUF012  (pydantic copies defaults)
    classes: Table = {}  # noqa: RUF012
    notes: tuple[str, ...] = ()
    tiles: tuple[TileScores, ...] = ()

    def as_json(self) -> str:
        return self.model_dump_json(indent=2, exclude_none=True)


def shown(metric: str, value: float) -> str:
    """A value to its metric's decimals. Small errors, as of reflectance, get more."""
    decimals = METRICS[metric].decimals
    if metric in ("error", "diversity") and 0 < abs(value) < 1:
        return f"{value:.3g}"
    return f"{round(value, decimals) + 0.0:.{decimals}f}"
