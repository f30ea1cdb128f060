"""An OpenStreetMap file as two layers, ``lines`` and ``multipolygons``, with tags as fields."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, compress
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from ...errors import InputError
from ..vector_formats import Reader
from .layer import DEGREES, Bounds, Layer, reading_vectors
from .osm_formats import Elements, PbfElements, Relation, Tags, TextElements, Way, text_box
from .rings import Landmarks, assembled, stretches

INCOMPLETE = "@incomplete"
"""The field that names a feature whose shape the file lacks. Its geometry is a placeholder."""

# GDAL's list, so that a file and its export to a GeoPackage give one map.
_AREA_KEYS = {"aeroway", "amenity", "boundary", "building", "craft", "geological", "historic"}
_AREA_KEYS |= {"landuse", "leisure", "military", "natural", "office", "place", "shop", "sport"}
_AREA_KEYS |= {"tourism"}
_OWN_KEYS = _AREA_KEYS | {"area", "highway", "public_transport", "waterway", "bridge", "tunnel"}
_OWN_KEYS |= {"name", "man_made"}
_BATCH = 20_000
_FAULTS = OSError, RuntimeError, ValueError, KeyError, TypeError, ExpatError, zlib.error


class OsmFile:
    """Both layers come from one reading, and each is kept only until it is asked for."""

    def __init__(self, path: Path, reader: Reader) -> None:
        self._path, self._reader = path, reader
        self._waiting: dict[object, GeoDataFrame] = {}

    def layers(self) -> list[Layer]:
        kinds = {"lines": "LineString", "multipolygons": "MultiPolygon"}
        return [OsmLayer(str(self._path), name, kind, self) for name, kind in kinds.items()]

    @cached_property
    def box(self) -> Bounds | None:
        with self._reading():
            is_pbf = self._reader == "osm pbf"
            box = PbfElements(self._path, ()).box() if is_pbf else text_box(self._path)
        return box if box and box[0] < box[2] and box[1] < box[3] else None

    def read(self, layer: str, window: Bounds | None, keys: Collection[str]) -> GeoDataFrame:
        asked = window, frozenset(keys)
        if (layer, asked) not in self._waiting:
            wanted = {*keys, *_OWN_KEYS}
            with self._reading():
                elements: Elements = (
                    PbfElements(self._path, wanted)
                    if self._reader == "osm pbf"
                    else TextElements(self._path, wanted, is_json=self._reader == "osm json")
                )
                shapes = _Shapes(elements, window, self.box)
            if shapes.unplaced and not shapes.has_places:
                raise InputError(
                    f"{self._path} has ways but not where they run: it is incomplete, or has only "
                    'their centres or tags. In Overpass, end the query with "out geom;".'
                )
            self._waiting = {(name, asked): rows for name, rows in shapes.frames(keys)}
        return self._waiting.pop((layer, asked))

    def _reading(self) -> AbstractContextManager[None]:
        return reading_vectors(self._path, *_FAULTS)


@dataclass(frozen=True, eq=False)
class OsmLayer(Layer):
    extract: OsmFile

    @property
    def is_indexed(self) -> bool:
        return True

    @property
    def box(self) -> Bounds | None:
        return self.extract.box

    def crs(self) -> Any:
        return DEGREES

    def _read(self, window: Bounds | None, keys: Collection[str]) -> GeoDataFrame:
        return self.extract.read(self.name, window, keys)


class _Shapes:
    """The lines and areas of some elements. ``unplaced`` are those with no known point at all."""

    def __init__(self, elements: Elements, window: Bounds | None, box: Bounds | None) -> None:
        self._window = window
        self._lines: list[tuple[int | None, Tags, shapely.Geometry]] = []
        self._areas: list[tuple[int | None, Tags, shapely.Geometry]] = []
        self.unplaced: list[tuple[int | None, Tags]] = []
        self.has_places = False
        self._landmarks = Landmarks(box)
        relations = elements.relations()
        self._members: dict[int, Way | None] = {n: None for each in relations for n in each.members}
        self._cut: list[Way] = []
        for ways in batched(elements.ways(), _BATCH):
            self._add_ways(ways)
        for way in self._cut:
            area = self._landmarks.closed_way(way.points, way.tags)
            self._add_area(way.id, way.tags, area, [way], f"way {way.id}")
        lenders = {number for relation in relations for number in self._add_relation(relation)}
        self._areas = [area for area in self._areas if area[0] not in lenders]

    def frames(self, keys: Collection[str]) -> Iterator[tuple[str, GeoDataFrame]]:
        anywhere = shapely.box(*(self._window or self._landmarks.bounds or (0, 0, 1, 1)))
        for number, tags in self.unplaced:
            rows = self._lines if number and not _AREA_KEYS & tags.keys() else self._areas
            rows.append((number, tags, anywhere.exterior if rows is self._lines else anywhere))
        columns = sorted({*keys, INCOMPLETE} - {"geometry", "osm_way_id"})
        for name, rows in ("lines", self._lines), ("multipolygons", self._areas):
            fields = pandas.DataFrame([tags for _, tags, _ in rows], columns=columns, dtype=object)
            fields["osm_way_id"] = np.array([number for number, _, _ in rows], float)
            yield name, GeoDataFrame(fields, geometry=[row[2] for row in rows], crs=DEGREES)

    def _add_ways(self, ways: Sequence[Way]) -> None:
        self._members |= {way.id: way for way in ways if way.id in self._members}
        points = np.concatenate([way.points for way in ways])
        counts = np.array([len(way.points) for way in ways])
        starts = counts.cumsum() - counts
        lows, highs = np.fmin.reduceat(points, starts), np.fmax.reduceat(points, starts)
        is_placed = np.isfinite(lows[:, 0])
        self.has_places |= bool(is_placed.any())
        self._landmarks.add([way.tags for way in ways], points[starts + counts // 2], lows, highs)
        is_whole = ~np.logical_or.reduceat(np.isnan(points[:, 0]), starts)
        is_tagged = np.array([bool(way.tags) for way in ways])
        is_area = np.array([way.is_closed and _is_area(way.tags) for way in ways]) & (counts > 3)
        is_near = self._touch(lows, highs)

        for kept, rows in (is_area, self._areas), (~is_area, self._lines):
            chosen = kept & is_tagged & is_whole & is_near & (counts > 1)
            corners = points[chosen.repeat(counts)]
            owners = np.arange(chosen.sum()).repeat(counts[chosen])
            if not len(owners):
                continue
            shapes = (
                shapely.polygons(shapely.linearrings(corners, indices=owners))
                if rows is self._areas
                else shapely.linestrings(corners, indices=owners)
            )
            rows += zip(
                *zip(*(way[:2] for way in compress(ways, chosen)), strict=True), shapes, strict=True
            )
        self._cut += compress(ways, is_tagged & is_placed & ~is_whole & is_area)
        for way in compress(ways, is_tagged & is_near & ~is_whole & ~is_area):
            self._lines.append((way.id, way.tags, shapely.MultiLineString(stretches(way.points))))
        for way in compress(ways, is_tagged & ~is_placed):
            self.unplaced.append((way.id, way.tags | {INCOMPLETE: f"way {way.id}"}))

    def _add_relation(self, relation: Relation) -> list[int]:
        """Returns the ways whose tags it took: until 2017 they could stand on the outer ways."""
        found = ((self._members[number], role) for number, role in relation.members.items())
        ways = [(way, role) for way, role in found if way and np.isfinite(way.points).any()]
        tags, lenders = relation.tags, []
        if not tags.keys() - {"name", "area"}:
            lenders = [way for way, role in ways if role != "inner" and _is_area(way.tags)]
            tags = lenders[0].tags if lenders else tags
        if not ways:
            self.unplaced.append((None, tags | {INCOMPLETE: f"relation {relation.id}"}))
            return []
        is_whole = len(ways) == len(relation.members)
        points = np.concatenate([way.points for way, _ in ways])
        if is_whole and np.isfinite(points).all() and not self._is_near(points):
            return []
        outers = [way.points for way, role in ways if role != "inner"]
        inners = [way.points for way, role in ways if role == "inner"]
        area = assembled(outers, inners, tags, self._landmarks)
        self._add_area(None, tags, area, [way for way, _ in ways], f"relation {relation.id}")
        return [way.id for way in lenders if way.tags == tags and area is not None]

    def _add_area(
        self,
        number: int | None,
        tags: Tags,
        area: shapely.Geometry | None,
        ways: list[Way],
        name: str,
    ) -> None:
        if area is None:
            points = np.concatenate([way.points for way in ways])
            area = shapely.box(*np.nanmin(points, 0), *np.nanmax(points, 0) + 1e-7)
            tags = tags | {INCOMPLETE: name + (f" ({tags['name']})" if "name" in tags else "")}
        if not area.is_empty and self._is_near(np.reshape(area.bounds, (2, 2))):
            self._areas.append((number, tags, area))

    def _is_near(self, points: NDArray[np.float64]) -> bool:
        return bool(self._touch(points.min(0, keepdims=True), points.max(0, keepdims=True))[0])

    def _touch(self, lows: NDArray[np.float64], highs: NDArray[np.float64]) -> NDArray[np.bool_]:
        window = self._window or (-np.inf, -np.inf, np.inf, np.inf)
        return np.asarray(((lows <= window[2:]) & (highs >= window[:2])).all(1))


def _is_area(tags: Tags) -> bool:
    """Of a closed way."""
    if tags.get("area") in ("yes", "no"):
        return tags["area"] == "yes"
    if tags.get("highway") == "raceway" or tags.get("aeroway") in ("taxiway", "taxilane"):
        return False
    platform = "platform" in (tags.get("highway"), tags.get("public_transport"))
    return platform or not _AREA_KEYS.isdisjoint(tags)
