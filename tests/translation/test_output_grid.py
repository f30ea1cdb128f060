import numpy as np
import pytest
import rasterio
from affine import Affine
from drawing import box, save
from helpers import ROOT, UTM, largest_difference, read, write
from hypothesis import given
from hypothesis import strategies as st
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.warp import Resampling, reproject, transform

import rs_bnglgan
from rs_bnglgan.errors import InputError, NoOverlapError, OptionError
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.geo.scaling import at_pixel_size
from rs_bnglgan.geo.web_mercator import place_of

VECTORS = ROOT / "examples" / "town.geojson"


def grid_of(path):
    with rasterio.open(path) as dataset:
        return Grid.of(dataset)


def blank(path, grid):
    pixels = np.zeros((1, *grid.box.shape), np.uint8)
    return write(path, pixels, crs=grid.crs, transform=grid.transform)


def likeness(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def averaged(path, like):
    with rasterio.open(path) as fine:
        place = {"dst_transform": like.transform, "dst_crs": like.crs}
        coarse = np.zeros((3, *like.box.shape), np.uint8)
        reproject(rasterio.band(fine, (1, 2, 3)), coarse, resampling=Resampling.average, **place)
    return coarse


@pytest.fixture(scope="module")
def square(tmp_path_factory):
    """Bounds of 150 m within the example town, and their CRS."""
    path = tmp_path_factory.mktemp("square") / "map.tif"
    rs_bnglgan.render(VECTORS, path, pixel_size=10)
    grid = grid_of(path)
    return {"bounds": grid.cropped(Box(30, 40, 45, 55)).bounds(), "bounds_crs": str(grid.crs)}


@given(st.floats(0.2, 9), st.floats(0.2, 9), st.integers(50, 300), st.floats(0, 1))
def test_sheets_that_adjoin_still_do(size, metres, cut, shift):
    whole = Grid(90, 400, CRS.from_epsg(32618), Affine(size, 0, 585_000 + shift, 0, -size, 4.5e6))
    sheets = whole.cropped(Box(0, 0, 90, cut)), whole.cropped(Box(0, cut, 90, 400))
    west, east = (at_pixel_size(each, metres, (size, size))[0] for each in sheets)
    assert west.transform.a == -west.transform.e == metres
    assert west.bounds()[2] == pytest.approx(east.bounds()[0], abs=1e-6)
    assert west.bounds() == pytest.approx(sheets[0].bounds(), abs=0.501 * metres)


def test_control_points_keep_their_place():
    corners = [(0, 0), (0, 100), (100, 0)]
    gcps = tuple(GroundControlPoint(r, c, 585_000 + 2 * c, 4.5e6 - 2 * r) for r, c in corners)
    grid = Grid(100, 100, CRS.from_epsg(32618), None, gcps)
    finer = at_pixel_size(grid, 0.5, (2, 2))[0]
    assert finer.box.shape == (400, 400) and finer.bounds() == pytest.approx(grid.bounds())


def test_a_coarse_map_gives_the_detail_of_a_fine_picture(town, tmp_path, run):
    coarse = {"transform": Affine(1.5, 0, 585_000, 0, -1.5, 4_500_000)}
    source = write(tmp_path / "a.tif", town[:, :70, :90], **coarse)
    pixels, valid = run(source, pixel_size=0.5)
    assert pixels.shape == (3, 210, 270) and valid.all()
    assert grid_of(tmp_path / "result.tif").bounds() == grid_of(source).bounds()
    steps = np.abs(np.diff(pixels.astype(int), 2)).mean()
    enlarged = np.abs(np.diff(run(source)[0].astype(int), 2)).mean() / 3**2
    assert steps > 2 * enlarged
    bare = write(tmp_path / "bare.tif", town[:, :70, :90], crs=None, transform=None)
    assert run(bare, pixel_size=0.5, resolution=1.5)[0].shape == pixels.shape
    with pytest.raises(InputError, match="--resolution METRES"):
        run(bare, pixel_size=0.5)


def test_like_a_part_of_the_source_gives_the_pixels_of_the_whole(town_file, tmp_path, run):
    like = blank(tmp_path / "like.tif", grid_of(town_file).cropped(Box(40, 50, 110, 250)))
    (whole, _), (part, valid) = run(town_file), run(town_file, like=like)
    assert grid_of(tmp_path / "result.tif") == grid_of(like)
    assert valid[:, :159].all() and not valid[:, 159:].any()
    assert largest_difference(part[:, :, :159], whole[:, 40:110, 50:]) <= 1


def test_like_another_crs_has_no_seams(town_file, tmp_path, run):
    (x,), (y,) = transform(UTM["crs"], "EPSG:3857", [585_020], [4_499_990])
    grid = Grid(100, 130, CRS.from_epsg(3857), Affine(1.2, 0, x, 0, -1.2, y))
    like = blank(tmp_path / "like.tif", grid)
    pixels, valid = run(town_file, like=like, model="map2sat")
    assert valid.all()
    assert largest_difference(run(town_file, like=like, model="map2sat", chip=80)[0], pixels) <= 1
    run(town_file, model="map2sat")
    assert likeness(pixels, averaged(tmp_path / "result.tif", grid)) > 0.6


@pytest.mark.parametrize(("model", "metres"), [("osm2sat", 1), ("map2sat", 0.9)])
def test_a_coarse_output_is_the_average_of_a_fine_one(model, metres, square, tmp_path, run):
    rs_bnglgan.translate(VECTORS, tmp_path / "a.tif", model=model, pixel_size=metres, **square)
    coarse = run(VECTORS, model=model, resolution=5, **square)[0]
    assert coarse.shape == (3, 30, 30)
    assert likeness(coarse, averaged(tmp_path / "a.tif", grid_of(tmp_path / "result.tif"))) > 0.95


def test_sheets_of_a_mosaic_get_the_pixel_size_and_no_seam(town, town_file, tmp_path, run):
    (tmp_path / "sheets").mkdir()
    for name, left, right in ("a", 0, 101), ("b", 101, 209):
        place = UTM["transform"] @ Affine.translation(left, 0)
        write(tmp_path / "sheets" / f"{name}.tif", town[:, :, left:right], transform=place)
    rs_bnglgan.translate_scenes(tmp_path / "sheets", tmp_path / "out", mosaic=True, pixel_size=2)
    joined = np.dstack([read(tmp_path / "out" / f"{name}.tif")[0] for name in "ab"])
    assert largest_difference(joined, run(town_file, pixel_size=2)[0]) <= 1


def test_render_and_translate_cut_the_same_grid(square, tmp_path, run):
    left, bottom, right, top = square["bounds"]
    for bounds in (
        (left + 0.7, bottom + 3.1, right - 99.2, top - 99.9),
        (left - 450, top, left, top + 9),
    ):
        options = square | {"bounds": bounds, "pixel_size": 1}
        rs_bnglgan.render(VECTORS, tmp_path / "map.tif", overwrite=True, **options)
        run(VECTORS, **options)
        assert grid_of(tmp_path / "map.tif") == grid_of(tmp_path / "result.tif")


def test_ground_that_a_street_map_leaves_out_still_counts_in_its_grid(tmp_path, run):
    rows = (box(0, 0, 9, 9), {"building": "yes"}), (box(0, 0, 90, 40), {"landuse": "industrial"})
    source = save(tmp_path / "a.gpkg", *rows)
    rs_bnglgan.render(source, tmp_path / "map.tif", pixel_size=1)
    assert run(source, pixel_size=1)[0].shape == (3, 40, 90)
    assert grid_of(tmp_path / "map.tif") == grid_of(tmp_path / "result.tif")


def test_sheets_become_web_optimised_cogs_that_agree(town, tmp_path, run):
    (tmp_path / "sheets").mkdir()
    for name, left in ("a", 0), ("b", 40):
        place = UTM["transform"] @ Affine.translation(left, 0)
        write(tmp_path / "sheets" / f"{name}.tif", town[:, :30, left : left + 40], transform=place)
    options = {"model": "map2sat", "web_optimised": True}
    assert not rs_bnglgan.translate_scenes(tmp_path / "sheets", tmp_path / "out", **options).failed
    whole, valid = run(write(tmp_path / "whole.tif", town[:, :30, :80]), **options)
    grid, covered = grid_of(tmp_path / "result.tif"), np.zeros(valid.shape, int)
    for path in tmp_path / "out" / "a.tif", tmp_path / "out" / "b.tif":
        (pixels, own), inside = read(path), place_of(grid_of(path))[1].inside(place_of(grid)[1])
        covered[inside] += own
        assert largest_difference(pixels[:3, own], whole[:3, *inside][:, own]) <= 1
    assert (covered != valid).sum() <= 2


def test_grids_that_cannot_work_are_refused(town_file, tmp_path, run):
    far = blank(tmp_path / "far.tif", grid_of(town_file).cropped(Box(900, 0, 909, 9)))
    for source, options, error, words in [
        (town_file, {"pixel_size": 0}, OptionError, "above 0"),
        (town_file, {"pixel_size": 1, "like": far}, OptionError, "leave --pixel-size out"),
        (town_file, {"like": far}, NoOverlapError, "Check the CRS"),
        (town_file, {"pixel_size": 2000}, OptionError, "smaller pixels"),
        (town_file, {"pixel_size": 1e-5}, InputError, "larger pixels"),
        (VECTORS, {"pixel_size": 1, "resolution": 2}, OptionError, "only --pixel-size"),
    ]:
        with pytest.raises(error, match=words):
            run(source, **options)
    assert not (tmp_path / "result.tif").exists()
