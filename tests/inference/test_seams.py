"""The same pixels, however the scene is cut and whatever runs the network."""

import numpy as np
import pytest
import torch
from affine import Affine
from helpers import EXAMPLE, UTM, largest_difference, placed, read, rsgan, write
from rasterio.crs import CRS

import rs_bnglgan
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.inference.resolution import lattice_for
from rs_bnglgan.raster import reader
from rs_bnglgan.raster.datasets import working_copy


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """An odd-sized scene, and its translations in one chip: by default, and in float32."""
    folder = tmp_path_factory.mktemp("scene")
    source = write(folder / "map.tif", read(EXAMPLE)[0][:, :701, :1103])
    assert rs_bnglgan.translate(source, folder / "whole.tif", chip=2048).chips == 1
    rs_bnglgan.translate(source, folder / "floats.tif", chip=2048, precision="float32")
    return source, read(folder / "whole.tif")[0], read(folder / "floats.tif")[0]


@pytest.mark.parametrize(
    "options",
    [{}, *({"chip": chip} for chip in (256, 333, 384, 600, 1024)), {"chip": 512, "overlap": 150}],
    ids=str,
)
def test_any_chips_equal_one_chip(scene, run, options):
    assert np.array_equal(run(scene[0], **options)[0], scene[1])


@pytest.mark.parametrize("chip", [256, 333, 600])
def test_chips_agree_in_float32_too(scene, run, chip):
    assert largest_difference(run(scene[0], chip=chip, precision="float32")[0], scene[2]) <= 1


@pytest.mark.parametrize("device", ["torch-cpu", "cuda", "mps"])
def test_torch_equals_onnx_runtime(scene, run, device):
    if not {"cuda": torch.cuda, "mps": torch.backends.mps}.get(device, torch.cpu).is_available():
        pytest.skip(f"no {device} device")
    assert largest_difference(run(scene[0], device=device)[0], scene[2]) <= 1


CALLERS_PRECISION = """
import atexit, torch
backends = torch.backends
{}
def settings():
    each = backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.conv, backends.mkldnn.matmul
    return [operation.fp32_precision for operation in each]
atexit.register(lambda before=settings(): print("restored:", settings() == before))
"""


@pytest.mark.parametrize(
    "setting",
    [
        "backends.cudnn.conv.fp32_precision = 'ieee'",
        "backends.mkldnn.conv.fp32_precision = 'bf16'; backends.cuda.matmul.allow_tf32 = True",
    ],
)
def test_a_callers_precision_is_neither_used_nor_lost(scene, tmp_path, setting):
    options = "--out", tmp_path / "sat.tif", "--device", "torch-cpu"
    result = rsgan("translate", scene[0], *options, first=CALLERS_PRECISION.format(setting))
    assert result.returncode == 0 and "restored: True" in result.stdout, result.stderr
    assert largest_difference(read(tmp_path / "sat.tif")[0], scene[2]) <= 1


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (130, 17)])
def test_scenes_smaller_than_a_chip(town, tmp_path, run, shape):
    source = write(tmp_path / "small.tif", town[:, : shape[0], : shape[1]])
    pixels, _ = run(source)
    assert pixels.shape == (3, *shape)
    assert largest_difference(pixels, run(source, chip=64)[0]) <= 1


@pytest.mark.parametrize("size", [(0.3, 0.3), (2.0, 2.0), (0.5, 1.7), (0.9, 0.9)])
def test_resampled_and_masked_scenes_have_no_seams(town, tmp_path, run, size):
    rows, columns = np.indices(town.shape[1:])
    valid = (rows + columns > 90) & (np.hypot(rows - 90, columns - 130) > 35)
    transform = Affine(size[0], 0, 585000.3, 0, -size[1], 4500000.7)
    source = write(tmp_path / "map.tif", town, transform=transform, mask=valid)
    pixels, mask = run(source, chip=2048)
    assert np.array_equal(mask, valid)
    assert largest_difference(pixels, run(source, chip=64)[0]) <= 1


def test_a_working_copy_of_wide_strips_changes_nothing(town, tmp_path, run, monkeypatch):
    source = write(tmp_path / "map.tif", town, blockysize=1, mask=town[0] < 250)
    expected, copies = run(source), []
    monkeypatch.setattr(reader, "CACHE_BYTES", 0)
    monkeypatch.setattr(working_copy, "check_tiff", copies.append)
    assert all(map(np.array_equal, run(source), expected))
    assert copies


def test_a_cut_has_the_pixels_of_the_whole_away_from_its_edges(scene, tmp_path, run):
    moved = UTM["transform"] @ Affine.translation(37, 21)
    cut = write(tmp_path / "cut.tif", read(scene[0])[0][:, 21:421, 37:437], transform=moved)
    inside = run(cut, model="map2sat")[0][:, 120:280, 120:280]
    assert largest_difference(inside, run(scene[0], model="map2sat")[0][:, 141:301, 157:317]) <= 1


@pytest.mark.parametrize("model", ["osm2sat", "map2sat"])
@pytest.mark.parametrize("styled", [False, True])
def test_the_codes_do_not_depend_on_the_scene(town, tmp_path, model, styled):
    photo = write(tmp_path / "photo.tif", town[:, :80, :80] // 3, **placed(0, 9000, 0.9))
    options, codes = {"model": model, "seed": 4, "style": photo if styled else None}, set()
    for number, pixels in enumerate([town[:, :40, :60], town[:, 100:, 150:]]):
        source = write(tmp_path / "part.tif", pixels, **placed(50 * number, 0, 0.9))
        made = rs_bnglgan.translate(source, tmp_path / f"{number}.tif", **options).output
        tags = rs_bnglgan.info(made)["generated"]
        codes.add(str((tags["code_s"], tags["code_t"])))
    assert len(codes) == 1


def test_every_part_of_a_utm_zone_has_one_scale():
    """At its meridian a pixel is over 1.25 m on the ground, and at its edge under."""
    card, crs = rs_bnglgan.load_model().card, CRS.from_epsg(32633)
    grids = (Grid(9, 9, crs, Affine(1.25, 0, east, 0, -1.25, 4e6)) for east in (2e5, 5e5))
    assert len({lattice_for(grid, card, "auto").scale for grid in grids}) == 1


def test_a_seed_repeats_and_another_differs(town_file, run):
    first = run(town_file, seed=5)[0]
    assert np.array_equal(first, run(town_file, seed=5)[0])
    assert np.abs(first.astype(int) - run(town_file, seed=6)[0]).mean() > 10
