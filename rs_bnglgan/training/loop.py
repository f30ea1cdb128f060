"""The training loop: steps until the budget is spent, with logs and checkpoints on the way."""

import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from ..errors import TrainingError
from ..pairs.cache import Crops
from ..progress import Progress
from .checkpoint import RunState
from .distributed import ProcessGroup
from .step import Trainer

_LOG_STEPS = 100
_SAVE_SECONDS = 120
_MOST_SKIPPED = 20
_STEPS_AHEAD = 4

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Budget:
    """A run ends when either limit is reached."""

    seconds: float = math.inf
    steps: float = math.inf

    def spent(self, seconds: float, steps: int) -> float:
        return min(1.0, max(seconds / self.seconds, steps / self.steps))


@dataclass
class Loop:
    trainer: Trainer
    state: RunState
    group: ProcessGroup
    seed: int

    def run(
        self, batches: Iterator[Crops], budget: Budget, save: Callable[[], None], progress: Progress
    ) -> None:
        """Train to the end of ``budget``. Ctrl-C or SIGTERM ends the step, saves, and raises."""
        trainer, state = self.trainer, self.state
        started, last_save = time.monotonic() - state.seconds, state.seconds
        interval = min(_SAVE_SECONDS, max(20, budget.seconds / 4))
        rows: list[torch.Tensor] = []
        stopping = False
        with _deferred_stop() as stop:
            while not stopping and (done := budget.spent(state.seconds, trainer.steps)) < 1:
                progress(done, f"Training, step {trainer.steps}")
                terms = self._step(batches, done)
                rows.append(torch.stack(list(terms.values())))
                if len(rows) % _STEPS_AHEAD == 0:
                    rows[-1].cpu()  # Waits for a GPU, so that the clock is that of the work done.
                state.seconds, stops = self.group.maximum(time.monotonic() - started, len(stop))
                stopping = bool(stops)
                finished = budget.spent(state.seconds, trainer.steps) >= 1
                saving = stopping or finished or state.seconds - last_save >= interval
                if saving or len(rows) >= _LOG_STEPS:
                    self._record(list(terms), torch.stack(rows).cpu())
                    rows.clear()
                if saving:
                    save()
                    last_save = state.seconds
        if stopping:  # The signal went to another process of the group, or its handler let it pass.
            raise KeyboardInterrupt
        _log.debug("Waited %.1f s of %.1f s for data", state.waited, state.seconds)

    def _step(self, batches: Iterator[Crops], done: float) -> dict[str, torch.Tensor]:
        asked = time.monotonic()
        crops = next(batches)
        self.state.waited += time.monotonic() - asked
        # Seeding each step leaves no random state to save, on any number of processes.
        key = np.random.SeedSequence([self.seed, self.group.rank, self.trainer.steps])
        torch.manual_seed(int(key.generate_state(1, np.uint64)[0]))
        return self.trainer.step(crops, done)

    def _record(self, names: list[str], rows: torch.Tensor) -> None:
        """Add the mean of the steps that were taken to the history."""
        skipped = rows[:, names.index("skipped")] > 0
        if skipped.all() and len(rows) >= min(_MOST_SKIPPED, self.trainer.steps):
            raise TrainingError(
                f"The losses were not finite in the {len(rows)} steps up to {self.trainer.steps}, "
                "and the last checkpoint was left as it is. Try a lower recipe.learning_rate."
            )
        means = dict(zip(names, rows[~skipped].nanmean(dim=0).nan_to_num().tolist(), strict=True))
        row = {"step": self.trainer.steps, "seconds": self.state.seconds}
        self.state.history.append(row | means | {"skipped": int(skipped.sum())})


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
