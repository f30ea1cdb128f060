"""OpenStreetMap's areas from their ways, even where an extract has cut the rings open.

A way does not say on which side of it the area lies. So the rest of the data must tell: an island
lies in its lake, and the houses do not.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from .layer import Bounds
from .osm_formats import Tags

type Path2D = NDArray[np.float64]
type Shapes = NDArray[np.object_]

MARGIN = 0.03
"""How far past the data an open area is drawn, as a share of the way round the data."""

_WET = {"water", "reservoir", "basin", "riverbank", "dock"}
_UNBUILT = {"wood", "forest", "scrub", "heath", "grassland", "meadow", "farmland", "wetland"}
_UNBUILT |= {"beach", "sand", "bare_rock", "orchard", "vineyard"}
_VISIBLE = {"natural", "landuse", "waterway", "leisure", "building", "amenity", "highway"}
_VISIBLE |= {"aeroway", "man_made"}
_FEW = 0.1
_ENOUGH_BUILDINGS = 20
_MOST_SIGNS = 20_000
_SHORT_GAP = 0.05


class Landmarks:
    """What a whole file shows of the ground: how far it reaches, and where it is built on."""

    def __init__(self, box: Bounds | None) -> None:
        self._box = box
        self._corners: list[Path2D] = []
        self._buildings: list[Path2D] = []
        self._roads: list[Path2D] = []

    def add(self, tags: Sequence[Tags], points: Path2D, lows: Path2D, highs: Path2D) -> None:
        """Each row is a way: its tags, a point on it, and its box."""
        self._corners += np.fmin.reduce(lows), np.fmax.reduce(highs)
        self._buildings.append(points[["building" in each for each in tags]])
        on_land = ["highway" in each and not {"bridge", "tunnel"} & each.keys() for each in tags]
        self._roads.append(points[on_land])

    @cached_property
    def bounds(self) -> Bounds | None:
        corners = np.reshape(self._corners, (-1, 2))
        if self._box or np.isnan(corners).all():
            return self._box
        left, bottom, right, top = *np.nanmin(corners, 0), *np.nanmax(corners, 0) + 1e-7
        return left, bottom, right, top

    def closed_way(self, points: Path2D, tags: Tags) -> shapely.Geometry | None:
        """A way that lacks some nodes. Short gaps are closed straight."""
        kept = np.isfinite(points[:, 0])
        ring = points[kept]
        before_gap = ~np.roll(kept, -1)[kept]
        gaps = np.hypot(*(np.roll(ring, -1, 0) - ring)[before_gap].T)
        if gaps.max() > _SHORT_GAP * self._known.length and _cover(tags):
            return assembled([points], [], tags, self)
        return shapely.Polygon(ring if len(ring) > 2 else None)

    def inside(
        self, chains: Shapes, outers: Shapes, inners: Shapes, tags: Tags
    ) -> shapely.Geometry | None:
        """The side of some open ``chains`` that an area fills, or None if nothing tells.

        ``outers`` and ``inners`` are the polygons of its rings that are closed.
        """
        if not len(chains) and not self._box:
            return None
        frame = self._known.buffer(MARGIN * self._known.length, join_style="mitre")
        faces, borders = divided(chains, self._known, frame)
        points = shapely.get_coordinates(shapely.point_on_surface(faces))
        rays = shapely.linestrings(np.stack(np.broadcast_arrays(points[0], points), 1))
        crossings = shapely.intersection(rays, shapely.intersection(borders, frame))
        is_odd = shapely.get_num_coordinates(crossings) % 2 == 1
        sides = [shapely.union_all(faces[half]) for half in (is_odd, ~is_odd)]
        islands = inners[~shapely.within(inners, shapely.union_all(outers))]
        side = self._likelier(sides, islands, _cover(tags))
        if side is None or side.is_empty:
            return None
        return _even_odd([side, *outers, *inners]) & shapely.union_all([side, *outers])

    def _likelier(
        self, sides: list[shapely.Geometry], islands: Shapes, cover: str | None
    ) -> shapely.Geometry | None:
        if cover is None:  # A building, a square or a park is small beside an extract.
            smaller = min(sides, key=shapely.area)
            return smaller if (smaller & self._known).area <= _FEW * self._known.area else None
        holes = np.array([shapely.contains(side, islands).sum() for side in sides])
        signs = self._dry if cover == "wet" else self._built
        filled = shapely.difference(sides, shapely.union_all(islands))
        shapely.prepare(filled)
        built = np.array([shapely.contains_xy(side, signs).sum() for side in filled])
        is_empty = built <= _FEW * built.sum()
        is_telling = built.sum() >= (1 if cover == "wet" else _ENOUGH_BUILDINGS)
        if holes.any() and not holes.all():
            return sides[holes.argmax()] if is_empty[holes.argmax()] or not is_telling else None
        return sides[built.argmin()] if is_telling and is_empty.any() else None

    @cached_property
    def _known(self) -> shapely.Polygon:
        assert self.bounds
        return shapely.box(*self.bounds)

    @cached_property
    def _built(self) -> Path2D:
        return _sample(self._buildings)

    @cached_property
    def _dry(self) -> Path2D:
        return _sample(self._buildings + self._roads)


def assembled(
    outers: Sequence[Path2D], inners: Sequence[Path2D], tags: Tags, landmarks: Landmarks
) -> shapely.Geometry | None:
    """The area within some ways. None if it is open, and nothing tells on which side it lies."""
    rings, chains = _joined(line for points in outers for line in stretches(points))
    holes, open_holes = _joined(line for points in inners for line in stretches(points))
    if chains and open_holes:  # Roles are often wrong, and then only all ways together close.
        more, rest = _joined(chains + open_holes)
        if not rest:
            rings, chains, open_holes = rings + more, [], []
    filled, islands = _polygons(rings), _polygons(holes + open_holes)
    if len(filled) and not chains:
        return _even_odd([*filled, *islands])
    if _VISIBLE.isdisjoint(tags):
        return None
    if not chains and not len(islands):  # Only single nodes of it lie in the extract.
        return shapely.Polygon()
    lines = np.array([shapely.LineString(chain) for chain in chains], object)
    return landmarks.inside(lines, filled, islands, tags)


def stretches(points: Path2D) -> list[Path2D]:
    """The runs of known points. A way that leaves an extract and returns takes no short cut."""
    gaps = np.flatnonzero(np.isnan(points[:, 0]))
    runs = zip([0, *gaps + 1], [*gaps, len(points)], strict=True)
    return [points[start:stop] for start, stop in runs if stop - start > 1]


def divided(
    chains: Shapes, known: shapely.Polygon, frame: shapely.Polygon
) -> tuple[Shapes, shapely.Geometry]:
    """The faces into which lines divide ``frame``, and the lines as they were completed.

    A gap that lies well inside the ``known`` ground is bridged. Other loose ends are led out of it
    by the shortest way, and then on from its centre, so that they do not cross.
    """
    loose = chains[~shapely.is_closed(chains)]
    ends = [point for place in (0, -1) for point in shapely.get_point(loose, place)]
    centre, links = shapely.get_coordinates(known.centroid)[0], []
    beyond = known.buffer(MARGIN * known.length, join_style="mitre")
    while ends:
        end = ends.pop()
        gaps = shapely.distance(end, ends) if ends and known.contains(end) else np.array([np.inf])
        if gaps.min() < known.exterior.distance(end):
            links.append(shapely.LineString([end, ends.pop(gaps.argmin())]))
            continue
        way = shapely.shortest_line(end, beyond.exterior) if beyond.contains(end) else end
        points = shapely.get_coordinates(way)
        outwards = (points[-1] - centre) / np.hypot(*points[-1] - centre)
        links.append(shapely.LineString([*points, points[-1] + frame.length * outwards]))
    borders = shapely.union_all([*chains, *links])
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(borders | frame.exterior)))
    return faces[shapely.contains(frame, shapely.point_on_surface(faces))], borders


def _cover(tags: Tags) -> str | None:
    values = {tags.get(key) for key in ("natural", "landuse", "waterway")}
    return "wet" if values & _WET else "unbuilt" if values & _UNBUILT else None


def _sample(parts: list[Path2D]) -> Path2D:
    points = np.concatenate(parts)
    return points[:: 1 + len(points) // _MOST_SIGNS]


def _joined(lines: Iterable[Path2D]) -> tuple[list[Path2D], list[Path2D]]:
    """The closed rings that lines make end to end, and the chains that stay open."""
    left = dict(enumerate(lines))
    at = defaultdict(list)
    for number, line in left.items():
        if tuple(line[0]) != tuple(line[-1]):
            at[tuple(line[0])].append(number)
            at[tuple(line[-1])].append(number)
    rings, chains = list[Path2D](), list[Path2D]()
    while left:
        parts = [left.popitem()[1]]
        for _ in "forwards", "backwards":
            while (end := tuple(parts[-1][-1])) != tuple(parts[0][0]):
                if not (following := [number for number in at[end] if number in left]):
                    break
                line = left.pop(following[0])
                parts.append(line if tuple(line[0]) == end else line[::-1])
            parts = [part[::-1] for part in reversed(parts)]
        chain = np.concatenate([parts[0], *(part[1:] for part in parts[1:])])
        (rings if tuple(chain[0]) == tuple(chain[-1]) else chains).append(chain)
    return rings, chains


def _polygons(rings: Iterable[Path2D]) -> Shapes:
    polygons = np.array([shapely.Polygon(ring) for ring in rings if len(ring) > 3], object)
    broken = ~shapely.is_valid(polygons)
    polygons[broken] = shapely.make_valid(
        polygons[broken], method="structure", keep_collapsed=False
    )
    return np.asarray(polygons[~shapely.is_empty(polygons)])


def _even_odd(polygons: Sequence[shapely.Geometry]) -> shapely.Geometry:
    """What lies in an odd number of them. Rings may touch, and nest to any depth."""
    if len(polygons) < 2:
        return polygons[0] if polygons else shapely.Polygon()
    borders = shapely.union_all(shapely.boundary(polygons))
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(borders)))
    found = shapely.STRtree(shapely.point_on_surface(faces)).query(polygons, "contains")[1]
    return shapely.union_all(faces[np.bincount(found, minlength=len(faces)) % 2 == 1])
