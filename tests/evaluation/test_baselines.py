"""The scores of what needs no model, and the sentence that compares a model with them."""

import numpy as np
import pytest
import torch
from helpers import texture, write
from tiny_models import CLASSES, tiny_model

import rs_bnglgan
from rs_bnglgan.evaluation import backbones, evaluator
from rs_bnglgan.evaluation.baselines import verdict
from rs_bnglgan.evaluation.metrics import Score
from rs_bnglgan.models.bands import Bands

pytestmark = pytest.mark.filterwarnings("ignore:FID, KID and FD-DINO compare whole sets")
BAND = Bands(names=("band 1",), dtype="float32", centre=(0,), spread=(50,))
LOOSE = {"crs": None, "transform": None}


def test_each_baseline_has_the_error_that_it_should(tmp_path):
    values = 50 * texture(0, 1, 64, 128).astype(np.float32)
    real = 3 * values + 7
    source, target = write(tmp_path / "s.tif", values), write(tmp_path / "t.tif", real)
    model, out = tiny_model(source=BAND, target=BAND, pixel_size=None), tmp_path / "out"
    result = rs_bnglgan.evaluate(
        model, source=source, target=target, tile=64, device="torch-cpu", out=out
    )
    error = result.scores["error"]
    assert error.linear == pytest.approx(0, abs=1e-3)
    assert error.mean == pytest.approx(np.abs(real - real.mean()).mean(), rel=1e-4)
    assert error.real == pytest.approx(np.abs(real[..., :64] - real[..., 64:]).mean(), rel=1e-4)
    assert result.scores["diversity"].mean is None
    assert "does not beat the linear fit on any score" in result.verdict
    page = (out / "report.html").read_text("utf-8")
    assert all(words in page for words in (result.verdict, "Linear fit", f"{error.mean:.2f}"))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_baselines_learn_from_the_training_pairs_alone(tmp_path):
    values = 50 * texture(0, 1, 64, 64).astype(np.float32)
    for name, added in {"trainA": 0, "trainB": 0, "valA": 0, "valB": 20}.items():
        (tmp_path / name).mkdir()
        write(tmp_path / name / "a.tif", values + added, **LOOSE)
    model = tiny_model(source=BAND, target=BAND)
    result = rs_bnglgan.evaluate(
        model, data=tmp_path, source_side="left", metrics="error", device="torch-cpu"
    )
    assert result.scores["error"].linear == pytest.approx(20, abs=1e-3)
    assert result.scores["error"].real is None


def test_classes_get_the_commonest_and_a_linear_classifier(tmp_path):
    values = np.where(texture(0, 1, 64, 64) > 0.5, 80, -20).astype(np.float32)
    real = np.where(values > 0, 9, 5).astype(np.uint8)
    files = {"source": write(tmp_path / "s.tif", values), "target": write(tmp_path / "t.tif", real)}
    model = tiny_model(source=BAND, target=CLASSES, pixel_size=None)
    score = rs_bnglgan.evaluate(model, device="torch-cpu", **files).scores["pixel-accuracy"]
    assert (score.mean, score.linear) == pytest.approx((np.mean(real == 5), 1))


def test_sets_are_halved_alike_for_real_and_generated(town_file, monkeypatch):
    network = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(3), torch.nn.Flatten())
    monkeypatch.setattr(backbones, "_timm_network", lambda *_, **__: network)
    monkeypatch.setattr(evaluator, "fetch_weights", lambda _: None)
    result = rs_bnglgan.evaluate(generated=town_file, real=town_file, tile=64, metrics="fid")
    fid = result.scores["fid"]
    assert fid.value == pytest.approx(0, abs=1e-6) and fid.mean > 0.01 and fid.linear is None
    assert fid.halved == fid.real > 0.01
    assert result.verdict.endswith("it does not beat real against real on FID.")


def test_the_verdict_knows_which_way_is_better_and_counts_no_tie():
    figures = {"fid": (50, 300, 200), "psnr": (15, 14, 16), "ssim": (0.5, 0.2, 0.49999)}
    scores = {
        name: Score(value=value, mean=mean, linear=linear, tiles=1, size="", method="")
        for name, (value, mean, linear) in figures.items()
    }
    assert verdict("It", scores) == (
        "It beats the mean picture on every score; "
        "it beats the linear fit on FID, but not on PSNR or SSIM."
    )
