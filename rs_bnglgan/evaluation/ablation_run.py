"""One run of an ablation: train, then score, skipping whichever is done."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..files import write_whole
from ..models.archive import Model, load_model
from ..models.card import Variant
from ..progress import Progress
from ..training.folder import RunFolder
from ..training.train import train
from .ablation_folder import as_read, read_json
from .evaluate import SCORES, evaluate
from .options import Scoring
from .results import Evaluation

_TRAINING_SHARE = 0.95


@dataclass(frozen=True)
class Trial:
    """``pairs`` are keywords of both ``train`` and ``evaluate``; ``training``, of ``train`` alone.

    ``yardstick`` is all but the model that the scores depend on. They are kept while it holds.
    """

    variant: Variant
    seed: int
    folder: RunFolder
    pairs: Mapping[str, Any]
    training: Mapping[str, Any]
    scoring: Scoring
    yardstick: Mapping[str, object]

    def __call__(self, progress: Progress) -> None:
        if not self.folder.model.is_file():
            resume = self.folder.checkpoint.is_file()
            train(
                out=self.folder.path,
                variant=self.variant,
                seed=self.seed,
                device=self.scoring.device,
                resume=resume,
                overwrite=not resume,
                progress=lambda done, activity: progress(_share(done, activity), activity),
                **self.pairs,
                **self.training,
            )
        model = self.model()
        stamp, wanted = self._scores / "scored.json", {"model": model.sha256, **self.yardstick}
        if read_json(stamp) != as_read(wanted) or read_json(self._scores / SCORES) is None:
            stamp.unlink(missing_ok=True)
            evaluate(
                model,
                out=self._scores,
                overwrite=True,
                progress=lambda done, activity: progress(
                    _TRAINING_SHARE + done * (1 - _TRAINING_SHARE), activity
                ),
                **self.pairs,
                **asdict(self.scoring),
            )
            write_whole(stamp, json.dumps(wanted, indent=2).encode())

    def model(self) -> Model:
        """The last step's, not the best by validation: that would choose on the scored pairs."""
        return load_model(self.folder.model)

    def evaluation(self) -> Evaluation:
        return Evaluation.model_validate(read_json(self._scores / SCORES))

    @property
    def _scores(self) -> Path:
        return self.folder.path / "evaluation"


def _share(done: float, activity: str) -> float:
    """Reading and measuring the pairs each count to 1 on their own, before the training does."""
    return _TRAINING_SHARE * done if activity.startswith(("Training", "Writing")) else 0
