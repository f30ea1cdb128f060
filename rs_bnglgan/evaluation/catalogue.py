"""The metrics that there are, and which of them suit a job."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import OptionError
from ..models.bands import Bands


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


@dataclass(frozen=True)
class Means:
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
