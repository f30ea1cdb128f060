"""Where a raster's pixels lie: size and georeferencing as one value."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import rasterio.transform
import rasterio.warp
from affine import Affine
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.errors import CRSError, TransformError
from rasterio.io import DatasetReader
from rasterio.rpc import RPC

from .chips import Box

_GEOCENTRIC = "EPSG:4978"


@dataclass(frozen=True)
class Grid:
    """Georeferencing as found. ``transform`` is None where GDAL reports the identity."""

    height: int
    width: int
    crs: CRS | None = None
    transform: Affine | None = None
    gcps: tuple[GroundControlPoint, ...] = ()
    rpcs: RPC | None = None
    pixel_is_point: bool = False

    @classmethod
    def of(cls, dataset: DatasetReader) -> Self:
        transform = None if dataset.transform == Affine.identity() else dataset.transform
        gcps, gcp_crs = dataset.gcps if transform is None else ((), None)
        return cls(
            dataset.height,
            dataset.width,
            gcp_crs if gcps else dataset.crs,
            transform,
            tuple(gcps),
            dataset.rpcs,
            # GDAL has allowed for it in the GCPs, and would move them a pixel if it were written.
            not gcps and dataset.tags().get("AREA_OR_POINT") == "Point",
        )

    @property
    def box(self) -> Box:
        return Box(0, 0, self.height, self.width)

    def profile(self) -> dict[str, Any]:
        """The arguments that make ``rasterio.open`` create a raster on this grid."""
        return {
            "height": self.height,
            "width": self.width,
            "crs": self.crs or (CRS() if self.gcps else None),
            "transform": self.transform,
            "gcps": list(self.gcps),
            "rpcs": self.rpcs,
        }

    def world_origin(self) -> tuple[int, int]:
        """The first pixel's row and column, counted from the origin of the CRS.

        Rasters cut from one grid agree on the number of every pixel that they share.
        """
        if self.transform is None or self.transform.is_degenerate:
            return 0, 0
        inverse = ~self.transform
        if not max(abs(inverse.f), abs(inverse.c)) < 2**40:
            return 0, 0
        # Real grids start on whole or half pixels. A quarter keeps rounding away from both.
        return math.floor(0.25 - inverse.f), math.floor(0.25 - inverse.c)

    def ground_size(self) -> tuple[float, float] | None:
        """The height and width in metres of the middle pixel, or None if nothing tells them."""
        if self.transform is not None and self.crs:
            placing, crs = self.transform, self.crs
        elif len(self.gcps) >= 3 and self.crs:
            placing, crs = rasterio.transform.from_gcps(self.gcps), self.crs
        elif self.rpcs:
            placing, crs = self.rpcs, CRS.from_epsg(4326)
        else:
            return None
        rows, columns = self.height / 2 + np.array([0, 1, 0]), self.width / 2 + np.array([0, 0, 1])
        try:
            xs, ys = rasterio.transform.xy(placing, rows, columns, offset="ul")
            points = _in_metres(crs, xs, ys)
        except (CRSError, TransformError, CPLE_BaseError):
            return None
        height, width = math.dist(points[0], points[1]), math.dist(points[0], points[2])
        return (height, width) if 0 < height * width < math.inf else None


def _in_metres(crs: CRS, xs: list[float], ys: list[float]) -> list[tuple[float, ...]]:
    """Earth-centred coordinates, in which no projection stretches distances."""
    try:
        return list(zip(*rasterio.warp.transform(crs, _GEOCENTRIC, xs, ys, [0] * 3), strict=True))
    except CPLE_BaseError:  # Another planet, or a site's own grid: trust its unit of length.
        if crs.is_geographic:
            raise
        _, metres = crs.units_factor
        return [(x * metres, y * metres) for x, y in zip(xs, ys, strict=True)]
