import warnings
from unittest.mock import patch

import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import EXAMPLE, ROOT, largest_difference, read, write
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

import rs_bnglgan
from rs_bnglgan.cartography.style import GROUND, STYLE, channels
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.geo.lattice import Lattice
from rs_bnglgan.inference import map_reader
from rs_bnglgan.inference.input_check import needs_repainting, take_sample
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.raster.interface import Patch

DATA = ROOT.parent / "shared" / "data"
MAP2SAT, SAT2MAP = (rs_bnglgan.load_model(name).card for name in ("map2sat", "sat2map"))
WATER, PARK, BUILDING = np.s_[8:56, 20:236], np.s_[170:245, 10:100], np.s_[180:230, 150:230]

pytestmark = pytest.mark.filterwarnings("error::rs_bnglgan.errors.RsganWarning")


class Held:
    may_be_measured = False

    def __init__(self, values, valid=None):
        self.values, self.masked = values, valid is not None
        self.valid = np.ones(values.shape[1:], bool) if valid is None else valid
        self.box = Box(0, 0, *values.shape[1:])

    def read(self, box):
        return Patch(self.values[:, *box.inside(self.box)], self.valid[box.inside(self.box)])


def foreign_map(*, lettered=True):
    """A river, a street, a park and a building in OpenStreetMap's colours."""
    image = Image.new("RGB", (256, 256), "#e0dfdf")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(14)
    draw.rectangle((0, 0, 256, 70), "#aad3df")
    draw.rectangle((0, 160, 110, 256), "#c8facc")
    draw.rectangle((140, 170, 240, 240), "#d9d0c9", "#b9a99c")
    draw.rectangle((-2, 110, 258, 121), "#ffffff", "#bbbbbb")
    if lettered:
        draw.text((80, 24), "Old River", "#4d80b3", font)
        draw.text((60, 107), "Station Street", "#222222", font)
        draw.text((18, 200), "Mill Park", "#0c8416", font)
        draw.text((162, 196), "Museum", "#734a08", font)
    return np.asarray(image).transpose(2, 0, 1).copy()


def feed_of(values, scale=1.0):
    lattice = Lattice(Grid(*values.shape[1:]), (scale, scale))
    return map_reader.RepaintedInput(Held(values), lattice, MAP2SAT.source)


def judged(values, card=MAP2SAT, valid=None):
    source = Held(values, valid)
    return needs_repainting(take_sample(source, source.box, search=True), card)


def filled(colour):
    return np.tile(np.array(channels(colour), np.uint8)[:, None, None], (1, 80, 80))


def photo():
    return np.random.default_rng(0).integers(20, 130, (3, 80, 80), np.uint8)


def test_lettering_goes_and_areas_take_the_training_colours():
    picture = MAP2SAT.source.restore(feed_of(foreign_map()).read(Box(0, 0, 256, 256)))
    places = {"water": WATER, "park": PARK, "building": BUILDING, "street": np.s_[114:118, 20:236]}
    for kind, place in places.items():
        colour = np.array(channels(STYLE[kind].coats[-1].colour))[:, None, None]
        errors = np.abs(picture[:, *place] - colour).max(axis=0)
        assert np.median(errors) < 2 and (errors > 12).mean() < 0.02, kind


@settings(max_examples=10)
@given(
    top=st.integers(-40, 200),
    left=st.integers(-40, 200),
    shape=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    scale=st.sampled_from([1.0, 1.7]),
)
def test_any_box_has_the_same_pixels(top, left, shape, scale):
    feed, whole = feed_of(foreign_map(), scale), Box(-40, -40, 270, 270)
    box = Box(top, left, top + shape[0], left + shape[1])
    np.testing.assert_allclose(feed.read(box), feed.read(whole)[:, *box.inside(whole)], atol=1e-3)


@settings(max_examples=10)
@given(st.lists(st.tuples(*[st.sampled_from([0, 30, 50, 60, 75])] * 2), min_size=2, max_size=5))
def test_kept_edges_change_no_pixel(corners):
    whole = Box(0, 0, 150, 150)
    expected = feed_of(foreign_map()).read(whole)
    with patch.object(map_reader, "_REPAINTED_EDGE", 25):
        feed = feed_of(foreign_map())
        for top, left in corners:
            box = Box(top, left, top + 75, left + 75)
            assert np.array_equal(feed.read(box), expected[:, *box.inside(whole)])


def test_what_neighbours_share_is_repainted_once():
    computed = []

    def compute(chip):
        computed.append(chip.area)
        return np.zeros((1, *chip.shape), np.uint8)

    cache = map_reader.EdgeCache(compute, 1, 32)
    for chip in Box(0, 0, 128, 128).chips(64, 64):
        cache.read(chip.grown(16))
    assert sum(computed) == 160**2


@pytest.mark.parametrize("model", ["map2sat", "osm2sat"])
def test_a_translation_has_roofs_water_and_no_seams(run, tmp_path, model):
    transform = Affine(1.3, 0, 585000, 0, -1.3, 4500000)
    source = write(tmp_path / "osm.tif", foreign_map(), transform=transform)
    picture, _ = run(source, model=model)
    assert largest_difference(picture, run(source, model=model, chip=200)[0]) <= 1
    red, green, _ = picture[:, *PARK].mean(axis=(1, 2))
    assert picture[:, *BUILDING].mean() > picture[:, *WATER].mean() + 20
    assert picture[:, *WATER].std(axis=(1, 2)).max() < 8
    assert green > red


def test_a_lazy_array_is_repainted_as_a_whole_one_is():
    dask = pytest.importorskip("dask.array")
    pixels = np.tile(foreign_map()[:, :128], (1, 1, 3))
    lazy = rs_bnglgan.translate_array(dask.from_array(pixels, (3, 128, 256)), chip=256)
    assert largest_difference(lazy.compute(), rs_bnglgan.translate_array(pixels)) <= 1


@pytest.mark.parametrize("colour", ["#aad3df", "#add19e", "#c8d7ab", "#f2efe9", "#e0dfdf"])
def test_one_foreign_fill_is_repainted(colour):
    assert judged(filled(colour))


def test_the_training_style_passes(town):
    fills = [filled(GROUND), *(filled(STYLE[kind].coats[-1].colour) for kind in ("water", "park"))]
    assert not any(map(judged, [town, read(EXAMPLE)[0], *fills]))


def test_rough_jpeg_is_still_a_map(tmp_path):
    Image.fromarray(foreign_map().transpose(1, 2, 0)).save(tmp_path / "map.jpg", quality=40)
    assert judged(np.asarray(Image.open(tmp_path / "map.jpg")).transpose(2, 0, 1))


@pytest.mark.parametrize("foreign", [False, True])
def test_only_valid_pixels_count_even_where_no_probe_falls(foreign):
    shown, hidden = (filled(GROUND), filled("#aad3df"))[:: -1 if foreign else 1]
    values, valid = np.tile(hidden, (1, 25, 25)), np.zeros((2000, 2000), bool)
    values[:, :80, :80], valid[:80, :80] = shown, True
    assert judged(values, valid=valid) == foreign


def test_a_black_collar_does_not_hide_a_map():
    assert judged(np.pad(foreign_map(), ((0, 0), (200, 200), (200, 200))))


def test_a_photo_is_not_repainted_and_warns(run, tmp_path):
    with pytest.warns(rs_bnglgan.RsganWarning, match="light street map.*rsgan train"):
        run(write(tmp_path / "photo.tif", photo()))
    with warnings.catch_warnings(action="ignore"):
        assert not judged(photo())


def test_a_map_given_to_sat2map_warns(town):
    assert not judged(photo(), SAT2MAP)
    for picture in (town, foreign_map()):
        with pytest.warns(rs_bnglgan.RsganWarning, match="not what sat2map knows"):
            assert not judged(picture, SAT2MAP)


@pytest.mark.parametrize(
    ("centre", "spread", "limits", "usual", "strange"),
    [
        (-11, 3, (-35, 8), [(-14, -8), (-26, -22)], (0.02, 0.3)),  # Power for decibels.
        (0.1, 0.08, (0, 3), [(0.02, 0.3), (0.001, 0.004)], (-14, -8)),
        (1500, 700, (0, 9000), [(800, 2500), (90, 130)], (0.05, 0.3)),  # Unscaled reflectance.
    ],
)
def test_other_units_warn_and_open_water_does_not(centre, spread, limits, usual, strange):
    bands = Bands(names=("a",), dtype="float32", centre=[centre], spread=[spread], limits=[limits])
    card, random = SAT2MAP.model_copy(update={"source": bands}), np.random.default_rng(0)
    for span in usual:
        assert not judged(random.uniform(*span, (1, 50, 50)), card)
    with pytest.warns(rs_bnglgan.RsganWarning, match="units"):
        judged(random.uniform(*strange, (1, 50, 50)), card)


@pytest.mark.skipif(not DATA.exists(), reason="needs the shared data")
def test_real_maps_are_told_apart():
    for path in sorted((DATA / "maps" / "val").iterdir())[::5]:
        assert not judged(np.asarray(Image.open(path))[:, 600:].transpose(2, 0, 1)), path.name
    for path in (DATA / "osm").glob("*.tif"):
        with rasterio.open(path) as dataset:
            assert judged(dataset.read((1, 2, 3)))
