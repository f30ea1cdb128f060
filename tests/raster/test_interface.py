"""Every kind of raster keeps one contract, and a declared nodata value replaces a file's own."""

from functools import partial

import numpy as np
import pytest
import rasterio
from helpers import ROOT, placed, write

from rs_bnglgan.cartography.reading import open_drawn
from rs_bnglgan.geo.box import Box
from rs_bnglgan.progress import silent
from rs_bnglgan.raster.align import Aligned
from rs_bnglgan.raster.array_dataset import ArrayDataset
from rs_bnglgan.raster.interface import Raster
from rs_bnglgan.raster.mosaic import Mosaic, describe_sheet
from rs_bnglgan.raster.reader import RasterReader

STRIPES = np.tile(np.arange(4, dtype=np.uint8).repeat(10), (3, 30, 1))
"""Ten columns each of 0, 1, 2 and 3."""

reader = partial(RasterReader, bands=None, measurements=None, progress=silent)


def hidden_stripes(raster):
    with raster.opened(16, None) as ready:
        valid = ready.read(raster.grid.box).valid
    assert raster.masked or valid.all()
    return np.flatnonzero(~valid[0, ::10]).tolist()


def mosaic_of(folder, make_reader):
    paths = [
        write(folder / f"{left}.tif", STRIPES[..., left : left + 20], nodata=1, **placed(0, left))
        for left in (0, 20)
    ]
    return Mosaic([describe_sheet(str(path), make_reader) for path in paths], make_reader)


@pytest.fixture(params=["file", "array", "mosaic", "aligned", "vectors"])
def raster(request, tmp_path):
    with rasterio.open(write(tmp_path / "map.tif", STRIPES, nodata=1)) as dataset:
        file = reader(dataset)
        grid = file.grid
        array = ArrayDataset(grid, "uint8", (None,) * 3, 1, False, pieces=[(grid.box, STRIPES)])
        yield {
            "file": lambda: file,
            "array": lambda: reader(array),
            "mosaic": lambda: mosaic_of(tmp_path, reader),
            "aligned": lambda: Aligned(file, grid, grid.cropped(grid.box.grown(3))),
            "vectors": lambda: open_drawn(ROOT / "examples" / "town.geojson", resolution=8),
        }[request.param]()


def test_any_raster_reads_a_box_as_that_part_of_the_whole(raster):
    assert isinstance(raster, Raster)
    whole, box = raster.grid.box, Box(2, 5, 21, 33)
    with raster.opened(16, None) as ready:
        assert (ready.grid, ready.masked) == (raster.grid, raster.masked)
        everything, part = ready.read(whole), ready.read(box)
    assert everything.values.shape == (3, *whole.shape)
    assert raster.masked != everything.valid.all()
    assert np.array_equal(part.valid, everything.valid[box.inside(whole)])
    assert np.array_equal(part.values, everything.values[:, *box.inside(whole)])
    assert 0 < raster.valid_share() <= 1
    assert all(path.is_file() for path in raster.files)


GREYS = {index: (60 * index,) * 3 + (255,) for index in range(4)}
TAGGED = {
    "colour": lambda folder: write(folder / "a.tif", STRIPES, nodata=1),
    "floats": lambda folder: write(folder / "a.tif", STRIPES.astype(np.float32), nodata=1),
    "palette": lambda folder: write(folder / "a.tif", STRIPES[:1], palette=GREYS, nodata=1),
    "PNG": lambda folder: write(folder / "a.png", STRIPES, driver="PNG", nodata=1),
}


@pytest.mark.parametrize("store", TAGGED)
@pytest.mark.parametrize(
    ("nodata", "hidden"), [(None, [1]), (1, [1]), (0, [0]), (3.0, [3]), (-9999, []), (np.nan, [])]
)
def test_a_declared_nodata_value_replaces_the_files_own(tmp_path, store, nodata, hidden):
    with rasterio.open(TAGGED[store](tmp_path)) as dataset:
        assert hidden_stripes(reader(dataset, nodata=nodata)) == hidden


def test_a_declared_nodata_value_adds_to_a_mask_band(tmp_path):
    with rasterio.open(write(tmp_path / "a.tif", STRIPES, mask=STRIPES[0] != 2)) as dataset:
        assert hidden_stripes(reader(dataset, nodata=0)) == [0, 2]


def test_a_declared_nodata_value_holds_for_every_sheet_and_marks_the_source(tmp_path):
    own, declared = (mosaic_of(tmp_path, partial(reader, nodata=each)) for each in (None, 3))
    assert (hidden_stripes(own), hidden_stripes(declared)) == ([1], [3])
    assert own.fingerprint() != declared.fingerprint()
