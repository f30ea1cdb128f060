"""A run's history as a table, as curves and as TensorBoard events."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter

from .folder import EVENTS_SUFFIX

History = Sequence[dict[str, float]]

_COLUMNS = 4
_NOT_LOSSES = ("step", "seconds")


def _names(history: History) -> list[str]:
    return list(dict.fromkeys(name for row in history for name in row))


def as_csv(history: History) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, _names(history))
    writer.writeheader()
    writer.writerows({name: round(value, 4) for name, value in row.items()} for row in history)
    return text.getvalue().encode()


def as_curves(history: History) -> bytes:
    """A PNG with one panel a loss."""
    names = [name for name in _names(history) if name not in _NOT_LOSSES]
    rows = -(-len(names) // _COLUMNS)
    figure = Figure((3 * _COLUMNS, 2.2 * rows))
    figure.subplots_adjust(0.05, 0.22 / rows, 0.98, 1 - 0.14 / rows, wspace=0.3, hspace=0.6)
    for index, name in enumerate(names, 1):
        panel = figure.add_subplot(rows, _COLUMNS, index, title=name, xlabel="step")
        points = [(row["step"], row[name]) for row in history if name in row]
        panel.plot(*zip(*points, strict=True), marker="." if len(points) < 30 else "")
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=80)
    return content.getvalue()


def add_events(folder: Path, rows: History) -> None:
    """Add ``rows``. TensorBoard drops what a killed run had logged from their first step on."""
    first = int(rows[0]["step"])
    with SummaryWriter(folder, purge_step=first, filename_suffix=EVENTS_SUFFIX) as writer:
        for row in rows:
            for name in row.keys() - _NOT_LOSSES:
                writer.add_scalar(name, row[name], int(row["step"]))
