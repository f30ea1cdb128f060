"""The sea. OpenStreetMap has no polygon for it: only coastlines, with the land on their left."""

import numpy as np
import shapely

from .shapes import Bounds, Geometries

_MARGIN = 0.03


def sea(coastlines: Geometries, bounds: Bounds) -> Geometries:
    """Polygons for the water in and around ``bounds``, from coastlines that may break off."""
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
