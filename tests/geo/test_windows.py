"""Properties of window arithmetic, noise, resampling, scaling and gap filling."""

import numpy as np
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from rs_bnglgan.geo.box import Box, mirrored
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.geo.lattice import Lattice
from rs_bnglgan.inference.codes import texture_noise
from rs_bnglgan.raster.bands import to_bytes
from rs_bnglgan.raster.interface import fill_gaps

places, sizes, seeds = st.integers(-(10**7), 10**7), st.integers(1, 60), st.integers(0, 2**64 - 1)
boxes = st.builds(lambda t, x, h, w: Box(t, x, t + h, x + w), places, places, sizes, sizes)
scales = st.sampled_from([0.11, 0.33, 0.67, 1.0, 1.7, 4.4])


@given(boxes, sizes, sizes)
def test_chips_cover_a_box_once(box, height, width):
    covered = np.zeros(box.shape, int)
    for chip in box.chips(height, width):
        assert chip.clipped(box) == chip
        covered[chip.inside(box)] += 1
    assert (covered == 1).all()


@given(boxes, sizes)
def test_snapping_grows_a_box_least(box, step):
    snapped = box.snapped(step)
    assert box.clipped(snapped) == box
    assert all(
        edge % step == 0 and abs(edge - old) < step for edge, old in zip(snapped, box, strict=True)
    )


@given(boxes, st.integers(1, 5), sizes)
def test_samples_lie_inside(box, count, size):
    samples = list(box.samples(count, size))
    assert 1 <= len(samples) <= count**2
    assert all(min(each.shape) > 0 and each.clipped(box) == each for each in samples)


@given(places, sizes, st.integers(0, 200))
def test_mirroring_is_symmetric_padding(low, size, pad):
    expected = np.pad(np.arange(low, low + size), pad, mode="symmetric")
    assert (mirrored(low - pad, low + size + pad, low, low + size) == expected).all()


@given(seeds, places, places, st.integers(0, 5), st.integers(0, 5))
def test_noise_belongs_to_the_place(seed, top, left, down, across):
    whole = texture_noise(seed, top, left, 8, 8, 21)
    part = texture_noise(seed, top + down, left + across, 3, 3, 21)
    assert (part == whole[:, down : down + 3, across : across + 3]).all()


def test_noise_is_white_and_differs_by_seed():
    noise = texture_noise(0, -40, -40, 80, 80, 64).astype(float)
    assert abs(noise.mean() - 127.5) < 0.5 and abs(noise.std() - 73.9) < 0.5
    others = [np.roll(noise, shift, axis) for axis in range(3) for shift in (1, 8)]
    for other in [*others, noise.swapaxes(1, 2), texture_noise(1, -40, -40, 80, 80, 64)]:
        assert abs(np.corrcoef(noise.ravel(), other.ravel())[0, 1]) < 0.02


@given(scales, scales, places, places)
def test_resampling_there_and_back_keeps_every_pixel_in_place(down, across, x, y):
    lattice = Lattice(Grid(200, 200, transform=Affine(2, 0, x, 0, -2, y + 0.5)), (down, across))
    coordinates = np.indices((200, 200), np.float32)
    box = Box(90, 80, 110, 120)
    back = lattice.onto_raster(box)
    there = lattice.onto_lattice(back.needs)
    result = back(there(coordinates[:, *there.needs.inside(lattice.grid.box)]))
    assert np.abs(result - coordinates[:, *box.inside(lattice.grid.box)]).max() < 0.05


@given(st.sampled_from([10, 12, 14, 16]))
def test_widened_bytes_come_back_exactly(bits):
    values, white = np.arange(256), 2**bits - 1
    for widened in (values << (bits - 8), np.rint(values * white / 255)):
        assert (to_bytes(widened.astype(np.uint16), white) == values).all()


@given(seeds, st.integers(1, 6), st.floats(0, 1))
def test_filling_keeps_valid_pixels_ignores_the_rest_and_is_local(seed, reach, share):
    random = np.random.default_rng(seed)
    valid = (random.random((12, 12)) < share).repeat(4, 0).repeat(4, 1)[1:, 2:]
    values, junk = random.integers(1, 256, (2, 2, *valid.shape), np.uint8)
    neutral = np.zeros(2, np.uint8)
    filled = fill_gaps(values, valid, reach, neutral)
    assert (filled[:, valid] == values[:, valid]).all()
    assert (fill_gaps(np.where(valid, values, junk), valid, reach, neutral) == filled).all()
    whole, box = Box(0, 0, *valid.shape), Box(18, 20, 26, 30)
    around = box.grown(2 * reach)
    part = fill_gaps(values[:, *around.inside(whole)], valid[around.inside(whole)], reach, neutral)
    assert (part[:, *box.inside(around)] == filled[:, *box.inside(whole)]).all()
