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
from .coast import sea
from .features import Feature, Features
from .kinds import PENS
from .placing import LONGITUDE_LATITUDE, in_units
from .shapes import Bounds, Geometries, frame, projected

_SMALL_METRES = 300
_ENOUGH = 50
_OVERHANG = 1.25
_IMPLAUSIBLE = 50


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


def _around(shapes: Geometries | Sequence[shapely.Geometry]) -> shapely.Polygon:
    return frame(shapely.total_bounds(shapes))
