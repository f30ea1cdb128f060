"""A collar, a scale and band names mean the same by every way in."""

import dask.array
import numpy as np
import pytest
import rasterio
import rioxarray
from helpers import UTM, largest_difference, placed, read, texture, write

import rs_bnglgan
from rs_bnglgan.errors import InputError

MODEL = rs_bnglgan.load_model("map2sat")
VALID = np.add(*np.indices((64, 96))) > 40
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:rioxarray")


@pytest.fixture
def clipped(town):
    return town[:, :64, :96] * VALID


@pytest.fixture
def expected(town, tmp_path, run):
    return run(write(tmp_path / "masked.tif", town[:, :64, :96], mask=VALID), model=MODEL)[0]


@pytest.mark.parametrize("lazy", [False, True])
def test_an_array_has_a_collar(clipped, expected, lazy):
    array = dask.array.from_array(clipped, chunks=40) if lazy else clipped
    result = rs_bnglgan.translate_array(array, model=MODEL, chip=64, **UTM)
    result = result.compute() if lazy else result
    assert np.array_equal(~result.mask[0], VALID) and largest_difference(result.data, expected) <= 1


def test_a_data_array_has_a_scale_names_and_a_collar(clipped, expected, tmp_path):
    stored = (clipped[::-1] * np.uint16(20) + 1000) * VALID
    with rasterio.open(write(tmp_path / "a.tif", stored), "r+") as dataset:
        dataset.scales, dataset.offsets = [0.05] * 3, [-50] * 3
        dataset.descriptions = "blue", "green", "red"
    array = rioxarray.open_rasterio(tmp_path / "a.tif", chunks=40)
    result = rs_bnglgan.translate_array(array, model=MODEL)
    assert np.array_equal(result[0] != result.rio.nodata, VALID)
    assert largest_difference(result.to_numpy(), expected) <= 1


def test_an_area_has_the_collar_of_the_whole(clipped, expected, tmp_path, run):
    corners = [UTM["transform"] @ corner for corner in ((20, 30), (60, 10))]
    source = write(tmp_path / "a.tif", clipped)
    pixels, valid = run(source, model=MODEL, bounds=np.ravel(corners))
    assert np.array_equal(valid, VALID[10:30, 20:60])
    assert largest_difference(pixels, expected[:, 10:30, 20:60]) <= 1


def test_a_sheets_collar_shows_its_neighbour(town, tmp_path, run):
    """Scanned and warped sheets overlap by their collars."""
    (tmp_path / "in").mkdir()
    pixels, columns = town[:, :64, :96], np.arange(96)
    for left, own in (0, columns < 48), (36, columns >= 48):
        sheet = (pixels * own)[..., left : left + 60]
        write(tmp_path / "in" / f"{left}.tif", sheet, **placed(0, left, 0.9))
    whole = run(write(tmp_path / "whole.tif", pixels, **placed(0, 0, 0.9)), model=MODEL)[0]
    joined, valid = run(tmp_path / "in", model=MODEL, mosaic=True)
    assert valid.all() and largest_difference(joined, whole) <= 1
    rs_bnglgan.translate_scenes(tmp_path / "in", tmp_path / "out", model=MODEL)
    first, valid = read(tmp_path / "out" / "0.tif")
    assert not valid[:, 48:].any() and largest_difference(first[..., :48], whole[..., :48]) <= 1


def test_heights_are_refused_as_sheets_and_on_another_grid(tmp_path, run):
    heights = (890 + 40 * texture(0, 1, 64, 64, blur=20)).astype("float32")
    sheets = [write(tmp_path / f"{n}.tif", heights, **placed(0, n, 0.9)) for n in (0, 64)]
    for source, options in (sheets, {"mosaic": True}), (sheets[0], {"pixel_size": 1.8}):
        with pytest.raises(InputError, match="heights"):
            run(source, model=MODEL, **options)
    assert rs_bnglgan.translate_scenes(sheets, tmp_path / "out", model=MODEL).counts["failed"] == 2
