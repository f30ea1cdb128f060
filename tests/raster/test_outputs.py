import numpy as np
import pytest
import rasterio
from helpers import UTM, names_in, read, write
from rio_cogeo import cog_validate

import rs_bnglgan
from rs_bnglgan.errors import OptionError
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.progress import silent
from rs_bnglgan.raster.formats import Format
from rs_bnglgan.raster.interface import Patch
from rs_bnglgan.raster.writer import Layout, Writer


@pytest.fixture
def masked(town, tmp_path):
    return write(tmp_path / "map.tif", town, mask=np.tri(*town.shape[1:], dtype=bool))


@pytest.fixture
def long(town, tmp_path):
    pixels = np.tile(town[:, :40], 21)
    return write(tmp_path / "long.tif", pixels, mask=np.indices(pixels.shape[1:])[1] > 99)


def test_the_default_is_a_tiled_lossless_geotiff_tagged_as_synthetic(town_file, tmp_path):
    rs_bnglgan.translate(town_file, tmp_path / "new" / "sat.tif", seed=3)
    assert names_in(tmp_path / "new") == ["sat.tif"]
    with rasterio.open(tmp_path / "new" / "sat.tif") as output:
        assert (output.block_shapes[0], output.compression.name) == ((256, 256), "deflate")
        assert [tag.name for tag in output.colorinterp] == ["red", "green", "blue"]
        assert (output.nodata, output.overviews(1)) == (None, [])
        tags = output.tags()
    assert (tags["RSGAN_SYNTHETIC"], tags["RSGAN_SEED"]) == ("YES", "3")
    assert tags["RSGAN_MODEL_SHA256"] == rs_bnglgan.load_model().sha256
    assert len(tags["RSGAN_CODE_S"].split(",")) == len(tags["RSGAN_CODE_T"].split(",")) == 8


@pytest.mark.parametrize("options", [{}, {"cog": True}, {"creation_options": {"compress": "zstd"}}])
def test_a_large_output_has_overviews_and_its_mask(long, tmp_path, run, options):
    out = rs_bnglgan.translate(long, tmp_path / "sat.tif", **options).output
    with rasterio.open(out) as output:
        assert output.overviews(1)[:3] == [2, 4, 8]
        assert output.read(out_shape=(3, 5, 500))[:, :, 100:].mean() > 20
    assert np.array_equal(read(out)[1], read(long)[1])
    assert np.array_equal(read(out)[0], run(long)[0])
    if "cog" in options:
        assert cog_validate(out, strict=True, quiet=True)[0]


@pytest.mark.parametrize(("side", "magic"), [(1000, b"II*\0"), (40_000, b"II+\0")])
def test_bigtiff_only_when_needed(tmp_path, side, magic):
    layout = Layout(Grid(side, side), ("red", "green", "blue"), "uint8", masked=False)
    Writer(layout, Format("GTiff", {}, None), tmp_path)._create(tmp_path / "a.tif", layout).close()
    assert (tmp_path / "a.tif").read_bytes()[:4] == magic


@pytest.mark.parametrize(("name", "error"), [("sat.png", 0), ("sat.JPG", 5)])
def test_png_and_jpeg_keep_grid_mask_and_tags(masked, tmp_path, run, name, error):
    out = rs_bnglgan.translate(masked, tmp_path / name).output
    (pixels, mask), (expected, valid) = read(out), run(masked)
    assert np.array_equal(mask, valid)
    assert np.abs(pixels[:3].astype(int) - expected)[:, valid].mean() <= error
    with rasterio.open(out) as output:
        assert (output.crs, output.transform) == (UTM["crs"], UTM["transform"])
        assert output.tags()["RSGAN_SYNTHETIC"] == "YES"


def test_nodata_never_swallows_a_valid_pixel(masked, run):
    expected, valid = run(masked)
    common = int(np.median(expected[0, valid]))
    pixels, mask = run(masked, nodata=common)
    assert np.array_equal(mask, valid)
    assert np.array_equal(pixels == common, np.broadcast_to(~valid, pixels.shape))
    assert np.abs(pixels.astype(int) - expected)[:, valid].max() == 1


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("float32", 0), ("float32", -9999), ("int16", -32768)]
)
def test_nodata_is_avoided_in_every_type(tmp_path, dtype, nodata):
    grid, valid = Grid(1, 2), np.array([[True, False]])
    writer = Writer(
        Layout(grid, ("vv",), dtype, masked=True), Format("GTiff", {}, nodata), tmp_path
    )
    patch = Patch(np.full((1, 1, 2), nodata, dtype), valid)
    with writer.started({}):
        writer.put(grid.box, patch)
        finished = writer.finish(silent)
    assert np.array_equal(read(finished)[1], valid)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.gif", {}, "must end in"),
        ("a.png", {"cog": True}, "--cog"),
        ("a.tif", {"nodata": 300}, "0 to 255"),
        ("a.jpg", {"nodata": 0}, "Lossy"),
        ("a.tif", {"creation_options": {"COMPRES": "LZW"}}, "COMPRES"),
        ("a.tif", {"creation_options": {"COMPRESS": "TIGHT"}}, "TIGHT"),
        ("a.tif", {"cog": True, "creation_options": {"TARGET_SRS": "EPSG:4326"}}, "off the input"),
    ],
)
def test_an_impossible_format_is_refused(town_file, tmp_path, name, options, cause):
    with pytest.raises(OptionError, match=cause):
        rs_bnglgan.translate(town_file, tmp_path / name, **options)
    assert names_in(tmp_path) == ["map.tif"]


def test_replacing_drops_stale_sidecars_but_not_a_neighbours(town_file, tmp_path):
    def replace_among(*names):
        for name in names:
            (tmp_path / name).write_text("old")
        rs_bnglgan.translate(town_file, tmp_path / "sat.tif", overwrite=True)
        return names_in(tmp_path)

    stale = ["sat.tif", "sat.tif.aux.xml", "sat.tif.ovr", "sat.tif.msk", "sat.tfw", "sat.prj"]
    assert replace_among(*stale) == ["map.tif", "sat.tif"]
    assert replace_among(*stale, "sat.shp") == ["map.tif", "sat.prj", "sat.shp", "sat.tif"]
    assert "sat.tfw" in replace_among("sat.tfw", "sat.tiff")


def test_a_world_file_is_the_outputs_own(town_file, tmp_path):
    out, options = tmp_path / "sat.png", {"WORLDFILE": "YES"}
    rs_bnglgan.translate(town_file, out, creation_options=options)
    assert names_in(tmp_path) == ["map.tif", "sat.pgw", "sat.png", "sat.png.aux.xml"]
    for name in ("sat.qml", "sat.WLD"):
        (tmp_path / name).write_text("old")
    rs_bnglgan.translate(town_file, out, overwrite=True)
    assert names_in(tmp_path) == ["map.tif", "sat.png", "sat.png.aux.xml", "sat.qml"]
