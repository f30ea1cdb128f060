"""The shipped map2sat does its job on the example town."""

from functools import partial

import numpy as np
import pytest
from helpers import EXAMPLE, read, write

import rs_bnglgan
from rs_bnglgan.inference import painter
from rs_bnglgan.models.archive import starter_names

PARK, WATER = (203, 223, 172), (178, 209, 255)


@pytest.fixture
def run(run):
    return partial(run, model="map2sat")


def flat(colour, size):
    return np.tile(np.array(colour, np.uint8)[:, None, None], (1, size, size))


@pytest.mark.parametrize("name", starter_names())
def test_starters_are_small_and_say_where_they_came_from(name):
    model = rs_bnglgan.load_model(name)
    training = model.card.training
    assert model.path.stat().st_size < 15e6
    data, terms = ("Pardubice", "CC BY") if name == "osm2sat" else ("Google", "no open licence")
    assert data in training.data and terms in training.terms
    assert training.command.startswith("rsgan train --preset")


def test_map2sat_is_the_full_method():
    card = rs_bnglgan.load_model("map2sat").card
    assert (card.name, card.variant) == ("map2sat", "full")
    assert card.training.losses["code"] < 0.6


def test_roofs_parks_and_water_look_the_part(run):
    source, pixels = read(EXAMPLE)[0], run(EXAMPLE)[0]
    roofs, ground, park, water = (
        pixels[:, (source == flat(colour, 1)).all(axis=0)]
        for colour in ((243, 240, 233), (232, 229, 222), PARK, WATER)
    )
    assert roofs.mean() > ground.mean() + 25
    assert park.mean(axis=1).argmax() == 1
    assert water.std(axis=1).max() < roofs.std(axis=1).min() / 3


def test_a_plain_park_has_texture_that_does_not_repeat(tmp_path, run):
    grey = run(write(tmp_path / "park.tif", flat(PARK, 768)))[0].mean(axis=0)
    assert grey.std() > 5
    for lag in (128, 144, 256):
        assert abs(np.corrcoef(grey[:, lag:].ravel(), grey[:, :-lag].ravel())[0, 1]) < 0.15


@pytest.mark.parametrize("slot", [0, 1])
def test_each_code_changes_the_picture(town_file, run, monkeypatch, slot):
    codes = np.zeros((2, 8), np.float32)
    monkeypatch.setattr(painter.Painter, "versions", lambda *_: [painter.Version(0, codes.ravel())])
    before = run(town_file)[0].astype(int)
    codes[slot] = np.random.default_rng(0).standard_normal(8)
    assert np.abs(run(town_file)[0] - before).mean() > 4


@pytest.mark.parametrize("colour", [PARK, WATER])
def test_no_rim_forms_along_a_mask(tmp_path, run, colour):
    rows, columns = np.indices((400, 400))
    distance = rows + columns - 400
    whole = run(write(tmp_path / "whole.tif", flat(colour, 400)))[0]
    cut = run(write(tmp_path / "cut.tif", flat(colour, 400) * (distance > 0), nodata=0))[0]
    rim = (distance > 0) & (distance < 12)
    assert abs(cut[:, rim].mean() - whole[:, rim].mean()) < 5
