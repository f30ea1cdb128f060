"""OpenStreetMap's elements, from PBF, XML and Overpass's JSON, whatever order they come in.

GDAL's driver needs nodes before ways, and knows nothing of Overpass's inline geometry or of
JOSM's deletions. libosmium, which reads PBF here, knows neither of the last two.
"""

import bz2
import gzip
import json
import math
import re
import sys
import tempfile
from array import array
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from .layer import Bounds, damaged

Tags = dict[str, str]

_AREA_TYPES = ("multipolygon", "boundary")
_NOWHERE = math.nan, math.nan
_SIDES = "minlon", "minlat", "maxlon", "maxlat"
_HEAD_BYTES = 1 << 16
_MOST_BYTES_IN_MEMORY = 100 << 20
_WKB_HEADER_BYTES = 9


class Way(NamedTuple):
    """``points`` are rows of longitude and latitude, with NaN for a node that the file lacks."""

    id: int
    tags: Tags
    points: NDArray[np.float64]
    is_closed: bool


class Relation(NamedTuple):
    """An area. ``members`` gives the role of each of its ways."""

    id: int
    tags: Tags
    members: dict[int, str]


class Elements(Protocol):
    """Only the tags that were asked for are kept."""

    def relations(self) -> list[Relation]: ...

    def ways(self) -> Iterator[Way]: ...


class PbfElements:
    def __init__(self, path: Path, keys: Collection[str]) -> None:
        self._path, self._keys = path, keys

    def box(self) -> Bounds | None:
        box = self._objects("NOTHING").header.box()
        low, high = box.bottom_left, box.top_right
        return (low.lon, low.lat, high.lon, high.lat) if box.valid() else None

    def relations(self) -> list[Relation]:
        return [
            Relation(
                each.id, self._tags(each), {m.ref: m.role for m in each.members if m.type == "w"}
            )
            for each in self._objects("RELATION")
            if each.tags.get("type") in _AREA_TYPES and each.visible
        ]

    def ways(self) -> Iterator[Way]:
        import osmium

        ways, as_wkb = self._objects("WAY"), osmium.geom.WKBFactory().create_linestring
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            if ways.header.get("pbf_optional_feature_0") != "LocationsOnWays":
                is_small = self._path.stat().st_size < _MOST_BYTES_IN_MEMORY
                # libosmium keeps the file open, so Windows can delete only a nameless one.
                file = f",{Path(folder, 'nodes')}" * (sys.platform != "win32")
                store = "flex_mem" if is_small else f"sparse_file_array{file}"
                places = osmium.NodeLocationsForWays(osmium.index.create_map(store))
                places.ignore_errors()
                with osmium.io.Reader(self._source, osmium.osm.NODE) as nodes:
                    osmium.apply(nodes, places)
                ways = ways.with_filter(places)
            for way in ways:
                try:
                    wkb = bytes.fromhex(as_wkb(way))
                    points: Any = np.frombuffer(wkb, offset=_WKB_HEADER_BYTES)
                except (osmium.InvalidLocationError, RuntimeError):
                    points = np.array([self._place(node) for node in way.nodes], float)
                if len(points) and way.visible:
                    yield Way(way.id, self._tags(way), points.reshape(-1, 2), way.is_closed())

    @cached_property
    def _source(self) -> Any:
        import osmium

        name = str(self._path.absolute())
        if sys.platform == "win32" and not name.isascii():  # libosmium opens files in ANSI there.
            return osmium.io.FileBuffer(self._path.read_bytes(), "pbf")
        return osmium.io.File(name, "pbf")

    def _objects(self, kind: str) -> Any:
        import osmium

        return osmium.FileProcessor(self._source, getattr(osmium.osm, kind))

    def _tags(self, element: Any) -> Tags:
        tags = element.tags
        # Counting them spares the C++ exception that would end the loop, which doubles its time.
        pairs = zip(range(len(tags)), tags, strict=False)
        return {sys.intern(k): sys.intern(v) for _, (k, v) in pairs if k in self._keys}

    def _place(self, node: Any) -> tuple[float, float]:
        if node.location.valid():
            return node.lon, node.lat
        return self._new_nodes.get(node.ref, _NOWHERE) if node.ref < 0 else _NOWHERE

    @cached_property
    def _new_nodes(self) -> dict[int, tuple[float, float]]:
        """Editors and converters number them below 0, and pyosmium's index drops those."""
        return {node.id: (node.lon, node.lat) for node in self._objects("NODE") if node.id < 0}


class _Outline(NamedTuple):
    """A way as text gives it: the numbers of its nodes, their places, or both."""

    nodes: "array[int]"
    places: "array[float]"


class TextElements:
    """An element may come twice, as in Overpass's ``out body; >; out skel``. The parts add up."""

    def __init__(self, path: Path, keys: Collection[str], *, is_json: bool) -> None:
        self._path, self._keys = path, keys
        self._nodes, self._places = array("q"), array("d")
        self._outlines: dict[int, _Outline] = {}
        self._tags: dict[int, Tags] = {}
        self._relations: dict[int, Relation] = {}
        with _opened(path) as file:
            remark = self._read_json(file) if is_json else self._read_xml(file)
        if "error" in remark:
            raise damaged(path, f"Overpass stopped with: {' '.join(remark.split())[:200]}")

    def relations(self) -> list[Relation]:
        return list(self._relations.values())

    def ways(self) -> Iterator[Way]:
        order = np.argsort(self._nodes)
        numbers = np.append(np.asarray(self._nodes)[order], np.iinfo(np.int64).max)
        places = np.vstack([np.reshape(self._places, (-1, 2))[order], _NOWHERE])
        for number, (nodes, inline) in self._outlines.items():
            if inline or not nodes:
                points = np.reshape(inline or _NOWHERE, (-1, 2))
            else:
                rows = numbers.searchsorted(nodes)
                points = places[np.where(numbers[rows] == nodes, rows, -1)]
            is_closed = nodes[0] == nodes[-1] if nodes else bool((points[0] == points[-1]).all())
            yield Way(number, self._tags.get(number, {}), points, is_closed)

    def _read_json(self, file: IO[bytes]) -> str:
        content = json.loads(file.read().decode("utf-8-sig"))
        for element in content["elements"]:
            self._add(element)
        return str(content.get("remark", ""))

    def _read_xml(self, file: IO[bytes]) -> str:
        """Each element is gathered in the form that it has in JSON."""
        parser, remark = expat.ParserCreate(), list[str]()
        element: dict[str, Any] = {}

        def start(name: str, values: dict[str, Any]) -> None:
            nonlocal element
            parser.CharacterDataHandler = remark.append if name == "remark" else None
            if name == "nd" and element.get("members"):
                element["members"][-1].setdefault("geometry", []).append(values)
            elif name == "nd":
                element.setdefault("geometry", []).append(values)
                if "ref" in values:
                    element.setdefault("nodes", []).append(int(values["ref"]))
            elif name == "tag":
                element.setdefault("tags", {})[values["k"]] = values.get("v", "")
            elif name == "member":
                element.setdefault("members", []).append(values)
            elif name in ("node", "way", "relation", "area", "count", "changeset"):
                self._add(element)
                element, values["type"] = values, name

        parser.StartElementHandler = start
        parser.ParseFile(file)
        self._add(element)
        return "".join(remark)

    def _add(self, element: dict[str, Any]) -> None:
        if element.get("action") == "delete" or element.get("visible") in ("false", False):
            return
        kind = element.get("type")
        if kind == "node":
            if "lon" in element:
                self._nodes.append(int(element["id"]))
                self._places.extend((float(element["lon"]), float(element["lat"])))
            return
        tags = element.get("tags", {})
        kept = {sys.intern(k): sys.intern(str(v)) for k, v in tags.items() if k in self._keys}
        if kind == "way":
            self._add_way(int(element["id"]), element.get("nodes", ()), element.get("geometry", ()))
            if kept:
                self._tags[int(element["id"])] = kept
        elif kind == "relation":
            number = int(element["id"])
            ways = [each for each in element.get("members", ()) if each["type"] == "way"]
            for each in ways:
                if each.get("geometry"):
                    self._add_way(int(each["ref"]), (), each["geometry"])
            if tags.get("type") in _AREA_TYPES:
                self._relations[number] = Relation(number, kept, {})
            if relation := self._relations.get(number):
                relation.members.update({int(way["ref"]): way.get("role", "") for way in ways})

    def _add_way(self, number: int, nodes: Iterable[int], places: Collection[Any]) -> None:
        inline = array("d")
        if any(place and "lon" in place for place in places):
            for place in places:
                is_known = place and "lon" in place
                inline.extend((float(place["lon"]), float(place["lat"])) if is_known else _NOWHERE)
        old = self._outlines.get(number) or _Outline(array("q"), inline)
        self._outlines[number] = _Outline(array("q", nodes) or old.nodes, inline or old.places)


def text_box(path: Path) -> Bounds | None:
    """The box around those in the header. JOSM writes one for each download."""
    with _opened(path) as file:
        text = file.read(_HEAD_BYTES).decode("utf-8", "replace")
    head = re.split(r'<(?:node|way|relation)\b|"elements"', text)[0]
    found = [re.findall(rf"""{side}["'=:\s]+(-?[\d.]+)""", head) for side in _SIDES]
    for box in re.findall(r"""<bound\s[^>]*box=["']([-\d.,]+)""", head):  # Osmosis
        south, west, north, east = box.split(",")
        for values, value in zip(found, (west, south, east, north), strict=True):
            values.append(value)
    if not all(found):
        return None
    left, bottom, right, top = ([*map(float, values)] for values in found)
    return min(left), min(bottom), max(right), max(top)


def _opened(path: Path) -> Any:
    unpack: Any = {".gz": gzip.open, ".bz2": bz2.open}.get(path.suffix.lower(), open)
    return unpack(path, "rb")
