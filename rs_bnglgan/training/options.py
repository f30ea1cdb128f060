"""What a training run is asked to do, checked before any file is read."""

import math
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from ..errors import OptionError, check_seed
from ..models.archive import Model
from ..models.card import Variant
from ..pairs.spec import PairSpec, last_part


def check_training_device(name: str) -> None:
    if name.partition(":")[0] not in ("auto", "cpu", "cuda"):
        raise OptionError(f"Training runs on auto, cpu, cuda or cuda:N, not {name}.")


@dataclass(frozen=True)
class TrainingOptions:
    """None means that the preset, the data or the ``parent`` model decides."""

    pairs: PairSpec
    preset: str | None = None
    config: Path | None = None
    minutes: float | None = None
    epochs: float | None = None
    steps: int | None = None
    variant: Variant | None = None
    parent: Model | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        lengths = {"minutes": self.minutes, "epochs": self.epochs, "steps": self.steps}
        given = {unit: length for unit, length in lengths.items() if length is not None}
        if len(given) > 1:
            raise OptionError("Give {}, not both.".format(" or ".join(f"--{u}" for u in given)))
        for unit, length in given.items():
            if not 0 < length < math.inf:
                raise OptionError(f"--{unit} must be above 0, not {length:g}.")
        if self.variant not in (None, *get_args(Variant)):
            variants = ", ".join(get_args(Variant))
            raise OptionError(f"There is no variant {self.variant}. Use {variants}.")
        check_seed(self.seed)

    def command(self, preset: str, variant: Variant, out: Path) -> str:
        """The command that repeats the run, with only the last part of each path."""
        pairs = self.pairs
        paths = [
            ("config", self.config),
            ("data", pairs.data),
            *(("source", name) for name in pairs.source),
            ("target", pairs.target),
            ("mapping", pairs.mapping),
            ("aoi", pairs.aoi),
            ("from", self.parent.path if self.parent else None),
        ]
        options: list[tuple[str, object]] = [("preset", preset)]
        options += [(name, last_part(path)) for name, path in paths if path is not None]
        for role, side in pairs.choices.items():
            options.append((f"{role}-bands", side.numbers and ",".join(map(str, side.numbers))))
            options.append((f"{role}-kind", None if side.kind == "auto" else side.kind))
            options.append(
                (f"{role}-nodata", None if side.nodata is None else f"{side.nodata:.12g}")
            )
        options += [("source-side", pairs.source_side), ("steps", self.steps)]
        options += [
            (u, f"{n:g}") for u, n in (("minutes", self.minutes), ("epochs", self.epochs)) if n
        ]
        options += [("variant", variant), ("seed", self.seed), ("out", last_part(out))]
        words = (
            word for name, value in options if value is not None for word in (f"--{name}", value)
        )
        flags = ["--stack"] * pairs.stack + ["--keep-shift"] * pairs.keep_shift
        return shlex.join(["rsgan", "train", *map(str, words), *flags])
