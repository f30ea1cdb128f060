"""The arithmetic of ``--into``: light, turns, tiles and the blend."""

import numpy as np
import pytest
import shapely
from helpers import texture
from hypothesis import given
from hypothesis import strategies as st

from rs_bnglgan.cartography.kinds import NUMBERS, KindPatch
from rs_bnglgan.geo.box import Box
from rs_bnglgan.raster.interface import Patch
from rs_bnglgan.translation.editing.filters import Cells, Places, blurred, without_pattern
from rs_bnglgan.translation.editing.lighting import Exposure, Turn, TurnedKinds, shadow_direction
from rs_bnglgan.translation.editing.matching import SiteTile
from rs_bnglgan.translation.editing.open_ground import OpenGround
from rs_bnglgan.translation.editing.seam import blend_of
from rs_bnglgan.translation.editing.sites import BLEND, Site, tiles_of

turns = st.builds(Turn, st.booleans(), st.booleans(), st.booleans())
boxes = st.builds(
    lambda top, left, height, width: Box(top, left, top + height, left + width),
    *[st.integers(0, 50)] * 2,
    *[st.integers(1, 40)] * 2,
)
WHOLE = Box(0, 0, 96, 96)


def orchard():
    """Trees whose shadows fall up the picture, beside a white roof."""
    rows, columns = np.mgrid[:192, :192] % 24
    picture = np.empty((3, 192, 192), np.float32)
    picture[:] = np.array([90, 130, 70])[:, None, None]
    for row, colour in (7, (14, 27, 30)), (11, (30, 55, 40)), (15, (55, 85, 50)):
        picture[:, np.hypot(rows - row, columns - 12) < 6] = np.array(colour)[:, None]
    picture[:, :48, :72] = 240
    return picture


def whole_patch(values):
    return Patch(values, np.ones(values.shape[1:], bool))


def tile_of(inside, levels=None):
    kinds, known = np.full(WHOLE.shape, NUMBERS["farmland"], np.uint8), ~inside
    return SiteTile(WHOLE, Places.of(WHOLE), levels, levels, inside, known, known, kinds)


def test_haze_is_found_from_shadows_and_roofs():
    haze = np.array([70, 60, 55], np.float32)[:, None, None]
    exposure = Exposure.of_photo([whole_patch(16 * (0.7 * orchard() + haze))], 16 * 255)
    assert np.allclose(exposure.gain / 16, 0.7, atol=0.03)
    assert np.allclose(exposure.offset / 16, haze, atol=3)


@given(turns)
def test_a_turn_brings_the_photos_shadows_to_the_models(turn):
    shadows = shadow_direction([whole_patch(turn.pixels(orchard()))])
    assert Turn.between(shadows, -1j).vector(shadows / abs(shadows)).imag < -0.9
    assert Turn.between(0j, -1j) == Turn()


@given(turns, boxes)
def test_turned_kinds_keep_their_places_and_directions(turn, box):
    numbers, heading = np.arange(WHOLE.area).reshape(WHOLE.shape), 3 + 1j

    class Numbered:
        def read(self, box):
            return KindPatch(numbers[box.inside(WHOLE)], None, None, np.array([heading**2]), None)

    patch = TurnedKinds(Numbered(), turn).read(turn.box(box))
    assert (turn.undone.pixels(patch.objects) == numbers[box.inside(WHOLE)]).all()
    assert patch.directions[0] == pytest.approx(turn.vector(heading) ** 2)


@given(st.lists(boxes, min_size=1, max_size=3), st.integers(8, 60))
def test_tiles_cover_a_site_once_and_its_blend_is_narrow(parts, side):
    outline = shapely.union_all([shapely.box(b.left, b.top, b.right, b.bottom) for b in parts])
    site, counts = Site(outline, None, WHOLE), np.zeros(WHOLE.shape, int)
    near = site.within(BLEND)
    for tile in tiles_of(near, side):
        counts[tile.inside(WHOLE)] += 1
        assert max(tile.shape) <= side
    assert counts.max() == 1 and counts[near.mask(WHOLE)].all()
    assert near.mask(WHOLE)[blend_of(tile_of(site.within(0).mask(WHOLE)))].all()


def test_a_blur_is_the_plain_convolution():
    planes, bell = texture(0, 1, 70, 150, 1), np.exp(-0.5 * np.square(np.arange(-6, 7) / 2))
    expected = planes
    for axis in 1, 2:
        expected = np.apply_along_axis(np.convolve, axis, expected, bell / bell.sum(), "same")
    assert np.allclose(blurred(planes, 2), expected, atol=1e-5)


def test_a_repeating_pattern_goes_and_a_straight_edge_stays():
    edge = np.zeros((1, 32, 32), np.float32)
    edge[:, :, 16:] = 100
    checks = np.indices((32, 32)).sum(axis=0).astype(np.float32) % 2 * 8 - 4
    assert np.abs(without_pattern(edge, 4) - edge).max() < 2
    assert np.abs(without_pattern(checks[None], 4)).max() < 1


def test_a_field_spread_from_two_sides_meets_each():
    cells, sums = Cells(Box(0, 0, 160, 320)), np.zeros((2, 10, 20), np.float32)
    sums[0, :, 0], sums[1, :, [0, -1]] = 10, 1
    values, weights = cells.spread(sums)
    row = (values / weights)[5]
    assert row[0] > 9.9 and row[-1] < 0.1 and (np.diff(row) < 0).all()


@pytest.mark.parametrize("slope", [0.3, -2])
def test_furrows_run_on_through_a_site(slope):
    rows, columns = np.mgrid[:96, :96]
    field = np.float32(100 + 5 * np.sin((rows - slope * columns) / np.hypot(1, slope) / 1.5))
    inside, levels = np.zeros(WHOLE.shape, bool), np.full((3, 96, 96), 60, np.float32)
    inside[28:68, 28:68] = True
    kinds = np.array([NUMBERS["farmland"]], np.uint8)
    patch = KindPatch(np.zeros(WHOLE.shape, np.intp), kinds, np.zeros(1, np.uint64), None, None)
    real = Patch(np.stack([field * ~inside] * 3), ~inside)
    OpenGround().apply(levels, tile_of(inside), WHOLE, real, patch)
    assert np.corrcoef(levels[0, inside], field[inside])[0, 1] > 0.8
    assert abs(levels[:, inside].mean() - 100) < 1
