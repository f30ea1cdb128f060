"""What evaluate, ablate and segmenter take from their callers, checked before any work."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..errors import OptionError
from ..files import is_file, scratch_beside
from ..geo.destination import Destination
from ..inference.runtimes import check_device, check_precision
from ..training.matching import Name
from .catalogue import parse_metrics

DEFAULT_TILE = 640
MIN_TILE, MAX_TILE = 64, 2048


def _optional_path(name: Name | None) -> Path | None:
    return None if name is None else Path(name)


def claim(files: Sequence[Path], overwrite: bool, inputs: Iterable[Name | None]) -> None:
    """Refuse outputs that may not be replaced or cannot be written."""
    protected = [Path(name) for name in inputs if name is not None and is_file(os.fspath(name))]
    for file in files:
        Destination(file, overwrite, protected).check()
    for file in files[:1]:
        with scratch_beside(file):
            pass


@dataclass(frozen=True)
class Scoring:
    """How pictures are scored. ``rs_bnglgan.evaluate`` describes each."""

    metrics: tuple[str, ...] | None
    tile: int
    segmenter: Path | None
    fid_weights: Path | None
    device: str
    precision: str = "auto"

    @classmethod
    def checked(
        cls,
        metrics: str | Iterable[str] | None,
        tile: int,
        segmenter: Name | None,
        fid_weights: Name | None,
        device: str,
        precision: str = "auto",
    ) -> Self:
        check_device(device)
        check_precision(precision, device)
        if not MIN_TILE <= tile <= MAX_TILE:
            raise OptionError(f"--tile must be from {MIN_TILE} to {MAX_TILE} px, not {tile}.")
        files = _optional_path(segmenter), _optional_path(fid_weights)
        return cls(parse_metrics(metrics), tile, *files, device, precision)
