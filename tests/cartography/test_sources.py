"""Several sources on one map, and GeoDataFrames among them."""

import geopandas
import pytest
from drawing import EAST, NORTH, SHEET, UTM, box, kind_at, line, pixels, save, shows

from rs_bnglgan.cartography.reading import data_crs, open_drawn
from rs_bnglgan.errors import InputError
from rs_bnglgan.geo.area import Area

pytestmark = pytest.mark.filterwarnings("error::rs_bnglgan.errors.RsganWarning")

TOWN = (
    (box(10, 10, 190, 190), {"amenity": "parking"}),
    (box(30, 30, 50, 50), {"building": "house"}),
    (box(130, 30, 150, 50), {"building": "house"}),
    (line((0, 70), (200, 70)), {"highway": "motorway", "bridge": "yes", "layer": "2"}),
)
PLAN = (
    (line((90, 0), (90, 200)), {"highway": "residential"}),
    (box(20, 20, 100, 100), {"leisure": "park"}),
    (box(120, 20, 180, 60), {"landuse": "residential"}),
)


@pytest.fixture
def town(tmp_path):
    return save(tmp_path / "town.gpkg", *TOWN)


def test_a_plan_covers_the_town(town, tmp_path):
    sources = town, save(tmp_path / "plan.gpkg", *PLAN)
    expected = {(25, 25): "park", (40, 40): "park", (60, 70): "park", (90, 40): "street"}
    expected |= {(150, 70): "motorway", (150, 150): "parking"}
    kinds = open_drawn(sources, like=SHEET, stacked=True, purpose="kinds")
    assert {place: kind_at(kinds, *place) for place in expected} == expected
    assert kind_at(kinds, 140, 40) == "residential"
    drawn = open_drawn(sources, like=SHEET, stacked=True)
    assert all(shows(drawn, kind, *place) for place, kind in expected.items())
    assert shows(drawn, "ground", 140, 40)


def test_themes_give_one_picture_in_any_order(town, tmp_path):
    themes = [save(tmp_path / f"{n}.shp", *rows) for n, rows in enumerate((TOWN[:1], TOWN[1:3]))]
    themes.append(save(tmp_path / "roads.shp", TOWN[3]))
    whole = pixels(open_drawn(town, like=SHEET))
    assert all(
        (pixels(open_drawn(each, like=SHEET)) == whole).all() for each in (themes, themes[::-1])
    )


def test_themes_of_one_town_lie_together_under_a_plan(town, tmp_path):
    parts = {"buildings_a": TOWN[1:3], "roads": TOWN[3:], "landuse_a": TOWN[:1]}
    themes = [save(tmp_path / f"osm_{name}_1.shp", *rows) for name, rows in parts.items()]
    plan = save(tmp_path / "new_landuse.shp", *PLAN[1:])
    drawn = (open_drawn([*each, plan], like=SHEET, stacked=True) for each in (themes, [town]))
    assert (pixels(next(drawn)) == pixels(next(drawn))).all()


def test_a_frame_is_drawn_as_its_file_and_left_as_it_was(town):
    frame = geopandas.read_file(town).rename_geometry("shape").set_index("building")
    frame[0], frame["centre"] = 1, frame.centroid
    before = frame.copy()
    drawn = open_drawn(frame)
    assert (pixels(drawn) == pixels(open_drawn(town))).all() and not drawn.files
    assert frame.equals(before)


def test_frames_and_files_mix(town, tmp_path):
    plan = save(tmp_path / "plan.gpkg", *PLAN)
    frames = [geopandas.read_file(path) for path in (town, plan)]
    area = Area.from_bounds((EAST, NORTH, EAST + 99, NORTH + 99))
    expected = pixels(open_drawn([town, plan], area=area, stacked=True))
    for sources in (frames, [town, frames[1]], [frames[0], plan]):
        assert (pixels(open_drawn(sources, area=area, stacked=True)) == expected).all()
    assert data_crs(area, frames, ()) == UTM


def test_a_frame_needs_a_crs_and_a_geometry(town):
    with pytest.raises(InputError, match="GeoDataFrame has no CRS"):
        open_drawn(geopandas.read_file(town).set_crs(None, allow_override=True))
    with pytest.raises(InputError, match="set_geometry"):
        open_drawn(geopandas.GeoDataFrame({"building": ["yes"]}))
