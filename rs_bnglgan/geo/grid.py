"""Where a raster's pixels lie: size and georeferencing as one value."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import rasterio.transform
import rasterio.warp
from affine import Affine
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.errors import CRSError, TransformError
from rasterio.io import DatasetReader
from rasterio.rpc import RPC

from .box import Box

_GEOCENTRIC = "EPSG:4978"

Points = NDArray[np.float64]
"""A row for each point: across, then up or down."""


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

    def cropped(self, box: Box) -> Self:
        """The grid of the pixels in ``box``, which may reach outside."""
        if box == self.box:
            return self
        top, left = box.top, box.left
        rpcs = self.rpcs and RPC(
            **self.rpcs.to_dict()
            | {"line_off": self.rpcs.line_off - top, "samp_off": self.rpcs.samp_off - left}
        )
        return replace(
            self,
            height=box.shape[0],
            width=box.shape[1],
            transform=self.transform and self.transform @ Affine.translation(left, top),
            gcps=tuple(
                GroundControlPoint(**gcp.asdict() | {"row": gcp.row - top, "col": gcp.col - left})
                for gcp in self.gcps
            ),
            rpcs=rpcs,
        )

    @property
    def placing_crs(self) -> CRS | None:
        """The CRS in which ``to_world`` answers, if the pixels have a place on the ground."""
        if self.crs and (self.transform is not None or len(self.gcps) >= 3):
            return self.crs
        return CRS.from_epsg(4326) if self.rpcs else None

    def to_world(self, pixels: Points) -> Points:
        """Columns and rows, counted from the first pixel's outer corner, to x and y."""
        columns, rows = pixels.T
        with rasterio.transform.get_transformer(self._placing())() as transformer:
            return np.column_stack(transformer.xy(rows, columns, self._height(), offset="ul"))

    def to_pixels(self, points: Points) -> Points:
        """The reverse of ``to_world``."""
        if not len(points):
            return points
        xs, ys = points.T
        with rasterio.transform.get_transformer(self._placing())() as transformer:
            return np.column_stack(transformer.rowcol(xs, ys, self._height(), op=np.positive)[::-1])

    def outline(self) -> Points:
        """Points around the raster's edge, enough to follow it in another projection."""
        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * (self.width, self.height)
        sides = np.linspace(corners[:-1], corners[1:], 8, endpoint=False, axis=1)
        return self.to_world(sides.reshape(-1, 2))

    def bounds(self) -> tuple[float, float, float, float]:
        """Left, bottom, right, top."""
        xs, ys = self.outline().T
        return float(xs.min()), float(ys.min()), float(xs.max()), float(ys.max())

    def footprint(self) -> tuple[tuple[float, float], ...]:
        """The outline in degrees, running on past 180. Empty if it has no place on Earth."""
        if (crs := self.placing_crs) is None:
            return ()
        try:
            xs, ys = rasterio.warp.transform(crs, "EPSG:4326", *self.outline().T)
        except (CRSError, TransformError, CPLE_BaseError):
            return ()
        if not np.isfinite([xs, ys]).all():
            return ()
        return tuple(zip(np.unwrap(xs, period=360).tolist(), ys, strict=True))

    def _placing(self) -> Affine | list[GroundControlPoint] | RPC:
        if self.crs and self.transform is not None:
            return self.transform
        if self.crs and len(self.gcps) >= 3:
            return list(self.gcps)
        return self.rpcs or self.transform or Affine.identity()

    def _height(self) -> float:
        return float(self.rpcs.height_off) if self.rpcs else 0.0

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
        if (crs := self.placing_crs) is None:
            return None
        corners = np.add([(0, 0), (0, 1), (1, 0)], (self.width / 2, self.height / 2))
        try:
            points = _in_metres(crs, *self.to_world(corners).T.tolist())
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
