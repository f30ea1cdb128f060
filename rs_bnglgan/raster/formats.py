"""The format of an output: driver, creation options and nodata, checked before any work."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from ..errors import OptionError
from ..parallel import usable_cores

_DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_TYPES = {"PNG": ("uint8", "uint16"), "JPEG": ("uint8",)}
_MAX_SIDES = {"PNG": 1_000_000, "JPEG": 65_500}

# DEFLATE opens in every GIS. On generated imagery, higher levels gain little for their time.
_SHARED_OPTIONS = {"COMPRESS": "DEFLATE", "BIGTIFF": "IF_SAFER", "NUM_THREADS": str(usable_cores())}
DEFAULT_OPTIONS = {
    "GTiff": _SHARED_OPTIONS | {"TILED": "YES", "ZLEVEL": "1", "PREDICTOR": "2"},
    "COG": _SHARED_OPTIONS | {"LEVEL": "1", "PREDICTOR": "YES", "RESAMPLING": "AVERAGE"},
    "PNG": {"ZLEVEL": "3"},
    "JPEG": {"QUALITY": "92"},
}
_CODEC_OPTIONS = ("ZLEVEL", "LEVEL", "PREDICTOR")
# The pixels lie on a zoom's grid already, so GDAL only has to say so, and to align the overviews.
_WEB_OPTIONS = {"TILING_SCHEME": "GoogleMapsCompatible", "WARP_RESAMPLING": "NEAREST"}
_REGRIDDING_OPTIONS = {"TILING_SCHEME", "TARGET_SRS", "RES", "EXTENT"}


@dataclass(frozen=True)
class Format:
    """``options`` are the user's own; ``creation_options`` lays them over the defaults."""

    driver: str
    options: Mapping[str, str]
    nodata: float | None
    web: bool = field(default=False, kw_only=True)

    @classmethod
    def choose(
        cls,
        target: Path,
        options: Mapping[str, object],
        nodata: float | None,
        *,
        cog: bool,
        web: bool = False,
    ) -> Self:
        """``web`` is for a ``cog`` that is made of whole Web Mercator tiles."""
        driver = _DRIVERS.get(target.suffix.lower())
        if driver is None:
            raise OptionError(f"The output {target} must end in one of {', '.join(_DRIVERS)}.")
        if cog and driver != "GTiff":
            flag = "--web-optimised" if web else "--cog"
            raise OptionError(f"{flag} writes a GeoTIFF, so {target} must end in .tif.")
        chosen = {key.upper(): str(value) for key, value in options.items()}
        if moving := sorted(_REGRIDDING_OPTIONS & chosen.keys()):
            raise OptionError(
                f"--co {moving[0]} would move the output off the input's grid. Choose a grid with "
                "--like, or --pixel-size, or --web-optimised."
            )
        if chosen.keys() & {"COPY_SRC_MDD", "SRC_MDD"}:
            raise OptionError("--co cannot drop the tags that mark the output as synthetic.")
        form = cls("COG" if cog else driver, chosen, nodata, web=web)
        if form.is_lossy and nodata is not None:
            raise OptionError("Lossy compression blurs a nodata value. Leave --nodata out.")
        return form

    @property
    def is_lossy(self) -> bool:
        return self.driver == "JPEG" or self.options.get("COMPRESS", "").upper() in ("JPEG", "WEBP")

    @property
    def is_plain(self) -> bool:
        """Whether the streamed mosaic is the output, with no conversion after it."""
        return self.driver == "GTiff" and not self.options

    def creation_options(self, *, classes: bool = False) -> dict[str, str]:
        defaults = DEFAULT_OPTIONS[self.driver]
        if classes and self.driver == "COG":
            defaults = defaults | {"RESAMPLING": "MODE"}
        if self.options.get("COMPRESS", "DEFLATE").upper() not in ("DEFLATE", "ZSTD", "LZW"):
            defaults = {key: value for key, value in defaults.items() if key not in _CODEC_OPTIONS}
        overviews = {"COPY_SRC_OVERVIEWS": "YES"} if self.driver == "GTiff" else {}
        return {**defaults, **overviews, **(_WEB_OPTIONS if self.web else {}), **self.options}

    def check_holds(self, shape: tuple[int, int], bands: int, dtype: str) -> None:
        """Refuse pixels that this format cannot store."""
        if self.driver in _TYPES and (bands not in (1, 3) or dtype not in _TYPES[self.driver]):
            raise OptionError(f"{self.driver} cannot hold {bands} bands of {dtype}. Write a .tif.")
        if max(shape) > (limit := _MAX_SIDES.get(self.driver, math.inf)):
            raise OptionError(f"{self.driver} holds at most {limit:,} px a side. Write a .tif.")
        if self.nodata is not None and np.dtype(dtype).kind != "f":
            limits = np.iinfo(dtype)
            if not (limits.min <= self.nodata <= limits.max and float(self.nodata).is_integer()):
                raise OptionError(
                    f"--nodata must be a whole number from {limits.min} to {limits.max} for this "
                    f"model's {dtype} output, not {self.nodata:g}."
                )
