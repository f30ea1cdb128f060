"""Which pixels a raster itself marks as invalid."""

from collections.abc import Sequence

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from ...geo.box import Box
from ..interface import Mask, Values
from .strays import is_fill, sure_fills


class Validity:
    """Nodata, alpha, mask bands, NaN and the likes of -9999 together. GDAL's mask heeds only one.

    A picture's pixel is nodata when all its bands are, since pure red has no green. A pixel of
    measurements is nodata when any band is. A ``declared`` value replaces the file's own.
    """

    def __init__(
        self,
        dataset: DatasetReader,
        bands: Sequence[int],
        alpha: int | None,
        declared: float | None,
        *,
        picture: bool,
    ) -> None:
        self._dataset, self._alpha = dataset, alpha
        self._across_bands = np.any if picture else np.all
        self.nodatavals = dataset.nodatavals
        if declared is not None:  # As a float, so that 0 and 0.0 have one fingerprint.
            self.nodatavals = (float(declared),) * dataset.count
        nodata = [self.nodatavals[band - 1] for band in bands]
        self._nodata = [] if picture and None in nodata else nodata
        flags = {band: set(dataset.mask_flag_enums[band - 1]) for band in bands}
        derived = (
            {MaskFlags.all_valid},
            {MaskFlags.nodata},
            {MaskFlags.per_dataset, MaskFlags.alpha},
        )
        masked = [band for band in flags if flags[band] not in derived]
        if declared is not None:  # GDAL makes a mask of a nodata colour, such as a PNG's.
            masked = [band for band in masked if MaskFlags.nodata not in flags[band]]
        self._masked = masked[:1] if MaskFlags.per_dataset in flags[bands[0]] else masked
        dtype = np.dtype(dataset.dtypes[bands[0] - 1])
        self._fills = sure_fills(dtype) if declared is None else ()
        self._may_stray = dtype.kind == "f" or bool(self._fills)
        has_nodata = any(value is not None for value in self._nodata)
        self.can_fail = bool(alpha or masked or self._may_stray or has_nodata)

    def read(self, box: Box, values: Values) -> Mask:
        """The validity of ``values``, which were read from ``box``."""
        valid = np.ones(box.shape, bool)
        if self._nodata:
            bands = zip(values, self._nodata, strict=True)
            valid &= self._across_bands([_differs(*band) for band in bands], axis=0)
        if self._may_stray:
            valid &= ~is_fill(values, self._fills)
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
