"""The model card: the contract and the history that a model file carries."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from ..networks import CODE_SIZE

FORMAT_VERSION = 1
MAX_BANDS = 256

Variant = Literal["baseline", "npil", "dgnrl", "full"]
_Width = Annotated[int, Field(ge=1, le=1024)]
_Depth = Annotated[int, Field(ge=1, le=8)]


class Record(BaseModel):
    """A frozen record that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Bands(Record):
    """One side of a model. The networks see each band as ``(value - centre) / spread``."""

    names: tuple[str, ...] = Field(min_length=1, max_length=MAX_BANDS)
    dtype: Literal["uint8", "uint16", "int16", "float32"]
    centre: tuple[float, ...]
    spread: tuple[PositiveFloat, ...]

    @model_validator(mode="after")
    def _one_value_a_band(self) -> Self:
        if not len(self.names) == len(self.centre) == len(self.spread):
            raise ValueError("names, centre and spread differ in length")
        return self

    @property
    def is_picture(self) -> bool:
        return self.names == ("red", "green", "blue") and self.dtype == "uint8"

    def standardise(self, values: NDArray[Any]) -> NDArray[np.float32]:
        result: NDArray[np.float32] = np.subtract(values, _per_band(self.centre), dtype=np.float32)
        result /= _per_band(self.spread)
        return result

    def restore(self, standardised: NDArray[np.float32]) -> NDArray[np.float32]:
        return standardised * _per_band(self.spread) + _per_band(self.centre)


def _per_band(values: tuple[float, ...]) -> NDArray[np.float32]:
    return np.array(values, np.float32)[:, None, None]


class Architecture(Record):
    """The generator's size. Encoder widths run fine to coarse, the decoder's coarse to fine."""

    encoder_widths: tuple[_Width, _Width, _Width, _Width]
    decoder_widths: tuple[_Width, _Width, _Width, _Width]
    decoder_depths: tuple[_Depth, _Depth, _Depth, _Depth]


class Geometry(Record):
    """What a caller must know to tile the generator without loading torch."""

    halo: int = Field(ge=0, le=512)
    stride: int = Field(ge=1, le=64)
    noise_bands: int = Field(ge=1, le=4096)
    layout_bands: int = Field(ge=0, le=4096)


class Training(Record):
    """How the model was made. ``losses`` are means over the last steps."""

    data: str
    terms: str
    pairs: int
    command: str
    steps: int
    minutes: float
    hardware: str
    losses: dict[str, float]


class Scores(Record):
    """Measured quality, and how it was measured."""

    protocol: str
    values: dict[str, float]


class Profile(Record):
    """The part of a card that is chosen, not learnt. It may change without training again.

    Codes are drawn with a deviation of ``style_spread``, z_t around ``style_centre``. The noise
    of the coarsest level is narrowed to ``layout_spread`` of what training saw.
    """

    name: str
    description: str
    pixel_size: PositiveFloat | None = None
    style_centre: tuple[float, ...] = Field(
        (0.0,) * CODE_SIZE, min_length=CODE_SIZE, max_length=CODE_SIZE
    )
    style_spread: float = Field(ge=0, le=10)
    layout_spread: float = Field(ge=0, le=1)


class Card(Profile):
    """Everything about a model except its weights."""

    format_version: int = FORMAT_VERSION
    variant: Variant
    source: Bands
    target: Bands
    architecture: Architecture
    geometry: Geometry
    training: Training
    scores: Scores | None = None


def has_npil(variant: Variant) -> bool:
    return variant in ("npil", "full")


def has_dgnrl(variant: Variant) -> bool:
    return variant in ("dgnrl", "full")
