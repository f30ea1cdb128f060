"""What a Grad-CAM explains, and through which layer. It is checked without loading torch."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ..errors import OptionError, needs_extra
from ..models.card import Card
from ..translation.tags import leaf

if TYPE_CHECKING:
    from ..geo.area import Area

LAST = "last"


@dataclass(frozen=True)
class Focus:
    """The score is the PatchGAN's, unless ``band`` (from 1) or ``class_value`` names another.

    It is averaged over the valid pixels, or over those of them that lie in ``region``.
    """

    layer: str = LAST
    band: int | None = None
    class_value: int | None = None
    region: "Area | None" = None

    @property
    def words(self) -> list[str]:
        """The options that ask for it."""
        region = self.region and leaf(self.region.name)
        options = {"score-band": self.band, "score-class": self.class_value, "region": region}
        chosen = (f"--{key}={value}" for key, value in options.items() if value is not None)
        return [f"--layer={self.layer}", *chosen]


DEFAULT_FOCUS = Focus()


def layer_names(card: Card) -> list[str]:
    """The feature maps on offer, from input to output."""
    other = card.architecture.smp_encoder or card.architecture.detail_width
    parts = ("decoder",) if other else ("encoder", "decoder")
    return [*(f"{part}{level}" for part in parts for level in range(1, 5)), LAST]


def check_gradcam(card: Card, focus: Focus = DEFAULT_FOCUS) -> None:
    """Refuse now what would fail after the work had begun."""
    target = card.target
    if focus.layer not in layer_names(card):
        raise OptionError(
            f"{card.name} has no layer {focus.layer}. Use one of {', '.join(layer_names(card))}."
        )
    classes = ", ".join(map(str, target.classes))
    if focus.band is not None and classes:
        raise OptionError(
            f"{card.name} makes classes, not bands. Give --score-class one of {classes}."
        )
    if focus.class_value is not None and not classes:
        raise OptionError(f"{card.name} makes bands, not classes. Use --score-band.")
    if focus.class_value not in (None, *target.classes):
        raise OptionError(f"--score-class must be one of {classes}, not {focus.class_value}.")
    if focus.band is not None and not 1 <= focus.band <= len(target.names):
        bands = ", ".join(f"{number} ({name})" for number, name in enumerate(target.names, 1))
        raise OptionError(f"--score-band must be one of the output's {bands}, not {focus.band}.")
    with needs_extra("Grad-CAM"):
        for package in ("torch", "safetensors"):
            if not find_spec(package):
                raise ModuleNotFoundError(name=package)
