"""OpenStreetMap's data, in each form that people have it."""

import math

import numpy as np
import pyogrio
import pytest
from drawing import SHEET, box, line, pixels, ring, save, save_osm, shows

from rs_bnglgan.cartography.reading import open_drawn
from rs_bnglgan.cartography.values import metres
from rs_bnglgan.errors import InputError, RsganWarning

pytestmark = pytest.mark.filterwarnings("error::rs_bnglgan.errors.RsganWarning")

COAST = {"natural": "coastline"}
COURTYARD = """<relation id="1"><member type="way" ref="1" role="outer"/>
<member type="way" ref="2" role="inner"/><tag k="type" v="multipolygon"/>
<tag k="building" v="apartments"/></relation>"""


@pytest.fixture
def extract(tmp_path):
    return save_osm(
        tmp_path / "town.osm",
        (ring(10, 10, 60, 60), {}),
        (ring(25, 25, 45, 45), {}),
        (ring(70, 10, 90, 30), {"building": "no", "leisure": "park"}),
        (ring(70, 40, 90, 60), {"building": "yes", "location": "underground"}),
        (ring(110, 0, 190, 70), {"waterway": "riverbank"}),
        (ring(20, 150, 60, 190), {"highway": "residential", "junction": "roundabout"}),
        (ring(80, 150, 120, 190), {"highway": "pedestrian", "area": "yes"}),
        ([(0, 90), (200, 90)], {"highway": "residential", "width": "20 m", "bridge": "yes"}),
        ([(150, 75), (150, 9000)], {"highway": "motorway"}),
        ([(0, 120), (130, 120)], {"highway": "primary", "tunnel": "yes"}),
        ([(0, 135), (130, 135)], {"highway": "proposed"}),
        bounds=(0, 0, 200, 200),
        relations=COURTYARD,
    )


def test_tags_choose_the_kinds(extract):
    drawn = open_drawn(extract)
    expected = {(15, 15): "building", (35, 35): "ground", (80, 20): "park", (80, 50): "ground"}
    expected |= {(150, 35): "water", (20, 170): "street", (40, 170): "ground", (100, 170): "paved"}
    expected |= {(50, 98): "street", (150, 90): "street", (150, 150): "motorway"}
    expected |= {(50, 120): "ground", (50, 135): "ground"}
    assert [place for place, kind in expected.items() if not shows(drawn, kind, *place)] == []


def test_the_map_ends_at_the_box_of_the_extract(extract):
    assert open_drawn(extract).grid.box.shape == pytest.approx((223, 223), abs=2)


def test_with_no_box_long_ways_do_not_widen_the_map(tmp_path):
    houses = [
        (ring(x, y, x + 9, y + 9), {"building": "house"})
        for x in range(0, 200, 25)
        for y in range(0, 200, 25)
    ]
    path = save_osm(tmp_path / "a.osm", *houses, ([(0, 0), (40_000, 0)], {"railway": "rail"}))
    assert max(open_drawn(path).grid.box.shape) < 230


def test_a_geopackage_exported_by_gdal_gives_the_same_map(extract, tmp_path):
    for layer in ("lines", "multipolygons", "points"):
        rows = pyogrio.read_dataframe(extract, layer=layer, USE_CUSTOM_INDEXING="NO")
        rows.to_file(tmp_path / "town.gpkg", layer=layer)
    exported = open_drawn(tmp_path / "town.gpkg", like=SHEET)
    assert (pixels(exported) == pixels(open_drawn(extract, like=SHEET))).all()


def test_geofabrik_shapefiles(tmp_path):
    road = {"fclass": "residential", "tunnel": "F", "bridge": "F"}
    save(
        tmp_path / "gis_osm_roads_free_1.shp",
        (line((0, 50), (200, 50)), road),
        (line((0, 80), (200, 80)), road | {"tunnel": "T"}),
    )
    save(
        tmp_path / "gis_osm_landuse_a_free_1.shp",
        (box(0, 100, 90, 200), {"fclass": "residential"}),
        (box(100, 100, 200, 200), {"fclass": "forest"}),
    )
    save(tmp_path / "gis_osm_buildings_a_free_1.shp", (box(9, 9, 29, 29), {"fclass": "building"}))
    drawn = open_drawn(tmp_path)
    expected = {(99, 50): "street", (99, 80): "ground", (50, 150): "ground", (150, 150): "wood"}
    assert all(shows(drawn, kind, *place) for place, kind in expected.items())
    assert shows(drawn, "building", 20, 20)


@pytest.mark.parametrize(
    "coast",
    [
        [[(100, -50), (100, 250)]],
        [[(100, 90), (100, 199)], [(100, 1), (100, 90)]],  # In pieces, and stopping short.
        [[(100, 1), (100, 90)], [(100, 110), (100, 199)]],  # With a gap.
    ],
)
def test_the_sea_is_right_of_the_coastline(tmp_path, coast):
    ways = [(points, COAST) for points in [*coast, ring(170, 10, 190, 30)]]
    drawn = open_drawn(save_osm(tmp_path / "bay.osm", *ways, bounds=(0, 0, 200, 200)))
    assert shows(drawn, "water", 150, 100) and shows(drawn, "water", 199, 150)
    assert shows(drawn, "ground", 50, 100) and shows(drawn, "ground", 180, 20)


def test_an_island_alone_lies_in_the_sea_whichever_way_it_runs(tmp_path):
    way = ring(80, 80, 120, 120)[::-1], COAST
    drawn = open_drawn(save_osm(tmp_path / "isle.osm", way, bounds=(0, 0, 200, 200)))
    assert shows(drawn, "water", 30, 30) and shows(drawn, "ground", 100, 100)


def test_a_backward_coastline_does_not_flood_the_town(tmp_path):
    houses = [
        (ring(x, y, x + 5, y + 5), {"building": "yes"})
        for x in range(0, 80, 10)
        for y in range(0, 80, 10)
    ]
    path = save_osm(
        tmp_path / "a.osm", *houses, ([(150, 250), (150, -50)], COAST), bounds=(0, 0, 200, 200)
    )
    with pytest.warns(RsganWarning, match="coastline"):
        assert shows(open_drawn(path), "ground", 100, 150)


def test_widths_come_from_width_then_lanes_then_class(tmp_path):
    tags = [{"width": "7,5", "lanes": "4"}, {"lanes": "4"}, {"width": "750"}, {"width": "narrow"}]
    rows = [
        (line((0, n), (9, n)), {"highway": "residential"} | each) for n, each in enumerate(tags)
    ]
    widths = open_drawn(save(tmp_path / "a.gpkg", *rows)).features.widths
    assert np.allclose(widths, [7.5, 15.8, np.nan, np.nan], equal_nan=True)


@pytest.mark.parametrize(
    ("text", "length"),
    [
        *{"7": 7, "7.5m": 7.5, "7,5 meters": 7.5, "350 cm": 3.5, "20 ft": 6.096}.items(),
        *{"12'6\"": 3.81, "6-8": 7, "2;3": 2.5, "~5": 5, ".5": 0.5, "ca. 4 m": 4}.items(),
        *{"7.5e+00": 7.5, "2;3;7": 4, "4;nan": 4}.items(),
    ],
)
def test_lengths_as_people_type_them(text, length):
    assert metres(text) == pytest.approx(length)


@pytest.mark.parametrize("text", ["", "wide", "0", "-3", "3 lanes", "nan", "1e999"])
def test_what_is_no_length_is_unknown(text):
    assert math.isnan(metres(text))


def test_a_continent_is_refused_before_it_is_read(tmp_path):
    path = tmp_path / "europe.osm"
    head = '<osm version="0.6"><bounds minlon="-10" minlat="35" maxlon="30" maxlat="70"/>'
    path.write_text(head + '<node id="1" lon="1" lat="40"/>' * 200_000 + "<broken")
    with pytest.raises(InputError, match=r"km.*--bounds"):
        open_drawn(path)


def test_bbbike_shapefiles(tmp_path):
    save(tmp_path / "roads.shp", (line((0, 50), (200, 50)), {"osm_id": 1, "type": "motorway"}))
    save(tmp_path / "buildings.shp", (box(9, 9, 29, 29), {"osm_id": 2, "type": "school"}))
    drawn = open_drawn(tmp_path)
    assert shows(drawn, "motorway", 99, 50) and shows(drawn, "building", 20, 20)
