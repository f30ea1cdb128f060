"""``--dry-run``: what a run would do, and a sheet on which a misaligned pair shows."""

import random
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..files import write_whole
from ..geo.box import Box
from ..geo.grid import Grid
from ..models.bands import as_picture
from ..pairs.pair import Pair, RasterFile
from ..pairs.reader import PairReader, PairSample
from ..pairs.shift import Alignment, measure_shift
from ..raster.interface import Values
from ..redaction import redact
from .plan import TrainingPlan
from .validation import sheet

_ROWS, _SIDE, _SQUARE = 6, 320, 40


@dataclass(frozen=True)
class DryRun:
    """Plain values. Each row of ``sheet`` is a source, its target, and the two as a chequer.

    ``shift`` has what was ``found`` of the targets' place, and the same in a ``summary``. Where
    that is clear, it has how many pixels ``down`` and ``right`` of their sources they lie.
    """

    pairs: list[dict[str, str]]
    unmatched: list[str]
    pixel_size: float | None
    megapixels: dict[str, float]
    shift: dict[str, Any]
    source: dict[str, Any]
    target: dict[str, Any]
    settings: dict[str, Any]
    sheet: Path


def describe_plan(plan: TrainingPlan, path: Path) -> DryRun:
    matches, reader = plan.matches, plan.reader(for_validation=True).correcting(plan.shift)
    read = partial(reader.read_preprocessed, margin=0) if plan.palette else reader.read
    samples = map(read, random.Random(0).sample(blocks := plan.split.training, len(blocks)))
    shown = islice((sample for sample in samples if sample.target.valid.any()), _ROWS)
    write_whole(path, sheet([_row(sample, reader) for sample in shown]))
    budget = plan.budget(1)
    length = {"steps": budget.steps} if budget.steps < np.inf else {"minutes": budget.seconds / 60}
    chosen = {"preset": plan.preset, "variant": plan.variant, "source_side": plan.source_side}
    return DryRun(
        [_listed(pair) for pair in (*matches.pairs, *matches.validation)],
        list(map(redact, matches.unmatched)),
        plan.settings.model.pixel_size,
        {
            "pairs": round(plan.pixels / 1e6, 3),
            "validation": round(sum(block.box.area for block in plan.split.validation) / 1e6, 3),
        },
        _shift(plan),
        plan.source.model_dump(mode="json", exclude_defaults=True),
        plan.target.model_dump(mode="json", exclude_defaults=True),
        chosen | length | plan.settings.model_dump(mode="json", exclude={"run"}),
        path,
    )


def _shift(plan: TrainingPlan) -> dict[str, Any]:
    """A resumed run keeps the correction that it began with, and measures nothing."""
    alignment = plan.alignment
    if alignment is None and plan.shift:
        alignment = Alignment("shifted", plan.shift)
    elif alignment is None and plan.options.pairs.keep_shift:
        alignment = measure_shift(plan.matches.pairs, PairReader(plan.source, plan.target))
    elif alignment is None:
        return {"corrected": False}
    facts = {"found": alignment.finding, "summary": str(alignment), "corrected": bool(plan.shift)}
    shift = alignment.shift
    return facts | {"down": shift.down, "right": shift.across} if shift else facts


def _listed(pair: Pair) -> dict[str, str]:
    source = pair.source
    return {
        "name": pair.name,
        "source": _told(source) if isinstance(source, RasterFile) else "drawn from vectors",
        "target": _told(pair.target),
        "grid": _grid(pair.grid),
    }


def _told(file: RasterFile) -> str:
    return f"{redact(file.path)} ({_grid(file.grid)})"


def _grid(grid: Grid) -> str:
    size, ground = f"{grid.width} x {grid.height} px", grid.ground_size()
    if not (grid.crs and ground):
        return size
    code = grid.crs.to_authority(confidence_threshold=100)
    return f"{size} of {ground[1]:.3g} m, {':'.join(code) if code else 'own CRS'}"


def _row(sample: PairSample, reader: PairReader) -> list[Values]:
    box = sample.box_on_data(_SIDE).clipped(sample.box)
    pictures = np.zeros((2, _SIDE, _SIDE, 3), np.uint8)
    where = box.inside(Box(box.top, box.left, box.top + _SIDE, box.left + _SIDE))
    pictures[0][where] = as_picture(reader.source, *sample.source)[box.inside(sample.around)]
    pictures[1][where] = as_picture(reader.target, *sample.target)[box.inside(sample.box)]
    chequer = (np.indices((_SIDE, _SIDE)) // _SQUARE).sum(axis=0) % 2
    return [*pictures, np.where(chequer[..., None], pictures[1], pictures[0])]
