"""Numbers are taken for what they stand for, and a picture is turned as a viewer shows it."""

import warnings

import numpy as np
import pytest
import rasterio
from helpers import largest_difference, placed, texture, write
from PIL import Image, ImageOps

import rs_bnglgan
from rs_bnglgan.errors import InputError, RsganWarning
from rs_bnglgan.geo.box import Box
from rs_bnglgan.inference.input_check import needs_repainting, take_sample
from rs_bnglgan.inference.preprocessing import reader_for
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.pairs.bands import PICTURE, describe_sides
from rs_bnglgan.pairs.matching import match_pairs
from rs_bnglgan.pairs.spec import PairSpec
from rs_bnglgan.progress import silent
from rs_bnglgan.raster import reader as reader_module
from rs_bnglgan.raster.gdal import open_dataset

CARD = rs_bnglgan.load_model("map2sat").card
LEVELS, SPREADS = np.array([[825, 1160, 1590], [200, 250, 300]])[..., None, None]
NUMBERS = (LEVELS + SPREADS * texture(0, 3, 90, 110)).clip(1).astype("uint16")
SENTINEL = 1e-4, -0.1


def scaled(path, values, scale=1, offset=0, **profile):
    with rasterio.open(write(path, values, **profile), "r+") as dataset:
        dataset.scales, dataset.offsets = [scale] * len(values), [offset] * len(values)
    return path


def values_of(path, side=PICTURE):
    with open_dataset(path) as dataset:
        reader = reader_for(dataset, side, None, silent)
        return reader.read(reader.grid.box).values


def learnt_from(values, scale=None):
    pixels = values.reshape(len(values), -1).astype(float)
    return Bands(
        names=("B02", "B03", "B04"),
        dtype=values.dtype.name,
        centre=np.median(pixels, axis=1).tolist(),
        spread=pixels.std(axis=1).tolist(),
        limits=np.column_stack([pixels.min(axis=1), pixels.max(axis=1)]).tolist(),
        scales=(scale,) * 3 if scale else (),
    )


def check(path, card=CARD):
    with open_dataset(path) as dataset:
        reader = reader_for(dataset, card.source, None, silent)
        return needs_repainting(take_sample(reader, reader.grid.box, search=True), card)


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [("uint16", 0.05, -50), ("int16", 0.01, 128), ("uint16", 1 / 10_200, -0.1), ("uint8", -1, 255)],
)
def test_a_picture_has_its_scale_applied(town, tmp_path, dtype, scale, offset):
    real = town / 255 if offset == -0.1 else town.astype(float)
    stored = ((real - offset) / scale).round().astype(dtype)
    assert np.array_equal(values_of(scaled(tmp_path / "a.tif", stored, scale, offset)), town)


def test_bytes_whose_scale_gives_no_colours_are_a_picture_as_they_are(town, tmp_path):
    assert np.array_equal(values_of(scaled(tmp_path / "a.tif", town, 0.2, -60)), town)


def test_premultiplied_alpha_is_undone(town, tmp_path):
    alpha = np.broadcast_to(np.linspace(128, 255, town.shape[2]).round(), town[:1].shape)
    stored = np.concatenate([town * alpha / 255, alpha]).round().astype(np.uint8)
    source = write(tmp_path / "a.tif", stored, photometric="rgb", alpha="premultiplied")
    assert largest_difference(values_of(source), town) <= 1


REFLECTANCE = (NUMBERS / 1e4).astype("float32")
STORED = {
    "numbers": (NUMBERS, None),
    "numbers, declared": (NUMBERS, (1e-4, 0)),
    "shifted": (NUMBERS + 1000, None),
    "shifted, declared": (NUMBERS + 1000, SENTINEL),
    "offset alone": (NUMBERS + 1000, (1, -1000)),
    "doubled": (NUMBERS * 2 + 600, (0.5, -300)),
    "reflectance": (REFLECTANCE, None),
    "shifted floats": ((NUMBERS + 1000).astype("float32"), None),
}


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        *(("numbers", each) for each in ("numbers, declared", "shifted, declared", "doubled")),
        ("numbers", "offset alone"),
        ("numbers, declared", "shifted, declared"),
        ("shifted", "shifted, declared"),
        ("shifted", "offset alone"),
        *(("shifted, declared", each) for each in ("numbers, declared", "shifted", "reflectance")),
        ("shifted, declared", "shifted floats"),
        ("reflectance", "shifted, declared"),
    ],
)
def test_measurements_come_in_the_units_that_the_model_learnt(tmp_path, trained, given):
    values, scale = STORED[given]
    source = scaled(tmp_path / "a.tif", values, *scale or ())
    with warnings.catch_warnings(action="error", category=RsganWarning):
        found = values_of(source, learnt_from(*STORED[trained]))
    np.testing.assert_allclose(found, STORED[trained][0], rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("trained", "given"), [(0, 1000), (1000, 0)])
def test_a_shift_that_is_plain_is_named_and_undone(tmp_path, trained, given):
    with pytest.warns(RsganWarning, match="1000 (above|below).*Sentinel-2"):
        found = values_of(
            write(tmp_path / "a.tif", NUMBERS + given), learnt_from(NUMBERS + trained)
        )
    assert np.array_equal(found, NUMBERS + trained)


@pytest.mark.parametrize(("trained", "given"), [(NUMBERS, REFLECTANCE), (REFLECTANCE, NUMBERS)])
def test_reflectance_is_a_fraction_or_times_ten_thousand(tmp_path, trained, given):
    with pytest.warns(RsganWarning, match="other units"):
        found = values_of(write(tmp_path / "a.tif", given), learnt_from(trained))
    np.testing.assert_allclose(found, trained, rtol=1e-5)


def test_a_model_of_decibels_refuses_power(tmp_path):
    side = learnt_from(10 * np.log10(REFLECTANCE))
    with pytest.raises(InputError, match="Convert power to dB"):
        check(write(tmp_path / "a.tif", REFLECTANCE), CARD.model_copy(update={"source": side}))


def test_one_that_is_likely_is_named_and_brighter_ground_is_not(tmp_path):
    card = CARD.model_copy(update={"source": learnt_from(NUMBERS), "street_map": False})
    other_ground = NUMBERS + np.uint16([900, 1100, 1300])[:, None, None]
    with pytest.warns(RsganWarning, match="may be shifted"):
        check(write(tmp_path / "a.tif", other_ground), card)
    assert np.array_equal(values_of(tmp_path / "a.tif", card.source), other_ground)
    with warnings.catch_warnings(record=True, action="always") as given:
        check(write(tmp_path / "desert.tif", NUMBERS * np.uint16([2, 2, 3])[:, None, None]), card)
    assert not any("shifted" in str(each.message) for each in given)


def test_training_refuses_scenes_from_both_sides_of_the_shift(tmp_path):
    (tmp_path / "scenes").mkdir()
    for year, shift in (2021, 0), (2023, 1000):
        write(tmp_path / "scenes" / f"{year}.tif", NUMBERS + shift, **placed(0, 0))
    target = write(tmp_path / "target.tif", NUMBERS[:1], **placed(0, 0))
    spec = PairSpec.of(source=tmp_path / "scenes", target=target)
    with pytest.raises(InputError, match=r"2021\.tif and .*2023\.tif are about 1000 apart"):
        describe_sides(match_pairs(spec), spec)
    for year, offset in (2021, 0), (2023, -0.1):
        with rasterio.open(tmp_path / "scenes" / f"{year}.tif", "r+") as dataset:
            dataset.scales, dataset.offsets = [1e-4] * 3, [offset] * 3
    assert describe_sides(match_pairs(spec), spec)[0].scales == ((1e-4, 0),) * 3


HILLS = texture(1, 1, 90, 110, blur=20)


@pytest.mark.parametrize(
    "values",
    [
        (890 + 40 * HILLS).astype("float32"),
        (230 + 4 * HILLS).astype("int16"),
        (2000 + 600 * HILLS).clip(1).astype("uint16"),
        (40 + 25 * (texture(2, 1, 90, 110) > 0.5) + HILLS).astype("float32"),
        NUMBERS,
    ],
    ids=["hills", "a plain", "mountains", "roofs", "reflectance"],
)
def test_a_map_model_refuses_measurements(tmp_path, values):
    with pytest.raises(InputError, match="heights or other measurements"):
        check(write(tmp_path / "a.tif", values))


@pytest.mark.filterwarnings("ignore:The input looks like a photo")
def test_it_takes_a_wide_grey_map_and_any_bytes(town, tmp_path):
    for values in town[2:] * np.uint16(257), town / np.float32(255), (99 + 9 * HILLS).astype("u1"):
        assert check(write(tmp_path / "a.tif", values)) in (True, False)


def turned(path, town, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(town.transpose(1, 2, 0)).save(path, exif=exif, lossless=True)
    return path


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_scan_is_read_as_a_viewer_shows_it(town, tmp_path, suffix, orientation):
    source, box = turned(tmp_path / f"scan.{suffix}", town, orientation), Box(7, 20, 90, 150)
    with Image.open(
        source if suffix != "tif" else turned(tmp_path / "a.png", town, orientation)
    ) as image:
        shown = np.array(ImageOps.exif_transpose(image)).transpose(2, 0, 1)
    with open_dataset(source) as dataset:
        reader = reader_for(dataset, PICTURE, None, silent)
        assert reader.grid.box.shape == shown.shape[1:]
        part = shown[:, *box.inside(reader.grid.box)]
        assert largest_difference(reader.read(box).values, part) <= 30 * (suffix == "jpg")


def test_a_large_scan_is_turned_in_its_working_copy(town, tmp_path, monkeypatch):
    monkeypatch.setattr(reader_module, "CACHE_BYTES", 200_000)
    pixels = np.tile(town, (1, 2, 2))
    with open_dataset(turned(tmp_path / "scan.png", pixels, 6)) as dataset:
        reader = reader_for(dataset, PICTURE, None, silent)
        with reader.opened(8, tmp_path) as copy:
            assert copy is not reader
            assert np.array_equal(copy.read(copy.grid.box).values, np.rot90(pixels, -1, (1, 2)))


def test_a_world_file_places_the_pixels_as_they_are_stored(town, tmp_path):
    (tmp_path / "scan.pgw").write_text("1\n0\n0\n-1\n500\n900\n")
    assert np.array_equal(values_of(turned(tmp_path / "scan.png", town, 6)), town)
