import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import rs_bnglgan
from rs_bnglgan.cartography.kinds import NO_COLOUR, NUMBERS, KindPatch
from rs_bnglgan.geo.box import Box
from rs_bnglgan.inference.held_kinds import HeldKinds
from rs_bnglgan.inference.kind_planes import KindInput

WINDOW, STEPS = Box(-60, -60, 100, 100), st.integers(-1, 1)
PALETTE = rs_bnglgan.load_model("osm2sat").card.palette


def planes(house, offset, box):
    """Of a house beside a street."""
    objects = np.zeros(WINDOW.shape, np.intp)
    objects[:, 85:90] = 1
    objects[house.inside(WINDOW)] = 2
    kinds = np.array([NUMBERS[name] for name in ("ground", "street", "house")], np.uint8)
    keys, colours = np.arange(3, dtype=np.uint64), np.full(3, NO_COLOUR, np.int32)
    held = HeldKinds(WINDOW, KindPatch(objects, kinds, keys, np.zeros(3, complex), colours))
    source = KindInput(held, PALETTE.model_copy(update={"roof_offset": offset}), 0.5)
    return next(source.read_each(box, [0])).source


@given(STEPS, STEPS, st.sampled_from([-34, -33, -32, -31, 0, 28, 29, 30, 31]), st.booleans())
def test_only_roofs_move_and_no_plane_depends_on_the_box(down, across, start, upright):
    house = Box(0, 0, 11, 11).moved(*((start, -5) if upright else (-5, start - 16)))
    box = Box(0, -16, 8, -8)
    expected = planes(house.moved(-down, -across), (0, 0), box)
    assert np.array_equal(planes(house, (down, across), box), expected)
    street = Box(0, 20, 8, 36)
    far = Box(-50, -50, -40, -40)
    assert np.array_equal(planes(far, (down, across), street), planes(far, (0, 0), street))
