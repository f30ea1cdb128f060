"""The state of a run, saved whole so that ``--resume`` can go on from it."""

import io
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from ..errors import ModelError, OptionError
from ..files import write_whole
from .step import Trainer

CHECKPOINT_VERSION = 1


@dataclass
class RunState:
    """What a run was asked to do, the time it has trained, and one row of losses an interval."""

    request: dict[str, Any]
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)


def save_checkpoint(path: Path, trainer: Trainer, state: RunState) -> None:
    content = io.BytesIO()
    on_cuda = trainer.device.type == "cuda"
    random = torch.cuda.get_rng_state(trainer.device) if on_cuda else torch.get_rng_state()
    torch.save(
        {
            "version": CHECKPOINT_VERSION,
            "trainer": trainer.state_dict(),
            "state": asdict(state),
            "random": random,
        },
        content,
    )
    write_whole(path, content.getvalue())


def load_checkpoint(path: Path, trainer: Trainer, request: dict[str, Any]) -> RunState:
    """Restore ``trainer`` and the random state, if the checkpoint is of the same ``request``."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        version = int(saved["version"])
    except Exception as error:  # A damaged pickle can raise almost anything.
        raise ModelError(f"{path} is not a whole rsgan checkpoint.") from error
    if version > CHECKPOINT_VERSION:
        raise ModelError(f"{path} was written by a later rsgan. Upgrade rsgan.")
    state = RunState(**saved["state"])
    if changed := [key for key, value in request.items() if state.request.get(key) != value]:
        raise OptionError(
            f"This run was started with other values of: {', '.join(changed)}. "
            "Repeat its command with --resume, or train into a new folder."
        )
    trainer.load_state_dict(saved["trainer"])
    if trainer.device.type == "cuda":
        torch.cuda.set_rng_state(saved["random"], trainer.device)
    else:
        torch.set_rng_state(saved["random"])
    return state
