"""The default model, from vectors and from maps: exactness, colours, styles and credits."""

import json

import numpy as np
import pytest
import rasterio
import shapely
from drawing import EAST, NORTH, SHEET, UTM, box, line, placed, save
from helpers import EXAMPLE, largest_difference, read, rsgan, texture, write

import rs_bnglgan
from rs_bnglgan.inference import painter

FIELD, WOOD, LAKE = np.s_[10:70, 10:90], np.s_[10:70, 110:190], np.s_[140:190, 10:70]
ROOFS = [np.s_[124:146, left + 4 : left + 26] for left in (85, 125, 165)]
ROWS = (
    (box(0, 120, 100, 200), {"landuse": "farmland", "osm_id": 1}),
    (box(100, 120, 200, 200), {"landuse": "forest"}),
    (box(0, 0, 78, 70), {"natural": "water"}),
    (line((-20, 100), (220, 100)), {"highway": "primary"}),
    (box(85, 50, 115, 80), {"building": "yes", "roof:colour": "red"}),
    (box(125, 50, 155, 80), {"building": "yes", "roof:colour": "blue"}),
    (box(165, 50, 195, 80), {"building": "yes", "roof:colour": "white"}),
    (box(90, 5, 130, 35), {"leisure": "pitch", "surface": "clay"}),
    (box(140, 5, 190, 35), {"leisure": "pitch", "surface": "grass"}),
)
ON_SHEET = {"crs": UTM, "transform": SHEET.transform}


@pytest.fixture(scope="module")
def village(tmp_path_factory):
    return save(tmp_path_factory.mktemp("village") / "village.gpkg", *ROWS)


@pytest.fixture
def sheet(tmp_path):
    return write(tmp_path / "sheet.tif", np.zeros((1, 200, 200), np.uint8), **ON_SHEET)


def colour(pixels, where):
    return np.median(pixels[:, *where], axis=(1, 2))


def tags_of(path):
    with rasterio.open(path) as dataset:
        return dataset.tags()


def test_it_is_the_default_and_vectors_come_out_at_half_a_metre(village, tmp_path):
    done = rs_bnglgan.translate(village, tmp_path / "a.tif")
    with rasterio.open(done.output) as dataset:
        assert dataset.res == (0.5, 0.5)
        assert (dataset.tags()["RSGAN_MODEL"], done.precision) == ("osm2sat", "int8")


@pytest.mark.parametrize(("metres", "scale"), [(0.25, 0.5), (0.5, 1), (0.9, 1), (1, 1), (2, 2)])
def test_it_works_at_the_nearer_of_its_pixel_sizes(village, tmp_path, metres, scale):
    rs_bnglgan.translate(village, tmp_path / "a.tif", resolution=metres)
    assert tags_of(tmp_path / "a.tif")["RSGAN_SCALE"] == f"{scale},{scale}"


def test_the_ground_looks_the_part(village, sheet, run):
    pixels = run(village, like=sheet)[0]
    field, wood, lake, road = (
        colour(pixels, where) for where in (FIELD, WOOD, LAKE, np.s_[98:102, :])
    )
    assert field.mean() > wood.mean() + 10 and road.mean() > wood.mean() + 40
    assert wood.argmax() == 1 and lake.argmin() == 0
    assert pixels[1][LAKE].std() < pixels[1][WOOD].std() / 2


def test_stated_colours_are_obeyed(village, sheet, run):
    pixels = run(village, like=sheet)[0]
    red, blue, white = (colour(pixels, roof) for roof in ROOFS)
    assert red[0] > red[1:].max() + 35 and blue[2] > blue[:2].max() + 25 and white.min() > 190
    clay, grass = colour(pixels, np.s_[170:190, 95:125]), colour(pixels, np.s_[170:190, 145:185])
    assert clay[0] > clay[2] + 45 and grass.argmax() == 1


def test_a_mappings_colour_is_obeyed(sheet, tmp_path, run):
    plan = save(tmp_path / "plan.gpkg", (box(20, 20, 180, 180), {"use": "rape"}))
    (tmp_path / "m.toml").write_text('[[rule]]\ndraw = "farmland"\ncolour = "#b4aa50"')
    pixels = run(plan, like=sheet, mapping=tmp_path / "m.toml")[0]
    assert colour(pixels, np.s_[40:160, 40:160]) == pytest.approx([180, 170, 80], abs=30)


@pytest.mark.parametrize("metres", [0.5, 1, 0.3])
def test_chips_and_areas_of_vectors_agree(village, tmp_path, run, metres):
    whole = run(village, resolution=metres)[0]
    assert largest_difference(run(village, resolution=metres, chip=160)[0], whole) <= 1
    with rasterio.open(tmp_path / "result.tif") as dataset:
        transform = dataset.transform
    bounds = EAST + 60, NORTH + 30, EAST + 150, NORTH + 135
    part = run(village, resolution=metres, bounds=bounds, bounds_crs=UTM)[0]
    with rasterio.open(tmp_path / "result.tif") as dataset:
        left, top = map(round, ~transform @ (dataset.transform.c, dataset.transform.f))
    assert largest_difference(part, whole[:, top:, left:][:, : part.shape[1], : part.shape[2]]) <= 1


def test_a_sample_is_the_picture_of_its_seed(village, sheet, tmp_path, run):
    rs_bnglgan.translate(village, tmp_path / "a.tif", like=sheet, seed=3, samples=2)
    assert (read(tmp_path / "a_sample2.tif")[0] == run(village, like=sheet, seed=4)[0]).all()


def test_the_precisions_and_torch_agree(village, sheet, run):
    integers, floats, in_torch = (
        run(village, like=sheet, **options)[0]
        for options in ({}, {"precision": "float32"}, {"device": "torch-cpu"})
    )
    assert np.sqrt(np.square(integers - floats.astype(float)).mean()) < 6
    assert largest_difference(floats, in_torch) <= 1


@pytest.mark.parametrize("slot", [0, 1])
def test_each_code_changes_the_picture(village, sheet, run, monkeypatch, slot):
    codes = np.zeros((2, 8), np.float32)
    monkeypatch.setattr(painter.Painter, "versions", lambda *_: [painter.Version(0, codes.ravel())])
    before = run(village, like=sheet)[0].astype(int)
    codes[slot] = np.random.default_rng(0).standard_normal(8)
    assert np.abs(run(village, like=sheet)[0] - before).mean() > 2


@pytest.mark.parametrize("tags", [{"landuse": "forest"}, {"landuse": "residential"}])
def test_wide_ground_has_texture_that_does_not_repeat(tmp_path, run, tags):
    wide = save(tmp_path / "wide.gpkg", (placed(shapely.box(0, 0, 440, 440)), tags | {"osm_id": 1}))
    grey = run(wide)[0].mean(axis=0)[60:-60, 60:-60]
    assert grey.std() > 8
    for lag in (128, 144, 256):
        assert abs(np.corrcoef(grey[:, lag:].ravel(), grey[:, :-lag].ravel())[0, 1]) < 0.15


def test_roofs_read_from_a_map_have_colours_of_their_own(tmp_path, run):
    houses = [
        (box(x, y, x + 22, y + 22), {"building": "yes"})
        for x in range(10, 180, 40)
        for y in (40, 120)
    ]
    rs_bnglgan.render(save(tmp_path / "a.gpkg", *houses), tmp_path / "map.tif", like=SHEET)
    pixels = run(tmp_path / "map.tif")[0]
    roofs = [
        colour(pixels, np.s_[top + 4 : top + 18, x + 4 : x + 18])
        for x in range(10, 180, 40)
        for top in (58, 138)
    ]
    assert np.std(roofs, axis=0).mean() > 15
    assert np.mean(roofs) > colour(pixels, np.s_[:40, :]).mean() + 20


def photo(path, colours, **place):
    grain = 14 * texture(0, 1, 200, 200, blur=1)
    return write(path, (colours + grain).clip(0, 255).astype(np.uint8), **place)


def test_a_dry_photo_of_elsewhere_gives_a_dry_bright_picture(village, sheet, tmp_path, run):
    dry = photo(tmp_path / "dry.tif", np.array([175, 160, 135])[:, None, None])
    usual, styled = (run(village, like=sheet, style=style)[0] for style in (None, dry))
    red, green, blue = styled.mean(axis=(1, 2))
    assert styled.mean() > usual.mean() + 40 and red > green > blue


def test_a_photo_of_a_grey_town_leaves_roads_grey(village, sheet, tmp_path, run):
    grey = photo(tmp_path / "grey.tif", np.full((3, 1, 1), 130))
    styled = run(village, like=sheet, style=grey)[0]
    assert np.ptp(colour(styled, np.s_[98:102, :])) < 10
    assert colour(styled, LAKE).mean() < colour(styled, WOOD).mean() - 10


def test_a_photo_of_the_same_ground_colours_each_kind(village, sheet, tmp_path, run):
    colours = np.full((3, 200, 200), 110)
    colours[:, :80, :100] = np.array([190, 170, 120])[:, None, None]
    colours[:, :80, 100:] = np.array([100, 75, 50])[:, None, None]
    autumn = photo(tmp_path / "autumn.tif", colours, **ON_SHEET)
    rs_bnglgan.translate(village, tmp_path / "styled.tif", like=sheet, style=autumn)
    styled = read(tmp_path / "styled.tif")[0]
    red, green, blue = wood = colour(styled, WOOD)
    assert wood == pytest.approx([100, 75, 50], abs=20) and red - 15 > green > blue + 15
    again = run(village, like=sheet, style=tmp_path / "styled.tif", chip=96)[0]
    assert largest_difference(again, styled) <= 1


def test_outputs_carry_the_credits_that_are_due(village, town_file, tmp_path):
    for source, name in (village, "osm.tif"), (town_file, "own.tif"):
        rs_bnglgan.translate(source, tmp_path / name)
    osm, own = (tags_of(tmp_path / name) for name in ("osm.tif", "own.tif"))
    assert osm["TIFFTAG_COPYRIGHT"] == osm["RSGAN_CREDIT"]
    assert "ČÚZK (CC BY 4.0)" in own["RSGAN_CREDIT"] and "Map data" not in own["RSGAN_CREDIT"]
    assert osm["RSGAN_CREDIT"].endswith("Map data © OpenStreetMap contributors (ODbL)")
    assert f"credit: {osm['RSGAN_CREDIT']}" in rsgan("info", tmp_path / "osm.tif").stdout


def test_a_map_drawn_from_openstreetmap_passes_its_credit_on(village, tmp_path):
    rs_bnglgan.render(village, tmp_path / "map.tif")
    rs_bnglgan.translate(tmp_path / "map.tif", tmp_path / "a.tif")
    assert "Map data © OpenStreetMap" in tags_of(tmp_path / "a.tif")["RSGAN_CREDIT"]


def test_info_gives_the_credit_and_keeps_the_colour_tables_for_json():
    text, facts = rsgan("info").stdout, json.loads(rsgan("info", "--json").stdout)
    assert f"\ncredit: {facts['credit']}\n" in text and "ČÚZK" in facts["credit"]
    assert facts["palette"]["colours"]["wood"][0] not in text
    assert f"residential: {facts['palette']['borrowed']['residential']}" in text


def test_the_example_map_and_its_vectors_show_the_same_town(run):
    from_map = run(EXAMPLE)[0].mean(axis=0)
    from_vectors = run(EXAMPLE.with_name("town.geojson"), like=EXAMPLE)[0].mean(axis=0)
    height, width = (side // 8 for side in from_map.shape)
    a, b = (
        each[: 8 * height, : 8 * width].reshape(height, 8, width, 8).mean(axis=(1, 3)).ravel()
        for each in (from_map, from_vectors)
    )
    assert np.corrcoef(a, b)[0, 1] > 0.6
