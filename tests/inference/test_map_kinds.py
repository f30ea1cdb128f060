import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rs_bnglgan.cartography.kinds import KINDS
from rs_bnglgan.cartography.map_classes import COVERS, PLANES, ROADS
from rs_bnglgan.geo.box import Box
from rs_bnglgan.inference.map_kinds import pixel_codes
from rs_bnglgan.inference.map_objects import BOUND, CODES, MARGIN, find_objects

WHOLE = Box(0, 0, 400, 400)


def per_pixel(patch, where=np.s_[:, :]):
    return [column[patch.objects[where]] for column in patch[1:]]


def names(patch, where):
    return {KINDS[kind].name for kind in np.unique(patch.kinds[patch.objects[where]])}


def keys(patch, where):
    return set(patch.keys[patch.objects[where]].ravel())


def found(codes, box=WHOLE):
    window = np.pad(codes, MARGIN, "symmetric")[box.grown(MARGIN).inside(WHOLE.grown(MARGIN))]
    return find_objects(window, box, 1.0)


def plots(*boxes, kind="building"):
    """Outlined rectangles on grass."""
    codes = np.full(WHOLE.shape, CODES["grass"], np.uint8)
    for box in boxes:
        codes[box.inside(WHOLE)] = 0
        codes[box.grown(-1).inside(WHOLE)] = CODES[kind]
    return codes


def test_buildings_are_split_at_their_walls_and_typed_by_size():
    boxes = {
        "shed": Box(10, 10, 15, 16),
        "house": Box(30, 10, 40, 30),
        "building": Box(30, 30, 70, 45),
        "hall": Box(100, 100, 170, 190),
    }
    patch = found(plots(*boxes.values()))
    for name, box in boxes.items():
        assert names(patch, box.inside(WHOLE)) == {name}
        assert (patch.objects == patch.objects[box[:2]]).sum() == box.area
    assert len(set(patch.keys)) == len(patch.keys)
    assert patch.directions[patch.objects[[35, 50], [20, 40]]] == pytest.approx([1, -1])


def test_specks_go():
    codes = plots(Box(10, 10, 14, 14), Box(50, 10, 52, 90), Box(100, 100, 140, 140))
    codes[118:122, 118:122] = plots(Box(0, 0, 4, 4))[:4, :4]
    patch = found(codes)
    assert names(patch, np.s_[:90]) == {"grass"}
    assert len(keys(patch, np.s_[100:140, 100:140])) == 1


@pytest.mark.parametrize("kind", ["building", "farmland"])
def test_an_object_over_the_bound_has_no_false_edge(kind):
    box = Box(20, 20, 60, 30 + 2 * BOUND)
    patch = found(plots(box, kind=kind))
    assert names(patch, box.inside(WHOLE)) == {kind}
    assert len(keys(patch, box.inside(WHOLE))) == 1


@settings(max_examples=40, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    corner=st.tuples(*[st.integers(0, 330)] * 2),
    shape=st.tuples(*[st.integers(1, 70)] * 2),
)
def test_objects_are_the_same_in_any_box(seed, corner, shape):
    random, codes = np.random.default_rng(seed), plots()
    for _ in range(40):
        top, left = random.integers(0, 390, 2)
        height, width = random.choice([3, 5, 9, 30, *range(BOUND + 1, BOUND + 4)], 2)
        codes[top : top + height, left : left + width] = 0
        kind = random.choice(["building", "building", "farmland", "street", "pitch"])
        inset = random.choice([0, 1, 1, 6])
        inner = Box(top, left, top + height, left + width).grown(-inset)
        codes[inner.inside(WHOLE)] = CODES[kind]
    box = Box(*corner, *np.add(corner, shape))
    expected = per_pixel(found(codes), box.inside(WHOLE))
    np.testing.assert_equal(per_pixel(found(codes, box)), expected)


@given(seed=st.integers(0, 1000))
def test_a_cover_is_the_best_of_its_interpolated_scores(seed):
    random, names = np.random.default_rng(seed), ("grass", "wood")
    corners = np.zeros((4, 6, len(COVERS) + len(ROADS)), np.uint8)
    scores = random.integers(1, 256, (2, 4, 6))
    corners[..., list(map(COVERS.index, names))] = scores.transpose(1, 2, 0)
    down, across = (
        (1 - abs((np.arange(4 * side)[:, None] + 0.5) / 4 - np.arange(side + 1))).clip(0)
        for side in (3, 5)
    )
    lead = down @ (scores[0] - scores[1]) @ across.T
    codes = pixel_codes(corners, np.zeros((3, 5, 16 * len(PLANES)), np.uint8))
    assert (codes[lead > 0] == CODES["grass"]).all() and (codes[lead < 0] == CODES["wood"]).all()
