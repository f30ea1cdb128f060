"""Samples, deviation, Grad-CAM, previews and vectors, with each other and with any model."""

import shlex
from dataclasses import replace

import dask.array
import numpy as np
import pytest
import rasterio
from affine import Affine
from drawing import box, save
from helpers import ROOT, UTM, largest_difference, names_in, read, rsgan, write
from PIL import Image
from tiny_models import CLASSES, tiny_model

import rs_bnglgan
from rs_bnglgan.errors import OptionError, OutputError
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.translation.outputs import deviation

MODEL = rs_bnglgan.load_model()
TOWN = ROOT / "examples" / "town.geojson"


@pytest.fixture
def small(town, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write("small.tif", town[:, :70, :90], transform=UTM["transform"] @ Affine.scale(0.6))


def test_each_sample_is_a_seed_and_std_is_their_deviation(small, tmp_path):
    both = {"samples": 3, "std": "std.tif", "keep_samples": True}
    result = rs_bnglgan.translate(small, "a.tif", model=MODEL, seed=4, **both)
    samples = np.array([read(path)[0] for path in result.samples])
    assert (
        abs(read("std.tif")[0][0] - np.sqrt(samples.var(axis=0, ddof=1).mean(axis=0))).max() < 0.7
    )

    again = shlex.split(rs_bnglgan.info("a_sample3.tif")["generated"]["command"])
    assert rsgan(*again[1:], "--out", "b.tif").returncode == 0 and "--seed=6" in again
    assert largest_difference(read("b.tif")[0], samples[2]) <= 1

    rs_bnglgan.translate(small, "lone/a.tif", model=MODEL, samples=3, std="lone/std.tif", seed=4)
    assert names_in(tmp_path / "lone") == ["a.tif", "std.tif"]
    assert np.array_equal(read("lone/std.tif")[0], read("std.tif")[0])


def test_deviation_is_numpy_s():
    versions = np.random.default_rng(0).standard_normal((6, 3, 5, 7), np.float32)
    target = MODEL.card.target
    variance = target.restore(versions).clip(0, 255).var(axis=0, ddof=1)
    assert np.allclose(deviation(target, versions)[0], np.sqrt(variance.mean(axis=0)))
    heights = Bands(names=tuple("abc"), dtype="float32", centre=(9000,) * 3, spread=(0.5, 1, 2))
    expected = heights.restore(versions).astype(float).std(axis=0, ddof=1)
    assert np.allclose(deviation(heights, versions), expected, rtol=1e-4)


def test_classes_deviate_by_their_disagreement():
    chosen = np.array([[0, 0, 2], [0, 1, 1], [0, 1, 0], [0, 1, 1]])
    logits = np.eye(3, dtype=np.float32)[chosen].transpose(0, 2, 1)[:, :, None]
    assert deviation(CLASSES, logits).tolist() == [[[0, 0.25, 0.5]]]


def test_an_earlier_output_is_a_style_and_is_never_replaced(small):
    first = rs_bnglgan.info(rs_bnglgan.translate(small, "a.tif", model=MODEL, seed=1).output)
    second = rs_bnglgan.info(
        rs_bnglgan.translate(small, "b.tif", model=MODEL, style="a.tif").output
    )
    assert second["generated"]["code_t"] == first["generated"]["code_t"]
    with pytest.raises(OutputError, match="is an input"):
        rs_bnglgan.translate(small, "a.tif", model=MODEL, style="a.tif", overwrite=True)


def test_the_overlay_of_an_area_or_a_sheet_is_the_whole_scenes(town, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny = {"model": tiny_model(), "device": "torch-cpu"}
    source = write("map.tif", town)
    rs_bnglgan.translate(source, "a.tif", gradcam="cam.tif", preview="a.png", **tiny)
    whole = read("cam.tif")[0]
    assert Image.open("a.png").width > 3 * 209

    bounds = (*UTM["transform"] @ (20, 90), *UTM["transform"] @ (100, 30))
    rs_bnglgan.translate(
        source, "b.tif", gradcam="b.png", bounds=bounds, samples=2, cog=True, **tiny
    )
    assert largest_difference(read("b.png")[0], whole[:, 30:90, 20:100]) <= 1

    (tmp_path / "in").mkdir()
    write("in/west.tif", town[..., :77])
    write("in/east.tif", town[..., 77:], transform=UTM["transform"] @ Affine.translation(77, 0))
    assert not rs_bnglgan.translate_scenes("in", "sat", mosaic=True, gradcam="cams", **tiny).failed
    assert largest_difference(read("cams/east.tif")[0], whole[..., 77:]) <= 1
    assert not rs_bnglgan.translate_scenes("in", "one", gradcam="each", **tiny).failed
    assert names_in(tmp_path / "each") == ["east.tif", "west.tif"]


@pytest.mark.parametrize(
    "changes", [{"source": CLASSES, "target": CLASSES}, {}], ids=["classes", "feathered"]
)
def test_other_models_take_every_route(town, tmp_path, monkeypatch, changes):
    monkeypatch.chdir(tmp_path)
    model = tiny_model(**changes)
    geometry = model.card.geometry.model_copy(update={"feathered": not changes})
    tiny = {
        "model": replace(model, card=model.card.model_copy(update={"geometry": geometry})),
        "device": "torch-cpu",
    }
    pixels = np.tile(town[:, :20], 3)
    pixels = pixels[:1] % 3 * 4 + 1 if "source" in changes else pixels
    result = rs_bnglgan.translate(
        write("map.tif", pixels), "a.tif", cog=True, std="s.tif", samples=2, **tiny
    )
    (tmp_path / "in").mkdir()
    write("in/west.tif", pixels[..., :77])
    write("in/east.tif", pixels[..., 77:], transform=UTM["transform"] @ Affine.translation(77, 0))
    joined = read(rs_bnglgan.translate("in", "b.tif", mosaic=True, **tiny).output)[0]
    lazy = rs_bnglgan.translate_array(dask.array.from_array(pixels), chip=64, **UTM, **tiny)
    for other in (joined, lazy.compute()):
        assert largest_difference(read(result.output)[0], other) <= 1
    if "source" in changes:
        with rasterio.open("a.tif", overview_level=0) as overview:
            assert set(np.unique(overview.read())) <= {1, 5, 9}
        assert set(np.unique(read("s.tif")[0])) <= {0, 0.5}
        with pytest.raises(OptionError, match="classes"):
            rs_bnglgan.translate("map.tif", "a.jpg", **tiny)


def test_a_model_file_in_format_1_takes_samples_and_is_explained(small):
    model, stages = rs_bnglgan.load_model(ROOT / "tests" / "format1" / "model.rsgan"), set()
    second = rs_bnglgan.translate(small, "a.tif", model=model, samples=2).samples[1]
    alone = rs_bnglgan.translate(small, "b.tif", model=model, seed=1, device="torch-cpu").output
    assert largest_difference(read(second)[0], read(alone)[0]) <= 1
    rs_bnglgan.explain(
        small, "cam.tif", model=model, heat="heat.tif", progress=lambda _, name: stages.add(name)
    )
    assert read("heat.tif")[0].std() > 0 and "Explaining" in stages and "Translating" not in stages


def test_map2sat_translates_vectors_as_their_drawing(tmp_path, run):
    drawn = rs_bnglgan.render(TOWN, tmp_path / "all.tif").output
    with rasterio.open(drawn) as town:
        corner = town.transform @ Affine.translation(500, 300)
        like = write(
            tmp_path / "like.tif", np.zeros((1, 80, 90), "u1"), crs=town.crs, transform=corner
        )
    expected = run(
        rs_bnglgan.render(TOWN, tmp_path / "map.tif", like=like).output, model="map2sat"
    )[0]
    assert np.array_equal(run(TOWN, model="map2sat", like=like)[0], expected)


def test_an_area_of_vectors_has_the_pixels_of_the_full_run(tmp_path, run):
    houses = [(box(x, x, x + 25, x + 20), {"building": "yes"}) for x in range(0, 150, 30)]
    source = save(tmp_path / "town.geojson", *houses, crs="EPSG:4326")
    whole = rs_bnglgan.translate(source, tmp_path / "whole.tif", model=MODEL).output
    degrees = rasterio.warp.transform_bounds("EPSG:32635", 4326, *box(40, 50, 100, 90).bounds)
    pixels, valid = run(source, model=MODEL, bounds=degrees)
    with rasterio.open(whole) as full, rasterio.open(tmp_path / "result.tif") as part:
        expected = full.read(window=full.window(*part.bounds).round_offsets().round_lengths())
    assert valid.mean() > 0.9 and largest_difference(pixels[:, valid], expected[:, valid]) <= 1

    far = box(200_000, 200_000, 200_009, 200_009), {"building": "yes"}
    region = save(tmp_path / "region.geojson", *houses, far, crs="EPSG:4326")
    assert run(region, model=MODEL, bounds=degrees)[1].shape == valid.shape


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"std": "A.tif"}, OptionError, "two outputs"),
        ({"std": "std.png"}, OptionError, "cannot hold"),
        ({"std": "std.tif", "samples": 1}, OptionError, "from 2"),
        ({"preview": "a.jpg"}, OptionError, "must end in .png"),
        ({"preview": "small.tif/a.png"}, OutputError, "Cannot write"),
        ({"gradcam": "small.tif", "overwrite": True}, OutputError, "is an input"),
        ({"crs": "EPSG:4326"}, OptionError, "for vector sources"),
    ],
)
def test_a_wrong_combination_is_refused_before_any_work(small, tmp_path, options, error, cause):
    with pytest.raises(error, match=cause):
        rs_bnglgan.translate(
            small, "a.tif", model=MODEL, progress=lambda *_: pytest.fail(), **options
        )
    assert names_in(tmp_path) == ["small.tif"]
