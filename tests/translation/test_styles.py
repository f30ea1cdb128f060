"""``--style``, from a photo or from an earlier output."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import RELEASE_030, largest_difference, read, write

import rs_bnglgan
from rs_bnglgan.errors import InputError, OptionError
from rs_bnglgan.translation.style_files import read_style

GREEN, DRY = (45, 80, 40), (140, 115, 85)


@pytest.fixture(scope="module")
def starter():
    return rs_bnglgan.load_model("map2sat")


def ground(colour, shape=(200, 200)):
    grain = np.random.default_rng(0).normal(0, 12, shape)
    return (np.array(colour)[:, None, None] + grain).clip(0, 255).astype(np.uint8)


def test_green_and_dry_references_move_the_output_their_way(starter, town_file, tmp_path, run):
    files = [write(tmp_path / f"{colour[0]}.tif", ground(colour)) for colour in (GREEN, DRY)]
    green, plain, dry = (
        run(town_file, model=starter, style=style)[0].mean(axis=(1, 2))
        for style in (files[0], None, files[1])
    )
    assert green[1] - green[0] > plain[1] - plain[0] > dry[1] - dry[0]
    assert dry.mean() > plain.mean() + 5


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


def test_an_output_of_release_0_3_0_is_a_style(starter, tmp_path, run):
    source, earlier = RELEASE_030 / "map.tif", RELEASE_030 / "sat.tif"
    same = run(source, model=starter, seed=3, style=earlier)[0]
    assert largest_difference(same, read(earlier)[0]) <= 1
    other = rs_bnglgan.translate(source, tmp_path / "a.tif", model=starter, style=earlier).output
    old, new = (rs_bnglgan.info(each)["generated"] for each in (earlier, other))
    assert (old["code_s"], old["code_t"]) == (new["code_s"], new["code_t"])
