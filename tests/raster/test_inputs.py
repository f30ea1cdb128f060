"""One picture, stored in many ways, gives one output."""

import os

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from helpers import read, write

import rs_bnglgan
from rs_bnglgan.errors import InputError, OptionError, RsganWarning


def with_band(pixels, band):
    return np.concatenate(
        [pixels, np.broadcast_to(band, pixels.shape[1:])[None].astype(pixels.dtype)]
    )


def as_palette(pixels):
    colours, indices = np.unique(pixels.reshape(3, -1).T, axis=0, return_inverse=True)
    palette = {index: (*map(int, colour), 255) for index, colour in enumerate(colours)}
    return indices.reshape(1, *pixels.shape[1:]).astype(np.uint8), palette


def infrared(pixels):
    return np.random.default_rng(0).integers(1, 200, pixels.shape[1:])


@pytest.fixture(scope="module")
def picture(town):
    """The town in few enough colours for a palette."""
    return town // 8 * 8 + 7


STORES = {
    "one-row strips": lambda p: (p, {"blockysize": 1}),
    "tiles": lambda p: (p, {"tiled": True, "compress": "lzw"}),
    "palette": lambda p: (as_palette(p)[0], {"palette": as_palette(p)[1]}),
    "16-bit, stretched": lambda p: (p * np.uint16(257), {}),
    "16-bit, shifted": lambda p: (p * np.uint16(256), {}),
    "12-bit": lambda p: (p * np.uint16(16), {}),
    "12-bit, tagged": lambda p: (p * np.uint16(16), {"nbits": 12}),
    "reflectance": lambda p: (np.ceil(p * (10_001 / 256)).astype(np.uint16), {}),
    "feathered": lambda p: (with_band(p, np.linspace(1, 200, p.shape[2])), {}),
    "bytes in int16": lambda p: (p.astype(np.int16), {}),
    "float to 1": lambda p: (p / np.float32(255), {}),
    "float to 255": lambda p: (p.astype(float), {}),
    "BGR": lambda p: (p[::-1], {"colours": "blue green red"}),
    "RGBA": lambda p: (with_band(p, 255), {}),
    "half-transparent": lambda p: (with_band(p, 128), {}),
    "infrared": lambda p: (with_band(p, infrared(p)), {"photometric": "rgb"}),
    "infrared tagged as alpha": lambda p: (with_band(p, infrared(p)), {"alpha": "yes"}),
    "CMYK": lambda p: (with_band(255 - p, 0), {"photometric": "cmyk"}),
}


@pytest.mark.parametrize("size", ["auto", 2.0])
@pytest.mark.parametrize("store", STORES)
def test_storage_changes_nothing(picture, tmp_path, run, store, size):
    pixels, profile = STORES[store](picture)
    result, valid = run(write(tmp_path / "stored.tif", pixels, **profile), resolution=size)
    assert valid.all()
    assert np.array_equal(result, run(write(tmp_path / "rgb.tif", picture), resolution=size)[0])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.vrt", {"driver": "VRT"}),
        ("a.png", {"driver": "PNG"}),
        ("a.tif", {"driver": "COG"}),
        ("a.jp2", {"driver": "JP2OpenJPEG", "REVERSIBLE": "YES", "QUALITY": 100}),
        ("a.gpkg", {"driver": "GPKG", "TILE_FORMAT": "PNG"}),
        (f"a b #1 100% é{'?' * (os.name != 'nt')}.tif", {"driver": "GTiff"}),
    ],
)
def test_format_changes_nothing(town_file, tmp_path, run, name, options):
    rasterio.shutil.copy(town_file, tmp_path / "copy", **options)
    for path in tmp_path.glob("copy*"):
        path.rename(tmp_path / path.name.replace("copy", name))
    assert np.array_equal(run(tmp_path / name)[0], run(town_file)[0])


def test_grey_and_one_bit_are_pictures(town, tmp_path, run):
    bits = (town[:1] > 240).astype(np.uint8)
    expected = run(write(tmp_path / "rgb.tif", 255 * bits.repeat(3, axis=0)))[0]
    for pixels, profile in [
        (255 * bits, {}),
        (with_band(255 * bits, 255), {"alpha": "yes"}),
        (bits, {"nbits": 1}),
        (1 - bits, {"nbits": 1, "photometric": "miniswhite"}),
        (255 - 255 * bits, {"photometric": "miniswhite"}),
        (3 * bits, {"nbits": 2}),
    ]:
        assert np.array_equal(run(write(tmp_path / "grey.tif", pixels, **profile))[0], expected)


@pytest.mark.parametrize(
    ("dtype", "gain", "stray", "columns"),
    [("float32", 1 / 255, 9, 1), ("uint16", 1, 256, 1), ("uint16", 16, 65535, 200)],
)
def test_stray_values_do_not_set_the_scale(town, tmp_path, run, dtype, gain, stray, columns):
    clean, stored = town.copy(), (town * float(gain)).astype(dtype)
    clean[:, :9, :columns], stored[:, :9, :columns] = 255, stray
    expected = run(write(tmp_path / "clean.tif", clean))[0]
    assert np.array_equal(run(write(tmp_path / "stored.tif", stored))[0], expected)


def test_a_fade_is_alpha_and_dark_infrared_is_not(town, tmp_path, run):
    fade = np.linspace(-60, 255, town.shape[2]).clip(0).astype(np.uint8)
    assert (run(write(tmp_path / "fade.tif", with_band(town, fade)))[1] == (fade > 0)).all()
    with pytest.warns(RsganWarning, match="near-infrared"):
        _, valid = run(write(tmp_path / "nir.tif", with_band(town, infrared(town) * (fade > 50))))
    assert valid.all()


def test_unnamed_bands_are_listed_then_chosen(town, town_file, tmp_path, run):
    source = write(tmp_path / "four.tif", with_band(town[::-1], 9), photometric="minisblack")
    with pytest.raises(InputError, match=r"1 \(gray\), .* 4 \(undefined\).* --bands"):
        run(source)
    with pytest.raises(OptionError, match="no band 5"):
        run(source, bands=[5, 2, 1])
    with pytest.raises(OptionError, match="names 2 bands"):
        run(source, bands=[1, 2])
    assert np.array_equal(run(source, bands=[3, 2, 1])[0], run(town_file)[0])


def test_a_container_lists_subdatasets_that_open(town_file, tmp_path, run):
    rasterio.shutil.copy(town_file, tmp_path / "a.nc", driver="netCDF")
    with pytest.raises(InputError, match="subdatasets") as caught:
        run(tmp_path / "a.nc")
    assert run(str(caught.value).splitlines()[-1].strip())[0].shape == read(town_file)[0].shape


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (np.full((1, 9, 9), -18, np.float32), "not colours"),
        (np.ones((1, 9, 9), np.complex64), "complex"),
    ],
)
def test_measurements_are_not_taken_for_colours(tmp_path, run, pixels, cause):
    with pytest.raises(InputError, match=cause):
        run(write(tmp_path / "radar.tif", pixels))


def hidden(pixels, valid, value):
    return np.where(valid, pixels, value).astype(pixels.dtype)


def palette_with_hole(pixels, valid):
    indices, palette = as_palette(pixels)
    return hidden(indices, valid, 255), {"palette": palette | {255: (9, 9, 9, 0)}, "driver": "PNG"}


MASKS = {
    "nodata": lambda p, v: (hidden(p, v, 0), {"nodata": 0}),
    "another nodata": lambda p, v: (hidden(p, v, 100), {"nodata": 100}),
    "alpha": lambda p, v: (with_band(hidden(p, v, 30), 255 * v), {}),
    "transparent colour": palette_with_hole,
    "NaN, untagged": lambda p, v: (hidden(p.astype(np.float32), v, np.nan), {}),
    "infinity": lambda p, v: (hidden(p.astype(np.float32), v, np.inf), {"nodata": -1}),
    "rounded nodata": lambda p, v: (
        hidden(p.astype(np.float32), v, -3.402823e38),
        {"nodata": -3.40282e38},
    ),
    "16-bit nodata": lambda p, v: (hidden(p * np.uint16(16), v, 65535), {"nodata": 65535}),
}


@pytest.fixture(scope="module")
def valid(town):
    rows, columns = np.indices(town.shape[1:])
    return (2 * rows + columns > 150) & (columns < 190)


@pytest.mark.parametrize("kind", MASKS)
def test_every_kind_of_mask_gives_one_output(picture, valid, tmp_path, run, kind):
    pixels, profile = MASKS[kind](picture, valid)
    result, mask = run(write(tmp_path / "kind.tif", pixels, **profile))
    assert np.array_equal(mask, valid)
    assert np.array_equal(result, run(write(tmp_path / "masked.tif", picture, mask=valid))[0])


def test_masks_combine(town, tmp_path, run):
    rows = np.indices(town.shape[1:])[0]
    pixels = with_band(hidden(town, rows != 1, 7), 255 * (rows != 2))
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        source = write(tmp_path / "all.tif", pixels, nodata=7, mask=rows != 3)
    assert (tmp_path / "all.tif.msk").exists()
    assert np.array_equal(run(source)[1], ~np.isin(rows, (1, 2, 3)))


def test_pure_colours_stay_valid(town, tmp_path, run):
    assert run(write(tmp_path / "red.tif", town * np.uint8([[[1]], [[0]], [[0]]]), nodata=0))[
        1
    ].all()


def test_empty_chips_are_skipped(town, tmp_path):
    valid = np.zeros(town.shape[1:], bool)
    with pytest.warns(RsganWarning, match="no valid pixel"):
        empty = rs_bnglgan.translate(
            write(tmp_path / "a.tif", town, mask=valid), tmp_path / "b.tif"
        )
    assert empty.chips == 0 and not read(empty.output)[1].any()
    valid[70, 70] = True
    source = write(tmp_path / "c.tif", town, mask=valid)
    assert rs_bnglgan.translate(source, tmp_path / "d.tif", chip=64).chips == 1
