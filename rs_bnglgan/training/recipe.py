"""The numbers that steer a training step. Plain dataclasses, so the step needs only torch."""

from dataclasses import dataclass
from typing import Literal

from ..networks.generator import STRIDE

Flips = Literal["none", "mirror", "all"]


@dataclass(frozen=True)
class Weights:
    """What each term counts for in the generator's objective (Eq. 9)."""

    prior: float
    draft: float
    code: float
    final: float
    pixel: float
    tone: float
    feature: float
    chroma: float = 0


@dataclass(frozen=True)
class Backbone:
    """A pretrained timm network and the feature maps that get a discriminator head."""

    name: str
    layers: tuple[int, ...]


@dataclass(frozen=True)
class Recipe:
    """Batch shape, optimiser settings and discriminators."""

    crop: int
    batch: int
    draft_share: float
    learning_rate: float
    betas: tuple[float, float]
    code_floor: float
    rarity: float
    source_jitter: float
    patch_width: int
    backbones: tuple[Backbone, ...]
    weights: Weights
    flips: Flips = "none"
    mixed_precision: bool = True
    recolouring: float = 0
    norm_steps: int | None = None

    @property
    def drafts(self) -> int:
        """How many crops of a batch also get a draft."""
        return max(1, round(self.draft_share * self.batch))

    @property
    def adversarial(self) -> bool:
        return self.weights.final > 0 or self.weights.draft > 0

    @property
    def drawn_size(self) -> int:
        """The side that is generated. The discriminators see ``crop`` of it, at any offset."""
        return self.crop + -self.crop % STRIDE + STRIDE * self.adversarial
