import json
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
from affine import Affine
from drawing import EAST, NORTH, UTM, box, line, save
from helpers import names_in, read, write
from hypothesis import given
from hypothesis import strategies as st
from rasterio.vrt import WarpedVRT
from rs_bnglgan.cli.main import app
from typer.testing import CliRunner

import rs_bnglgan
from rs_bnglgan.cartography.canvas import DrawnKinds
from rs_bnglgan.cartography.kinds import NUMBERS
from rs_bnglgan.errors import OptionError, OutputError
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.geo.lattice import Lattice
from rs_bnglgan.geo.majority import by_majority
from rs_bnglgan.translation.labelling.classes import Classes

ROADS = {"roads": {"number": 200, "kinds": ["service", "street", "avenue"]}}
OWN = """
[classes]
"Dächer & <more>" = { number = 10, kinds = ["House", "shed"], colour = "red" }
void = { number = 255, kinds = "water" }
"""


@pytest.fixture
def site(tmp_path):
    return save(
        tmp_path / "site.gpkg",
        (box(8, 8, 20, 20), {"building": "house"}),
        (box(28, 4, 44, 20), {"natural": "water"}),
        (line((-9, 36), (60, 36)), {"highway": "residential"}),
    )


def sheet(folder, size, crs=UTM):
    """48 m square."""
    pixels = np.zeros((1, *[round(48 / size)] * 2), np.uint8)
    transform = Affine(size, 0, EAST, 0, -size, NORTH + 48)
    return write(folder / "like.tif", pixels, crs=crs, transform=transform)


def names_of(path):
    return [each.text for each in ElementTree.parse(f"{path}.aux.xml").iter("Category")]


@pytest.mark.parametrize("size", [0.25, 0.5, 2])
def test_labels_lie_on_the_pictures_grid(site, tmp_path, size):
    out, labels, like = tmp_path / "out.tif", tmp_path / "labels.tif", sheet(tmp_path, size)
    assert rs_bnglgan.translate(site, out, like=like, labels=labels).labels == labels
    with rasterio.open(out) as picture, rasterio.open(labels) as found:
        assert Grid.of(found) == Grid.of(picture)
        assert (found.nodata, found.colorinterp[0].name) == (255, "palette")
        assert "--labels=FILE" in found.tags()["RSGAN_COMMAND"]
        numbers = found.read(1)
    assert set(np.unique(numbers)) == {NUMBERS[n] for n in ("ground", "house", "water", "street")}
    house = np.zeros(numbers.shape, bool)
    house[round(28 / size) : round(40 / size), round(8 / size) : round(20 / size)] = True
    assert np.array_equal(numbers == NUMBERS["house"], house)
    assert names_of(labels) == list(NUMBERS)


def test_labels_change_no_pixel_and_draw_nothing_twice(site, tmp_path, run, monkeypatch):
    reads, draw = [], DrawnKinds.read
    monkeypatch.setattr(DrawnKinds, "read", lambda self, box: reads.append(box) or draw(self, box))
    plain = run(site, like=(like := sheet(tmp_path, 0.5)))[0]
    before = reads.copy()
    assert np.array_equal(run(site, like=like, labels=tmp_path / "labels.tif")[0], plain)
    assert reads == 2 * before


@pytest.mark.parametrize(("name", "flags"), [("a.tif", []), ("a.tif", ["--cog"]), ("a.png", [])])
def test_own_classes(site, tmp_path, name, flags):
    (classes := tmp_path / "own.toml").write_bytes(OWN.replace("\n", "\r\n").encode("utf-8-sig"))
    labels, like = tmp_path / name, sheet(tmp_path, 1)
    words = site, "--out", tmp_path / "out.tif", "--like", like, "--labels", labels, *flags
    done = CliRunner().invoke(app, ["translate", *map(str, words), f"--classes={classes}"])
    assert done.stdout.splitlines()[1:] == [str(labels)], done.stderr
    with rasterio.open(labels) as found:
        assert (found.crs, found.nodata, found.colormap(1)[10]) == (UTM, 255, (255, 0, 0, 255))
        assert json.loads(found.tags()["RSGAN_CLASSES"])[1]["kinds"] == ["house", "shed"]
        assert found.read(1)[[34, 34, 12], [14, 36, 14]].tolist() == [10, 255, 0]
    assert names_of(labels) == ["other", *[None] * 9, "Dächer & <more>"]


def test_a_street_maps_labels_follow_no_chip_or_area(town_file, tmp_path, run):
    whole, part = tmp_path / "whole.tif", tmp_path / "part.tif"
    run(town_file, labels=whole)
    with rasterio.open(whole) as found:
        bounds, numbers = found.window_bounds(((20, 120), (30, 110))), found.read(1)
    assert {NUMBERS["street"], NUMBERS["ground"]} <= set(np.unique(numbers))
    run(town_file, labels=part, bounds=bounds, chip=64)
    assert np.array_equal(read(part)[0][0], numbers[20:120, 30:110])


def test_invalid_pixels_have_no_label(town, tmp_path, run):
    valid = np.indices(town.shape[1:]).sum(axis=0) > 90
    run(write(tmp_path / "masked.tif", town, mask=valid), labels=tmp_path / "labels.tif")
    assert np.array_equal(read(tmp_path / "labels.tif")[0][0] != 255, valid)


def test_a_mosaics_folder_of_labels_and_its_reruns(town, town_file, tmp_path, run):
    run(town_file, labels=tmp_path / "whole.tif")
    (sheets := tmp_path / "sheets").mkdir()
    with rasterio.open(town_file) as whole:
        for name, left in ("a", 0), ("b", 100):
            transform = whole.transform @ Affine.translation(left, 0)
            write(sheets / f"{name}.tif", town[..., left : 100 + 2 * left], transform=transform)
    labels = tmp_path / "labels"

    def counts(**options):
        out = tmp_path / "out"
        return rs_bnglgan.translate_scenes(
            sheets, out, mosaic=True, labels=labels, **options
        ).counts

    assert counts()["done"] == 2
    assert names_in(labels) == ["a.tif", "a.tif.aux.xml", "b.tif", "b.tif.aux.xml"]
    joined = np.dstack([read(labels / name)[0] for name in ("a.tif", "b.tif")])
    assert np.array_equal(joined, read(tmp_path / "whole.tif")[0])
    assert counts()["skipped"] == 2
    assert counts(classes={"wet": "water"}, overwrite=True)["done"] == 2
    assert counts(classes={"wet": ["water"]})["skipped"] == 2
    assert counts(classes={"wet": ["water", "pool"]})["failed"] == 2


def test_a_cluster_makes_the_same_labels(site, tmp_path, run):
    from distributed import Client

    run(site, like=(like := sheet(tmp_path, 0.5)), labels=tmp_path / "here.tif")
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        run(site, like=like, labels=tmp_path / "there.tif", scheduler=client, chip=64)
    assert np.array_equal(read(tmp_path / "here.tif")[0], read(tmp_path / "there.tif")[0])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"labels": "a.jpg"}, "end .*a.jpg in .tif or .png"),
        ({"labels": "a.tif", "model": "map2sat"}, "map2sat paints from its source's pixels"),
        ({"labels": "out.tif"}, "named for two outputs"),
        ({"labels": "map.tif", "overwrite": True}, "is an input"),
        ({"classes": {"wet": "water"}}, "--labels, which is not given"),
        ({"labels": "a.tif", "classes": "absent.toml"}, "absent.toml as classes: No such file"),
    ],
)
def test_refusals_leave_nothing(town_file, tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((OptionError, OutputError), match=words):
        rs_bnglgan.translate(town_file, "out.tif", **options)
    assert names_in(tmp_path) == ["map.tif"]


def test_a_mapping_may_hold_the_classes(site, tmp_path, run):
    text = '[[rule]]\nwhere = { natural = "water" }\ndraw = "wood"\n[classes]\ntrees = ["wood"]'
    (mapping := tmp_path / "mapping.toml").write_text(text)
    run(site, like=sheet(tmp_path, 1), mapping=mapping, labels=tmp_path / "labels.tif")
    assert read(tmp_path / "labels.tif")[0].sum() == 16 * 16
    assert names_of(tmp_path / "labels.tif") == ["other", "trees"]


def test_classes_with_no_number_take_the_free_ones():
    given = {"a": "wood", "b": {"number": 1, "kinds": ["rail"]}, "rest": {}}
    assert Classes.read(given).names == {0: "rest", 1: "b", 2: "a"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", r"write a line \[classes"),
        ("a = wood", "line 2"),
        ("a = 3", "in a, kinds must be like"),
        ("'' = 'wood'", "cannot be shown"),
        ("a = {color = 'red'}", "in a, there is no key color"),
        ("a = {colour = 'reddish'}", "not reddish"),
        ("a = {number = 256}", "from 0 to 255"),
        ("a = ['houses']", "no kind houses. Write house"),
        ("a = {}\nb = {}", "only one can take the rest"),
        ("a = {number = 0, kinds = 'wood'}", "such as rest = {}"),
        ("a = 'wood'\nb = 'wood'", "two classes have the kind wood"),
        ("a = {number = 3}\nb = {number = 3, kinds = 'wood'}", "have the number 3"),
        ("a = {number = 255}", "255 means no label"),
    ],
)
def test_a_wrong_file_of_classes_is_explained(tmp_path, text, words):
    (path := tmp_path / "classes.toml").write_text(f"[classes]\n{text}")
    with pytest.raises(OptionError, match=words):
        Classes.read(path)


SCALES = st.sampled_from([0.25, 0.5, 0.75, 1.5, 2, 3, 4.25])


@given(SCALES, SCALES, st.integers(-9, 9), st.integers(1, 4))
def test_each_pixel_takes_the_class_that_covers_most_of_it(down, across, origin, count):
    lattice = Lattice(Grid(5, 4, UTM, Affine(1, 0, origin, 0, -1, origin)), (down, across))
    where, random = lattice.needed_for(box := lattice.grid.box), np.random.default_rng(count)
    objects, classes = random.integers(9, size=where.shape), random.integers(count, size=9) * 50
    chosen = by_majority(lattice, box, objects, where, classes.astype(np.uint8))
    fine = classes[objects].repeat(8, axis=0).repeat(8, axis=1)
    for place, own in np.ndenumerate(chosen):
        axes = zip(place, lattice.grid.world_origin(), lattice.scale, where[:2], strict=True)
        spans = [((n + 0.5 + o) * s - first, max(s, 1) / 2) for n, o, s, first in axes]
        under = fine[*(slice(int(8 * (mid - half)), int(8 * (mid + half))) for mid, half in spans)]
        assert (under == classes[own]).sum() == np.bincount(under.ravel()).max()
    part = Box(1, 2, 4, 4)
    again = by_majority(lattice, part, objects, where, classes.astype(np.uint8))
    assert np.array_equal(again, chosen[part.inside(box)])


@pytest.mark.parametrize("out", ["out.tif", "out.mbtiles"])
def test_labels_of_a_map_follow_it_onto_another_grid(town_file, tmp_path, run, out):
    run(town_file, labels=(own := tmp_path / "own.tif"), classes=ROADS)
    grid = {"pixel_size": 2.7} if out == "out.tif" else {"zooms": 16}
    moved = tmp_path / "moved.tif"
    rs_bnglgan.translate(town_file, tmp_path / out, labels=moved, classes=ROADS, **grid)
    with rasterio.open(moved) as found, rasterio.open(own) as first:
        place = {key: found.profile[key] for key in ("crs", "transform", "width", "height")}
        with WarpedVRT(first, **place) as warped:
            expected, numbers = warped.read(1), found.read(1)
    assert set(np.unique(numbers)) - {255} == {0, 200}
    assert ((numbers == 200) & (expected == 200)).sum() > 0.8 * (expected == 200).sum()
    assert (numbers == expected).mean() > 0.9
