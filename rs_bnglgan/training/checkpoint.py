"""The state of a run, saved whole so that ``--resume`` can go on from it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import ModelError, OptionError
from ..files import write_whole
from ..pairs.bands import PICTURE
from ..pairs.pair import Pair
from ..pairs.reader import Block, PairReader
from .step import Trainer

CHECKPOINT_VERSION = 2


@dataclass
class RunState:
    """All of a run but its networks.

    Attributes:
        request: What the run was asked to do. A resumed run must be asked the same.
        bands: The source's and the target's scaling, fitted once.
        history: One row of losses an interval.
        best: The averaged weights that scored best on validation, at ``best_step``.
    """

    request: dict[str, Any]
    bands: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0.0
    waited: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    best_step: int = 0

    def check_same(self, request: dict[str, Any]) -> None:
        """Keys that the run's release did not record cannot be compared."""
        asked, saved = _flat(request), _flat(self.request)
        if changed := [key for key, value in asked.items() if saved.get(key, value) != value]:
            raise OptionError(
                f"This run was started with other values of: {', '.join(changed)}. "
                "Repeat its command with --resume, or train into a new folder."
            )


@dataclass(frozen=True)
class Checkpoint:
    trainer: dict[str, Any]
    state: RunState


def save_checkpoint(path: Path, trainer: Trainer, state: RunState) -> None:
    content = io.BytesIO()
    parts = {"trainer": trainer.state_dict(), "state": vars(state)}
    torch.save({"version": CHECKPOINT_VERSION, **parts}, content)
    write_whole(path, content.getvalue())


def load_checkpoint(path: Path) -> Checkpoint:
    """One of format 1 has no ``bands``: ``add_bands`` rebuilds them."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        if int(saved["version"]) <= CHECKPOINT_VERSION:
            return Checkpoint(saved["trainer"], RunState(**saved["state"]))
    except Exception as error:  # A damaged pickle can raise almost anything.
        raise ModelError(f"{path} is not a whole rsgan checkpoint.") from error
    raise ModelError(f"{path} was written by a later rsgan. Upgrade rsgan.")


def add_bands(state: RunState, pairs: Sequence[Pair]) -> None:
    """Bring a checkpoint of format 1 up to date.

    It kept only the deviations. Its centres were the medians of every 16th pixel.
    """
    count, pixels, *spreads = state.request.pop("pairs")
    if (count, pixels) != (len(pairs), sum(pair.grid.box.area for pair in pairs)):
        raise OptionError("This run was started on other pairs. Train into a new folder.")
    reader = PairReader(PICTURE, PICTURE)
    samples = (reader.read(Block(pair, pair.grid.box)) for pair in pairs)
    sparse = [
        np.concatenate([each.source.values, each.target.values])[:, ::16, ::16].reshape(6, -1)
        for each in samples
    ]
    centres = np.median(np.concatenate(sparse, axis=1), axis=1).tolist()
    state.bands = [
        PICTURE.model_dump(mode="json") | {"centre": centres[side], "spread": spreads[side]}
        for side in (slice(3), slice(3, 6))
    ]


def _flat(tables: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tables.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
