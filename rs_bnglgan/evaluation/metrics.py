"""The metrics that there are, how they are asked for, and the records that hold their scores.

An evaluation's JSON is those records.
"""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from ..errors import OptionError
from ..files import Name
from ..inference.runtimes import check_device, check_precision
from ..models.bands import Bands
from ..models.record import Record

DEFAULT_TILE = 640
MIN_TILE, MAX_TILE = 64, 2048
Table = dict[str, dict[str, float]]
"""Figures by row, then by column."""


class Metric(NamedTuple):
    label: str
    higher_is_better: bool
    decimals: int


METRICS = {
    "fid": Metric("FID", False, 1),
    "fid-published": Metric("FID (published weights)", False, 1),
    "kid": Metric("KID", False, 4),
    "fd-dino": Metric("FD-DINO", False, 1),
    "lpips": Metric("LPIPS", False, 3),
    "psnr": Metric("PSNR", True, 2),
    "ssim": Metric("SSIM", True, 3),
    "error": Metric("Mean error", False, 2),
    "spectral-angle": Metric("Spectral angle", False, 2),
    "diversity": Metric("Diversity", True, 2),
    "diversity-lpips": Metric("Diversity (LPIPS)", True, 3),
    "miou": Metric("mIoU", True, 3),
    "class-accuracy": Metric("Class accuracy", True, 3),
    "pixel-accuracy": Metric("Pixel accuracy", True, 3),
}
OF_SETS = ("fid", "fid-published", "kid", "fd-dino")
OF_LPIPS = ("lpips", "diversity-lpips")
OF_VERSIONS = ("diversity", "diversity-lpips")
OF_CLASSES = ("miou", "class-accuracy", "pixel-accuracy")
BASELINES = {"mean": "the mean picture", "linear": "the linear fit", "real": "real against real"}


@dataclass(frozen=True)
class ScoringOptions:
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


@dataclass(frozen=True)
class MetricContext:
    """What a job has to measure with."""

    target: Bands
    model: bool
    segmenter: bool = False
    published_weights: bool = False
    paired: bool = True

    def choose(self, asked: tuple[str, ...] | None) -> tuple[str, ...]:
        """The metrics asked for, if all can be had; by default, all that suit the target."""
        for name in asked or ():
            if obstacle := self._obstacle(name):
                raise OptionError(f"Cannot measure {name}: {obstacle}")
        unsuited = ("spectral-angle",) if self.target.is_picture else OF_SETS + OF_LPIPS
        return asked or tuple(n for n in METRICS if n not in unsuited and not self._obstacle(n))

    def _obstacle(self, name: str) -> str | None:
        if not self.paired and name not in OF_SETS:
            return "it compares pairs, and the folders share no name or ground."
        if self.target.classes and name not in (*OF_CLASSES, "diversity"):
            return f"the targets are classes. Use {', '.join(OF_CLASSES)}."
        if name in OF_CLASSES and not (self.target.classes or self.segmenter):
            return "it needs --model and --segmenter. rsgan segmenter trains one on real pairs."
        if name in OF_VERSIONS and not self.model:
            return "it needs --model, to make two versions of a tile."
        if name == "spectral-angle" and len(self.target.names) < 2:
            return "the targets have only one band."
        if name == "fid-published" and not self.published_weights:
            return "it needs --fid-weights, the Inception file of pytorch-fid or torch-fidelity."
        return None


def parse_metrics(asked: str | Iterable[str] | None) -> tuple[str, ...] | None:
    """Names, or one text of them with commas between, in the catalogue's order."""
    if asked is None:
        return None
    words = asked.split(",") if isinstance(asked, str) else asked
    names = {word.strip().lower().replace("_", "-") for word in words} - {""}
    choices = f"Choose from {', '.join(METRICS)}."
    if not names:
        raise OptionError(f"--metrics names no metric. {choices}")
    for name in sorted(names - METRICS.keys()):
        near = "".join(f" Is it {each}?" for each in difflib.get_close_matches(name, METRICS, 1))
        raise OptionError(f"There is no metric {name}.{near} {choices}")
    return tuple(name for name in METRICS if name in names)


class Score(Record):
    """One figure, and the same for each baseline that it has.

    Attributes:
        mean: For the targets' mean colour, or their commonest class, at every pixel.
        linear: For a linear fit from each pixel of the source to that of the target.
        real: For real pictures of other ground; with a segmenter, for those of the same ground.
        halved: For a metric of sets, ``real`` compares one half of the tiles with the other.
            This is the figure to set beside it: that of the first half's generated pictures.
    """

    value: float
    tiles: int
    size: str
    method: str
    mean: float | None = None
    linear: float | None = None
    real: float | None = None
    halved: float | None = None

    def beside(self, baseline: str) -> float | None:
        return {"mean": self.mean, "linear": self.linear, "real": self.real}[baseline]

    @classmethod
    def over(
        cls, shapes: Iterable[tuple[int, int]], value: float, method: str, real: float | None = None
    ) -> Self:
        """The score of tiles of these shapes."""
        sides = [side for shape in shapes for side in shape]
        size = " to ".join(map(str, sorted({min(sides), max(sides)})))
        return cls(value=value, tiles=len(sides) // 2, size=f"{size} px", method=method, real=real)


class TileScores(Record):
    """``box`` is top, left, bottom and right, in pixels of the pair's grid."""

    name: str
    box: tuple[int, int, int, int]
    values: dict[str, float]


class Evaluation(Record):
    """Scores by metric, and what they were measured on.

    Attributes:
        subject: The model's name, or the folder of generated pictures.
        data: The real pictures, and which part of them was scored.
        verdict: A sentence on which baselines are beaten.
        bands: The error of each band.
        classes: The scores of each class.
        notes: What was left out, and what to keep in mind.
    """

    subject: str
    model_sha256: str | None = None
    data: str
    seed: int | None = None
    precision: str | None = None
    device: str
    seconds: float
    scores: dict[str, Score]
    verdict: str = ""
    bands: Table = {}  # noqa: RUF012  (pydantic copies defaults)
    classes: Table = {}  # noqa: RUF012
    notes: tuple[str, ...] = ()
    tiles: tuple[TileScores, ...] = ()

    @property
    def baseline_columns(self) -> dict[str, dict[str, str]]:
        """Under the heading of each baseline that there is, each metric's figure as text."""
        columns = {
            words.removeprefix("the ").capitalize(): {
                name: "" if (value := score.beside(baseline)) is None else shown(name, value)
                for name, score in self.scores.items()
            }
            for baseline, words in BASELINES.items()
        }
        return {heading: column for heading, column in columns.items() if any(column.values())}

    def as_json(self) -> str:
        return self.model_dump_json(indent=2, exclude_none=True)


def shown(metric: str, value: float) -> str:
    """A value to its metric's decimals. Small errors, as of reflectance, get more."""
    decimals = METRICS[metric].decimals
    if metric in ("error", "diversity") and 0 < abs(value) < 1:
        return f"{value:.3g}"
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def _optional_path(name: Name | None) -> Path | None:
    return None if name is None else Path(name)
