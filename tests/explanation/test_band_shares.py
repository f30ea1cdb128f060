"""How much each source band counted, and the colour bar."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import texture, write
from PIL import Image
from tiny_models import CLASSES, tiny_model

import rs_bnglgan
from rs_bnglgan.explanation.band_shares import listed
from rs_bnglgan.models.archive import WEIGHTS
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.models.weights import load_networks, pack_weights

pytestmark = pytest.mark.filterwarnings("ignore:.*Nothing in the")
SOURCE = Bands(names=tuple("abcd"), dtype="float32", centre=(0, 0, 0, 5), spread=(1, 1, 1, 100))
PIXELS = SOURCE.restore(texture(0, 4, 64, 80).astype(np.float32))


def options(gains, **changes):
    """A model that sees only the sum of the standardised bands, each times its gain."""
    model = tiny_model(source=SOURCE, judged=False, **changes)
    networks = load_networks(model)
    weight = networks.generator.encoder[0][0].weight
    weight.data = weight.data[:, :1] * torch.tensor(gains)[:, None, None]
    model = replace(model, members={WEIGHTS: pack_weights(networks, None)})
    return {"model": model, "device": "torch-cpu"}


@pytest.mark.parametrize("changes", [{}, {"target": CLASSES}])
def test_shares_follow_the_use_of_a_band_and_not_its_unit(tmp_path, changes):
    source, chosen = write(tmp_path / "in.tif", PIXELS), options([3.0, 0, 1, 1], **changes)
    shares = rs_bnglgan.explain(source, tmp_path / "cam.tif", **chosen).band_shares
    assert shares["b"] == 0
    assert shares == pytest.approx({"a": 0.6, "b": 0, "c": 0.2, "d": 0.2}, abs=0.1)


def test_a_folder_has_the_mean_of_its_scenes_even_when_resumed(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for band in 0, 1:
        pixels = PIXELS.copy()
        pixels[band] = 0
        write(folder / f"{band}.tif", pixels)
    chosen = options([1.0, 1, 0, 0])
    for status in "done", "skipped":
        report = rs_bnglgan.explain(folder, tmp_path / "out", format="png", **chosen)
        assert report.counts[status] == 2
        assert report.band_shares == {"a": 0.5, "b": 0.5, "c": 0, "d": 0}
    assert has_colour_bar(report.sheet)


def test_only_a_preview_with_a_grad_cam_has_a_colour_bar(town_file, tmp_path):
    tiny = {"model": tiny_model(), "device": "torch-cpu", "overwrite": True}
    tiny["preview"] = preview = tmp_path / "look.png"
    result = rs_bnglgan.explain(town_file, tmp_path / "cam.tif", **tiny)
    assert has_colour_bar(preview)
    tagged = rs_bnglgan.info(result.output)["generated"]["band_shares"]
    assert json.loads(tagged) == result.band_shares
    rs_bnglgan.translate(town_file, tmp_path / "sat.tif", **tiny)
    assert not has_colour_bar(preview)


def test_a_long_list_ends_in_the_rest():
    assert listed({"a": 0.1, "b": 0.6, "c": 0.3}, 1) == "b 60%, 2 more 40%"


def has_colour_bar(path):
    """Whether a row runs smoothly from blue to red."""
    rows = np.asarray(Image.open(path)).astype(int)[:, -310:-10]
    warmth = rows[..., 0] - rows[..., 2]
    smooth = np.abs(np.diff(rows, axis=1)).max(axis=(1, 2)) < 5
    return bool((smooth & (warmth[:, 0] < -50) & (warmth[:, -1] > 100)).any())
