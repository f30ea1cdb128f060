"""How OpenStreetMap's tags are drawn, whether they are fields, packed tags or Geofabrik's."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from ..raster.vectors.osm import INCOMPLETE
from . import overture
from .features import Geometries
from .grids import in_units
from .kinds import KINDS, Tier
from .rules import HIGHEST_LEVEL, NOTHING, Choices, Rule
from .style import STYLE
from .table import PACKED_FIELDS, Mask, Table
from .values import metres, roof_colour, sport_colour, surface_colour

_MARKS = {
    "osm_id",
    "osm_way_id",
    "osmid",
    "@id",
    "@osmid",
    "fclass",
    overture.MARK,
    *PACKED_FIELDS[:2],
}
_MAIN_KEYS = {"highway", "building", "natural", "waterway", "railway", "leisure", "amenity"}
_ROADS = ("service", "street", "avenue", "ramp", "highway", "motorway")
# A tagged width beyond these is a slip, such as centimetres or the length.
_WIDTHS = dict.fromkeys(_ROADS, (2.5, 45.0)) | {
    "paved": (1, 45),
    "pier": (1, 100),
    "runway": (5, 100),
    "water": (1, 300),
}
_BUILDINGS = [kind.name for kind in KINDS if kind.tier == Tier.BUILDING]
_SURFACED = ["pitch", *(kind.name for kind in KINDS if kind.tier in (Tier.PAVING, Tier.WAY))]
_ROOF_COLOURS = ("roof:colour", "roof_colour", "roof:color", "roof:colou", "roof_colou")
_WIDEST_TAXIWAY = 30
_BELOW = "-1 -2 -3 -4 -5"


def _rule(draw: str, where: str, **options: Any) -> Rule:
    """``where`` is like "highway=primary secondary, oneway=yes"."""
    pairs = (condition.strip().split("=") for condition in where.split(","))
    return Rule(draw, {key: frozenset(values.split()) for key, values in pairs}, **options)


def _line(draw: str, where: str, width: float | None = None) -> Rule:
    return _rule(draw, where, shape="line", width=width)


def _area(draw: str, where: str) -> Rule:
    return _rule(draw, where, shape="polygon")


_MAIN = "primary secondary"
_DRY = "detention infiltration dry"
_FOOT = "footway path cycleway bridleway steps"
_WATERS = "natural=water", "landuse=reservoir basin", "leisure=swimming_pool", "waterway=*"
_DRIED = (
    ("grass", "landuse=basin"),
    ("grass", "water=basin"),
    ("bare", "natural=water"),
    ("bare", "landuse=reservoir"),
    ("bare", "waterway=riverbank"),
)
_SOMETIMES = "intermittent", "intermitte"  # A Shapefile's fields have ten letters.
RULES = (
    # What cannot be seen from above.
    _rule(NOTHING, "tunnel=*"),
    _rule(NOTHING, "location=underground underwater indoor"),
    _rule(NOTHING, "parking=underground rooftop", unless={"building": frozenset("*")}),
    _rule(NOTHING, f"building=*, layer={_BELOW}"),
    _rule("shed", "building=garage garages shed hut carport cabin kiosk container roof"),
    _rule("house", "building=house detached semidetached_house bungalow terrace farm"),
    _rule("hall", "building=industrial warehouse retail supermarket hangar sports_hall"),
    _rule("building", "building=*"),
    _area("building", "parking=multi-storey"),
    _area("shed", "parking=garage_boxes carports sheds"),
    _rule(NOTHING, "indoor=*"),
    _rule(NOTHING, f"highway={_FOOT} pedestrian, level={_BELOW}"),
    _line("pavement", "footway=sidewalk"),
    _line("pavement", "cycleway=sidewalk, highway=cycleway"),
    _line("pavement", "is_sidepath=yes"),
    # A street map shows no pavements or crossings.
    _rule(NOTHING, "footway=sidewalk crossing traffic_island link"),
    _rule(NOTHING, "cycleway=sidewalk crossing, highway=cycleway"),
    _rule(NOTHING, "is_sidepath=yes"),
    _line("motorway", "highway=motorway"),
    _line("highway", "highway=trunk"),
    _line("ramp", "highway=motorway_link trunk_link"),
    _line("avenue", f"highway={_MAIN}, oneway=yes -1 f t true 1", STYLE["street"].width),
    _line("avenue", f"highway={_MAIN}"),
    _line("street", "highway=tertiary residential unclassified road busway raceway"),
    _line("street", "highway=primary_link secondary_link tertiary_link living_street", 7.0),
    _line("service", "highway=service, service=parking_aisle", 1.5),
    _line("service", "highway=service, service=driveway", 3.0),
    _line("service", "highway=service pedestrian"),
    _line("path", f"highway={_FOOT}"),
    _line("track", "highway=track " + " ".join(f"track_grade{n}" for n in range(1, 6))),
    _line("rail", "railway=rail light_rail subway narrow_gauge monorail funicular preserved"),
    _line("tram", "railway=tram"),
    _line("runway", "aeroway=runway"),
    _line("runway", "aeroway=taxiway taxilane", 18.0),
    # Water that is covered, or is not there for most of the year.
    _rule(NOTHING, "man_made=reservoir_covered"),
    *(_rule(NOTHING, f"{water}, covered=*") for water in _WATERS),
    _area("grass", f"basin={_DRY}"),
    *(_area(kind, f"{water}, {sometimes}=*") for kind, water in _DRIED for sometimes in _SOMETIMES),
    *(_line(NOTHING, f"waterway=*, {sometimes}=*") for sometimes in _SOMETIMES),
    _area("water", "natural=water"),
    _area("water", "waterway=riverbank dock"),
    _area("water", "landuse=reservoir basin salt_pond"),
    _area("pool", "leisure=swimming_pool"),
    _rule("water", "waterway=river", width=12.0),
    _rule("water", "waterway=canal", width=8.0),
    _rule("water", "waterway=stream", width=2.0),
    _area("pier", "man_made=pier breakwater groyne bridge"),
    _line("pier", "man_made=pier breakwater groyne"),
    _area("parking", "amenity=parking"),
    _area("paved", "highway=pedestrian footway service platform raceway"),
    _area("paved", "railway=platform"),
    _area("paved", "amenity=marketplace"),
    _area("apron", "aeroway=apron helipad runway taxiway"),
    _area("pitch", "leisure=pitch"),
    _area("sand", "natural=beach sand"),
    _area("wood", "natural=wood"),
    _area("scrub", "natural=scrub"),
    _area("wood", "landuse=forest"),
    _area("orchard", "landuse=orchard"),
    _area("park", "leisure=park garden golf_course dog_park common"),
    _area("park", "landuse=recreation_ground"),
    _area("allotments", "landuse=allotments plant_nursery"),
    _area("heath", "natural=heath"),
    _area("wetland", "natural=wetland"),
    _area("meadow", "natural=grassland"),
    _area("meadow", "landuse=meadow"),
    _area("farmland", "landuse=farmland vineyard"),
    _area("grass", "landuse=grass flowerbed village_green"),
    _area("paved", "place=square"),
    _area("cemetery", "landuse=cemetery"),
    _area("cemetery", "amenity=grave_yard graveyard"),
    _area("airport", "aeroway=aerodrome"),
    _area("hospital", "amenity=hospital"),
    _area("campus", "amenity=school college university"),
    _area("bare", "natural=bare_rock scree shingle mud"),
    _area("bare", "landuse=quarry construction brownfield landfill"),
    _area("railyard", "landuse=railway"),
    _area("industrial", "landuse=industrial garages farmyard depot port"),
    _area("commercial", "landuse=commercial retail"),
    _area("residential", "landuse=residential"),
)
KEYS = {name for rule in RULES for name in rule.fields}
KEYS |= {"width", "lanes", "bridge", "surface", "sport", "area", *_ROOF_COLOURS}


def is_from_openstreetmap(choices: Choices) -> bool:
    """By the fields that exports add or, failing those, by a main key that drew something."""
    fields = choices.table.fields
    return bool(_MARKS & fields.keys() or (_MAIN_KEYS & {*fields.values()} and choices.drawn.any()))


def _rules_for(table: Table) -> list[Rule]:
    """Geofabrik's and BBBike's Shapefiles keep the value of a feature's main tag in one field."""
    field = "fclass" if table.has("fclass") else "type"
    if not (table.has("osm_id") or field == "fclass") or not table.has(field):
        return list(RULES)
    if any(map(table.has, PACKED_FIELDS)):  # GDAL's "type" is that of a relation.
        return list(RULES)
    buildings = [Rule("building")] if "buildings" in table.layer.lower() else []
    return [*RULES, *buildings, _rule("building", f"{field}=building")] + [
        replace(rule, where={field: values, **dict(others)})
        for rule in RULES
        for (_, values), *others in [rule.where.items()]
        if rule.draw not in (NOTHING, "pavement", *_BUILDINGS) and "*" not in values
    ]


def choose(choices: Choices) -> None:
    """Decide the open rows that have OpenStreetMap's tags."""
    table = choices.table
    table.outline(choices.open & _loops(table))
    rows = choices.apply(rule for rule in _rules_for(table) if rule.draw not in choices.hidden)
    lines = rows & ~table.is_polygon
    roads = lines & np.isin(choices.kinds, _ROADS[1:])
    choices.count_lanes(roads, "lanes")
    widths = table.each("width", metres)
    for kind, (least, most) in _WIDTHS.items():
        choices.measure(
            lines & (choices.kinds == kind) & (least <= widths) & (widths <= most), widths
        )
    bridges = lines & table.holds("bridge", "*")
    choices.levels[bridges] = table.each("layer", _level)[bridges]
    roofs = rows & np.isin(choices.kinds, _BUILDINGS)
    for key in filter(table.has, _ROOF_COLOURS):
        choices.paint(roofs, table.each(key, roof_colour))
    choices.paint(rows & np.isin(choices.kinds, _SURFACED), table.each("surface", surface_colour))
    choices.paint(rows & (choices.kinds == "pitch"), table.each("sport", sport_colour))


def _loops(table: Table) -> Mask:
    """Closed ways that GDAL exports as polygons for their other tags. It drops ``area=yes``."""
    taxiways = table.holds("aeroway", ["taxiway", "taxilane"]) & table.has("osm_way_id")
    shapes = table.geometries[taxiways]
    breadths = 2 * shapely.area(shapes) / shapely.length(shapes)
    taxiways[taxiways] = breadths > in_units(_WIDEST_TAXIWAY, table.crs)
    return (taxiways | table.holds("highway", ["raceway"])) & ~table.holds("area", "*")


def _level(layer: str) -> int:
    number = metres(layer)
    return 1 if math.isnan(number) else int(np.clip(number, 1, HIGHEST_LEVEL))


def coastlines(table: Table) -> Geometries:
    """Lines with the land on their left. GDAL gives a closed one as the island's polygon."""
    rows = table.holds("natural", ["coastline"]) & ~table.holds(INCOMPLETE, "*")
    islands = shapely.get_exterior_ring(table.geometries[rows & table.is_polygon])
    return np.concatenate([table.geometries[rows & ~table.is_polygon], islands])
