"""Bands are found by their names, in one file or in a file each."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import names_in, placed, read, texture, write
from tiny_models import tiny_model

import rs_bnglgan
from rs_bnglgan.errors import InputError, RsganWarning
from rs_bnglgan.geo.box import Box
from rs_bnglgan.inference.options import Options
from rs_bnglgan.inference.preprocessing import reader_for
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.pairs.bands import PICTURE, describe_sides, reader_for_model
from rs_bnglgan.pairs.matching import match_pairs
from rs_bnglgan.pairs.reader import PairReader
from rs_bnglgan.pairs.spec import PairSpec
from rs_bnglgan.progress import silent
from rs_bnglgan.raster.datasets.products import in_band_order, stacks_among
from rs_bnglgan.raster.datasets.stack import Stack
from rs_bnglgan.raster.folders import find_scenes
from rs_bnglgan.raster.gdal import open_dataset
from rs_bnglgan.training.fine_tuning import in_order_of

SCENE = (1500 + 300 * texture(0, 4, 48, 60)).astype("uint16")
SAFE = "S2A_MSIL2A_20230101T100401_N0509_R122_T33UUP_20230101T130000.SAFE"
pytestmark = pytest.mark.filterwarnings("ignore:These files of a product")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def named(path, values, names=(), size=10, across=0, **profile):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write(path, values, **placed(0, across, size) | profile)
    if names:
        with rasterio.open(path, "r+") as dataset:
            dataset.descriptions = names.split("|")
    return path


def side_of(names, **changes):
    count = len(names := tuple(names.split("|")))
    usual = {"numbers": tuple(range(1, count + 1)), "file_bands": count}
    scaling = {"centre": (1500,) * count, "spread": (300,) * count}
    return Bands(names=names, dtype="uint16", **scaling | usual | changes)


def opened(name, side, bands=None):
    return reader_for(open_dataset(name), side, bands, silent)


def sides_of(**keywords):
    spec = PairSpec.of(**{"target": named("target.tif", SCENE[3:])} | keywords)
    return (matches := match_pairs(spec)), describe_sides(matches, spec)


@pytest.fixture(scope="module")
def options():
    model = tiny_model(source=side_of("B02|B03|B11"), pixel_size=10)
    return {"model": model, "device": "torch-cpu"}


@pytest.mark.parametrize(
    ("model", "file", "bands"),
    [
        ("B02|B03|B04", "B04|B03|B02", [3, 2, 1]),
        ("b02|b03|b04", "B08|B4|SR_B3|B2, central wavelength 490 nm", [4, 3, 2]),
        ("VV|VH", "Sigma0_VH|Sigma0_VV", [2, 1]),
        ("red|green|blue|band 4", "Blue|Green|Red|NIR", [3, 2, 1, 4]),
        ("red|green|blue|nir", "B02|B03|B04|B08", [3, 2, 1, 4]),
        ("B02|B03|B04", "||", [1, 2, 3]),
        ("B02|B03|B04", "Layer_1|Layer_2|Layer_3", [1, 2, 3]),
        ("B02|B03|B04", "b1|b2|b3", [1, 2, 3]),
        ("band 1|band 2|band 3", "B04|B03|B02", [1, 2, 3]),
    ],
)
def test_bands_are_taken_by_name_or_else_by_order(model, file, bands):
    source = named("a.tif", SCENE[: file.count("|") + 1], file)
    assert opened(source, side_of(model)).bands == bands


@pytest.mark.parametrize("file", ["B08|B11|B12", "B02|B03|B08"])
def test_other_names_are_refused_unless_bands_are_given(file):
    source, side = named("a.tif", SCENE[:3], file), side_of("B02|B03|B04")
    with pytest.raises(InputError, match=r"B02, B03, B04, .* \(B08\).*--bands"):
        opened(source, side)
    assert opened(source, side, [3, 1, 2]).bands == [3, 1, 2]


def test_descriptions_come_before_the_colours_that_gdal_gives_bytes(town):
    assert opened(named("a.tif", town, "blue|green|red"), PICTURE).bands == [3, 2, 1]
    assert opened(named("a.tif", town, "nir|red|green"), PICTURE).bands == [1, 2, 3]
    assert opened(named("b.tif", town), side_of("VV|VH|ratio")).bands == [1, 2, 3]
    assert opened(named("c.tif", SCENE, "B02|B03|B04|B08"), PICTURE).bands == [3, 2, 1]
    with pytest.raises(InputError, match="red, green and blue"):
        opened(named("d.tif", SCENE[:3], "B08|B11|B12"), PICTURE)


def test_training_keeps_the_names_and_reads_every_file_by_them():
    named("s/a.tif", SCENE[:3], "B02|B03|B04")
    named("s/b.tif", SCENE[2::-1], "B04|B03|B02")
    matches, sides = sides_of(source="s")
    assert sides[0].names == ("B02", "B03", "B04")
    for pair in matches.pairs:
        assert np.array_equal(PairReader(*sides).source_of(pair).read(pair.grid.box)[0], SCENE[:3])
    assert in_order_of(side_of("b04|b02|b03"), sides[0], None).numbers == (3, 1, 2)
    named("s/c.tif", SCENE[:3], "B08|B11|B12")
    with pytest.raises(InputError, match=r"c\.tif has B08, B11, B12.*--source-bands"):
        sides_of(source="s")
    assert sides_of(source="s", source_bands=[1, 2, 3])[1][0].names[0] == "band 1"


def test_evaluation_goes_by_name_unless_bands_are_given(options):
    card = options["model"].card.model_copy(update={"target": side_of("band 1")})
    files = {
        "source": named("s.tif", SCENE[:3], "B11|B03|B02"),
        "target": named("t.tif", SCENE[3:]),
    }
    for bands, first in (None, 2), ([1, 2, 3], 0):
        spec = PairSpec.of(**files, source_bands=bands)
        (pair,) = (matches := match_pairs(spec)).pairs
        source = reader_for_model(matches, spec, card).source_of(pair)
        assert np.array_equal(source.read(pair.grid.box).values[0], SCENE[first])


def product(folder, across=0):
    """Two bands of 10 m and one of 20 m, among others, and the same three as one file."""
    coarse = SCENE[2:3, ::2, ::2]
    named(f"{folder}/R10m/T33_B02_10m.tif", SCENE[:1], across=across)
    named(f"{folder}/R10m/T33_B03_10m.tif", SCENE[1:2], across=across)
    for band in "B02", "B11", "B12", "SCL":
        named(f"{folder}/R20m/T33_{band}_20m.tif", coarse, size=20, across=across / 2)
    return np.concatenate([SCENE[:2], coarse.repeat(2, 1).repeat(2, 2)])


def test_a_product_gives_the_output_of_one_file(options, run):
    expected = run(named("whole.tif", product("product")), **options)[0]
    with pytest.warns(RsganWarning, match="T33_B12_20m.tif, T33_SCL_20m.tif"):
        assert np.array_equal(run("product", **options)[0], expected)
    files = ["product/R20m/T33_B11_20m.tif", *sorted(map(str, Path("product/R10m").iterdir()))]
    assert np.array_equal(run(files, stack=True, **options)[0], expected)
    command = rs_bnglgan.info("result.tif")["generated"]["command"]
    assert "T33_B11_20m.tif T33_B02_10m.tif" in command and "--stack" in command


def test_a_folder_of_products_gives_an_output_for_each(options):
    for date in "may", "june":
        product(f"in/{date}")
    assert rs_bnglgan.translate_scenes("in", "out", **options).counts["done"] == 2
    assert names_in(Path("out/may")) == ["T33.tif"] and read("out/june/T33.tif")[1].all()
    named("in/may/R10m/T33_B03_10m.tif", SCENE[3:])
    counts = rs_bnglgan.translate_scenes("in", "out", overwrite=True, **options).counts
    assert counts["done"] == counts["skipped"] == 1


def scenes_among(given, side, **options):
    return [each.name for each in Options(**options).stacked(find_scenes(given), given, side)]


def test_a_product_is_joined_by_what_the_model_needs_and_not_by_a_whole_scene():
    files = [named(f"in/{name}.tif", SCENE[:1]) for name in ("VV", "VH", "dem")]
    assert scenes_among(files, side_of("band 1|band 2|band 3")) == ["in/{VV,VH,dem}.tif"]
    named("in/mask.tif", SCENE[:1])
    assert scenes_among(["in"], side_of("VV|VH|dem")) == ["in/{VV,VH,dem}.tif"]
    named("in/whole.tif", SCENE[:2])
    assert scenes_among(["in"], side_of("VV|VH")) == ["in/{VV,VH}.tif", "in/whole.tif"]


def test_grey_maps_of_one_place_stay_apart_and_colours_do_not(town):
    def scenes(*stems, **options):
        return scenes_among([named(f"{stem}.tif", town[:1]) for stem in stems], PICTURE, **options)

    assert len(scenes("1950", "1970", "1990")) == 3
    assert scenes("1990", "1950", "1970", stack=True) == ["{1990,1950,1970}.tif"]
    (colours,) = scenes("blue", "green", "red", "nir", "SCL")
    assert opened(colours, PICTURE).bands == [3, 2, 1]


def test_training_stacks_files_that_are_named_together_and_products_in_folders():
    files = [named(f"{name}.tif", SCENE[n : n + 1]) for n, name in enumerate(("slope", "dem"))]
    assert sides_of(source=files)[1][0].names == ("slope", "dem")
    for date in "may", "june":
        product(f"in/{date}")
    matches, (source, _) = sides_of(source="in")
    assert len(matches.pairs) == 2 and source.names == ("B02", "B03", "B11", "B12")
    dates = [named(f"{year}_VV.tif", SCENE[:1]) for year in (2020, 2021)]
    assert len(sides_of(source=dates)[0].pairs) == 2


def test_files_with_no_sensors_names_go_by_order():
    stack = Stack([named(f"{name}.tif", SCENE[n : n + 1]) for n, name in enumerate("xy")])
    assert opened(stack, side_of("a|b")).bands == [1, 2]
    assert opened(pickle.loads(pickle.dumps(stack)), side_of("y|x")).bands == [2, 1]


@pytest.mark.parametrize(
    ("files", "stacks"),
    [
        (
            [
                f"LC08_{date}_{band}.TIF"
                for date in "12"
                for band in ("ST_B10", "SR_B2", "QA_PIXEL")
            ],
            ["LC08_1_{SR_B2,ST_B10}.TIF", "LC08_2_{SR_B2,ST_B10}.TIF"],
        ),
        (["s1a-vh-20-002.tiff", "s1a-vv-20-001.tiff"], ["s1a-{vv-20-001,vh-20-002}.tiff"]),
        ([f"{b}/{d}.tif" for b in ("VH", "VV") for d in "xy"], ["{VV,VH}/x.tif", "{VV,VH}/y.tif"]),
        (["B09.tif", "B8A.tif", "B08.tif", "MSK_QUALIT_B08.tif"], ["{B08,B8A,B09}.tif"]),
    ],
)
def test_products_are_told_apart_by_their_names(files, stacks):
    names = [named(name, SCENE[:1, :8, :8]) for name in files]
    assert stacks_among(in_band_order(names), loosely=True) == stacks


def test_each_file_keeps_its_own_mask_scale_and_type():
    mask = np.indices((24, 30))[0] > 3
    values = SCENE[:1].copy()
    values[:, :, :5] = 7
    named("VV.tif", values, nodata=7)
    with rasterio.open(named("VH.tif", SCENE[1:2, ::2, ::2] / 2, size=20, mask=mask), "r+") as file:
        file.scales = [2]
    reader = opened(Stack(["VV.tif", "VH.tif"]), side_of("VV|VH"))
    found, valid = reader.read(Box(1, 1, 48, 60))
    assert np.array_equal(valid, (mask.repeat(2, 0).repeat(2, 1) & (values[0] != 7))[1:, 1:])
    assert found[1, -1, -1] == SCENE[1, -2, -2]


def test_a_band_on_a_shifted_grid_stacks_and_other_ground_does_not(options, run):
    pan = placed(0, 0, 15)["transform"] @ Affine.translation(0.5, 0.5)
    files = [
        named("B4.tif", SCENE[:1, :20, :20], size=30),
        named("B8.tif", SCENE[:1, :39, :39], transform=pan),
    ]
    assert opened(Stack(files), side_of("B4|B8")).grid.transform == pan
    with pytest.raises(InputError, match="do not cover the same ground"):
        run([files[0], named("B5.tif", SCENE[:1], across=500)], stack=True, **options)


def test_a_sentinel_product_tells_its_offset_by_its_name():
    path = Path(SAFE, "GRANULE", "L2A", "IMG_DATA", "R10m", "T33_B04_10m.jp2")
    lossless = {"driver": "JP2OpenJPEG", "REVERSIBLE": "YES", "QUALITY": 100}
    source = named(str(path), SCENE[:1] + 1000, **lossless)
    reader = opened(source, side_of("B04", scales=((1e-4, 0),)))
    np.testing.assert_allclose(reader.read(reader.grid.box).values, SCENE[:1], atol=0.01)
