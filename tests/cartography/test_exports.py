"""Vector files as other programs export them, and as a broken download leaves them."""

import json
import os
import shutil
import zipfile

import geopandas
import numpy as np
import pytest
import shapely
from drawing import SHEET, UTM, box, kind_at, line, pixels, save, shows
from helpers import largest_difference

from rs_bnglgan.cartography.reading import open_drawn
from rs_bnglgan.errors import InputError, RsganWarning
from rs_bnglgan.raster.vector_formats import is_vector
from rs_bnglgan.raster.vectors import read_area

pytestmark = pytest.mark.filterwarnings("error::rs_bnglgan.errors.RsganWarning")

HOUSES = [(box(x, 20, x + 6, 50), {"building": "yes"}) for x in range(10, 190, 9)]
ROAD = line((0, 100), (200, 100))
STREET = {"highway": "residential"}


def frame(*rows):
    shapes, fields = zip(*rows, strict=True)
    return geopandas.GeoDataFrame(list(fields), geometry=list(shapes), crs=UTM).to_crs(4326)


def save_json(path, *rows):
    """With nested fields as they are."""
    shapes = frame(*((shape, {}) for shape, _ in rows)).geometry
    features = [
        {"type": "Feature", "properties": fields, "geometry": shapely.geometry.mapping(shape)}
        for shape, (_, fields) in zip(shapes, rows, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def export(path, rows):
    match path.suffix:
        case ".parquet":
            rows.to_parquet(path, write_covering_bbox=True)
        case ".csv":
            rows.to_csv(path)
        case ".kmz" | ".zip":
            inner = export(path.with_suffix({".kmz": ".kml", ".zip": ".gpkg"}[path.suffix]), rows)
            with zipfile.ZipFile(path, "w") as archive:
                archive.write(inner, inner.name)
        case ".dxf":
            rows.geometry.to_file(path)
        case suffix:
            rows.to_file(path, driver={".kml": "KML", ".gdb": "OpenFileGDB"}.get(suffix))
    return path


def assert_same(source, expected):
    drawn = (pixels(open_drawn(each, like=SHEET)) for each in (source, expected))
    assert largest_difference(*drawn) <= 1


@pytest.mark.parametrize(
    "name", ["a.parquet", "a.csv", "a.kml", "a.kmz", "a.shp", "a.gpkg", "a.gdb", "a.zip"]
)
def test_formats_as_source_and_area_in_any_folder(tmp_path, name):
    (tmp_path / "plain").mkdir()
    export(tmp_path / "plain" / name, frame(*HOUSES))
    path = (tmp_path / "plain").rename(tmp_path / "!GIS;b #1 %20 & [ü]") / name
    assert is_vector(path)
    assert_same(path, frame(*HOUSES))
    assert read_area(path).on(SHEET).box == (150, 10, 180, 187)


@pytest.mark.parametrize(
    "name",
    [
        *(f"a.{each}" for each in ("shp", "shp:a.dbf", "shp:a.shx", "gpkg", "fgb", "geojson")),
        *(f"a.{each}" for each in ("geojsonl", "geojsons", "gml", "kml", "kmz", "zip", "csv")),
        *(f"a.{each}" for each in ("parquet", "dxf", "mif", "mif:a.mid", "tab:a.dat")),
        *(f"a.gdb:a.gdb/a00000009.{each}" for each in ("gdbtable", "gdbtablx")),
    ],
)
def test_a_file_cut_short_is_never_drawn_in_part(tmp_path, name):
    path = export(tmp_path / name.partition(":")[0], frame(*HOUSES))
    part = tmp_path / name.rpartition(":")[2]
    os.truncate(part, part.stat().st_size * 2 // 3 - 9)
    for read in (read_area, lambda path: open_drawn(path, like=SHEET)):
        with pytest.raises(InputError, match="cut short"):
            read(path)


def test_a_cut_shapefile_in_a_zip_or_a_folder(tmp_path):
    (tmp_path / "data").mkdir()
    os.truncate(save(tmp_path / "data" / "a.shp", *HOUSES), 900)
    for path in tmp_path / "data", shutil.make_archive(tmp_path / "a", "zip", tmp_path, "data"):
        with pytest.raises(InputError, match=r"a\.shp is incomplete"):
            open_drawn(path)


def test_a_cut_geopackage_is_still_vector_data(tmp_path):
    path = save(tmp_path / "a.gpkg", *HOUSES)
    os.truncate(path, path.stat().st_size - 5000)
    assert is_vector(path)


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffWKT,building\r\n"{wkt}",yes\r\n,\r\n',
        "sep=;\nHouses of 2026\n\nBuilding ; shape\nyes;{wkt}\nyes;\n",
        "centre\tgeom\tbuilding\nPOINT (1 1)\t{wkb}\tyes\n",
        'geom,building\n"SRID=32635;{metres}",yes',
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    house = frame(HOUSES[0])
    wkb = shapely.to_wkb(shapely.set_srid(HOUSES[0][0], 32635), hex=True, include_srid=True)
    text = text.format(wkt=house.geometry[0].wkt, wkb=wkb, metres=HOUSES[0][0].wkt)
    (tmp_path / "a.csv").write_text(text, "utf-8", newline="")
    assert_same(tmp_path / "a.csv", house)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("WKT;building\nPOLYGON ((0 0, 9 0, 9 9, 0 0));yes", "no CRS"),
        ("WKT;building\nPOLYGON ((0 0, 9 0, 9 9, 0 0));yes\nPOLYGON ((0 0, 9;yes\n", "line 3"),
        ("building;WKT\nyes;POLYGON ((0 0, 9 0, 9 9, 0 0))\nye", "last row"),
        ("building;WKT\nyes;POLYGON ((0 0, 9 0, 9 9, 0 0))\nyes;", "last row"),
        ("lon,lat,name\n1,2,a\n", "WKT"),
    ],
)
def test_a_csv_that_cannot_be_drawn_says_why(tmp_path, text, words):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        open_drawn(tmp_path / "a.csv")


def test_parquet_with_plain_wkb_and_a_map_of_tags(tmp_path):
    import pyarrow.parquet

    tags = pyarrow.array([[("building", "yes")]], pyarrow.map_(pyarrow.string(), pyarrow.string()))
    table = pyarrow.table({"tags": tags, "geometry": [frame(HOUSES[0]).geometry[0].wkb]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert_same(tmp_path / "a.parquet", frame(HOUSES[0]))
    assert_same(tmp_path, frame(HOUSES[0]))


def test_rasters_in_the_same_formats_stay_rasters(tmp_path):
    (tmp_path / "a.kml").write_text("<kml><GroundOverlay/></kml>")
    (tmp_path / "a.csv").write_text("x,y,z\n0,0,1\n1,0,2\n0,1,3\n1,1,4\n")
    (tmp_path / "a.xml").write_text("<GDAL_WMS/>")
    assert not any(map(is_vector, tmp_path.iterdir()))


def test_features_with_a_malformed_geometry_are_counted(tmp_path):
    path = save_json(tmp_path / "a.geojson", *HOUSES)
    path.write_text(path.read_text().replace('"Polygon"', '"Polygone"', 2))
    with pytest.warns(RsganWarning, match=r"2 of the 20 features in a\.geojson"):
        assert len(open_drawn(path).features) == 18


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["a.geojson", "a.csv"])
def test_text_in_another_encoding_is_refused_by_its_name(tmp_path, name, encoding):
    path = export(tmp_path / name, frame((ROAD, STREET | {"name": "Café"})))
    path.write_bytes(path.read_text("utf-8").encode(encoding))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        open_drawn(path)


def test_a_lone_straight_road_has_room(tmp_path):
    path = save(tmp_path / "a.gpkg", (ROAD, STREET))
    assert shows(open_drawn(path, like=SHEET), "street", 99, 100)
    assert shows(open_drawn(path), "street", 99, 103) and shows(open_drawn(path), "ground", 99, 110)


@pytest.mark.parametrize("form", [list, str, json.dumps, ";".join, "(2:{0[0]},{0[1]})".format])
def test_the_lists_of_osmnx(tmp_path, form):
    merged = {"highway": ["footway", "residential"], "lanes": ["2", "4"], "tunnel": ["yes", "nan"]}
    other = line((0, 20), (200, 20)), STREET | {"lanes": "2"}
    expected = frame(other, (ROAD, STREET | {"lanes": "3"}))
    rows = other, (ROAD, {key: form(values) for key, values in merged.items()})
    assert_same(save_json(tmp_path / "a.geojson", *rows), expected)
    assert_same(frame(*rows), expected)


@pytest.mark.parametrize("missing", ["nan", "NaN", "<NA>", "None", "NULL", "[nan, nan]", np.nan])
def test_a_missing_value_as_text_is_missing(missing):
    rest = dict.fromkeys(("building", "tunnel", "bridge", "width", "indoor"), missing)
    park = box(0, 0, 90, 90), {"leisure": "park"}
    assert_same(
        frame((ROAD, STREET | rest), (park[0], park[1] | rest)), frame((ROAD, STREET), park)
    )


def test_tags_as_python_prints_them():
    for tags in ({"name": "O'Hare", "highway": "residential"}, [("highway", "residential")]):
        assert_same(frame((ROAD, {"tags": str(tags)})), frame((ROAD, STREET)))


def overture(subtype, kind, **more):
    return {"id": "08b", "subtype": subtype, "class": kind} | more


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        (overture("road", "residential"), "street"),
        (overture("road", "unknown"), "street"),
        (overture("road", "motorway", subclass="link"), "ramp"),
        (overture("road", "trunk", road_flags=[{"values": ["is_link"]}]), "ramp"),
        (overture("road", "footway", subclass="sidewalk"), "pavement"),
        (overture("road", "footway", subclass="crosswalk"), "ground"),
        (overture("road", "driveway"), "service"),
        (overture("road", "primary", road_flags=[{"values": ["is_under_construction"]}]), "ground"),
        (overture("rail", "standard_gauge"), "rail"),
        (overture("rail", "tram"), "tram"),
        (overture("rail", "subway", rail_flags=[{"values": ["is_tunnel"]}]), "ground"),
        (overture("water", None), "ground"),
        (overture("river", "river"), "water"),
        (overture("stream", "stream", is_intermittent=True), "ground"),
        (overture("airport", "taxiway"), "runway"),
        (overture("power", "power_line"), "ground"),
        (overture("county", "land"), "ground"),
    ],
)
def test_overtures_lines(tmp_path, fields, kind):
    other = line((0, 9), (200, 9)), overture("road", "primary")
    path = save_json(tmp_path / "a.geojson", (ROAD, fields), other)
    assert kind_at(open_drawn(path, like=SHEET, purpose="kinds"), 99, 100) == kind


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        (overture(None, None, has_parts=False), "hall"),
        (overture("residential", "house"), "house"),
        (overture("education", "school", height=9), "hall"),
        (overture("education", "school"), "campus"),
        (overture(None, None, has_parts=False, is_underground=True), "ground"),
        (overture(None, None, building_id="08c", height=9), "ground"),
        (overture("residential", "residential"), "residential"),
        (overture("resource_extraction", "quarry"), "bare"),
        (overture("golf", "bunker"), "sand"),
        (overture("protected", "forest"), "ground"),
        (overture("forest", "wood"), "wood"),
        (overture("land", "land"), "ground"),
        (overture("ocean", "ocean"), "water"),
        (overture("human_made", "swimming_pool"), "pool"),
        (overture("reservoir", "basin", source_tags=[["basin", "detention"]]), "grass"),
        (overture("transit", "parking"), "parking"),
        (overture("crop", None, cartography={"min_zoom": 8, "max_zoom": 15}), "farmland"),
        (overture("crop", None, cartography={"min_zoom": 0, "max_zoom": 7}), "ground"),
        (overture("locality", "land"), "ground"),
    ],
)
def test_overtures_areas(tmp_path, fields, kind):
    other = line((0, 9), (200, 9)), overture("road", "primary")
    path = save_json(tmp_path / "a.geojson", (box(50, 50, 150, 150), fields), other)
    drawn = open_drawn(path, like=SHEET, purpose="kinds")
    assert kind_at(drawn, 99, 100) == kind and "Overture" in drawn.credit


@pytest.mark.parametrize("name", ["a.geojson", "a.parquet", "a.gpkg", "a.csv"])
def test_a_tunnel_and_a_width_hold_for_a_stretch_of_a_segment(tmp_path, name):
    flags = [{"values": ["is_tunnel"], "between": [0.25, 0.5]}]
    widths = [{"value": 20.0, "between": [0.5, 1.0]}]
    row = (
        line((9, 100), (109, 100), (109, 200)),
        overture("road", "residential", road_flags=flags, width_rules=widths),
    )
    rows = geopandas.read_parquet(export(tmp_path / "first.parquet", frame(row)))
    path = save_json(tmp_path / name, row) if "json" in name else export(tmp_path / name, rows)
    drawn = open_drawn(path, like=SHEET, purpose="kinds")
    expected = {(55, 100): "street", (66, 100): "ground", (30, 108): "ground", (117, 150): "street"}
    assert {place: kind_at(drawn, *place) for place in expected} == expected


def test_a_schema_of_ones_own_is_not_taken_for_overtures(tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text('[[rule]]\nwhere = { subtype = "A" }\ndraw = "street"')
    drawn = open_drawn(frame((ROAD, overture("A", "residential"))), mapping=rules)
    assert drawn.credit is None and shows(drawn, "street", 99, 100)
