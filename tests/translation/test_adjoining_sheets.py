"""Adjoining sheets in a folder give the pixels of the uncut map, with no option."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import EXAMPLE, UTM, largest_difference, read, texture, write
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import tiny_model

import rs_bnglgan
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.translation.sheets import halo
from rs_bnglgan.translation.sheets.grouping import group_sheets

MODEL = rs_bnglgan.load_model()
TINY = {"model": tiny_model("full"), "device": "torch-cpu"}
CRS = rasterio.CRS.from_string(UTM["crs"])
ALL = Box(0, 0, 0, 0)
TWO = [Box(0, 0, 163, 93), Box(0, 93, 163, 209)]
FOUR = [Box(0, 0, 71, 93), Box(0, 93, 71, 209), Box(71, 0, 163, 130), Box(71, 130, 163, 209)]

pytestmark = pytest.mark.filterwarnings("ignore:.*The input")


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cut(pixels, boxes, name="in/{}.tif", transform=UTM["transform"], **profile):
    for number, box in enumerate(boxes):
        path, moved = Path(name.format(number)), transform @ Affine.translation(box.left, box.top)
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, pixels[:, *box.inside(ALL)], transform=moved, **profile)


def statuses(source="in", out="sat", **options):
    report = rs_bnglgan.translate_scenes(source, out, **options or TINY)
    return " ".join(scene.status for scene in report.scenes)


def assert_parts_of(whole, boxes, name="sat/{}.tif"):
    for number, box in enumerate(boxes):
        assert largest_difference(read(name.format(number))[0], whole[:, *box.inside(ALL)]) <= 1


@pytest.mark.parametrize(
    ("model", "crs", "size"),
    [(MODEL, "EPSG:32618", 0.9), (MODEL, "EPSG:3857", 0.4), ("map2sat", "EPSG:4326", 1.7e-5)],
    ids=["native", "finer", "degrees"],
)
def test_sheets_equal_the_uncut_map(town, run, model, crs, size):
    place = {"crs": crs, "transform": Affine(size, 0, 585_000.31 * size, 0, -size, 3e6 * size)}
    cut(town, FOUR[::-1], **place)
    assert statuses(model=model) == "done done done done"
    assert_parts_of(run(write("map.tif", town, **place), model=model)[0], FOUR[::-1])


def test_a_sheet_takes_the_style_and_the_white_of_its_map(town, run):
    """By itself, the first would be taken for heights, or for a picture of 10 bits."""
    deep = town.astype(np.uint16) * 16
    deep[..., :30] = 900
    boxes = [Box(0, 0, 163, 30), Box(0, 30, 163, 209)]
    cut(deep, boxes)
    statuses(model="map2sat")
    assert_parts_of(run(write("map.tif", deep), model="map2sat")[0], boxes)


def test_heights_beside_a_map_are_refused(town):
    cut(100 + 9 * texture(0, 1, 163, 209).astype(np.float32), TWO)
    assert statuses(model=MODEL) == "failed failed"
    cut(town, TWO[:1])
    assert statuses(model=MODEL) == "done failed"


def test_a_style_photo_tints_all_sheets_alike(town, run):
    options = {"model": MODEL, "style": write("photo.tif", town[::-1] // 2)}
    cut(town, TWO)
    statuses(**options)
    assert_parts_of(run(write("map.tif", town), **options)[0], TWO)


def test_gaps_and_collars_are_as_in_one_masked_file(town, run, monkeypatch):
    monkeypatch.setattr(halo, "_MOST_BYTES_IN_MEMORY", 1)
    monkeypatch.setattr(halo, "_PIECE_SHAPE", (50, 60))
    valid = np.ones(town.shape[1:], bool)
    valid[FOUR[3].inside(ALL)] = False
    cut(town, FOUR[:3])
    collared = Box(0, 70, 71, 209)
    cut(town * (np.arange(209) >= 93), [collared], "in/1.tif", nodata=0)
    statuses()
    whole = run(write("map.tif", town, mask=valid), **TINY)[0]
    assert_parts_of(whole, FOUR[:1])
    pixels, mask = read("sat/1.tif")
    assert mask[:, 23:].all() and not mask[:, :23].any()
    assert largest_difference(pixels[..., 23:], whole[:, :71, 93:]) <= 1


@pytest.mark.parametrize("mosaic", [False, True])
@pytest.mark.parametrize("black", ["a tip", "a whole sheet", "a frame"])
def test_black_is_judged_as_in_the_uncut_map(town, run, black, mosaic):
    rows, columns = np.indices(town.shape[1:])
    shown = {
        "a tip": rows + columns > 102,
        "a whole sheet": columns > 97,
        "a frame": np.pad(np.ones((159, 205), bool), 2),
    }[black]
    cut(town * shown, TWO)
    statuses(**TINY, mosaic=mosaic)
    whole, valid = run(write("map.tif", town * shown), **TINY)
    assert np.array_equal(valid, shown | (black == "a frame"))
    assert np.array_equal(np.hstack([read(f"sat/{n}.tif")[1] for n in (0, 1)]), valid)
    assert_parts_of(whole, TWO)


def test_a_sheets_own_pixels_win_where_sheets_overlap(town, run):
    west, east, other = Box(0, 0, 163, 130), Box(0, 80, 163, 209), town[:, ::-1]
    cut(town, [west], "in/a.tif")
    cut(other, [east], "in/b.tif")
    statuses()
    for name, box, edge in ("a", west, 130), ("b", east, 80):
        seen = np.concatenate([town[..., :edge], other[..., edge:]], axis=2)
        assert_parts_of(run(write("map.tif", seen), **TINY)[0], [box], f"sat/{name}.tif")


def test_each_date_is_a_map_of_its_own(town, run):
    dates = {2023: town, 2024: town[:, ::-1]}
    for year, pixels in dates.items():
        cut(pixels, TWO, f"in/{{}}_{year}.tif")
    statuses()
    for year, pixels in dates.items():
        assert_parts_of(run(write("map.tif", pixels), **TINY)[0], TWO, f"sat/{{}}_{year}.tif")


@pytest.mark.parametrize("grid", [{"pixel_size": 0.6}, {"like": "map.tif"}], ids=str)
def test_sheets_agree_on_another_grid_too(town, run, grid):
    cut(town, TWO)
    whole = run(write("map.tif", town), **TINY, **grid)[0]
    statuses(**TINY, **grid)
    west, east = read("sat/0.tif")[0], read("sat/1.tif")[0]
    joined = west + east if "like" in grid else np.concatenate([west, east], axis=2)
    assert largest_difference(joined, whole) <= 1


def test_adding_a_sheet_remakes_only_its_neighbours(run):
    strip, boxes = read(EXAMPLE)[0][:, 300:324, :600], list(Box(0, 0, 24, 600).chips(24, 150))
    cut(strip, boxes[:3])
    assert statuses() == "done done done"
    cut(strip, boxes)
    assert statuses() == "skipped skipped done done"
    assert_parts_of(run(write("map.tif", strip), **TINY)[0], boxes)
    assert statuses(**TINY, overwrite=True) == "skipped skipped skipped skipped"
    assert statuses("in/[23].tif") == "skipped skipped"
    cut(strip[::-1], boxes[:1])
    assert statuses(**TINY, overwrite=True) == "done done skipped skipped"


@pytest.mark.parametrize("kept", [10, 20_000], ids=["no header", "cut short"])
def test_a_broken_neighbour_fails_by_itself(town, run, kept):
    boxes = list(Box(0, 0, 163, 209).chips(163, 70))
    cut(town, boxes)
    os.truncate("in/2.tif", kept)
    assert statuses() == "done done failed" and statuses() == "skipped skipped failed"
    assert_parts_of(run(write("map.tif", town[..., :140]), **TINY)[0], boxes[:2])
    cut(town, boxes)
    assert statuses() == "done done done"


def test_a_neighbour_that_breaks_between_the_probes_is_a_gap(town, monkeypatch):
    monkeypatch.setattr("rs_bnglgan.inference.input_check.sample_boxes", lambda _: TWO[:1])
    cut(town, TWO)
    os.truncate("in/1.tif", 20_000)
    assert statuses() == "done failed"


def test_a_moved_folder_of_sheets_is_still_done(town):
    cut(town, TWO)
    statuses()
    assert statuses(shutil.move("in", "moved")) == "skipped skipped"


def grouped(**scenes):
    """Each is a row, a column and any change to a grid of 100 px. ``__`` is a slash."""
    names, grids = [name.replace("__", "/") for name in scenes], []
    for row, column, *changes in scenes.values():
        transform = UTM["transform"] @ Affine.translation(100 * column, 100 * row)
        own = {"height": 100, "width": 100, "crs": CRS, "transform": transform}
        grids.append(Grid(**own | dict(*changes)))
    return [" ".join(names[each] for each in group) for group in group_sheets(names, grids)]


def test_scenes_on_other_grids_stand_alone():
    finer = UTM["transform"] @ Affine.translation(100, 0) @ Affine.scale(0.5)
    assert grouped(a=(0, 0), b=(0, 1), c=(1, 2), far=(0, 3.01), apart=(3, 0)) == ["a b c"]
    for other in (0, 1.005), (0, 1, {"crs": None}), (0, 1, {"transform": finer}), (0, 0.05):
        assert grouped(a=(0, 0), b=other) == []


def test_names_tell_which_dates_belong_together():
    west, east = (0, 0), (0, 1)
    assert grouped(x__a=west, x__b=east, y__b=west) == ["x/a x/b"]
    assert grouped(a__may=west, a__june=west, b__june=east, b__may=east) == [
        "a/may b/may",
        "a/june b/june",
    ]
    assert grouped(t_1_1=west, t_1_2=west, t_2_1=east, t_2_2=east) == ["t_1_1 t_2_1", "t_1_2 t_2_2"]
    assert grouped(a=west, a_old=west, b=east) == ["a b"]
    assert grouped(may=west, june=west, east=east) == []
    assert grouped(a=west, b=east, both=(0, 0, {"width": 200})) == ["a b"]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=14))
def test_no_map_has_two_scenes_of_one_footprint(cells):
    groups = [each.split() for each in grouped(**{f"s{n}": cell for n, cell in enumerate(cells)})]
    places = [[cells[int(name[1:])] for name in group] for group in groups]
    assert all(len(set(each)) == len(each) for each in places)
    if len(set(cells)) == len(cells):
        homes = {cell: number for number, each in enumerate(places) for cell in each}
        touching = [(a, b) for a in cells for b in cells if np.abs(np.subtract(a, b)).max() == 1]
        assert all(homes[a] == homes[b] for a, b in touching)
