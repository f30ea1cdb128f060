"""Styles, several versions from one encoding, their deviation, and previews."""

import io
from dataclasses import replace

import numpy as np
import pytest
from helpers import write
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tiny_models import CLASSES, tiny_model

import rs_bnglgan
from rs_bnglgan.errors import InputError, OptionError
from rs_bnglgan.explanation import sheets as preview
from rs_bnglgan.geo.box import Box
from rs_bnglgan.inference.options import Options
from rs_bnglgan.inference.style import TRIALS, step_towards
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.raster.interface import Patch
from rs_bnglgan.translation.outputs import deviation
from rs_bnglgan.translation.sources import open_scene
from rs_bnglgan.translation.style_files import read_style

GREEN, DRY = (45, 80, 40), (140, 115, 85)


@pytest.fixture(scope="module")
def starter():
    return rs_bnglgan.load_model("map2sat")


def ground(colour, shape=(200, 200)):
    grain = np.random.default_rng(0).normal(0, 12, shape)
    return (np.array(colour)[:, None, None] + grain).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("feathered", [False, True])
def test_versions_are_those_of_the_following_seeds(town_file, feathered):
    model = tiny_model("full")
    geometry = model.card.geometry.model_copy(update={"feathered": feathered})
    model = replace(model, card=model.card.model_copy(update={"geometry": geometry}))
    with open_scene(town_file, model, Options(2**64 - 1, device="torch-cpu")) as scene:
        box = scene.lattice.extent
        versions = scene.painter.versions(box, 2)
        pictures = list(scene.painter.paint_each(box, versions))
    with open_scene(town_file, model, Options(0, device="torch-cpu")) as scene:
        assert np.allclose(scene.paint(box), pictures[1], atol=1e-3)
    assert [version.seed for version in versions] == [2**64 - 1, 0]
    assert not np.allclose(*pictures, atol=0.1)


def test_the_source_is_encoded_once(town_file, monkeypatch):
    with open_scene(town_file, tiny_model(), Options(device="torch-cpu")) as scene:
        box, encode, calls = scene.lattice.extent, scene.runtime.encode, []
        monkeypatch.setattr(scene.runtime, "encode", lambda x: calls.append(x) or encode(x))
        assert len(list(scene.painter.paint_each(box, scene.painter.versions(box, 5)))) == 5
    assert len(calls) == 1


def test_green_and_dry_references_move_the_output_their_way(starter, town_file, tmp_path):
    files = [write(tmp_path / f"{colour[0]}.tif", ground(colour)) for colour in (GREEN, DRY)]
    with open_scene(town_file, starter, Options()) as scene:
        box, target = scene.lattice.extent, starter.card.target
        styles = read_style(files[0], starter), None, read_style(files[1], starter)
        codes = [scene.painter.scene_codes(box, style) for style in styles]
        green, plain, dry = (
            target.restore(scene.painter.paint(box, each)).mean(axis=(1, 2)) for each in codes
        )
    assert green[1] - green[0] > plain[1] - plain[0] > dry[1] - dry[0]
    assert dry.mean() > plain.mean() + 5


def test_the_step_closes_a_small_gap_and_limits_a_large_one():
    slopes = np.random.default_rng(0).normal(0, 0.1, (16, 3))
    gap = np.array([0.2, -0.1, 0.05])
    assert np.allclose(step_towards(gap, TRIALS @ slopes) @ slopes, gap, atol=1e-3)
    far = step_towards(100 * gap, TRIALS @ slopes)
    assert np.linalg.norm(far) <= 4.001 and far @ slopes @ gap > 0
    assert not step_towards(gap, 0 * TRIALS @ slopes).any()


def test_nodata_in_a_reference_does_not_count(starter, tmp_path):
    pixels, valid = ground(DRY, (300, 900)), np.zeros((300, 900), bool)
    pixels[:, 100:240, 600:760], valid[100:240, 600:760] = ground(GREEN, (140, 160)), True
    masked = read_style(write(tmp_path / "masked.tif", pixels, mask=valid), starter)
    tiny = read_style(write(tmp_path / "tiny.tif", ground(GREEN, (20, 9))), starter)
    assert np.allclose(masked.colour, tiny.colour, atol=0.1)
    with pytest.raises(InputError, match="no valid pixel"):
        read_style(write(tmp_path / "empty.tif", pixels, mask=valid & False), starter)


def test_tags_give_both_codes_for_the_same_model_only(starter, tmp_path):
    tags = {"RSGAN_MODEL_SHA256": starter.sha256, "RSGAN_CODE_T": "1,2,3,4,5,6,7,8"}
    with pytest.raises(InputError, match="RSGAN_CODE_S"):
        read_style(write(tmp_path / "a.tif", ground(DRY), tags=tags), starter)
    earlier = write(tmp_path / "a.tif", ground(DRY), tags=tags | {"RSGAN_CODE_S": "0," * 7 + "-1"})
    style = read_style(earlier, starter)
    assert style.z_t[7] == 8 and style.z_s[7] == -1 and style.colour is None
    assert read_style(earlier, replace(starter, sha256="another")).z_s is None
    with pytest.raises(OptionError, match="without NPIL"):
        read_style(earlier, rs_bnglgan.load_model("sat2map"))


def test_deviation_is_numpy_s(starter):
    versions = np.random.default_rng(0).standard_normal((6, 3, 5, 7), np.float32)
    target = starter.card.target
    variance = target.restore(versions).clip(0, 255).var(axis=0, ddof=1)
    assert np.allclose(deviation(target, versions)[0], np.sqrt(variance.mean(axis=0)))
    heights = Bands(names=tuple("abc"), dtype="float32", centre=(9000,) * 3, spread=(0.5, 1, 2))
    expected = heights.restore(versions).astype(float).std(axis=0, ddof=1)
    assert np.allclose(deviation(heights, versions), expected, rtol=1e-4)


def test_classes_deviate_by_their_disagreement():
    chosen = np.array([[0, 0, 2], [0, 1, 1], [0, 1, 0], [0, 1, 1]])
    logits = np.eye(3, dtype=np.float32)[chosen].transpose(0, 2, 1)[:, :, None]
    assert deviation(CLASSES, logits).tolist() == [[[0, 0.25, 0.5]]]


@given(st.integers(1, 150), st.integers(1, 150), st.integers(4, 40), st.integers(7, 60))
def test_a_thumbnail_does_not_depend_on_its_parts(starter, height, width, size, part):
    pixels, whole = ground(GREEN, (height + 3, width + 5)), Box(3, 5, height + 3, width + 5)

    def read(box):
        return Patch(
            pixels[:, box.top : box.bottom, box.left : box.right], np.ones(box.shape, bool)
        )

    pictures = [preview.thumbnail(read, whole, starter.card.target, size, n) for n in (part, 999)]
    assert np.array_equal(*pictures) and max(pictures[0].shape[:2]) == min(size, max(whole.shape))


def test_a_preview_holds_its_pictures_in_order():
    pictures = {name: np.full((30, 250, 3), n, np.uint8) for n, name in enumerate("ABC", 1)}
    row = np.asarray(Image.open(io.BytesIO(preview.side_by_side(pictures))))[40, :, 0]
    assert row[row < 255].tolist() == [1] * 250 + [2] * 250 + [3] * 250
