"""One side of a model: its bands, and their values as the networks' channels or as a picture."""

import colorsys
import warnings
from functools import cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from ..errors import RsganWarning
from ..networks import BYTE_CENTRE, BYTE_SPREAD, KIND_PLANES
from ..raster.datasets.names import match_names, real_names
from ..raster.datasets.units import Expected
from ..raster.interface import Values, to_type
from .record import Record

MAX_BANDS = 256
REACH = 32
"""Standardised values are cut off here, so that a stray one cannot swamp its surroundings."""

RGB = ("red", "green", "blue")
DataType = Literal[
    "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64"
]

_GOLDEN_TURN = 0.618
_Byte = Annotated[int, Field(ge=0, le=255)]


class Bands(Record):
    """The networks see each band as ``(value - centre) / spread``, or each class as 0 or 1.

    Attributes:
        classes: The values of a class raster. Its ``centre`` is then the commonest class.
        colours: The colour of each class, if the training data had a colour table.
        limits: The least and greatest value of each band. Output stays within them.
        scales: GDAL's scale and offset of each band, if the training data had any.
        numbers: Which bands these were, counted from 1, in files of ``file_bands`` bands.
        taken_from: The names of those bands, if this is a picture.
        nodata: The value that was declared as nodata for training, if one was.
        zero_is_value: Pixels of zeros were common in training, so they are never a collar.
        by_number: The user chose ``numbers``, whatever those bands are called. It is not stored.
    """

    names: tuple[str, ...] = Field(min_length=1, max_length=MAX_BANDS)
    dtype: DataType
    centre: tuple[float, ...]
    spread: tuple[PositiveFloat, ...]
    classes: tuple[int, ...] = Field(default=(), max_length=MAX_BANDS)
    colours: tuple[tuple[_Byte, _Byte, _Byte], ...] = ()
    limits: tuple[tuple[float, float], ...] = ()
    scales: tuple[tuple[float, float], ...] = ()
    numbers: tuple[PositiveInt, ...] = ()
    file_bands: PositiveInt | None = None
    taken_from: tuple[str, ...] = Field(default=(), max_length=3)
    nodata: float | Literal["nan"] | None = None
    zero_is_value: bool = False
    by_number: bool = Field(default=False, exclude=True)

    @model_validator(mode="after")
    def _one_value_a_band(self) -> Self:
        count = len(self.names)
        optional = {len(self.limits), len(self.scales), len(self.numbers)}
        if not count == len(self.centre) == len(self.spread) or not optional <= {0, count}:
            raise ValueError("names, centre, spread, limits, scales and numbers differ in length")
        if (self.classes and count > 1) or len(self.colours) not in (0, len(self.classes)):
            raise ValueError("classes need one band, and one colour each or none")
        return self

    @property
    def is_picture(self) -> bool:
        return self.names == RGB and self.dtype == "uint8"

    @property
    def is_kinds(self) -> bool:
        return self.names == KIND_PLANES

    @property
    def expected(self) -> Expected:
        """What a reader needs to know of a side of measurements or classes."""
        return Expected(
            self.scales, self.centre, self.spread, self.limits, self.classes, self.zero_is_value
        )

    @property
    def channels(self) -> int:
        """How many planes the networks take or make for this side."""
        return len(self.classes or self.names)

    @property
    def palette(self) -> dict[int, tuple[int, int, int]]:
        """The colour of each class: its own, or else one that stands apart from its neighbours."""
        invented = (
            colorsys.hsv_to_rgb(index * _GOLDEN_TURN % 1, 0.6, 230 - 60 * (index % 3))
            for index in range(len(self.classes))
        )
        colours = self.colours or [(int(r), int(g), int(b)) for r, g, b in invented]
        return dict(zip(self.classes, colours, strict=True))

    def standardise(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """Bands, rows, columns of stored values to channels, rows, columns."""
        if self.classes:
            planes = values == np.array(self.classes)[:, None, None]
            if not (known := planes.any(axis=0)).all():
                warnings.warn(
                    f"The model has not learnt class {values[0][~known].min():g}, so what it makes "
                    f"there is a guess. It knows {', '.join(map(str, self.classes))}.",
                    RsganWarning,
                    stacklevel=1,
                )
            return np.asarray(planes, np.float32)
        with np.errstate(over="ignore"):
            result = np.subtract(values, _per_band(self.centre), dtype=np.float32)
            result /= _per_band(self.spread)
        return np.asarray(result if self.is_picture else result.clip(-REACH, REACH, out=result))

    def restore(self, standardised: NDArray[np.float32]) -> NDArray[Any]:
        """Channels to bands of values, not yet rounded. Any leading axes are kept."""
        if self.classes:
            return np.asarray(np.array(self.classes)[standardised.argmax(axis=-3, keepdims=True)])
        values = standardised * _per_band(self.spread)
        values += _per_band(self.centre)
        if self.limits:
            low, high = zip(*self.limits, strict=True)
            values.clip(_per_band(low), _per_band(high), out=values)
        return values


@cache
def kind_bands() -> Bands:
    """The planes of the kind raster."""
    count = len(KIND_PLANES)
    centre, spread = (BYTE_CENTRE,) * count, (BYTE_SPREAD,) * count
    return Bands(names=KIND_PLANES, dtype="uint8", centre=centre, spread=spread)


def as_picture(bands: Bands, values: Values, valid: NDArray[np.bool_] | None = None) -> Values:
    """Bands, rows, columns of values as rows, columns, RGB. Invalid pixels are black.

    Measurements are stretched by the model's own scaling, so that all its pictures compare.
    """
    if bands.is_picture:
        picture = to_type(values.astype(np.float32), "uint8")
    elif bands.is_kinds:
        picture = to_type(values[:3].astype(np.float32), "uint8")
    elif bands.classes:
        picture = np.zeros((3, *values.shape[1:]), np.uint8)
        for value, colour in bands.palette.items():
            picture[:, values[0] == value] = np.array(colour)[:, None]
    else:
        picture = to_type(110 + 50 * bands.standardise(values)[_shown(bands.names)], "uint8")
    return np.ascontiguousarray((picture if valid is None else picture * valid).transpose(1, 2, 0))


def _per_band(values: tuple[float, ...]) -> NDArray[np.float32]:
    return np.array(values, np.float32)[:, None, None]


def _shown(names: tuple[str, ...]) -> list[int]:
    given = real_names(names)
    if (found := match_names(RGB, given)) and all(given[band - 1] for band in found):
        return [band - 1 for band in found]
    if len(names) >= 12:  # Sentinel-2's order.
        return [3, 2, 1]
    return [index % len(names) for index in range(3)]
