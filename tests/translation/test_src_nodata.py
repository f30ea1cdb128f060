"""``--src-nodata`` gives what a file with that nodata tag gives, by every way in."""

from pathlib import Path

import numpy as np
import pytest
import rioxarray
from drawing import box, save
from helpers import UTM, placed, read, rsgan, write
from tiny_models import tiny_model

import rs_bnglgan
from rs_bnglgan.errors import OptionError

MODEL = rs_bnglgan.load_model("map2sat")
VALID = np.add(*np.indices((48, 60))) > 30
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:rioxarray")


@pytest.fixture
def collared(town, tmp_path, monkeypatch):
    """Pixels with a collar of 7, which map.tif does not declare and tagged.tif does."""
    monkeypatch.chdir(tmp_path)
    pixels = np.where(VALID, town[:, :48, :60], np.uint8(7))
    write("map.tif", pixels)
    write("tagged.tif", pixels, nodata=7)
    return pixels


def same(first, second):
    return all(map(np.array_equal, first, second))


def test_the_command_declares_it_and_records_it(collared, run):
    done = rsgan("translate", "map.tif", "-o", "a.tif", "--model", "map2sat", "--src-nodata", 7)
    assert done.returncode == 0, done.stderr
    assert np.array_equal(read("a.tif")[1], VALID)
    assert same(read("a.tif"), run("tagged.tif", model=MODEL))
    assert "--src-nodata=7" in rs_bnglgan.info("a.tif")["generated"]["command"].split()


def test_it_replaces_the_tag_but_not_a_mask(collared, run):
    assert run("tagged.tif", model=MODEL, src_nodata=0)[1].all()
    mask = np.indices(VALID.shape)[1] < 50
    valid = run(write("masked.tif", collared, mask=mask), model=MODEL, src_nodata=7)[1]
    assert np.array_equal(valid, VALID & mask)


@pytest.mark.parametrize("mosaic", [False, True])
def test_a_rerun_of_a_folder_compares_it(collared, mosaic):
    Path("in").mkdir()
    for left in 0, 30:
        write(f"in/{left}.tif", collared[..., left : left + 30], **placed(0, left, 0.9))

    def counts(value):
        options = {"model": MODEL, "mosaic": mosaic, "src_nodata": value}
        return rs_bnglgan.translate_scenes("in", "sat", **options).counts

    assert counts(7)["done"] == counts(7.0)["skipped"] == counts(0)["failed"] == 2
    assert np.array_equal(read("sat/0.tif")[1], VALID[:, :30])


@pytest.mark.filterwarnings("ignore:.*Nothing in the")
def test_explain(collared):
    options = {"model": tiny_model(), "device": "torch-cpu"}
    rs_bnglgan.explain("map.tif", "a.tif", src_nodata=7, **options)
    rs_bnglgan.explain("tagged.tif", "b.tif", **options)
    assert same(read("a.tif"), read("b.tif"))


def test_arrays(collared, run):
    bare = rs_bnglgan.translate_array(collared, model=MODEL, src_nodata=7, **UTM)
    assert same((bare.data, ~bare.mask[0]), run("tagged.tif", model=MODEL))
    array = rioxarray.open_rasterio("map.tif", chunks=40)
    lazy = rs_bnglgan.translate_array(array, model=MODEL, src_nodata=7)
    assert lazy.rio.nodata == 7
    assert np.array_equal(lazy, run("tagged.tif", model=MODEL, nodata=7)[0])


def test_vectors_refuse_it(tmp_path, run):
    vectors = save(tmp_path / "town.gpkg", (box(0, 0, 30, 30), {"building": "yes"}))
    with pytest.raises(OptionError, match="Leave --src-nodata out"):
        run(vectors, model=MODEL, src_nodata=0)
