"""Work on arrays of geometries: mending, projecting and dividing them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, product
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from ..errors import InputError

Geometries = NDArray[np.object_]
Rows = NDArray[np.intp]
Bounds = tuple[float, float, float, float]

POLYGON = shapely.GeometryType.POLYGON
_BATCH = 10_000
MOST_CORNERS = 20_000


def projected(geometries: Any, source: CRS, target: CRS) -> Any:
    """One geometry or an array of them in another CRS. What it cannot hold becomes infinite."""
    if source == target:
        return geometries
    with np.errstate(invalid="ignore"):
        transform = _transformer(source, target).transform
        return shapely.transform(geometries, transform, interleaved=False)


@lru_cache(32)
def _transformer(source: CRS, target: CRS) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"There is no way from the CRS {source} to {target}. Export the data in one CRS."
        ) from error


def frame(bounds: Sequence[float]) -> shapely.Polygon:
    """A box with enough corners to keep its course in another CRS."""
    box = shapely.box(*bounds)
    return box.segmentize(box.length / 128) if box.length else box


def simple_parts(geometries: Geometries) -> tuple[Geometries, Rows]:
    """Single lines and valid polygons in two dimensions, and the row that each came from."""
    rows = np.flatnonzero(is_finite(geometries))
    parts = geometries[rows]
    deep = shapely.has_z(parts)
    parts[deep] = shapely.force_2d(parts[deep])
    parts, rows = _exploded(parts, rows)
    broken = (shapely.get_type_id(parts) == POLYGON) & ~shapely.is_valid(parts)
    parts[broken] = shapely.make_valid(parts[broken], method="structure", keep_collapsed=False)
    parts, rows = _exploded(parts, rows)
    kept = shapely.length(parts) > 0
    return oriented(parts[kept]), rows[kept]


def pieces_of(polygon: shapely.Polygon) -> Iterator[shapely.Polygon]:
    if shapely.get_num_coordinates(polygon) <= MOST_CORNERS:
        yield polygon
        return
    left, bottom, right, top = polygon.bounds
    xs, ys = (left - 1, (left + right) / 2, right + 1), (bottom - 1, (bottom + top) / 2, top + 1)
    for (west, east), (south, north) in product(pairwise(xs), pairwise(ys)):
        for part in shapely.get_parts(shapely.clip_by_rect(polygon, west, south, east, north)):
            yield from pieces_of(part) if part.area else ()


def oriented(shapes: Geometries) -> Geometries:
    """Turns polygons in place, a few at a time, since each is copied for it."""
    polygons = np.flatnonzero(shapely.get_type_id(shapes) == POLYGON)
    for rows in np.array_split(polygons, len(polygons) // _BATCH + 1):
        shapes[rows] = shapely.orient_polygons(shapes[rows])
    return shapes


def is_finite(geometries: Geometries) -> NDArray[np.bool_]:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.isfinite(shapely.length(geometries)))


def _exploded(geometries: Geometries, rows: Rows) -> tuple[Geometries, Rows]:
    while (several := shapely.get_type_id(geometries) > POLYGON).any():
        parts, owners = shapely.get_parts(geometries[several], return_index=True)
        geometries = np.concatenate([geometries[~several], parts])
        rows = np.concatenate([rows[~several], rows[several][owners]])
    return geometries, rows
