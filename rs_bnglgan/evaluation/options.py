"""What evaluate, ablate and segmenter take from their callers, checked before any work."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..errors import OptionError
from ..inference.runtimes import check_device, check_precision
from ..pairs.matching import Name
from .catalogue import parse_metrics

DEFAULT_TILE = 640
MIN_TILE, MAX_TILE = 64, 2048


def _optional_path(name: Name | None) -> Path | None:
    return None if name is None else Path(name)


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
