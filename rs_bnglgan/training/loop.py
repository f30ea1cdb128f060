"""The training loop: steps until the budget is spent, with logs and checkpoints on the way."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from ..errors import TrainingError
from ..progress import Progress
from .checkpoint import RunState
from .step import Trainer

_LOG_STEPS = 100
_SAVE_SECONDS = 120


@dataclass(frozen=True)
class Budget:
    """A run ends when either limit is reached."""

    seconds: float = math.inf
    steps: float = math.inf


def run_loop(
    trainer: Trainer, state: RunState, budget: Budget, save: Callable[[], None], progress: Progress
) -> None:
    """Train to the end of ``budget``. Ctrl-C or SIGTERM finishes the step, saves, and raises."""
    started, last_save = time.monotonic() - state.seconds, state.seconds
    rows: list[torch.Tensor] = []

    def done() -> float:
        return min(1.0, max(state.seconds / budget.seconds, trainer.steps / budget.steps))

    with _deferred_stop() as stop:
        while done() < 1:
            terms = trainer.step(done())
            rows.append(torch.stack(list(terms.values())))
            state.seconds = time.monotonic() - started
            stopping = bool(stop)
            saving = stopping or done() >= 1 or state.seconds - last_save >= _SAVE_SECONDS
            if saving or len(rows) >= _LOG_STEPS:
                means = dict(zip(terms, torch.stack(rows).mean(dim=0).tolist(), strict=True))
                rows.clear()
                if not all(map(math.isfinite, means.values())):
                    raise TrainingError(
                        f"The losses are not finite at step {trainer.steps}, and the last "
                        "checkpoint was left as it is. Try a lower recipe.learning_rate."
                    )
                state.history.append({"step": trainer.steps, "seconds": state.seconds, **means})
            if saving:
                save()
                last_save = state.seconds
            if stopping:
                break
            progress(done(), f"Training, step {trainer.steps}")


@contextmanager
def _deferred_stop() -> Iterator[list[int]]:
    """Collect SIGINT and SIGTERM, and deliver the first on the way out."""
    received: list[int] = []
    on_main = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if on_main else ())
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
        raise KeyboardInterrupt  # The handler let it pass, but the run is unfinished.
