"""The model card: the contract and the history that a model file carries."""

from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from ..cartography.kinds import KINDS, TRAITS, kin
from ..cartography.style import channels
from ..networks import CODE_SIZE
from .bands import Bands, kind_bands
from .record import Record

FORMAT_VERSION = 3
NOT_STATED = "not stated"
Variant = Literal["baseline", "npil", "dgnrl", "full"]

_Width = Annotated[int, Field(ge=1, le=1024)]
_Depth = Annotated[int, Field(ge=1, le=8)]
_Step = Annotated[int, Field(ge=-1, le=1)]
_Traits = Annotated[str, Field(pattern=rf"^[0-8]{{{len(TRAITS)}}}$")]
_Colour = Annotated[str, Field(pattern=r"^#[0-9a-f]{6}$")]
_Colours = Annotated[tuple[_Colour, ...], Field(min_length=1)]


class Architecture(Record):
    """The generator's size. Encoder widths run fine to coarse, the decoder's coarse to fine.

    A ``detail_width`` above 0 replaces the U-Net with a shallow network at full resolution.
    ``smp_encoder`` replaces it with that library's, of which ``decoder_widths`` sets the size.
    """

    encoder_widths: tuple[_Width, _Width, _Width, _Width]
    decoder_widths: tuple[_Width, _Width, _Width, _Width]
    decoder_depths: tuple[_Depth, _Depth, _Depth, _Depth]
    detail_width: int = Field(0, ge=0, le=256)
    smp_encoder: str | None = Field(None, pattern=r"^[\w.-]+$")


class Geometry(Record):
    """What a caller must know to tile the generator without loading torch."""

    halo: int = Field(ge=0, le=512)
    stride: int = Field(ge=1, le=64)
    noise_bands: int = Field(ge=1, le=4096)
    layout_bands: int = Field(ge=0, le=4096)
    feathered: bool = False


class Training(Record):
    """How the model was made. ``losses`` are means over the last steps.

    ``fingerprint`` identifies the pairs, so that their validation ground can be found again.
    ``credit`` is the line that the data's licence asks for beside a picture.
    """

    data: str
    terms: str
    pairs: int
    command: str
    steps: int
    minutes: float
    hardware: str
    losses: dict[str, float]
    fingerprint: str | None = None
    source_side: Literal["left", "right"] | None = None
    validation: Literal["held out", "val folder"] | None = None
    credit: str | None = None

    @property
    def credit_line(self) -> str | None:
        """With no ``credit``, the data and its terms, as far as they are stated."""
        if self.credit or self.data == NOT_STATED:
            return self.credit
        terms = "" if self.terms == NOT_STATED else f". {self.terms}"
        return f"Made by a model that learnt from {self.data}{terms}"


class Scores(Record):
    """Measured quality, and how it was measured."""

    protocol: str
    values: dict[str, float]


class Palette(Record):
    """``traits`` holds only the kinds that the model learnt. Each other borrows from its kin.

    An object of a kind takes one of that kind's ``colours``. The model paints roofs about
    ``roof_offset`` pixels down and across from their outlines, so it is given them that far back.
    """

    traits: dict[str, _Traits]
    colours: dict[str, _Colours]
    roof_offset: tuple[_Step, _Step] = (0, 0)

    @model_validator(mode="after")
    def _knows_the_ground(self) -> Self:
        if "ground" not in self.traits:
            raise ValueError("traits must have ground")
        return self

    @property
    def borrowed(self) -> dict[str, str]:
        """Each kind that the model did not learn, and the one that stands in for it."""
        unknown = (kind.name for kind in KINDS if kind.name not in self.traits)
        return {name: next(filter(self.traits.__contains__, kin(name))) for name in unknown}

    @cached_property
    def trait_table(self) -> NDArray[np.uint8]:
        """A row of digits for each of ``KINDS``."""
        borrowed = self.borrowed
        rows = (self.traits[borrowed.get(kind.name, kind.name)] for kind in KINDS)
        return np.array([list(map(int, row)) for row in rows], np.uint8)

    @cached_property
    def colour_tables(self) -> list[NDArray[np.float64]]:
        """Rows of RGB for each of ``KINDS``."""
        listed = (self.colours.get(kind.name, (kind.colour,)) for kind in KINDS)
        return [np.array(list(map(channels, colours)), np.float64) for colours in listed]


class Profile(Record):
    """The part of a card that is chosen, not learnt. It may change without training again.

    Codes are drawn with a deviation of ``style_spread``, z_t around ``style_centre``. The noise
    of the coarsest level is narrowed to ``layout_spread`` of what training saw. ``street_map``
    says that the sources were street maps in rsgan's own style, into which others are repainted.
    A model of kinds may work at a ``coarse_pixel_size`` as well.
    """

    name: str
    description: str
    pixel_size: PositiveFloat | None = None
    coarse_pixel_size: PositiveFloat | None = None
    street_map: bool = False
    style_centre: tuple[float, ...] = Field(
        (0.0,) * CODE_SIZE, min_length=CODE_SIZE, max_length=CODE_SIZE
    )
    style_spread: float = Field(ge=0, le=10)
    layout_spread: float = Field(ge=0, le=1)


class Card(Profile):
    """Everything about a model except its weights.

    A model trained on vectors carries its ``mapping``, as TOML, so that others are drawn alike.
    One with a ``palette`` is a model of kinds: its ``source`` is turned into the kind raster first.
    """

    format_version: int = FORMAT_VERSION
    variant: Variant
    mapping: str | None = None
    source: Bands
    target: Bands
    architecture: Architecture
    geometry: Geometry
    training: Training
    scores: Scores | None = None
    palette: Palette | None = None

    @property
    def generator_input(self) -> Bands:
        return kind_bands() if self.palette else self.source


def has_npil(variant: Variant) -> bool:
    return variant in ("npil", "full")


def has_dgnrl(variant: Variant) -> bool:
    return variant in ("dgnrl", "full")
