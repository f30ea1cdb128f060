"""The tile grid of web maps: 256 px tiles in Web Mercator, counted from the north-west corner."""

import math
from typing import NamedTuple

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from .box import Box
from .grid import Grid, Points

TILE = 256
MAX_ZOOM = 24

_RADIUS = 6_378_137
_HALF = math.pi * _RADIUS
_EDGE_LATITUDE = math.degrees(math.atan(math.sinh(math.pi)))


class WebTile(NamedTuple):
    """``y`` counts from the north."""

    z: int
    x: int
    y: int

    @property
    def box(self) -> Box:
        """Its pixels, among those of the world at its zoom."""
        return Box(0, 0, TILE, TILE).moved(self.y * TILE, self.x * TILE)

    @property
    def parent(self) -> "WebTile":
        return WebTile(self.z - 1, self.x // 2, self.y // 2)

    @property
    def flipped(self) -> "WebTile":
        """With ``y`` counted from the other pole, as TMS and MBTiles have it."""
        return self._replace(y=2**self.z - 1 - self.y)


def world(zoom: int, tile: int = TILE) -> Grid:
    """All the pixels of a zoom."""
    side = tile << zoom
    step = 2 * _HALF / side
    return Grid(side, side, CRS.from_epsg(3857), Affine(step, 0, -_HALF, 0, -step, _HALF))


def place_of(grid: Grid) -> tuple[int, Box]:
    """The zoom of a grid that was cut from ``world``, and its box there."""
    assert grid.transform is not None
    zoom = round(math.log2(2 * _HALF / TILE / grid.transform.a))
    return zoom, grid.box.moved(*(each + (TILE << zoom) // 2 for each in grid.world_origin()))


def tiles_over(box: Box, zoom: int, tile: int = TILE) -> list[WebTile]:
    top, left, bottom, right = (edge // tile for edge in box.snapped(tile))
    return [WebTile(zoom, x, y) for y in range(top, bottom) for x in range(left, right)]


def zoomed_out(box: Box, levels: int) -> Box:
    """The pixels that hold ``box``, that many zooms higher up."""
    return Box(*(edge >> levels for edge in box.snapped(1 << levels)))


def nearest_zoom(metres: float, latitude: float) -> int:
    """The zoom whose pixels are nearest that size on the ground, by ratio."""
    widest = 2 * _HALF / TILE * math.cos(math.radians(latitude))
    return min(max(round(math.log2(widest / metres)), 0), MAX_ZOOM)


def box_around(degrees: Points, zoom: int) -> Box:
    """The pixels around longitudes and latitudes. It is empty if they lie beyond 85 degrees."""
    latitudes = np.radians(degrees[:, 1].clip(-_EDGE_LATITUDE, _EDGE_LATITUDE))
    stretched = np.arcsinh(np.tan(latitudes))
    shares = np.array([0.5 - stretched / (2 * math.pi), 0.5 + degrees[:, 0] / 360])
    pixels = np.rint(shares * (TILE << zoom)).astype(np.int64)
    return Box(*pixels.min(axis=1).tolist(), *pixels.max(axis=1).tolist())


def degrees_of(box: Box, zoom: int) -> tuple[float, float, float, float]:
    """West, south, east and north of a box of pixels."""
    top, left, bottom, right = (2 * edge / (TILE << zoom) - 1 for edge in box)
    south, north = (math.degrees(math.atan(math.sinh(-math.pi * y))) for y in (bottom, top))
    return 180 * left, south, 180 * right, north
