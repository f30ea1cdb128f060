"""Chooses the CRS and the grid on which features are drawn."""

import math

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError
from shapely.affinity import affine_transform

from ..errors import InputError, OptionError
from ..geo.area import Area
from ..geo.box import Box
from ..geo.grid import Grid
from ..geo.scaling import TRUE_SCALE, nominal_size, pixel_steps
from ..raster.gdal import MAX_PIXELS, MAX_SIDE
from .features import Bounds, Features, frame, projected

RESOLUTION = 0.9
"""The pixel size in metres of the maps that map2sat learnt from."""

MOST_UNASKED_PIXELS = 10_000_000_000
LONGITUDE_LATITUDE = CRS.from_epsg(4326)

_DEGREE = 111_200
_MARGIN_METRES = 10
_WIDEST_ZONE_METRES = 2_000_000


def parse_crs(crs: CRS | str) -> CRS:
    text = f"EPSG:{crs}" if str(crs).strip().isdigit() else crs
    try:
        parsed = CRS.from_user_input(text)
    except (CRSError, ValueError):
        parsed = None
    if not parsed or not (parsed.is_projected or parsed.is_geographic):
        raise OptionError(f"--crs must name a map's CRS, such as EPSG:32635, not {crs}.")
    return parsed


def pixel_metres(grid: Grid) -> tuple[float, float]:
    """A pixel's height and width on the ground, rounded so that neighbouring sheets agree."""
    ground = grid.ground_size() if grid.transform is not None else None
    if ground is None:
        raise InputError(
            "Vectors can be drawn only on a raster that has a CRS and a geotransform, and this "
            "one does not. Georeference it, or warp it if it has control points (gdalwarp)."
        )
    return nominal_size(grid) or (float(f"{ground[0]:.3g}"), float(f"{ground[1]:.3g}"))


def suitable_crs(shapes: object, crs: CRS) -> CRS:
    """``crs`` if it is projected and true to scale at ``shapes``, else their UTM or polar zone."""
    corners = shapely.bounds(shapes).reshape(-1, 2)
    # A corner that is in the data, unlike a mean, is right on either side of the date line.
    middle = corners[np.argsort(corners[:, 0])[len(corners) // 2]]
    if crs.is_projected:
        ground = _unit_metres(crs, *middle)
        if ground and np.allclose(ground, crs.linear_units_factor[1], rtol=TRUE_SCALE, atol=0):
            return crs
    elif not crs.is_geographic:  # A site's own grid.
        return crs
    place = projected(shapely.Point(middle), crs, LONGITUDE_LATITUDE)
    if not math.isfinite(place.x + place.y):
        raise InputError(f"The data's coordinates are not on the Earth in its CRS, {crs}.")
    zone = int((place.x + 180) % 360 // 6) + 1 if -80 <= place.y <= 84 else 61
    return CRS.from_epsg((32600 if place.y >= 0 else 32700) + zone)


def choose_grid(features: Features, crs: CRS | None = None, resolution: float = RESOLUTION) -> Grid:
    """A grid over the features' extent, with pixels ``resolution`` metres on the ground."""
    covered = features.geometries if features.extent is None else features.extent
    asked, crs = crs, crs or suitable_crs(covered, features.crs)
    placed = features.to_crs(crs)
    margin = _MARGIN_METRES if features.extent is None else 0
    bounds = placed.bounds if len(placed) else (math.nan,) * 4
    grid = grid_over(bounds, crs, resolution, margin)
    check_size(*grid.box.shape, resolution, MOST_UNASKED_PIXELS)
    if not asked and crs != features.crs and grid.width * resolution > _WIDEST_ZONE_METRES:
        raise InputError("The data is too wide for one UTM zone. Choose a CRS for it with --crs.")
    return grid


def grid_over(bounds: Bounds, crs: CRS, resolution: float, margin: float = 0) -> Grid:
    """Pixels are counted from the origin of the CRS, so that maps of one place line up."""
    left, bottom, right, top = bounds
    unit = math.isfinite(sum(bounds)) and _unit_metres(crs, (left + right) / 2, (bottom + top) / 2)
    if not unit:
        raise InputError(
            f"The data does not fit in the CRS {crs}. Choose another with --crs, or draw a part "
            "with --bounds, --aoi or --like."
        )
    down, across = pixel_steps(crs, unit, resolution)
    pixels = math.ceil(margin / resolution) - 1e-6  # An edge on the grid stays where it is.
    box = (
        math.floor(left / across - pixels),
        math.floor(bottom / down - pixels),
        math.ceil(right / across + pixels),
        math.ceil(top / down + pixels),
    )
    height, width = max(1, box[3] - box[1]), max(1, box[2] - box[0])
    return Grid(height, width, crs, Affine(across, 0, box[0] * across, 0, -down, box[3] * down))


def around(grid: Grid, area: Area) -> Grid:
    """The grid of some data, grown to hold all of an area that reaches into it."""
    assert grid.crs is not None
    shape = area.geometry.segmentize(area.geometry.length / 256)
    shape = projected(shape, CRS.from_user_input(area.crs or grid.crs), grid.crs)
    if not (
        np.isfinite(shape.bounds).all() and shape.envelope.intersects(footprint(grid, grid.box))
    ):
        return grid
    columns, rows = grid.to_pixels(np.reshape(shape.bounds, (2, 2))).T
    top, left = (math.floor(min(0, *each)) for each in (rows, columns))
    grown = Box(top, left, math.ceil(max(grid.height, *rows)), math.ceil(max(grid.width, *columns)))
    return grid.cropped(grown) if grown.area <= MOST_UNASKED_PIXELS else grid


def footprint(grid: Grid, box: Box) -> shapely.Polygon:
    """The ground under ``box`` of a grid, in the grid's CRS."""
    assert grid.transform is not None
    pixels = frame((box.left, box.top, box.right, box.bottom))
    return affine_transform(pixels, grid.transform.to_shapely())


def in_units(metres: float, crs: CRS | None) -> float:
    """Roughly that length in the units of a CRS or, with none, in degrees of latitude."""
    return metres / (_DEGREE if crs is None or crs.is_geographic else float(crs.units_factor[1]))


def check_size(height: float, width: float, resolution: float, limit: int = MAX_PIXELS) -> None:
    if height * width > limit or max(height, width) > MAX_SIDE:
        raise InputError(
            f"The data covers {width * resolution / 1000:,.0f} x {height * resolution / 1000:,.0f}"
            f" km, or {height * width / 1e9:,.0f} gigapixels at {resolution:g} m, and the limit "
            f"is {limit // 10**9} gigapixels and {MAX_SIDE:,} px a side. Draw a part of it with "
            "--bounds, --aoi or --like."
        )


def _unit_metres(crs: CRS, x: float, y: float) -> tuple[float, float] | None:
    """The metres on the ground in one unit of the CRS, northwards and eastwards."""
    step = 1e-5 if crs.is_geographic else 1
    ground = Grid(1, 1, crs, Affine(step, 0, x, 0, -step, y)).ground_size()
    return ground and (ground[0] / step, ground[1] / step)
