"""The files of an ablation, and what lets a later call keep the work of an earlier one."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from ..errors import OptionError, OutputError
from ..files import write_whole
from ..models.card import Variant
from ..training.folder import RunFolder


def read_json(path: Path) -> object:
    """None for a file that is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def as_read(content: object) -> object:
    """``content`` as it comes back from a JSON file."""
    return json.loads(json.dumps(content))


@dataclass(frozen=True)
class AblationFolder:
    path: Path

    @property
    def plan(self) -> Path:
        return self.path / "plan.json"

    @property
    def results(self) -> dict[str, Path]:
        return {kind: self.path / f"ablation.{kind}" for kind in ("csv", "md", "json", "png")}

    def run(self, variant: Variant, seed: int) -> RunFolder:
        return RunFolder(self.path / f"{variant}-seed{seed}")

    def check(self, *, resume: bool, overwrite: bool) -> None:
        if resume and overwrite:
            raise OptionError("Give --resume or --overwrite, not both.")
        if (found := self._earlier_files()) and not overwrite:
            if not self.plan.is_file():
                raise OutputError(f"{found[0]} exists. Add --overwrite to replace it.")
            if not resume:
                raise OutputError(
                    f"{self.path} holds an ablation. Add --resume to go on with it, or "
                    "--overwrite to replace it."
                )

    def begin(self, plan: Mapping[str, object], *, overwrite: bool) -> None:
        """Runs of two plans never meet in one table, even if this call is killed."""
        if overwrite:
            for path in self._earlier_files():
                path.unlink()
        elif self.plan.exists():
            saved = read_json(self.plan)
            saved = saved if isinstance(saved, dict) else {}
            if changed := [key for key, value in plan.items() if saved.get(key) != as_read(value)]:
                raise OptionError(
                    f"The ablation in {self.path} differs in {', '.join(changed)}, so its runs "
                    "would not compare. Give the same options, another --out, or --overwrite."
                )
        write_whole(self.plan, json.dumps(plan, indent=2).encode())

    def _earlier_files(self) -> list[Path]:
        runs = [
            RunFolder(path)
            for variant in get_args(Variant)
            for path in self.path.glob(f"{variant}-seed*")
            if re.fullmatch(rf"{variant}-seed(0|[1-9]\d*)", path.name)
        ]
        files = [path for run in runs for path in run.files()]
        return [path for path in (*files, *self.results.values(), self.plan) if path.is_file()]
