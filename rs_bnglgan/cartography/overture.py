"""Overture Maps' classes, in all its themes, as the OpenStreetMap tags that they stand for."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame
from shapely.ops import substring

CREDIT = "Map data © OpenStreetMap contributors, Overture Maps Foundation (ODbL)"
MARK = "@overture"

# The fields whose values may hold for only a stretch of a segment, and the tags that they give.
_RULES = {"road_flags": "", "rail_flags": "", "road_surface": "surface", "width_rules": "width"}
_RULES |= {"level_rules": "layer", "subclass_rules": "subclass"}
NESTED_FIELDS = {*_RULES, "cartography"}

_FLAGS = {"is_bridge": "bridge", "is_tunnel": "tunnel", "is_indoor": "indoor"}
_UNSEEN = ("is_under_construction", "is_abandoned")
_LINKED = ("motorway", "trunk", "primary", "secondary", "tertiary")


def _table(text: str) -> dict[str, tuple[str, str]]:
    """Each line is a tag's key and its values. ``a>b`` is the class a, which has the value b."""
    return {
        word.partition(">")[0]: (key, word.rpartition(">")[2])
        for key, *words in map(str.split, text.strip().splitlines())
        for word in words
    }


_WAYS = _table("""
    highway unknown>road alley>service
    footway sidewalk crosswalk>crossing
    cycleway cycle_crossing>crossing
    service driveway parking_aisle
""")
_RAILS = "light_rail monorail narrow_gauge subway tram funicular"
_WATERS = "canal human_made lake ocean pond reservoir river spring stream wastewater water"
_BASE = _table("""
    landuse allotments brownfield cemetery commercial construction farmland farmyard flowerbed
    landuse garages grass industrial landfill meadow orchard plant_nursery quarry railway
    landuse recreation_ground residential retail salt_pond village_green vineyard basin forest
    landuse works>industrial fairway>grass green>grass tee>grass rough>grass driving_range>grass
    leisure dog_park garden golf_course park pitch swimming_pool
    amenity college hospital school university grave_yard parking
    natural bare_rock beach grassland heath sand scree scrub shingle wetland wood dune>sand
    natural rock>bare_rock shrub>scrub shrubbery>scrub water_hazard>water
    natural lateral_water_hazard>water
    highway pedestrian plaza>pedestrian platform
    man_made pier breakwater bridge
    aeroway apron helipad runway taxiway taxilane airport>aerodrome airfield>aerodrome
    aeroway international_airport>aerodrome military_airport>aerodrome municipal_airport>aerodrome
    aeroway private_airport>aerodrome regional_airport>aerodrome
""")
_COVERS = _table("""
    landuse crop>farmland forest mangrove>forest
    natural barren>bare_rock grass>grassland moss>heath shrub>scrub wetland
""")
_ONLY_BUILDINGS = {"agricultural", "civic", "commercial", "industrial", "outbuilding", "service"}
_SHARED = {"education", "entertainment", "medical", "military", "religious", "residential"}
_SHARED |= {"transportation"}
_ONLY_BASE = {
    *f"""road rail {_WATERS} physical agriculture aquaculture campground cemetery construction
    developed golf grass horticulture landfill managed park pedestrian protected recreation
    resource_extraction winter_sports crater desert forest glacier land reef rock sand shrub tree
    wetland barren crop mangrove moss snow urban aerialway airport barrier bridge communication
    emergency manhole pier power quay tower transit utility waste_management country dependency
    macroregion region macrocounty county localadmin locality borough macrohood neighborhood
    microhood""".split()
}
_SUBTYPES = _ONLY_BASE | _SHARED | _ONLY_BUILDINGS
_HOMES = {"house", "detached", "apartments", "terrace", "bungalow", "semidetached_house", "garage"}
_OF_BUILDINGS = ("has_parts", "num_floors", "roof_shape", "roof_color", "is_underground")
_OWN_FIELDS = {"has_parts", "road_flags", "connectors", "connector_ids"}
_COARSE_COVER = re.compile(r"max_zoom\W+[0-7]\b")

# Nested fields come as lists, arrays, JSON, or the text that Python or DuckDB prints for them.
_ENTRY = re.compile(r"\{[^{}]*\}")
_NUMBER = r"(\d[\d.]*(?:e-\d+)?)"
_BETWEEN = re.compile(rf"between\W+(?:array\W+)?{_NUMBER}[\s,]+{_NUMBER}")
_VALUE = re.compile(r"""\bvalue["']?\s*:\s*["']?([-\w.]+)""")


class _Row(NamedTuple):
    is_area: bool
    is_building: bool
    subtype: str
    kind: str
    subclass: str


def with_tags(rows: GeoDataFrame, name: str) -> GeoDataFrame:
    """Overture's features with tags as further fields, and any other data as it is.

    A segment is split where a bridge, a tunnel, a width or a surface begins or ends.
    """
    fields = {str(field).casefold(): field for field in rows.columns}

    def column(field: str) -> pandas.Series:
        if field not in fields:
            return pandas.Series("", rows.index, object)
        texts = rows[fields[field]].astype(object).map(str, na_action="ignore").fillna("")
        return texts.where(~texts.isin(("nan", "None", "NULL", "null")), "")

    if not len(rows) or not _is_overture(fields.keys(), column("subtype")):
        return rows
    is_area = shapely.get_dimensions(rows.geometry.to_numpy()) == 2
    subtypes, classes, types = column("subtype"), column("class"), column("type")
    marked = np.any([column(field) != "" for field in _OF_BUILDINGS], 0) | (types == "building")
    is_base = subtypes.isin(_ONLY_BASE) | ~types.isin(("", "building")) | (column("depth") != "")
    told = marked | subtypes.isin(_ONLY_BUILDINGS) | classes.isin(_HOMES)
    told |= (subtypes == "") | (classes == "") | (column("height") != "")
    if "building" in name.lower() or (told.any() and not is_base[is_area].any()):
        told |= True
    is_building = is_area & told & ~is_base & (column("building_id") == "")
    known: dict[_Row, dict[str, str]] = {}
    listed = map(_Row, is_area, is_building, subtypes, classes, column("subclass"))
    tags = [known.get(row) or known.setdefault(row, _tags(row)) for row in listed]

    shapes, owners = rows.geometry.to_numpy().tolist(), list(range(len(rows)))
    texts = {field: column(field).tolist() for field in _RULES if field in fields}
    for row in np.flatnonzero(~is_area).tolist() if texts else ():
        rules = [rule for field, each in texts.items() for rule in _rules(field, each[row])]
        if rules:
            first, *others = _stretches(shapes[row], tags[row], rules)
            shapes[row], tags[row] = first
            shapes += [shape for shape, _ in others]
            tags += [own for _, own in others]
            owners += [row] * len(others)

    added = pandas.DataFrame(tags, dtype=object)
    hidden = column("is_underground").str.lower().isin(("true", "1", "1.0")).to_numpy()
    hidden = hidden | column("cartography").str.contains(_COARSE_COVER).to_numpy(bool)
    added["location"] = np.array([None, "underground"]).take(hidden[owners])
    added["intermittent"] = column("is_intermittent").to_numpy()[owners]
    added["roof:colour"] = column("roof_color").to_numpy()[owners]
    levels = pandas.Series(column("level").to_numpy()[owners]).str.removesuffix(".0")
    added["layer"] = added["layer"].fillna(levels) if "layer" in added else levels
    own = rows.drop(columns=rows.geometry.name).iloc[owners].reset_index(drop=True)
    for key in added.columns:
        own[key] = added[key].where(added[key].notna(), own[key]) if key in own else added[key]
    return GeoDataFrame(own, geometry=shapes, crs=rows.crs)


def _is_overture(fields: Any, subtypes: pandas.Series) -> bool:
    if {"highway", "building"} & fields:
        return False
    if _OWN_FIELDS & fields or {"id", "version", "sources"} <= fields:
        return True
    stated = subtypes[subtypes != ""]
    return bool({"id", "class"} & fields and stated.isin(_SUBTYPES).sum() > 0.9 * len(stated))


def _tags(row: _Row) -> dict[str, str]:
    is_area, is_building, subtype, kind, subclass = row
    tags = {MARK: "yes"}
    if is_building:
        return tags | {"building": kind or "yes"}
    if not is_area and subtype in ("road", "") and kind:
        return _with_subclass(_with_subclass(tags | {"highway": kind}, kind), subclass)
    if subtype == "rail":
        return tags | {"railway": kind if kind in _RAILS.split() else "rail"}
    if subtype in _WATERS.split() and kind not in ("swimming_pool", "basin", "salt_pond"):
        if not is_area:  # With no class it is a ferry's route.
            return tags | {"waterway": kind}
        return tags | ({} if kind in ("drinking_water", "weir", "dam") else {"natural": "water"})
    if subtype == "protected" or (subtype == "bridge" and not is_area):
        return tags
    if kind == "bunker":
        return tags | ({"natural": "sand"} if subtype == "golf" else {})
    pair = _BASE.get(kind) if kind else _COVERS.get(subtype)
    return tags | dict([pair] if pair and (is_area or pair[0] != "highway") else [])


def _with_subclass(tags: dict[str, str], subclass: str) -> dict[str, str]:
    """Until 2024 these were classes."""
    highway = tags.get("highway")
    if subclass == "link":
        return tags | ({"highway": f"{highway}_link"} if highway in _LINKED else {})
    if subclass not in _WAYS:
        return tags
    key, value = _WAYS[subclass]
    return tags | {"highway": key} | {key: value}


def _rules(field: str, text: str) -> Iterator[tuple[float, float, str, str]]:
    """Where along a segment each tag begins and ends, from 0 to 1, and its key and value."""
    for entry in _ENTRY.findall(text):
        between = _BETWEEN.search(entry)
        start, end = map(float, between.groups()) if between else (0, 1)
        if key := _RULES[field]:
            if (value := _VALUE.search(entry)) and value[1].lower() not in ("none", "null"):
                yield start, end, key, value[1]
            continue
        for flag in re.findall(r"is_\w+", entry):
            if flag == "is_link":
                yield start, end, "subclass", "link"
            elif flag in _UNSEEN:
                yield from ((start, end, way, "construction") for way in ("highway", "railway"))
            elif flag in _FLAGS:
                yield start, end, _FLAGS[flag], "yes"


def _stretches(
    line: shapely.Geometry, tags: dict[str, str], rules: list[tuple[float, float, str, str]]
) -> Iterator[tuple[shapely.Geometry, dict[str, str]]]:
    cuts = sorted({0.0, 1.0, *(min(place, 1) for rule in rules for place in rule[:2])})
    if len(cuts) > 2 and line.geom_type != "LineString":
        line = shapely.line_merge(line)
    for start, end in pairwise(cuts if line.geom_type == "LineString" else (0, 1)):
        own = tags | {key: value for a, b, key, value in rules if a <= (start + end) / 2 <= b}
        own = _with_subclass(own, own.pop("subclass", ""))
        yield (line if (start, end) == (0, 1) else _part(line, start, end)), own


def _part(line: shapely.LineString, start: float, end: float) -> shapely.Geometry:
    """The shares are of its length on the ground, where a degree eastwards is the shorter."""
    latitude = line.bounds[1]
    scale = np.array([math.cos(math.radians(latitude)) if abs(latitude) < 90 else 1, 1])
    part = substring(shapely.transform(line, lambda xy: xy * scale), start, end, normalized=True)
    return shapely.transform(part, lambda xy: xy / scale)
