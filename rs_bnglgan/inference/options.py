"""How a model is run over a scene, as one value that can be sent to another machine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import TypedDict

from ..errors import OptionError, check_seed
from ..models.archive import Model
from ..progress import Progress
from .resolution import check_resolution
from .runtimes import check_device, check_precision, choose_precision
from .style import Style, read_style

MIN_CHIP, MAX_CHIP = 64, 8192
MAX_OVERLAP = 1024


class RunKeywords(TypedDict, total=False):
    """The options that every way of translating takes. ``translate`` describes each."""

    seed: int
    chip: int | None
    overlap: int
    device: str
    precision: str
    bands: Sequence[int] | None
    resolution: str | float
    style: str | PathLike[str] | None


@dataclass(frozen=True)
class Options:
    """Checked as it is made. ``scenes`` is how many the job has, which share the device."""

    seed: int = 0
    chip: int | None = None
    overlap: int = 0
    device: str = "auto"
    bands: tuple[int, ...] | None = None
    resolution: str | float = "auto"
    style: Style | None = None
    samples: int = 1
    scenes: int = 1
    precision: str = "auto"

    def __post_init__(self) -> None:
        check_seed(self.seed)
        check_device(self.device)
        check_precision(self.precision, self.device)
        object.__setattr__(self, "resolution", check_resolution(self.resolution))
        if self.chip is not None and not MIN_CHIP <= self.chip <= MAX_CHIP:
            raise OptionError(f"--chip must be from {MIN_CHIP} to {MAX_CHIP} px, not {self.chip}.")
        if not 0 <= self.overlap <= MAX_OVERLAP:
            raise OptionError(f"--overlap must be from 0 to {MAX_OVERLAP} px, not {self.overlap}.")


def options_from(
    model: Model, given: RunKeywords, known: type, progress: Progress, samples: int = 1
) -> Options:
    """``known`` is the ``TypedDict`` of all keywords that the caller takes."""
    if unknown := sorted(given.keys() - known.__annotations__.keys()):
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    bands, style = given.get("bands"), given.get("style")
    options = Options(
        given.get("seed", 0),
        given.get("chip"),
        given.get("overlap", 0),
        given.get("device", "auto"),
        None if bands is None else tuple(bands),
        given.get("resolution", "auto"),
        None if style is None else read_style(style, model, progress),
        samples,
        precision=given.get("precision", "auto"),
    )
    return replace(options, precision=choose_precision(model, options.precision, options.device))
