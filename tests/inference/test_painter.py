"""Several versions from one encoding, and steering their codes."""

from dataclasses import replace

import numpy as np
import pytest
from tiny_models import tiny_model

from rs_bnglgan.inference.options import Options
from rs_bnglgan.inference.style import TRIALS, step_towards
from rs_bnglgan.translation.sources import open_scene


@pytest.mark.parametrize("feathered", [False, True])
def test_versions_are_those_of_the_following_seeds(town_file, feathered):
    model = tiny_model("full")
    geometry = model.card.geometry.model_copy(update={"feathered": feathered})
    model = replace(model, card=model.card.model_copy(update={"geometry": geometry}))
    with open_scene(town_file, model, Options(2**64 - 1, device="torch-cpu")) as scene:
        box = scene.lattice.extent
        versions = scene.painter.versions(2)
        pictures = list(scene.painter.paint_each(box, versions))
    with open_scene(town_file, model, Options(0, device="torch-cpu")) as scene:
        assert np.allclose(scene.paint(box), pictures[1], atol=1e-3)
    assert [version.seed for version in versions] == [2**64 - 1, 0]
    assert not np.allclose(*pictures, atol=0.1)


def test_the_source_is_encoded_once(town_file, monkeypatch):
    with open_scene(town_file, tiny_model(), Options(device="torch-cpu")) as scene:
        box, encode, calls = scene.lattice.extent, scene.runtime.encode, []
        monkeypatch.setattr(scene.runtime, "encode", lambda x: calls.append(x) or encode(x))
        assert len(list(scene.painter.paint_each(box, scene.painter.versions(5)))) == 5
    assert len(calls) == 1


def test_the_step_closes_a_small_gap_and_limits_a_large_one():
    slopes = np.random.default_rng(0).normal(0, 0.1, (16, 3))
    gap = np.array([0.2, -0.1, 0.05])
    assert np.allclose(step_towards(gap, TRIALS @ slopes) @ slopes, gap, atol=1e-3)
    far = step_towards(100 * gap, TRIALS @ slopes)
    assert np.linalg.norm(far) <= 4.001 and far @ slopes @ gap > 0
    assert not step_towards(gap, 0 * TRIALS @ slopes).any()
