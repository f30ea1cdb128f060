import json
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.features
import shapely
from affine import Affine
from drawing import EAST, NORTH, UTM, box, line, save
from helpers import largest_difference, names_in, read, rsgan, write
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import rs_bnglgan
from rs_bnglgan.cartography.kinds import NUMBERS
from rs_bnglgan.errors import InputError, OptionError, OutputError, RsganWarning
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.translation.labelling.chips import CutScene, split_by_ground
from rs_bnglgan.translation.labelling.instances import find_buildings

BOUNDS = EAST, NORTH, EAST + 64, NORTH + 64
SMALL = {"size": 64, "bounds": BOUNDS}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """128 px square. The first chip has two houses that share a wall."""
    return save(
        tmp_path_factory.mktemp("site") / "site.gpkg",
        (box(4, 44, 14, 56), {"building": "house", "roof:colour": "white", "osm_id": "1"}),
        (box(14, 44, 24, 56), {"building": "house", "roof:colour": "white", "osm_id": "2"}),
        (box(36, 4, 60, 20), {"natural": "water", "osm_id": "3"}),
        (line((-9, 28), (70, 28)), {"highway": "residential", "osm_id": "4"}),
    )


def files(folder, layer):
    return {path.name: path for path in sorted(folder.glob(f"*/{layer}/*"))}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_with_no_variety_chips_are_cut_from_a_translation(site, tmp_path):
    out, labels, folder = tmp_path / "out.tif", tmp_path / "labels.tif", tmp_path / "data"
    done = rs_bnglgan.translate(site, out, labels=labels, bounds=BOUNDS, samples=2, seed=5)
    report = rs_bnglgan.dataset(site, folder, variety=0, samples=2, seed=5, **SMALL)
    assert (report.train, report.val, report.buildings, report.left_out) == (6, 2, 4, 0)
    assert "OpenStreetMap" in report.credit
    assert report.credit in (folder / "CREDIT.txt").read_text("utf-8")
    for name, path in files(folder, "images").items():
        with rasterio.open(path) as chip, rasterio.open(labels) as whole:
            assert chip.tags()["RSGAN_SYNTHETIC"] == "YES"
            assert chip.tags()["RSGAN_CREDIT"] == report.credit
            place = whole.window(*chip.bounds).round_offsets().toslices()
        picture = read(done.samples[int(path.stem[-1]) - 1])[0]
        assert largest_difference(read(path)[0], picture[:, *place]) <= 1
        assert np.array_equal(read(files(folder, "labels")[name])[0], read(labels)[0][:, *place])
    index = geopandas.read_file(folder / "chips.gpkg").to_crs(UTM)
    train, val = (index[index["split"] == split].union_all() for split in ("train", "val"))
    assert [train.area, val.area, (train & val).area] == pytest.approx([3072, 1024, 0], abs=0.1)


def test_pictures_vary_over_the_same_labels_and_can_be_made_again(site, tmp_path):
    options = {
        "size": 128,
        "bounds": BOUNDS,
        "val": 0,
        "classes": {"roofs": "house", "wet": "water"},
    }
    rs_bnglgan.dataset(site, tmp_path / "a", samples=8, **options)
    index = geopandas.read_file(tmp_path / "a" / "chips.gpkg")
    assert [index[name].nunique() for name in ("sun", "exposure", "sharpness")] == [8, 8, 8]
    labels, *others = (read(path)[0][0] for path in files(tmp_path / "a", "labels").values())
    assert all(np.array_equal(labels, other) for other in others)
    pictures = [read(path)[0] for path in files(tmp_path / "a", "images").values()]
    assert np.ptp([picture.mean() for picture in pictures]) > 15
    for picture in pictures:  # However it was turned, it has been turned back.
        assert picture[:, labels == 1].mean() > picture[:, labels == 2].mean() + 60
    rs_bnglgan.dataset(site, tmp_path / "b", format="png", **options)
    for layer, first in ("images", pictures[0].transpose(1, 2, 0)), ("labels", labels):
        with Image.open(tmp_path / "b" / "train" / layer / "r000_c000.png") as image:
            assert np.array_equal(image, first)
            assert image.text["RSGAN_SYNTHETIC"] == "YES"


def test_the_command_needs_no_torch_and_tells_adjoining_houses_apart(site, tmp_path):
    flags = "--size=64", "--val=0", f"--bounds={','.join(map(str, BOUNDS))}", "--json"
    done = rsgan(
        "dataset", site, "-o", tmp_path, *flags, first="import sys; sys.modules['torch'] = None"
    )
    assert json.loads(done.stdout)["train"] == 4, done.stderr
    coco = json.loads((tmp_path / "train" / "buildings.json").read_text())
    assert [each["file_name"] for each in coco["images"]] == names_in(tmp_path / "train" / "images")
    assert sorted(each["bbox"] for each in coco["annotations"]) == [
        [8, 16, 20, 24],
        [28, 16, 20, 24],
    ]
    assert np.bincount(read(files(tmp_path, "instances")["r000_c000.tif"])[0].ravel())[
        1:
    ].tolist() == [480, 480]
    facts = json.loads((tmp_path / "dataset.json").read_text())
    assert facts["classes"][NUMBERS["house"]]["pixels"] == {"train": 960, "val": 0}
    assert facts["command"].startswith("rsgan dataset site.gpkg --model=osm2sat")


def test_a_folder_of_maps_gives_only_whole_chips_and_names_the_rest(town, tmp_path):
    (maps := tmp_path / "maps").mkdir()
    valid = np.ones((128, 128), bool)
    valid[5, 5] = False
    write(maps / "a.tif", town[:, :128, :128], mask=valid)
    write(maps / "tiny.tif", town[:, :40, :40])
    with pytest.warns(RsganWarning, match="tiny.tif, so that is left out"):
        report = rs_bnglgan.dataset(maps, maps / "data", size=64)
    assert list(files(maps / "data", "images")).count("scene1_r000_c000.tif") == 0
    assert (report.train, report.val, round(report.left_out, 2)) == (2, 1, 0.32)


@given(st.integers(0, 70), st.integers(0, 70), st.sampled_from([0.1, 0.3, 0.6]), st.booleans())
def test_scenes_that_overlap_share_no_ground_across_the_split(down, across, share, on_earth):
    crs, scenes = UTM if on_earth else None, []
    for x, y in (EAST, NORTH), (EAST + across, NORTH - down):
        grid = Grid(160, 192, crs, Affine(1, 0, x, 0, -1, y))
        scenes.append(CutScene(grid, grid.box, list(grid.box.chips(32, 32)), grid.box.area))
    chips = split_by_ground(scenes, 32, share)
    ground = {"train": [], "val": []}
    for chip in chips:
        ground[chip.split].append(shapely.box(*scenes[chip.scene].grid.cropped(chip.box).bounds()))
    assert (shapely.union_all(ground["train"]) & shapely.union_all(ground["val"])).area == 0
    assert share <= len(ground["val"]) / 60 <= share + 0.05
    assert down % 32 or across % 32 or len(chips) == 60


@given(st.integers(0, 999), st.sampled_from([0.3, 0.6, 0.85]), st.integers(1, 2))
def test_polygons_have_no_holes_and_cover_their_instances(seed, share, count):
    random = np.random.default_rng(seed)
    built = random.random((9, 9)) < share
    keys = random.integers(count, size=built.shape).astype(np.uint64)
    kinds = (built * NUMBERS["house"]).astype(np.uint8)
    numbers, annotations = find_buildings(kinds, keys, np.ones_like(built))
    assert np.array_equal(numbers > 0, built)
    for each in annotations:
        rings = [shapely.Polygon(np.reshape(ring, (-1, 2))) for ring in each["segmentation"]]
        own = numbers == each["instance"]
        assert np.array_equal(rasterio.features.rasterize(rings, built.shape), own)
        assert (each["area"], len(set(keys[own]))) == (own.sum(), 1)


def test_only_an_earlier_data_set_is_replaced_and_only_by_a_whole_one(site, tmp_path, monkeypatch):
    rs_bnglgan.dataset(site, tmp_path, **SMALL)
    (tmp_path / "train.py").write_text("mine")
    (own := tmp_path / "train" / "images" / "photo.tif").write_text("mine")
    with pytest.raises(OutputError, match="Add --overwrite"):
        rs_bnglgan.dataset(site, tmp_path, **SMALL)
    with pytest.raises(OutputError, match=r"photo\.tif is not rsgan's"):
        rs_bnglgan.dataset(site, tmp_path, overwrite=True, **SMALL)
    own.unlink()
    before, rename = contents(tmp_path), Path.rename
    with pytest.raises(OutputError, match="is an input"):
        rs_bnglgan.dataset(
            files(tmp_path, "images")["r000_c000.tif"], tmp_path, size=32, overwrite=True
        )

    def in_use(path, target):
        if path.parts[-2:] == ("new", "val"):
            raise PermissionError(13, "In use")
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", in_use)
        with pytest.raises(OutputError, match="In use"):
            rs_bnglgan.dataset(site, tmp_path, overwrite=True, seed=1, **SMALL)
    assert contents(tmp_path) == before
    rs_bnglgan.dataset(site, tmp_path, overwrite=True, size=128, val=0, bounds=BOUNDS)
    assert list(files(tmp_path, "images")) == ["r000_c000.tif"]
    assert (tmp_path / "train.py").read_text() == "mine"


def test_an_interrupted_run_leaves_nothing(site, tmp_path):
    def progress(done, activity):
        if activity == "Painting chips":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rs_bnglgan.dataset(site, tmp_path / "data", progress=progress, **SMALL)
    assert names_in(tmp_path) == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"size": 256}, "No chip of 256 px fits"),
        ({"size": 128}, "too little ground for both"),
        ({"size": 8}, "--size must be"),
        ({"val": 20}, "such as 0.2"),
        ({"variety": -1}, "--variety must be"),
        ({"format": "jpg"}, "tif or png"),
        ({"model": "map2sat"}, "paints from kinds"),
        ({"out": "data.tif"}, "is a folder"),
        ({"out": "."}, "holds notes.txt"),
    ],
)
def test_refusals_leave_nothing(site, tmp_path, options, words):
    (tmp_path / "notes.txt").touch()
    options = SMALL | options | {"out": tmp_path / options.get("out", "data")}
    with pytest.raises((InputError, OptionError, OutputError), match=words):
        rs_bnglgan.dataset(site, **options)
    assert names_in(tmp_path) == ["notes.txt"]
