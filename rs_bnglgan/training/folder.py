"""The files of a run folder."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import OptionError, OutputError
from ..files import scratch_beside


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def model(self) -> Path:
        return self.path / "model.rsgan"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def losses(self) -> Path:
        return self.path / "losses.csv"

    def preview(self, step: int) -> Path:
        return self.path / "previews" / f"step-{step:07d}.png"

    def check(self, *, resume: bool, overwrite: bool) -> None:
        """Refuse to lose an earlier run, or to resume one that is not there."""
        if resume and overwrite:
            raise OptionError("Give --resume or --overwrite, not both.")
        if resume and not self.checkpoint.is_file():
            raise OptionError(f"There is no run to resume: {self.checkpoint} is missing.")
        found = [path for path in (self.model, self.checkpoint, self.losses) if path.exists()]
        if found and not (resume or overwrite):
            raise OutputError(
                f"{found[0]} exists. Add --resume to go on with that run, or --overwrite to "
                "replace it."
            )

    def prove_writable(self) -> None:
        with scratch_beside(self.model):
            pass

    def clear_previews(self) -> None:
        for preview in self.path.glob("previews/step-*.png"):
            preview.unlink()
