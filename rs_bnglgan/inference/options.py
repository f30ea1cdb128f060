"""How a model is run over a scene, as one value that can be sent to another machine."""

from dataclasses import dataclass

from ..errors import OptionError, check_seed
from .resolution import check_resolution
from .runtimes import check_device

MIN_CHIP, MAX_CHIP = 64, 8192
MAX_OVERLAP = 1024


@dataclass(frozen=True)
class Options:
    """Checked as it is made. ``rs_bnglgan.translate`` describes each."""

    seed: int = 0
    chip: int | None = None
    overlap: int = 0
    device: str = "auto"
    bands: tuple[int, ...] | None = None
    resolution: str | float = "auto"

    def __post_init__(self) -> None:
        check_seed(self.seed)
        check_device(self.device)
        object.__setattr__(self, "resolution", check_resolution(self.resolution))
        if self.chip is not None and not MIN_CHIP <= self.chip <= MAX_CHIP:
            raise OptionError(f"--chip must be from {MIN_CHIP} to {MAX_CHIP} px, not {self.chip}.")
        if not 0 <= self.overlap <= MAX_OVERLAP:
            raise OptionError(f"--overlap must be from 0 to {MAX_OVERLAP} px, not {self.overlap}.")
