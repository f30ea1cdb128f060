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

from ..errors import RsganWarning
from .features import Bounds, Feature, Features, Geometries, frame, projected
from .grids import LONGITUDE_LATITUDE, in_units
from .kinds import PENS

_SMALL_METRES = 300
_ENOUGH = 50
_OVERHANG = 1.25
_IMPLAUSIBLE = 50

_MARGIN = 0.03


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
    return _around(parts)


def with_sea(features: Features, coast: Geometries, window: Bounds | None) -> Features:
    """``window`` is the part of the data that was read, if not all of it was."""
    known = frame(features.bounds) & frame(window or features.bounds)
    waters = sea(coast, known.bounds) if known else coast[:0]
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


def sea(coastlines: Geometries, bounds: Bounds) -> Geometries:
    """Polygons for the water in and around ``bounds``, from coastlines that may break off.

    OpenStreetMap has no polygon for the sea: only coastlines, with the land on their left.
    """
    known = shapely.box(*bounds)
    frame = known.buffer(_MARGIN * known.length, join_style="mitre")
    near = coastlines[shapely.intersects(frame, coastlines)]
    if not len(near):
        return coastlines[:0]
    chains = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(near), directed=True))
    borders = shapely.union_all([*chains, *_closures(chains, known, frame), frame.exterior])
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(borders)))
    faces = faces[shapely.contains(frame, shapely.point_on_surface(faces))]
    return np.asarray(faces[_wetness(faces, chains) > 0])


def _around(shapes: Geometries | Sequence[shapely.Geometry]) -> shapely.Polygon:
    return frame(shapely.total_bounds(shapes))


def _closures(
    chains: Geometries, known: shapely.Polygon, frame: shapely.Polygon
) -> list[shapely.LineString]:
    """Lead loose ends out past the frame, but bridge a gap that lies well inside ``known``."""
    loose = chains[~shapely.is_closed(chains)]
    starts, ends = (
        [point for point in shapely.get_point(loose, place) if frame.contains(point)]
        for place in (0, -1)
    )
    links, tips = [], []
    for end in ends:
        gaps = shapely.distance(end, starts)
        if starts and known.contains(end) and gaps.min() < known.exterior.distance(end):
            links.append(shapely.LineString([end, starts.pop(gaps.argmin())]))
        else:
            tips.append(end)
    beyond = frame.buffer(frame.length / 1000, join_style="mitre").exterior
    return links + [shapely.shortest_line(tip, beyond) for tip in tips + starts]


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
