"""The files of a run folder."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import OptionError, OutputError
from ..files import check_replaceable, remove, scratch_beside, sweep_beside, unless_in_use
from ..pairs.pair import RUN_CURVES, RUN_SAMPLES, is_run_preview

EVENTS_SUFFIX = ".rsgan"
"""It tells a run's TensorBoard files from those of other programs."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def model(self) -> Path:
        return self.path / "model.rsgan"

    @property
    def best(self) -> Path:
        return self.path / "best.rsgan"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def losses(self) -> Path:
        return self.path / "losses.csv"

    @property
    def curves(self) -> Path:
        return self.path / RUN_CURVES

    @property
    def events(self) -> Path:
        return self.path / "tensorboard"

    @property
    def samples(self) -> Path:
        return self.path / RUN_SAMPLES

    def preview(self, step: int) -> Path:
        return self.path / "previews" / f"step-{step:07d}.png"

    def files(self) -> list[Path]:
        """Those that are there, of all that a run writes. No other file is ever deleted."""
        named = self.model, self.best, self.checkpoint, self.losses, self.curves
        return [
            *filter(Path.exists, named),
            *filter(is_run_preview, sorted(self.path.glob("previews/*"))),
            *sorted(self.events.glob(f"events.out.tfevents.*{EVENTS_SUFFIX}")),
        ]

    def check(self, *, resume: bool, overwrite: bool) -> None:
        """Refuse to lose an earlier run, or to resume one that is not there."""
        if resume and overwrite:
            raise OptionError("Give --resume or --overwrite, not both.")
        if resume and not self.checkpoint.is_file():
            raise OptionError(f"There is no run to resume: {self.checkpoint} is missing.")
        if (found := self.files()) and not (resume or overwrite):
            raise OutputError(
                f"{found[0]} exists. Add --resume to go on with that run, or --overwrite to "
                "replace it."
            )
        for path in found if overwrite else (self.model, self.best, self.checkpoint):
            check_replaceable(path)

    def check_spares(self, model: Path) -> None:
        if any(path.exists() and path.samefile(model) for path in (self.model, self.best)):
            raise OutputError(f"This run would replace {model}. Fine-tune into another folder.")

    def prepare(self) -> None:
        """Prove that the folder can be written, and drop what a killed run left unfinished."""
        with scratch_beside(self.model):
            pass
        sweep_beside([self.model, self.best, self.checkpoint, self.losses, self.curves])

    def clear_earlier_run(self) -> None:
        """Left beside a new checkpoint, its models and logs would pass for the new run's."""
        for path in self.files():
            if path != self.checkpoint:
                with unless_in_use():
                    remove(path)
