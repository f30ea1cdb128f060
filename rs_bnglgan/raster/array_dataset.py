"""An array that answers as a GDAL dataset does, so that ``RasterReader`` reads it as a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from affine import Affine
from rasterio.enums import ColorInterp, MaskFlags

from ..geo.box import Box
from ..geo.grid import Grid
from .bands import find_alpha
from .datasets.scales import UNSCALED, Scale
from .datasets.view import Window
from .fill.survey import RasterSurvey
from .interface import Values

_RGBA = ("red", "green", "blue", "alpha")


@dataclass(frozen=True)
class ArrayDataset:
    """``pieces`` are the parts in hand, which may be masked arrays. A read must lie in one.

    ``scaling`` has each band's scale and offset. With no ``survey``, a reader makes one.
    """

    grid: Grid
    dtype: str
    descriptions: tuple[str | None, ...]
    nodata: float | None
    has_mask: bool
    driver: str = "MEM"
    pieces: Sequence[tuple[Box, Values]] = field(default=(), repr=False)
    scaling: Sequence[Scale] = ()
    survey: RasterSurvey | None = field(default_factory=RasterSurvey, repr=False)

    name = "the array"
    files = ()
    gcps = ((), None)
    rpcs = None
    block_shapes = ((256, 256),)

    def __post_init__(self) -> None:
        bands = range(1, len(self.descriptions) + 1)
        flag = MaskFlags.per_dataset if self.has_mask else MaskFlags.all_valid
        tags = [
            name.lower() if name and name.lower() in _RGBA else "undefined"
            for name in self.descriptions
        ]
        scales, offsets = zip(*self.scaling or [UNSCALED] * len(bands), strict=True)
        self.__dict__.update(
            count=len(bands),
            indexes=tuple(bands),
            dtypes=(self.dtype,) * len(bands),
            nodatavals=(self.nodata,) * len(bands),
            scales=scales,
            offsets=offsets,
            units=(None,) * len(bands),
            mask_flag_enums=([flag],) * len(bands),
            colorinterp=tuple(ColorInterp[tag] for tag in tags),
            shape=self.grid.box.shape,
            height=self.grid.height,
            width=self.grid.width,
            crs=self.grid.crs,
            transform=self.grid.transform or Affine.identity(),
        )

    @property
    def may_be_rgba(self) -> bool:
        """Four unnamed bands of bytes. GDAL tags them so in a TIFF."""
        return self.descriptions == (None,) * 4 and self.dtype == "uint8"

    def as_rgba(self) -> Self:
        return replace(self, descriptions=_RGBA)

    def with_alpha_found(self, asked: Sequence[int] | None) -> Self:
        """RGB and a fourth band, which is alpha or not by the test that a TIFF's is put to."""
        is_alpha = find_alpha(replace(self.as_rgba(), driver="GTiff"), asked) is not None
        return replace(self, descriptions=(*_RGBA[:3], "alpha" if is_alpha else None))

    def with_survey(self, survey: RasterSurvey) -> Self:
        """For all the readers of its parts, which need not repeat a warning."""
        quiet = survey.conversion and survey.conversion._replace(note=None)
        return replace(self, survey=replace(survey, conversion=quiet))

    def tags(self, *_: object, **__: object) -> dict[str, str]:
        return {}

    def read(self, bands: int | Sequence[int], window: Window) -> Values:
        return np.array(np.ma.getdata(self._part(window))[np.subtract(bands, 1)])

    def read_masks(self, bands: Sequence[int], window: Window) -> Any:
        return ~np.ma.getmaskarray(self._part(window))[np.subtract(bands, 1)]

    def _part(self, window: Window) -> Values:
        (top, bottom), (left, right) = window
        box = Box(top, left, bottom, right)
        held, values = next(piece for piece in self.pieces if box.clipped(piece[0]) == box)
        return values[:, *box.inside(held)]
