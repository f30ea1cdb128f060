"""The default metrics with their real networks, which are 750 MB to download."""

import json
import math
import os

import pytest
from helpers import rsgan

pytestmark = pytest.mark.skipif(
    not os.environ.get("RSGAN_DOWNLOADS"), reason="needs RSGAN_DOWNLOADS"
)


def test_evaluate_with_its_default_metrics(pairs, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    result = rsgan(
        "evaluate", "--model", "map2sat", "--data", pairs, "--all-pairs", "--out", tmp_path
    )
    assert result.returncode == 0, result.stderr
    scores = json.loads((tmp_path / "scores.json").read_text())["scores"]
    for name in ("fid", "fd-dino", "lpips", "diversity-lpips", "psnr"):
        assert 0 < scores[name]["value"] < math.inf, name
    assert math.isfinite(scores["kid"]["value"]) and (tmp_path / "report.html").exists()
