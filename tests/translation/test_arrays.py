"""Arrays in memory, eager or lazy, give the pixels of a file."""

import subprocess
import sys

import dask.array
import numpy as np
import pytest
import rasterio
import rioxarray
import xarray
from affine import Affine
from helpers import EXAMPLE, ROOT, UTM, largest_difference, read, write

import rs_bnglgan
from rs_bnglgan.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:rioxarray")
MODEL = rs_bnglgan.load_model()


def translated(array, **options):
    return rs_bnglgan.translate_array(array, model=MODEL, **options)


@pytest.fixture
def small(town):
    return town[:, :60, :80]


def test_numpy_in_any_layout(small, tmp_path, run):
    expected = run(write(tmp_path / "map.tif", small), model=MODEL, seed=3)[0]
    assert np.array_equal(translated(small, seed=3, **UTM), expected)
    assert np.array_equal(translated(small[::-1], seed=3, bands=[3, 2, 1], **UTM), expected)
    assert np.array_equal(translated(small / 255, seed=3, **UTM), expected)
    bare = run(write(tmp_path / "bare.tif", small, crs=None, transform=None), model=MODEL)[0]
    assert np.array_equal(translated(small.transpose(1, 2, 0)), bare.transpose(1, 2, 0))
    assert translated(small[0]).shape == small.shape


@pytest.mark.parametrize("lazy", [False, True])
def test_every_way_to_say_invalid(small, tmp_path, run, lazy):
    valid = np.add.outer(np.arange(60), np.arange(80)) > 30
    expected = run(write(tmp_path / "map.tif", small, mask=valid), model=MODEL)[0]
    ways = [
        (small * valid, {"nodata": 0}),
        (np.ma.MaskedArray(small, np.broadcast_to(~valid, small.shape)), {}),
        (np.concatenate([small, 255 * valid[None].astype(np.uint8)]), {}),
        (np.where(valid, small, np.nan), {}),
    ]
    for array, options in ways:
        result = translated(dask.array.from_array(array) if lazy else array, **options, **UTM)
        result = result.compute() if lazy else result
        assert np.array_equal(~result.mask[0], valid) and np.array_equal(result.data, expected)


def test_near_infrared_is_not_alpha(small):
    noise = np.random.default_rng(0).integers(0, 200, (1, 60, 80), np.uint8)
    with pytest.warns(rs_bnglgan.RsganWarning, match="near-infrared"):
        assert not np.ma.is_masked(translated(np.concatenate([small, noise])))


@pytest.mark.parametrize("masked", [False, True])
def test_a_data_array_keeps_its_place_and_its_nodata(small, tmp_path, run, masked):
    pixels = small.copy()
    pixels[:, :9], pixels[1:, 20:30] = 0, 0
    source = write(tmp_path / "map.tif", pixels, nodata=0)
    with rioxarray.open_rasterio(source, masked=masked) as array:
        result = translated(array)
    assert result.rio.crs == array.rio.crs and result.x.equals(array.x) and result.y.equals(array.y)
    result.rio.to_raster(tmp_path / "a.tif")
    assert all(map(np.array_equal, read(tmp_path / "a.tif"), run(source, model=MODEL, nodata=0)))
    assert rs_bnglgan.info(tmp_path / "a.tif")["generated"]["model"] == "osm2sat"


@pytest.mark.parametrize("masked", [False, True])
def test_an_export_with_alpha(small, tmp_path, run, masked):
    alpha = np.where(np.arange(80) > 20, 255, np.zeros((1, 60, 1))).astype(np.uint8)
    source = write(tmp_path / "map.tif", np.concatenate([small, alpha]))
    result = translated(rioxarray.open_rasterio(source, masked=masked))
    assert np.array_equal(result, run(source, model=MODEL, nodata=0)[0])


def test_order_and_names_of_axes_and_bands_change_nothing(small, tmp_path):
    array = rioxarray.open_rasterio(write(tmp_path / "map.tif", small))
    expected = translated(array)
    shuffled = array.assign_coords(band=["Red", "Green", "Blue"]).sortby(["y", "band"])
    shuffled = shuffled.transpose("x", "y", "band").rename(x="lon", y="lat")
    result = translated(shuffled)
    assert result.dims == shuffled.dims and result.lat.equals(shuffled.lat)
    assert np.array_equal(result.to_numpy().transpose(2, 1, 0)[:, ::-1], expected)


@pytest.mark.parametrize(("size", "dtype"), [(0.9, "uint8"), (0.6, "uint16")])
def test_a_dask_array_stays_lazy(tmp_path, run, size, dtype):
    pixels = read(EXAMPLE)[0][:, :130, :1300].astype(dtype) * (1 if dtype == "uint8" else 16)
    pixels[:, 40:70, 300:800] = 0
    transform = Affine(size, 0, 585000.3, 0, -size, 4500000.7)
    source = write(tmp_path / "map.tif", pixels, transform=transform, nodata=0)
    array, reads = rioxarray.open_rasterio(source, chunks={"x": 170}), []
    array.data = array.data.map_blocks(lambda part: reads.append(1) or part, meta=array.data._meta)
    bare = translated(array.data, nodata=0, transform=transform, crs=array.rio.crs, chip=256)
    assert not reads and len(bare.chunks[2]) > 1
    result = translated(array, chip=256)
    assert result.chunks == bare.chunks
    reads.clear()  # Those that its attributes took.
    assert largest_difference(result.to_numpy(), run(source, model=MODEL, nodata=0)[0]) <= 1
    assert len(reads) >= array.data.npartitions


def test_a_lazy_data_array_has_the_tags_of_a_file(small, tmp_path):
    source = write(tmp_path / "map.tif", small)
    rs_bnglgan.translate(source, tmp_path / "sat.tif", model=MODEL, seed=5)
    with rasterio.open(tmp_path / "sat.tif") as output:
        tags = {key: tag for key, tag in output.tags().items() if key.startswith("RSGAN_")}
    del tags["RSGAN_COMMAND"]
    result = translated(rioxarray.open_rasterio(source, chunks=50), seed=5)
    assert result.chunks and {"RSGAN_CODE_S", "RSGAN_CODE_T"} <= tags.keys()
    assert tags.items() <= result.attrs.items()


def test_the_attributes_of_a_large_array_take_few_of_its_chunks(small):
    reads, side = [], 64
    tile = np.tile(small, (1, 2, 1))[:, :side, :side]
    lazy = dask.array.zeros((3, 2 * side, 400 * side), dtype="uint8", chunks=(3, side, side))
    lazy = lazy.map_blocks(lambda _: reads.append(1) or tile, meta=lazy._meta)
    result = translated(xarray.DataArray(lazy, dims=("band", "y", "x")))
    assert "RSGAN_CODE_S" in result.attrs and 0 < len(reads) < lazy.npartitions / 4


@pytest.mark.parametrize("labelled", [False, True])
def test_a_lazy_array_is_searched_if_its_samples_are_nodata(small, labelled):
    pixels, place = np.zeros((3, 60, 2600), np.uint8), np.s_[..., 1020:1100]
    pixels[place] = small
    lazy = dask.array.from_array(pixels, chunks=700)
    lazy = xarray.DataArray(lazy, dims=("band", "y", "x")) if labelled else lazy
    result = np.asarray(translated(lazy, nodata=0)[place])
    assert largest_difference(result, translated(pixels, nodata=0).data[place]) <= 1


def test_what_is_not_one_scene_is_refused(small, tmp_path):
    array = rioxarray.open_rasterio(write(tmp_path / "map.tif", small))
    wrong = {
        "Select one scene": array.expand_dims("time"),
        "not evenly spaced": array.isel(x=[0, 1, 2, 30]),
        "Give a DataArray": array.to_dataset("band"),
        "Give rows and columns": small[0, 0],
        "real numbers": small > 0,
        "which bands": dask.array.from_array(small[:2]),
    }
    for cause, each in wrong.items():
        with pytest.raises(InputError, match=cause):
            translated(each)
    with pytest.raises(TypeError, match="sead"):
        translated(small, sead=1)


def test_the_example_script(town_file, tmp_path, run):
    script = ROOT / "examples" / "translate_xarray.py"
    words = [sys.executable, script, town_file, tmp_path / "a.tif"]
    assert subprocess.run(words, check=True, capture_output=True, text=True).stderr == ""
    whole = run(town_file, model=MODEL, seed=7)[0]
    assert largest_difference(read(tmp_path / "a.tif")[0], whole[:, 40:122, 52:156]) <= 1
