"""Finding pairs, aligning them, telling what they hold, and keeping validation ground apart."""

import json

import numpy as np
import pytest
import rasterio.warp
from affine import Affine
from helpers import placed, texture, write
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rs_bnglgan.errors import InputError, OptionError, RsganWarning
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.pairs.bands import describe_sides
from rs_bnglgan.pairs.matching import match_pairs
from rs_bnglgan.pairs.reader import PairReader, blocks_of
from rs_bnglgan.pairs.scaling import fit_scaling
from rs_bnglgan.pairs.spec import PairSpec
from rs_bnglgan.pairs.split import split
from rs_bnglgan.raster.align import Aligned
from rs_bnglgan.raster.interface import Patch

FIELD = texture(0, 2, 200, 200).astype("float32")


def opened(source, target, **options):
    matches = match_pairs(spec := PairSpec.of(source=source, target=target, **options))
    return matches, PairReader(*describe_sides(matches, spec))


def sides(tmp_path, source, target, **profile):
    matches, reader = opened(
        write(tmp_path / "s.tif", source, **profile), write(tmp_path / "t.tif", target)
    )
    return fit_scaling(blocks_of(matches.pairs, 512), reader.source, reader.target)


def coordinates(path, grid, crs="EPSG:32618"):
    """Each pixel holds the easting and northing of its centre in ``crs``."""
    rows, columns = np.indices(grid.box.shape).reshape(2, -1) + 0.5
    points = rasterio.warp.transform(grid.crs, crs, *(grid.transform @ (columns, rows)))
    pixels = np.reshape(points, (2, *grid.box.shape))
    return write(path, pixels, crs=grid.crs, transform=grid.transform)


@pytest.mark.parametrize(
    "grid",
    [
        Grid(400, 500, "EPSG:4326", Affine(4e-5, 0, -73.997, 0, -3e-5, 40.648)),
        Grid(60, 60, "EPSG:3857", Affine(31, 0, -8237300, 0, -31, 4960500)),
        Grid(150, 150, **placed(-20.4, 30.3)),
        Grid(150, 150, **placed(-20, 30)),
    ],
    ids=["finer degrees", "coarser mercator", "shifted by a fraction", "shifted by whole pixels"],
)
def test_a_target_on_another_grid_aligns_within_half_a_pixel(tmp_path, grid):
    source = coordinates(tmp_path / "source.tif", Grid(120, 120, **placed(0, 0)))
    matches, reader = opened(source, coordinates(tmp_path / "target.tif", grid))
    (block,) = blocks_of(matches.pairs, 512)
    sample = reader.read(block)
    inner = np.s_[4:-4, 4:-4]
    errors = np.abs(sample.source.values - sample.target.values).max(axis=0)[inner]
    assert sample.target.valid[inner].mean() > 0.9 and min(errors.shape) > 70
    assert errors[sample.target.valid[inner]].max() < 0.25 * 10


class Classes:
    masked = False

    def read(self, box):
        rows, columns = np.mgrid[box.top : box.bottom, box.left : box.right]
        return Patch(((rows // 7 + columns // 5) % 3 * 40)[None].astype("u1"), rows >= 0)


@given(st.sampled_from([3, 10, 24]), st.integers(-30, 30), st.integers(0, 39), st.integers(1, 40))
def test_classes_stay_classes_in_any_window(size, shift, top, height):
    own, grid = Grid(90, 90, **placed(0, 0)), Grid(80, 80, **placed(shift, 2, size))
    aligned, box = Aligned(Classes(), own, grid, classes=True), Box(top, 5, top + height, 30)
    whole, part = aligned.read(grid.box), aligned.read(box)
    assert set(whole.values[0][whole.valid]) <= {0, 40, 80}
    assert np.array_equal(part.valid, whole.valid[box.inside(grid.box)])
    assert np.array_equal(part.values, whole.values[:, *box.inside(grid.box)])


def test_folders_match_by_footprint_and_report_the_rest(tmp_path):
    for name in ("s", "t"):
        (tmp_path / name).mkdir()
    write(tmp_path / "s" / "scene.tif", FIELD, **placed(0, 0))
    write(tmp_path / "s" / "far.tif", FIELD, **placed(0, 5000))
    for name, across in (("west", -100), ("east", 100), ("touching", 200)):
        write(tmp_path / "t" / f"{name}.tif", FIELD, **placed(0, across))
    with pytest.warns(RsganWarning, match=r"far\.tif, .*touching\.tif"):
        matches, _ = opened(tmp_path / "s", tmp_path / "t")
    found = {pair.name: pair.grid.box.shape for pair in matches.pairs}
    assert found == {"scene + east": (200, 100), "scene + west": (200, 100)}
    with pytest.raises(InputError, match=r"do not overlap.*far\.tif, around 636000"):
        opened(tmp_path / "s" / "far.tif", tmp_path / "t")


def test_dates_of_one_place_pair_by_name_and_share_their_validation_ground(tmp_path):
    for folder in ("s", "t"):
        (tmp_path / folder).mkdir()
        for name in ("2019", "2020"):
            coordinates(tmp_path / folder / f"{name}.tif", Grid(200, 200, **placed(0, 0)))
        mercator = Grid(220, 220, "EPSG:3857", Affine(13, 0, -8237100, 0, -13, 4960300))
        coordinates(tmp_path / folder / "2021.tif", mercator)
    matches, reader = opened(tmp_path / "s", tmp_path / "t")
    assert [pair.name for pair in matches.pairs] == ["2019", "2020", "2021"]
    parts = split(matches, reader)

    def ground(blocks):
        samples = map(reader.read, blocks)
        points = np.hstack([each.source.values[:, each.source.valid] for each in samples])
        return set(zip(*(points // 10).tolist(), strict=True))

    trained, held_out = ground(parts.training), ground(parts.validation)
    assert 0.05 < len(held_out) / len(trained) < 0.25
    assert len(trained & held_out) < 0.02 * len(held_out)  # Cells of 10 m that an edge cuts.


def test_an_area_of_interest_limits_the_ground(tmp_path):
    ring = [[585_500, 4_499_500], [586_900, 4_499_500], [585_500, 4_498_100], [585_500, 4_499_500]]
    polygon = {"type": "Polygon", "coordinates": [ring]}
    in_degrees = rasterio.warp.transform_geom("EPSG:32618", "EPSG:4326", polygon)
    (tmp_path / "area.geojson").write_text(json.dumps(in_degrees))
    files = [write(tmp_path / name, FIELD, **placed(0, 0)) for name in ("s.tif", "t.tif")]
    matches, reader = opened(*files, aoi=tmp_path / "area.geojson")
    parts = split(matches, reader)
    used = sum(reader.read(b).target.valid.sum() for b in (*parts.training, *parts.validation))
    assert used == pytest.approx(140 * 140 / 2, rel=0.02)


@pytest.mark.parametrize("pattern", ["train/{}", "{}/train", "train{}", "{}"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_folders_a_and_b_in_either_direction(tmp_path, pattern, side):
    for letter, size, value in (("A", 32, 10), ("B", 64, 200)):
        (folder := tmp_path / pattern.format(letter)).mkdir(parents=True)
        Image.new("RGB", (size, size), (value,) * 3).save(folder / f"1_{letter}.png")
    matches = match_pairs(spec := PairSpec(tmp_path, source_side=side))
    reader = PairReader(*describe_sides(matches, spec))
    sample = reader.read(blocks_of(matches.pairs, 99)[0])
    values = [set(np.unique(each.values)) for each in (sample.source, sample.target)]
    assert values == ([{10}, {200}] if side == "left" else [{200}, {10}])


def test_pairs_of_other_shapes_or_types_are_refused(tmp_path):
    Image.new("RGB", (40, 40)).save(tmp_path / "a.png")
    Image.new("RGB", (40, 60)).save(tmp_path / "b.png")
    with pytest.raises(InputError, match="same proportions"):
        opened(tmp_path / "a.png", tmp_path / "b.png")
    with pytest.raises(OptionError, match="--source-bands"):
        opened(tmp_path / "a.png", tmp_path / "a.png")
    (tmp_path / "t").mkdir()
    write(tmp_path / "t" / "1.tif", FIELD, **placed(0, 0))
    write(tmp_path / "t" / "2.tif", FIELD.astype("int16"), **placed(0, 100))
    with pytest.raises(InputError, match=r"2 bands of float32.*2 bands of int16"):
        opened(write(tmp_path / "s.tif", FIELD, **placed(0, 0)), tmp_path / "t")


def test_scaling_ignores_nodata_and_strays(tmp_path):
    radar = FIELD * 4 - 12
    radar[:, :60], radar[0, 100, :9] = -9999, 1e30
    source, target = sides(tmp_path, radar, (FIELD * 500 + 3000).astype("uint16"), nodata=-9999)
    assert source.centre == pytest.approx((-12, -12), abs=1)
    assert source.spread == pytest.approx((4, 4), rel=0.2)
    assert (source.dtype, target.dtype) == ("float32", "uint16")
    assert all(500 < low < high < 5500 for low, high in target.limits)


def test_few_values_in_patches_are_classes_and_a_scan_is_a_picture(tmp_path):
    cover = np.array([10, 20, 95], "uint8")[np.digitize(FIELD[:1], (-1, 1))]
    grey = (FIELD[:1] * 30 + 128).astype("uint8")
    source, target = sides(tmp_path, cover, grey, palette={10: (1, 2, 3), 20: (4, 5, 6)})
    assert (source.classes, source.channels, source.palette[20]) == ((10, 20, 95), 3, (4, 5, 6))
    assert not target.classes and not target.is_picture
    assert sides(tmp_path, grey, cover, palette={n: (n, 0, 0) for n in range(256)})[0].is_picture


@given(st.lists(st.integers(-99, 99), min_size=1, max_size=9, unique=True), st.floats(0.01, 1e3))
def test_standardising_and_restoring_gives_the_values_back(values, spread):
    pixels, plain = np.array([[values]]), {"names": ["a"], "dtype": "int16", "centre": [3]}
    classes = Bands(**plain, spread=[1], classes=values)
    assert np.array_equal(classes.restore(classes.standardise(pixels)), pixels)
    measured, pixels = Bands(**plain, spread=[spread]), pixels * spread / 10 + 3
    np.testing.assert_allclose(measured.restore(measured.standardise(pixels)), pixels, atol=1e-2)
