"""``rsgan explain``, and the explaining options of ``translate``, as a user meets them."""

import json
import shutil

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from helpers import EXAMPLE, UTM, largest_difference, names_in, read, rsgan, write
from PIL import Image
from tiny_models import tiny_model

import rs_bnglgan
from rs_bnglgan.errors import OptionError, OutputError

TINY = {"model": tiny_model(), "device": "torch-cpu"}
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None\n"
pytestmark = pytest.mark.filterwarnings("ignore:.*Nothing in the")


def test_overlay_and_heat_keep_the_grid_and_mask(town, tmp_path):
    valid = np.add(*np.indices(town.shape[1:])) > 90
    source = write(tmp_path / "map.tif", town, mask=valid)
    files = {name: tmp_path / name for name in ("cam.tif", "heat.tif", "look.png")}
    extras = "--heat", files["heat.tif"], "--preview", files["look.png"]
    done = rsgan("explain", source, "--out", files["cam.tif"], *extras, "--json")
    assert json.loads(done.stdout)["heat"] == str(files["heat.tif"]), done.stderr
    assert names_in(tmp_path) == [*files, "map.tif"]
    for name, colours in (("cam.tif", "red green blue"), ("heat.tif", "gray")):
        with rasterio.open(files[name]) as dataset:
            assert (dataset.crs, dataset.transform) == (UTM["crs"], UTM["transform"])
            assert [colour.name for colour in dataset.colorinterp] == colours.split()
            assert np.array_equal(dataset.dataset_mask() > 0, valid)
            tags = dataset.tags()
        assert (tags["RSGAN_SYNTHETIC"], tags["RSGAN_GRADCAM_SCORE"]) == ("YES", "realism")
        assert tags["RSGAN_COMMAND"].startswith("rsgan explain map.tif")
    heat, overlay = read(files["heat.tif"])[0][0], read(files["cam.tif"])[0].astype(int)
    assert heat.min() == 0 and 0.003 < np.mean(heat[valid] > 1) < 0.02
    assert (overlay[0] - overlay[2])[heat > 1].min() > 100
    assert Image.open(files["look.png"]).width > 3 * town.shape[2]


def test_chips_areas_and_translate_give_the_same_overlay(tmp_path):
    source = write(tmp_path / "map.tif", read(EXAMPLE)[0][:, 300:420, :700])
    rs_bnglgan.explain(source, tmp_path / "a.tif", chip=384)
    rs_bnglgan.translate(source, tmp_path / "sat.tif", gradcam=tmp_path / "b.tif", chip=600)
    bounds = (*UTM["transform"] @ (350, 100), *UTM["transform"] @ (420, 30))
    rs_bnglgan.explain(source, tmp_path / "c.tif", bounds=bounds)
    first, second, part = (read(tmp_path / f"{name}.tif")[0] for name in "abc")
    assert largest_difference(first, second) <= 2
    assert largest_difference(first[:, 30:100, 350:420], part) <= 2


def test_a_region_file_changes_the_weights_and_not_the_extent(town_file, tmp_path):
    ring = [UTM["transform"] @ corner for corner in ((0, 0), (40, 0), (40, 30), (0, 0))]
    crs = {"type": "name", "properties": {"name": UTM["crs"]}}
    region = tmp_path / "region.geojson"
    region.write_text(json.dumps({"type": "Polygon", "coordinates": [ring], "crs": crs}))
    rs_bnglgan.explain(town_file, tmp_path / "all.tif", **TINY)
    rs_bnglgan.explain(town_file, tmp_path / "some.tif", region=region, **TINY)
    assert largest_difference(*(read(tmp_path / name)[0] for name in ("all.tif", "some.tif"))) > 9
    with pytest.raises(OptionError, match="--region-layer names a layer of --region"):
        rs_bnglgan.explain(town_file, tmp_path / "none.tif", region_layer="parks", **TINY)


def test_class_folders_are_mirrored_with_a_sheet(town, tmp_path):
    aid, out = tmp_path / "AID", tmp_path / "out"
    for name in ("Park/park_1.jpg", "Park/park_2.jpg", "Port/port_1.jpg"):
        (aid / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(town[:, :60, :60].transpose(1, 2, 0)).save(aid / name)
    (aid / "Port" / "cut.jpg").write_bytes(b"\xff\xd8")
    report = rs_bnglgan.explain(aid, out, heat=tmp_path / "heat", **TINY)
    assert report.counts["done"] == 3 and report.failed[0].source.endswith("cut.jpg")
    for folder in (out, tmp_path / "heat"):
        assert names_in(folder / "Park") == ["park_1.tif", "park_2.tif"]
    sheet = report.sheet.read_bytes()
    assert np.ptp(np.asarray(Image.open(report.sheet))[30:80, 80:120], axis=2).mean() > 40

    assert rs_bnglgan.explain(aid, out, heat=tmp_path / "heat", **TINY).counts["skipped"] == 3
    other = rs_bnglgan.explain(aid, out, layer="decoder1", **TINY)
    assert "with other options" in other.failed[0].message and len(other.failed) == 4
    shutil.copytree(aid / "Park", aid / "Pond")
    with pytest.warns(rs_bnglgan.RsganWarning, match="earlier run"):
        rs_bnglgan.explain(aid, out, **TINY)
    assert report.sheet.read_bytes() == sheet


def test_an_empty_scene_gives_an_empty_overlay(town, tmp_path):
    source = write(tmp_path / "map.tif", town, mask=np.zeros(town.shape[1:], bool))
    with pytest.warns(rs_bnglgan.RsganWarning, match="no valid pixel"):
        rs_bnglgan.explain(source, tmp_path / "cam.tif", **TINY)
    assert not read(tmp_path / "cam.tif")[1].any()


@pytest.mark.parametrize(
    ("option", "name", "error", "cause"),
    [
        ("heat", "map.tif", OutputError, "is an input"),
        ("heat", "cam.tif", OptionError, "two outputs"),
        ("heat", "heat.png", OptionError, "float32"),
        ("preview", "look.jpg", OptionError, "must end in .png"),
    ],
)
def test_a_bad_output_is_refused_whole(town_file, tmp_path, option, name, error, cause):
    options = {option: tmp_path / name, "overwrite": True, **TINY}
    with pytest.raises(error, match=cause):
        rs_bnglgan.explain(town_file, tmp_path / "cam.tif", **options)
    assert names_in(tmp_path) == ["map.tif"]


def test_the_light_install_has_all_but_grad_cam(town_file, tmp_path):
    out, again = tmp_path / "sat.tif", tmp_path / "again.tif"
    refused = rsgan("explain", town_file, "--out", out, first=WITHOUT_TORCH)
    assert refused.returncode == 1 and 'pip install ".[train]"' in refused.stderr
    options = "--seed", 3, "--samples", 2, "--std", tmp_path / "std.tif"
    options += "--preview", tmp_path / "look.png"
    if "target_encoder.onnx" in rs_bnglgan.load_model().members:
        options += "--style", EXAMPLE
    done = rsgan("translate", town_file, "--out", out, *options, first=WITHOUT_TORCH)
    assert done.returncode == 0, done.stderr
    assert read(tmp_path / "std.tif")[0].mean() > 1
    rs_bnglgan.translate(town_file, again, seed=3, style=out)
    assert largest_difference(read(again)[0], read(out)[0]) <= 1


def test_a_vector_layer_is_chosen_apart_from_the_networks(tmp_path):
    source, out = tmp_path / "town.gpkg", tmp_path / "cam.tif"
    for layer, side in ("near", 40), ("far", 400):
        shape = shapely.box(596700, 4502600, 596700 + side, 4502600 + side)
        frame = geopandas.GeoDataFrame({"building": ["yes"]}, geometry=[shape], crs=32618)
        frame.to_file(source, layer=layer)
    result = rs_bnglgan.explain(source, out, layer="decoder1", vector_layer="near")
    assert result.width < 400
    with rasterio.open(out) as made:
        assert "--vector-layer=near --layer=decoder1" in made.tags()["RSGAN_COMMAND"]
    with pytest.raises(rs_bnglgan.RsganError, match="Give --vector-layer one of"):
        rs_bnglgan.explain(source, tmp_path / "other.tif", vector_layer="none")
