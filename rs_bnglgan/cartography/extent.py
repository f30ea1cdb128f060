"""The ground that some data covers, and the sea in it.

An OpenStreetMap extract holds the whole of every way that touches its box, so a railway or a
river may run far out over ground where nothing else is known.
"""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from rasterio.crs import CRS

from ..errors import RsganWarning
from ..raster.vectors.rings import MARGIN, divided
from .features import Bounds, Feature, Features, Geometries, frame, projected
from .grids import LONGITUDE_LATITUDE, in_units
from .kinds import KINDS, LEVELS, PENS, Tier

_SMALL_METRES = 300
_ENOUGH = 50
_OVERHANG = 1.25
_IMPLAUSIBLE = 50
_THIN_METRES = 25
_ON_LAND = [
    kind.name
    for kind in KINDS
    if kind.tier in (Tier.COVER, Tier.WAY) and kind.name not in ("wetland", "sand", "bare")
]


def extent_of(
    groups: Sequence[tuple[Path, Features]],
    coast: Geometries,
    boxes: Mapping[Path, shapely.Polygon | None],
    tagged: Collection[Path],
) -> shapely.Polygon | None:
    """None if it is simply the bounds of the shapes. ``tagged`` files came from OpenStreetMap."""
    if not tagged and not len(coast):
        return None
    crs, parts = groups[0][1].crs, []
    for path in dict.fromkeys(path for path, _ in groups):
        own = [group.to_crs(crs).geometries for source, group in groups if source == path]
        shapes = np.concatenate([*own, coast])
        whole = _around(shapes)
        box = projected(boxes[path], LONGITUDE_LATITUDE, crs) if boxes[path] else None
        if box and box.intersects(whole) and box.length < _IMPLAUSIBLE * whole.length:
            parts.append(box)
            continue
        left, bottom, right, top = shapely.bounds(shapes).T
        small = shapes[np.maximum(right - left, top - bottom) < in_units(_SMALL_METRES, crs)]
        core = _around(small) if path in tagged and len(small) >= _ENOUGH else whole
        parts.append(core if whole.length > _OVERHANG * core.length else whole)
    return _widened(_around(parts), crs)


def has_land(features: Features) -> bool:
    """Whether some feature, unlike a bridge or a sandbank, cannot lie out at sea."""
    return bool((np.isin(features.kinds, _ON_LAND) & (features.levels % LEVELS == 0)).any())


def with_sea(features: Features, coast: Geometries, window: Bounds | None) -> Features:
    """``window`` is the part of the data that was read, if not all of it was."""
    known = frame(features.bounds) & frame(window or features.bounds)
    waters = sea(coast, known.bounds, window) if known else coast[:0]
    houses = features.geometries[[PENS.get(kind) == "building" for kind in features.kinds]]
    houses = houses[shapely.intersects(known, houses)]
    if len(houses) >= _ENOUGH:
        flooded = shapely.STRtree(houses).query(waters, "contains")[0]
        dry = np.bincount(flooded, minlength=len(waters)) > len(houses) / 2
        if dry.any():
            message = "The coastline is broken or runs backwards, so the sea is left out."
            warnings.warn(message, RsganWarning, stacklevel=2)
            waters = waters[~dry]
    water = Features.of((Feature("water", each) for each in waters), features.crs)
    return replace(Features.joined([features, water]), extent=features.extent)


def sea(coastlines: Geometries, bounds: Bounds, window: Bounds | None = None) -> Geometries:
    """Polygons for the water in and around ``bounds``, from coastlines that may break off.

    OpenStreetMap has no polygon for the sea: only coastlines, with the land on their left. The sea
    goes on to the edge of any ``window``.
    """
    known = shapely.box(*bounds)
    frame = known.buffer(MARGIN * known.length, join_style="mitre")
    near = coastlines[shapely.intersects(frame, coastlines)]
    if not len(near):
        return coastlines[:0]
    chains = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(near), directed=True))
    frame = (frame | shapely.box(*window or bounds)).envelope
    faces, _ = divided(chains, known, frame)
    within = shapely.get_parts(shapely.clip_by_rect(chains, *frame.bounds))
    return np.asarray(faces[_wetness(faces, within) > 0])


def _widened(box: shapely.Geometry, crs: CRS) -> shapely.Polygon:
    """A lone straight road has a box with no width."""
    bounds, spare = np.array(box.bounds), in_units(_THIN_METRES, crs)
    is_thin = bounds[2:] - bounds[:2] < spare
    return frame(bounds + spare / 2 * np.outer([-1, 1], is_thin).ravel())


def _around(shapes: Geometries | Sequence[shapely.Geometry]) -> shapely.Polygon:
    return frame(shapely.total_bounds(shapes))


def _wetness(faces: Geometries, chains: Geometries) -> np.ndarray:
    """For each face, the length of coast that has it on the right, less that on the left."""
    coordinates, owners = shapely.get_coordinates(chains, return_index=True)
    points = coordinates[:, 0] + 1j * coordinates[:, 1]
    same = owners[:-1] == owners[1:]
    steps, middles = np.diff(points)[same], ((points[:-1] + points[1:]) / 2)[same]
    votes = np.zeros(len(faces))
    for side in (1, -1):
        probes = middles - side * 1e-4j * steps
        index = shapely.STRtree(shapely.points(probes.real, probes.imag))
        face, probe = index.query(faces, "contains")
        votes += side * np.bincount(face, np.abs(steps)[probe], len(faces))
    return votes
