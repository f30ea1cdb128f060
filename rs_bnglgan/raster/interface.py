"""``Raster`` and ``Patch``, through which all pixels are read, and filling the gaps in a patch.

Files and arrays (``RasterReader``), mosaics (``Mosaic``), rasters on another grid (``Aligned``) and
vectors (``DrawnMap``) are all rasters.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geo.box import Box
from ..geo.grid import Grid

Values = NDArray[Any]
"""Bands, rows, columns, in any type."""


Mask = NDArray[np.bool_]
"""Rows, columns; True where the pixel is valid."""


FILL_REACH = 48


class Patch(NamedTuple):
    """Pixels and their validity."""

    values: Values
    valid: Mask


class Raster(ABC):
    """Anything with a grid that reads a box as a patch, on any thread.

    A subclass sets ``grid`` and ``masked``, and defines ``read``. The rest has defaults.

    Attributes:
        masked: If false, every pixel is valid.
        files: Those that reading may touch. No output may replace them.
        credit: What its data asks to be credited with.
        may_be_measured: It is read as a picture, but nothing says that its numbers are colours.
    """

    grid: Grid
    masked: bool
    files: Collection[Path] = frozenset()
    credit: str | None = None
    may_be_measured: bool = False

    @abstractmethod
    def read(self, box: Box) -> Patch:
        """``box`` must lie inside the grid. Invalid pixels hold arbitrary, finite values."""

    def validity(self, box: Box) -> Mask:
        """That of ``read``, which some rasters can tell without their values."""
        return self.read(box).valid if self.masked else np.ones(box.shape, bool)

    def opened(self, rows: int, scratch: Path | None) -> AbstractContextManager["Raster"]:
        """The same pixels, ready to be read ``rows`` at a time. Copies go in ``scratch``."""
        return nullcontext(self)

    def valid_share(self) -> float:
        """About what part of it is valid."""
        return 1

    def fingerprint(self) -> list[str]:
        """All that decides its pixels, beyond the bytes of its ``files``."""
        return [repr(self.grid.profile())]

    def check_output(self, box: Box) -> None:
        """Refuse, or warn of, what would go wrong in writing ``box`` of it as one file."""
        return


def read_filled(
    source: Raster, whole: Box, box: Box, centre: Sequence[float], dtype: str = "bool"
) -> Patch:
    """``box`` of the raster ``whole``, its gaps filled as they must be before it is resampled.

    Far into a gap each band has its ``centre``, in a type that also holds ``dtype``.
    """
    values, valid = source.read(box)
    if not valid.all():
        around = box.grown(2 * FILL_REACH).clipped(whole)
        neutral = np.array(centre).astype(np.result_type(values, dtype))
        values = fill_gaps(*source.read(around), FILL_REACH, neutral)[:, *box.inside(around)]
    return Patch(values, valid)


def fill_gaps(values: Values, valid: Mask, reach: int, neutral: Values) -> Values:
    """Mirror valid pixels up to ``reach`` into each gap, as at a scene's edge; beyond, ``neutral``.

    A flat fill would be a shore or a wall to the network, which would draw one along the mask.
    No result depends on a pixel more than ``2 * reach`` away.
    """
    values, valid = np.where(valid, values, neutral[:, None, None]), valid.copy()
    _mirror_along_rows(values, valid, reach)
    _mirror_along_rows(values.swapaxes(1, 2), valid.T, reach)
    return values


def to_type(values: NDArray[np.float32], dtype: str) -> Values:
    """Round and clip computed values to a storage type."""
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    limits = np.iinfo(dtype)
    whole = np.rint(values)
    return whole.clip(limits.min, limits.max, out=whole).astype(dtype)


def _mirror_along_rows(values: Values, valid: Mask, reach: int) -> None:
    width = valid.shape[1]
    places = np.arange(width, dtype=np.int32)
    far = width + reach
    behind = places - np.maximum.accumulate(np.where(valid, places, -far), axis=1)
    ahead = (
        np.minimum.accumulate(np.where(valid, places, 2 * far)[:, ::-1], axis=1)[:, ::-1] - places
    )
    rows, columns = np.nonzero(~valid & (np.minimum(behind, ahead) <= reach))
    behind, ahead = behind[rows, columns], ahead[rows, columns]
    step = np.where(behind <= ahead, -behind, ahead)
    edge = columns + step
    image = (edge + step - np.sign(step)).clip(0, width - 1)
    values[:, rows, columns] = values[:, rows, np.where(valid[rows, image], image, edge)]
    valid[rows, columns] = True
