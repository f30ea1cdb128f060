"""A fill with no nodata tag is invalid, and black that belongs to the picture is not."""

import numpy as np
import pytest
from helpers import read, texture, write
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from rs_bnglgan.geo.box import Box
from rs_bnglgan.inference.preprocessing import reader_for
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.pairs.bands import PICTURE, describe_sides
from rs_bnglgan.pairs.matching import match_pairs
from rs_bnglgan.pairs.reader import PairReader, blocks_of
from rs_bnglgan.pairs.scaling import fit_scaling
from rs_bnglgan.pairs.spec import PairSpec
from rs_bnglgan.progress import silent
from rs_bnglgan.raster.fill import collar
from rs_bnglgan.raster.fill.morphology import flooded
from rs_bnglgan.raster.gdal import open_dataset

SHAPE = 163, 209
OUTLINES = {
    "strip": [(43, 0), (208, 0), (208, 162), (43, 162)],
    "turned": [(40, 0), (208, 30), (170, 162), (0, 130)],
    "barely turned": [(5, 0), (208, 6), (203, 162), (0, 156)],
    "thin margin": [(3, 7), (205, 7), (205, 161), (3, 161)],
    # No edge of the raster sees into the far end of the bay.
    "hooked bay": [
        *[(20, 0), (208, 0), (208, 162), (20, 162), (20, 100), (120, 100), (120, 30)],
        *[(90, 30), (90, 80), (20, 80)],
    ],
}
FIELD = texture(0, 3, *SHAPE)


def inside(outline):
    image = Image.new("1", SHAPE[::-1])
    ImageDraw.Draw(image).polygon(OUTLINES[outline], fill=1)
    return np.array(image)


def mask_of(path, side=PICTURE, **options):
    with open_dataset(path) as dataset:
        reader = reader_for(dataset, side, None, silent, **options)
        valid = reader.read(reader.grid.box).valid
        assert reader.masked or valid.all()
        return valid


def unfitted(values, **changes):
    count = len(values)
    names = tuple(f"band {number + 1}" for number in range(count))
    return Bands(
        names=names, dtype=values.dtype.name, centre=(0,) * count, spread=(1,) * count, **changes
    )


def as_jpeg(path, pixels, quality):
    Image.fromarray(pixels.transpose(1, 2, 0)).save(path, quality=quality)
    return path


@pytest.mark.parametrize("outline", OUTLINES)
@pytest.mark.parametrize("gain", [np.uint8(1), np.uint16(16), np.float32(1 / 255)])
def test_a_black_collar_is_found_to_the_pixel(town, tmp_path, outline, gain):
    valid = inside(outline)
    assert np.array_equal(mask_of(write(tmp_path / "map.tif", town * valid * gain)), valid)


@pytest.mark.parametrize("outline", OUTLINES)
@pytest.mark.parametrize("quality", [75, 95])
def test_its_jpeg_fringe_goes_with_it(town, tmp_path, outline, quality):
    valid = inside(outline)
    found = mask_of(as_jpeg(tmp_path / "map.jpg", town * valid, quality))
    assert not (found & ~valid).any() and (valid & ~found).sum() <= 10


def test_so_does_the_fringe_of_a_collar_that_is_tagged(town, tmp_path):
    valid = inside("turned")
    source = write(tmp_path / "map.tif", town * valid, nodata=0, compress="jpeg", tiled=True)
    assert read(source)[1][~valid].any()
    assert (mask_of(source) != valid).sum() <= 10


def test_a_collar_gives_the_output_of_a_mask(town, tmp_path, run):
    valid = inside("turned")
    expected = run(write(tmp_path / "masked.tif", town, mask=valid), model="map2sat")
    found = run(write(tmp_path / "clipped.tif", town * valid), model="map2sat")
    assert all(map(np.array_equal, found, expected))


@pytest.mark.parametrize("collared", [False, True])
def test_lettering_lines_and_shadows_stay_valid(town, tmp_path, collared):
    valid = inside("strip") | (not collared)
    image = Image.fromarray(town.transpose(1, 2, 0))
    pen = ImageDraw.Draw(image)
    pen.text((70, 10), "HIGH ST", "black", font_size=30, stroke_width=1)
    pen.line([(0, 70), (208, 75)], "black", 3)
    pen.rectangle([(80, 90), (140, 140)], "black")
    pen.rectangle([(195, 100), (208, 118)], "black")
    pixels = np.array(image).transpose(2, 0, 1) * valid
    assert np.array_equal(mask_of(write(tmp_path / "map.tif", pixels)), valid)


@pytest.mark.parametrize("width", [1, 3, 5])
def test_a_maps_frame_stays_valid(town, tmp_path, width):
    framed = np.pad(town, [(0, 0), (width, width), (width, width)])
    assert mask_of(write(tmp_path / "map.tif", framed)).all()
    assert mask_of(as_jpeg(tmp_path / "map.jpg", framed, 90)).all()


def test_a_tile_from_within_a_collar_has_no_valid_pixel(tmp_path):
    zeros = np.zeros((3, *SHAPE), "uint16")
    assert not mask_of(write(tmp_path / "map.tif", zeros.astype("uint8"))).any()
    assert not mask_of(write(tmp_path / "bands.tif", zeros), unfitted(zeros)).any()
    assert mask_of(write(tmp_path / "heights.tif", zeros[:1]), unfitted(zeros[:1])).all()


@pytest.mark.parametrize("objects", [1, 3])
def test_labels_on_black_keep_their_background(town, tmp_path, objects):
    labels = np.zeros_like(town)
    for number in range(objects):
        labels[number, 30:130, 20 + 60 * number : 60 + 60 * number] = 128
    spec = PairSpec.of(
        source=write(tmp_path / "labels.tif", labels), target=write(tmp_path / "photo.tif", town)
    )
    matches = match_pairs(spec)
    side, _ = fit_scaling(blocks_of(matches.pairs, 999), *describe_sides(matches, spec))
    for name, pixels in ("empty", 0 * labels), ("soft", town * inside("strip")):
        assert mask_of(write(tmp_path / f"{name}.tif", pixels), side).all()


def test_a_plan_with_black_buildings_has_no_collar(town, tmp_path):
    built = (np.indices(SHAPE) % 45 < 30).all(axis=0)
    assert mask_of(write(tmp_path / "plan.tif", town * ~built)).all()


def test_deep_water_that_fades_to_black_is_no_collar(tmp_path):
    shore = np.linspace(-40, 160, SHAPE[1]) + 3 * FIELD
    assert mask_of(write(tmp_path / "photo.tif", shore.clip(0).astype(np.uint8))).all()


def test_a_declared_value_replaces_the_search(town, tmp_path):
    source = write(tmp_path / "map.tif", town * inside("strip"))
    assert mask_of(source, nodata=np.nan).all() and not mask_of(source).all()


def test_a_file_that_has_changed_is_searched_again(town, tmp_path):
    for outline in "strip", "turned":
        source = write(tmp_path / "map.tif", town * inside(outline))
        assert np.array_equal(mask_of(source), inside(outline))


@pytest.fixture(scope="module")
def wide():
    """A ring that is wider than several tiles, with a wide hole."""
    rows, columns = np.ogrid[:700, :1300]
    distance = np.hypot((rows - 350) / 350, (columns - 650) / 650)
    valid = (distance > 0.35) & (distance < 1)
    levels, whole = valid * np.uint8(200), Box(0, 0, *valid.shape)
    found = collar.find_collar(
        whole, lambda box: levels[box.inside(whole)], lambda: whole.chips(*[collar.TILE] * 2)
    )
    return valid, whole, found


@given(corner=st.tuples(st.integers(0, 699), st.integers(0, 1299)), side=st.integers(1, 700))
def test_any_window_has_the_mask_of_the_whole(wide, corner, side):
    valid, whole, found = wide
    box = Box(0, 0, side, side).moved(*corner).clipped(whole)
    wrong = found.mask(box) == valid[box.inside(whole)]
    assert np.array_equal(found.mask(box), found.mask(whole)[box.inside(whole)])
    assert wrong.sum() <= 4  # The four single pixels that jut from the hole's outline.


def test_only_a_few_edge_pixels_of_a_clean_raster_are_read():
    boxes = []

    def levels(box):
        boxes.append(box)
        return np.full(box.shape, 200, np.uint8)

    assert collar.find_collar(Box(0, 0, 90_000, 70_000), levels, pytest.fail) is None
    assert sum(box.area for box in boxes) <= 4 * 4096


@settings(max_examples=20)
@given(seed=st.integers(0, 999))
def test_flooding_fills_what_is_joined_side_by_side(seed):
    within = np.random.default_rng(seed).random((20, 30)) < 0.6
    expected = seeds = within & (np.indices(within.shape)[1] == 0)
    for _ in range(within.size):
        padded = np.pad(expected, 1)
        beside = padded[2:, 1:-1] | padded[:-2, 1:-1] | padded[1:-1, 2:] | padded[1:-1, :-2]
        expected = expected | beside & within
    assert np.array_equal(flooded(seeds, within), expected)


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        *(("float32", fill) for fill in (-9999, -999, -3.4028235e38, 9.96921e36, -25_000)),
        *(("int16", fill) for fill in (-9999, -32768, 32767, -28672)),
        ("uint16", 65535),
    ],
)
def test_a_stray_value_is_invalid_wherever_it_is(tmp_path, dtype, fill):
    values, valid = (3000 + 500 * FIELD).astype(dtype), FIELD[0] < 1
    values[:, ~valid] = fill
    assert np.array_equal(mask_of(write(tmp_path / "a.tif", values), unfitted(values)), valid)


def test_a_speck_that_no_sample_meets_is_invalid_to_a_model(tmp_path):
    values = (3000 + 500 * FIELD).astype("uint16")
    values[1, 0, 0] = 65535
    side = unfitted(values).model_copy(update={"centre": (3000,) * 3, "spread": (500,) * 3})
    assert np.flatnonzero(~mask_of(write(tmp_path / "a.tif", values), side)).tolist() == [0]


@pytest.mark.parametrize("bands", [1, 3])
def test_measurements_have_collars_of_zeros(tmp_path, bands):
    valid = inside("turned")
    values = (1000 + 400 * FIELD[:bands]).clip(1).astype("uint16") * valid
    assert np.array_equal(mask_of(write(tmp_path / "a.tif", values), unfitted(values)), valid)


@pytest.mark.parametrize(
    "values",
    [
        np.where(FIELD[:1] > 0.7, 12 + 4 * FIELD[1:2], 0),
        (np.linspace(-50, 300, SHAPE[1]) + 5 * FIELD[:1]).clip(0),
        FIELD > 1,
    ],
    ids=["buildings", "a coast", "masks"],
)
def test_zero_is_often_a_value(tmp_path, values):
    values = values.astype("float32")
    assert mask_of(write(tmp_path / "a.tif", values), unfitted(values)).all()


def test_a_zero_that_is_no_class_of_the_model_is_fill(tmp_path):
    values = np.where(FIELD[:1] > 0, 5, 9).astype("uint8") * inside("strip")
    source = write(tmp_path / "a.tif", values)
    assert np.array_equal(mask_of(source, unfitted(values, classes=(5, 9))), inside("strip"))
    assert mask_of(source, unfitted(values, classes=(0, 5, 9))).all()


@pytest.mark.parametrize(("fill", "declared"), [(-9999, None), (0, None), (-25.5, -25.5)])
def test_fill_never_enters_the_scaling(tmp_path, fill, declared):
    def fitted(name, nodata, tag=None):
        values = np.where(inside("strip"), 3 * FIELD - 15, fill).astype("float32")
        files = [write(tmp_path / f"{name}{n}.tif", values, nodata=tag) for n in (1, 2)]
        spec = PairSpec.of(
            source=files[0], target=files[1], source_nodata=nodata, target_nodata=nodata
        )
        blocks = blocks_of((matches := match_pairs(spec)).pairs, 999)
        sides = fit_scaling(blocks, *describe_sides(matches, spec))
        stored = [Bands.model_validate_json(side.model_dump_json()) for side in sides]
        assert np.array_equal(PairReader(*stored).valid(blocks[0]), inside("strip"))
        return [(side.centre, side.spread, side.limits) for side in sides]

    assert fitted("untagged", declared) == fitted("tagged", None, fill)


def test_black_that_is_drawn_on_is_no_collar(town, tmp_path):
    image = Image.fromarray((town * inside("strip")).transpose(1, 2, 0))
    for row in range(4, 160, 14):
        ImageDraw.Draw(image).text((4, row), "Legend", "white", stroke_width=0.5)
    assert mask_of(write(tmp_path / "map.tif", np.array(image).transpose(2, 0, 1))).all()


def test_black_is_data_in_a_file_that_declares_its_own_collar(town, tmp_path):
    source = write(tmp_path / "map.tif", town * inside("strip"), mask=inside("turned"))
    assert np.array_equal(mask_of(source), inside("turned"))
