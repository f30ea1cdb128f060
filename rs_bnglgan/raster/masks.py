"""Which pixels are valid, and what the network sees in place of the others."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from ..errors import InputError
from ..geo.chips import Box
from .scaling import Values

Mask = NDArray[np.bool_]
"""Rows, columns; True where the pixel is valid."""


class NoOverlapError(InputError):
    """An area covers no pixel of a raster."""


class Stencil(Protocol):
    """The part of a raster to work on. ``mask`` takes any box within ``box``."""

    @property
    def box(self) -> Box: ...

    def mask(self, box: Box) -> Mask: ...


class Validity:
    """Nodata, alpha, mask bands, NaN and infinity together. GDAL's own mask heeds only one.

    A picture's pixel is nodata when all its bands are, since pure red has no green. A pixel of
    measurements is nodata when any band is.
    """

    def __init__(
        self, dataset: DatasetReader, bands: Sequence[int], alpha: int | None, *, picture: bool
    ) -> None:
        self._dataset, self._alpha = dataset, alpha
        self._across_bands = np.any if picture else np.all
        nodata = [dataset.nodatavals[band - 1] for band in bands]
        self._nodata = [] if picture and None in nodata else nodata
        flags = {band: set(dataset.mask_flag_enums[band - 1]) for band in bands}
        derived = (
            {MaskFlags.all_valid},
            {MaskFlags.nodata},
            {MaskFlags.per_dataset, MaskFlags.alpha},
        )
        masked = [band for band in flags if flags[band] not in derived]
        self._masked = masked[:1] if MaskFlags.per_dataset in flags[bands[0]] else masked
        self._floats = any(np.dtype(dataset.dtypes[band - 1]).kind == "f" for band in bands)
        has_nodata = any(value is not None for value in self._nodata)
        self.can_fail = bool(alpha or masked or self._floats or has_nodata)

    def read(self, box: Box, values: Values) -> Mask:
        """The validity of ``values``, which were read from ``box``."""
        valid = np.ones(box.shape, bool)
        if self._nodata:
            bands = zip(values, self._nodata, strict=True)
            valid &= self._across_bands([_differs(*band) for band in bands], axis=0)
        if self._floats:
            valid &= np.isfinite(values).all(axis=0)
        if self._alpha:
            valid &= self._dataset.read(self._alpha, window=box.ranges) > 0
        if self._masked:
            masks = self._dataset.read_masks(self._masked, window=box.ranges)
            valid &= self._across_bands(masks, axis=0)
        return valid


def _differs(band: Values, nodata: float | None) -> Mask:
    if nodata is None:
        return np.ones(band.shape, bool)
    if band.dtype.kind == "f":  # The tag is often a rounded print of the value, as in -3.40282e38.
        with np.errstate(over="ignore", invalid="ignore"):
            return ~np.isclose(band, np.float64(nodata), rtol=2e-6, atol=0)
    different: Mask = band != (int(nodata) if float(nodata).is_integer() else nodata)
    return different


def fill_gaps(values: Values, valid: Mask, reach: int, neutral: Values) -> Values:
    """Mirror valid pixels up to ``reach`` into each gap, as at a scene's edge; beyond, ``neutral``.

    A flat fill would be a shore or a wall to the network, which would draw one along the mask.
    No result depends on a pixel more than ``2 * reach`` away.
    """
    values, valid = np.where(valid, values, neutral[:, None, None]), valid.copy()
    _mirror_along_rows(values, valid, reach)
    _mirror_along_rows(values.swapaxes(1, 2), valid.T, reach)
    return values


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
