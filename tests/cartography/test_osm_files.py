"""OpenStreetMap files as Overpass, JOSM and extracts lay them out."""

import bz2
import gzip
import json
from xml.etree import ElementTree

import osmium
import pyogrio
import pytest
from drawing import SHEET, kind_at, pixels, ring, save_osm, shows

from rs_bnglgan.cartography.reading import open_drawn
from rs_bnglgan.errors import InputError, RsganWarning
from rs_bnglgan.geo.area import Area
from rs_bnglgan.raster.vector_formats import is_vector
from rs_bnglgan.raster.vectors import read_area

pytestmark = pytest.mark.filterwarnings("error::rs_bnglgan.errors.RsganWarning")

SHEET_BOX = 0, 0, 200, 200
VILLAGE = (
    ([(0, 20), (200, 20)], {"highway": "primary"}),
    (ring(90, 40, 120, 60), {"building": "yes"}),
)


def relation(outers, inners=(), **tags):
    members = [(way, "outer") for way in outers] + [(way, "inner") for way in inners]
    text = "".join(f'<member type="way" ref="{way}" role="{role}"/>' for way, role in members)
    text += "".join(f'<tag k="{k}" v="{v}"/>' for k, v in ({"type": "multipolygon"} | tags).items())
    return f'<relation id="7">{text}</relation>'


@pytest.fixture
def village(tmp_path):
    """Its lake has a shore of two ways that run against each other, and an island."""
    shore = [(20, 100), (180, 100), (180, 190)], [(20, 100), (20, 190), (180, 190)]
    ways = (*VILLAGE, *((points, {}) for points in (*shore, ring(80, 130, 120, 160))))
    return save_osm(
        tmp_path / "village.osm", *ways, relations=relation([3, 4], [5], natural="water")
    )


def elements_of(path):
    """As Overpass gives them in JSON: nodes, ways, relations."""
    found = {"node": [], "way": [], "relation": []}
    for each in ElementTree.parse(path).getroot():
        element = {"type": each.tag, "id": int(each.get("id"))}
        element |= {key: float(each.get(key)) for key in ("lon", "lat") if each.get(key)}
        parts = {
            "nodes": [int(nd.get("ref")) for nd in each.iter("nd")],
            "members": [m.attrib | {"ref": int(m.get("ref"))} for m in each.iter("member")],
            "tags": {tag.get("k"): tag.get("v") for tag in each.iter("tag")},
        }
        found[each.tag].append(element | {key: part for key, part in parts.items() if part})
    return found.values()


def without(element, *keys):
    return {key: value for key, value in element.items() if key not in keys}


def answer(path, query):
    nodes, ways, relations = elements_of(path)
    places = {node["id"]: without(node, "type", "id") for node in nodes}
    shapes = {way["id"]: [places[node] for node in way["nodes"]] for way in ways}
    tagged = [way for way in ways if "tags" in way]
    if query == "out body; >; out skel":
        return [*tagged, *relations, *nodes[::-1], *(without(way, "tags") for way in ways)]
    if query == "out center":
        return [each | {"center": places[nodes[0]["id"]]} for each in (*tagged, *relations)]
    for member in relations[0]["members"]:
        member["geometry"] = shapes[member["ref"]]
    box = {"bounds": {"minlat": 1, "minlon": 1, "maxlat": 2, "maxlon": 2}}
    left_out = ["nodes"] if query == "out tags geom" else []
    inline = (without(way, *left_out) | {"geometry": shapes[way["id"]]} for way in tagged)
    return [each | box for each in (*inline, *relations)]


def save_answer(path, elements, remark=None):
    if path.suffix == ".json":
        more = {"remark": remark} if remark else {}
        path.write_text(json.dumps({"version": 0.6, "elements": elements} | more, indent=1))
        return path

    def add(parent, name, values):
        flat = {k: str(v) for k, v in values.items() if not isinstance(v, list | dict)}
        child = ElementTree.SubElement(parent, name, flat)
        for key in {"bounds", "center"} & values.keys():
            add(child, key, values[key])
        nodes, places = [{"ref": n} for n in values.get("nodes", ())], values.get("geometry", [])
        for number in range(max(len(nodes), len(places))):
            add(
                child, "nd", ((nodes and nodes[number]) or {}) | ((places and places[number]) or {})
            )
        for member in values.get("members", ()):
            add(child, "member", member)
        for key, value in values.get("tags", {}).items():
            add(child, "tag", {"k": key, "v": value})

    root = ElementTree.Element("osm", version="0.6")
    for element in elements:
        add(root, element["type"], without(element, "type"))
    if remark:
        ElementTree.SubElement(root, "remark").text = remark
    ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=True)
    return path


def as_pbf(path):
    target, header = path.with_suffix(".osm.pbf"), osmium.FileProcessor(path).header
    with osmium.SimpleWriter(target, header=header) as writer:
        osmium.apply(path, writer)
    return target


def assert_same(path, other):
    assert is_vector(path)
    drawn, expected = open_drawn(path), open_drawn(other)
    assert drawn.grid == expected.grid and (pixels(drawn) == pixels(expected)).all()


def test_a_relation_is_put_together(village):
    drawn = open_drawn(village)
    assert shows(drawn, "water", 50, 150) and shows(drawn, "ground", 100, 145)


@pytest.mark.parametrize("name", ["export.osm", "export.json", "interpreter"])
@pytest.mark.parametrize("query", ["out geom", "out tags geom", "out body; >; out skel"])
def test_overpass_layouts(village, tmp_path, name, query):
    assert_same(save_answer(tmp_path / name, answer(village, query)), village)


@pytest.mark.parametrize("name", ["export.osm", "export.json"])
def test_centres_are_no_shapes(village, tmp_path, name):
    centres = answer(village, "out center")
    with pytest.raises(InputError, match="out geom"):
        open_drawn(save_answer(tmp_path / name, centres))
    mixed = save_answer(tmp_path / name, [answer(village, "out geom")[0], *centres[1:]])
    with pytest.warns(RsganWarning, match="left out: way 2, relation 7"):
        assert len(open_drawn(mixed).features) == 1


@pytest.mark.parametrize("name", ["export.osm", "export.json"])
def test_a_query_that_timed_out_is_refused(village, tmp_path, name):
    path = save_answer(tmp_path / name, answer(village, "out geom"), "runtime error: timed out")
    with pytest.raises(InputError, match=r"cut short.*timed out"):
        open_drawn(path)


@pytest.mark.parametrize("pack", [gzip, bz2, None])
def test_packed_files_are_read_whole_or_not_at_all(village, pack):
    path = (
        village.with_suffix({gzip: ".osm.gz", bz2: ".osm.bz2"}[pack]) if pack else as_pbf(village)
    )
    if pack:
        path.write_bytes(pack.compress(village.read_bytes()))
    assert_same(path, village)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        open_drawn(path)


@pytest.mark.parametrize("mark", ["action='delete'", "visible='false'"])
def test_josm_edits(tmp_path, mark):
    """It keeps what was deleted, and numbers what is new below 0."""
    path = save_osm(tmp_path / "edited.osm", *VILLAGE, (ring(9, 90, 40, 120), {"building": "yes"}))
    text = path.read_text().replace('<way id="3"', f'<way id="3" {mark}')
    path.write_text(text.replace('id="', 'id="-').replace('ref="', 'ref="-'))
    assert_same(path, save_osm(tmp_path / "plain.osm", *VILLAGE))


def test_a_large_pbf_keeps_its_nodes_on_disk(village, monkeypatch):
    monkeypatch.setattr("rs_bnglgan.raster.vectors.osm_formats._MOST_BYTES_IN_MEMORY", 0)
    assert_same(as_pbf(village), village)


def test_a_pbf_in_any_order_and_with_new_nodes(village, tmp_path):
    nodes, ways, relations = elements_of(village)
    path = save_answer(tmp_path / "a.osm", [*relations, *ways, *nodes])
    path.write_text(path.read_text().replace('"9999"', '"-1"'))
    assert_same(as_pbf(path), village)


def cut_extract(tmp_path, shore, *ways, inners=(), **tags):
    """Way 1 is all that it has of the outer ring."""
    text = relation([1, 99], inners, **tags)
    return save_osm(tmp_path / "cut.osm", (shore, {}), *ways, bounds=SHEET_BOX, relations=text)


@pytest.mark.parametrize("step", [1, -1])
def test_a_cut_lake_lies_on_the_side_that_is_not_built_on(tmp_path, step):
    path = cut_extract(
        tmp_path, [(-90, 99), (99, 80), (500, 99)][::step], *VILLAGE, natural="water"
    )
    for each in (path, as_pbf(path)):
        drawn = open_drawn(each)
        assert shows(drawn, "water", 2, 198) and shows(drawn, "ground", 50, 50)
        assert drawn.grid.box.shape == pytest.approx((223, 223), abs=2)


def test_a_cut_wood_lies_round_its_clearing(tmp_path):
    clearing = ring(80, 20, 120, 60), {}
    drawn = open_drawn(
        cut_extract(tmp_path, [(-9, 99), (209, 99)], clearing, inners=[2], natural="wood")
    )
    assert shows(drawn, "wood", 20, 20)
    assert shows(drawn, "ground", 100, 40) and shows(drawn, "ground", 100, 150)


def test_a_cut_building_is_drawn_as_far_as_it_is_known(tmp_path):
    path = cut_extract(tmp_path, [(205, 90), (170, 90), (170, 120), (205, 120)], building="yes")
    drawn = open_drawn(path)
    assert shows(drawn, "building", 190, 100) and shows(drawn, "ground", 100, 100)


def test_a_cut_area_that_could_lie_on_either_side_is_named(tmp_path):
    path = cut_extract(tmp_path, [(-9, 99), (209, 99)], *VILLAGE, landuse="forest", name="Oaks")
    with pytest.warns(RsganWarning, match=r"incomplete.*relation 7 \(Oaks\)"):
        assert len(open_drawn(path).features) == 2
    with pytest.raises(InputError, match="lacks a part of the outline of relation 7"):
        read_area(path)


def test_a_cut_boundary_is_not_missed(tmp_path):
    path = cut_extract(tmp_path, [(-9, 99), (209, 99)], *VILLAGE, boundary="administrative")
    assert len(open_drawn(path).features) == 2


def test_a_road_that_leaves_the_extract_takes_no_short_cut(tmp_path):
    bend = [(50, 50), (50, 199), (100, 900), (150, 199), (150, 50)], {"highway": "residential"}
    nodes, ways, _ = elements_of(save_osm(tmp_path / "a.osm", bend))
    path = save_answer(tmp_path / "a.osm", [*nodes[:2], *nodes[3:], *ways])
    for each in (path, as_pbf(path)):
        drawn = open_drawn(each, like=SHEET)
        assert shows(drawn, "street", 150, 100) and shows(drawn, "ground", 100, 198)


def test_touching_holes_and_tags_on_the_outer_way(tmp_path):
    holes = (ring(50, 50, 100, 100), {}), (ring(100, 50, 150, 100), {})
    outer = ring(10, 10, 190, 190), {"natural": "wood"}
    drawn = open_drawn(save_osm(tmp_path / "a.osm", outer, *holes, relations=relation([1], [2, 3])))
    assert shows(drawn, "wood", 30, 30)
    assert shows(drawn, "ground", 75, 75) and shows(drawn, "ground", 125, 75)


def test_an_answer_of_overpass_serves_as_an_area(village, tmp_path):
    area = read_area(save_answer(tmp_path / "lake.json", answer(village, "out geom")[-1:]))
    assert area.on(SHEET).box == (10, 20, 100, 180)


@pytest.mark.parametrize(
    ("tags", "inside", "edge"),
    [
        ({"landuse": "basin"}, "water", None),
        ({"landuse": "basin", "basin": "retention"}, "water", None),
        ({"landuse": "basin", "basin": "detention"}, "grass", None),
        ({"natural": "water", "water": "basin", "basin": "infiltration"}, "grass", None),
        ({"landuse": "basin", "intermittent": "yes"}, "grass", None),
        ({"natural": "water", "intermittent": "yes"}, "bare", None),
        ({"natural": "water", "intermittent": "no", "covered": "no"}, "water", None),
        ({"landuse": "reservoir", "covered": "yes"}, "ground", None),
        ({"natural": "water", "man_made": "reservoir_covered"}, "ground", None),
        ({"leisure": "swimming_pool", "covered": "yes"}, "ground", None),
        ({"landuse": "quarry"}, "bare", None),
        ({"amenity": "parking", "parking": "multi-storey"}, "hall", None),
        ({"highway": "raceway", "sport": "motor"}, "ground", "street"),
        ({"aeroway": "taxiway"}, "ground", "runway"),
    ],
)
def test_closed_ways_mean_what_the_wiki_says(tmp_path, tags, inside, edge):
    path = save_osm(tmp_path / "a.osm", (ring(20, 20, 180, 180), tags), VILLAGE[0])
    for layer in ("lines", "multipolygons"):
        rows = pyogrio.read_dataframe(path, layer=layer, USE_CUSTOM_INDEXING="NO")
        rows.to_file(tmp_path / "export.gpkg", layer=layer)
    for each in (path, tmp_path / "export.gpkg"):
        drawn = open_drawn(each, like=SHEET, purpose="kinds")
        assert (kind_at(drawn, 100, 100), kind_at(drawn, 178, 100)) == (inside, edge or inside)


def test_a_quarry_is_bare_on_a_map_and_a_taxiway_may_be_an_area(tmp_path):
    taxiway = ring(110, 9, 190, 190), {"aeroway": "taxiway", "area": "yes"}
    drawn = open_drawn(
        save_osm(tmp_path / "a.osm", (ring(9, 9, 90, 90), {"landuse": "quarry"}), taxiway)
    )
    assert shows(drawn, "sand", 50, 50) and shows(drawn, "paved", 150, 100)


@pytest.mark.parametrize(("east", "kind"), [(-9000, "water"), (-1000, "water"), (9000, None)])
def test_an_area_far_from_the_coast_is_as_in_the_whole_map(tmp_path, east, kind):
    coast = [(east, -30_000), (east + 9, 0), (east, 30_000)], {"natural": "coastline"}
    path = save_osm(tmp_path / "a.osm", coast, (ring(9, 9, 20, 20), {"building": "yes"}))
    drawn = open_drawn(path, area=Area.from_bounds(SHEET.bounds(), SHEET.crs))
    assert shows(drawn, kind or "ground", 190, 190)
