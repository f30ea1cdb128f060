"""The scale and offset that a raster declares, in its header or as a Sentinel-2 product does."""

import os
import re

from rasterio.io import DatasetReader

Scale = tuple[float, float]
"""A stored number times the first, plus the second, is the value that it stands for."""

UNSCALED: Scale = (1.0, 0.0)

_QUANTUM = 1e-4
_SAFE_BAND = re.compile(
    r"S2[A-D]_MSIL(?:1C|2A)_\w+?_N(\d{4})_\w+(?:\.SAFE)?[/\\]GRANULE[/\\].*_B\d[\dA](?:_\d0m)?\.jp2$"
)
_FIRST_SHIFTED_BASELINE = 400


def declared_scales(dataset: DatasetReader) -> tuple[Scale, ...]:
    """One for each band."""
    own = zip(dataset.indexes, dataset.scales, dataset.offsets, strict=True)
    return tuple(
        _of_sentinel_2(dataset, band) if (scale, offset) == UNSCALED else (scale or 1.0, offset)
        for band, scale, offset in own
    )


def _of_sentinel_2(dataset: DatasetReader, band: int) -> Scale:
    """Its band files say nothing, but the name of their product has the processing baseline."""
    if dataset.driver == "SENTINEL2":
        tags = dataset.tags(band)
        if shift := tags.get("BOA_ADD_OFFSET") or tags.get("RADIO_ADD_OFFSET"):
            return _QUANTUM, float(shift) * _QUANTUM
        return (_QUANTUM, 0.0) if "WAVELENGTH" in tags else UNSCALED
    if dataset.driver.startswith("JP2") and (
        product := _SAFE_BAND.search(os.path.abspath(dataset.name))  # noqa: PTH100
    ):
        return _QUANTUM, -0.1 if int(product[1]) >= _FIRST_SHIFTED_BASELINE else 0.0
    return UNSCALED
