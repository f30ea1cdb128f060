"""Thumbnails, and previews of them side by side."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import rs_bnglgan
from rs_bnglgan.explanation import sheets
from rs_bnglgan.geo.box import Box
from rs_bnglgan.raster.interface import Patch


@pytest.fixture(scope="module")
def starter():
    return rs_bnglgan.load_model("map2sat")


@given(st.integers(1, 150), st.integers(1, 150), st.integers(4, 40), st.integers(7, 60))
def test_a_thumbnail_does_not_depend_on_its_parts(starter, height, width, size, part):
    pixels = np.random.default_rng(0).integers(0, 256, (3, height + 3, width + 5), np.uint8)
    whole = Box(3, 5, height + 3, width + 5)

    def read(box):
        return Patch(
            pixels[:, box.top : box.bottom, box.left : box.right], np.ones(box.shape, bool)
        )

    pictures = [sheets.thumbnail(read, whole, starter.card.target, size, n) for n in (part, 999)]
    assert np.array_equal(*pictures) and max(pictures[0].shape[:2]) == min(size, max(whole.shape))


def test_a_preview_holds_its_pictures_in_order():
    pictures = {name: np.full((30, 250, 3), n, np.uint8) for n, name in enumerate("ABC", 1)}
    row = np.asarray(Image.open(io.BytesIO(sheets.side_by_side(pictures))))[40, :, 0]
    assert row[row < 255].tolist() == [1] * 250 + [2] * 250 + [3] * 250
