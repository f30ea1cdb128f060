import json
import sys
from types import SimpleNamespace

import pytest
from helpers import ROOT, rsgan
from rs_bnglgan.cli import console


def test_a_log_times_each_stage_by_itself(monkeypatch, capsys):
    clock = iter([0, 0, 10, 15, 16, 26])
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with console.progress_display(quiet=False) as progress:
        for done in (0.1, 0.9, 1):
            progress(done, "Reading")
        for done in (0.01, 0.11):
            progress(done, "Training")
    assert capsys.readouterr().err == "Reading: 90%, 0:01 left\nTraining: 11%, 1:29 left\n"


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("a has no CRS. Give --crs, or export it again.", "a has no CRS. Export it again."),
        ("a is empty. Export it, or give --crs. Add --seed.", "a is empty. Export it. Add --seed."),
        ("a --crs.tif is odd. Give --crs.", "a --crs.tif is odd."),
        ("It is odd. Try rsgan render --crs.", "It is odd. Try rsgan render --crs."),
    ],
)
def test_remedies_that_need_a_lacked_flag_go(message, shown):
    assert console.without_remedies(message, {"--crs"}) == shown


def test_each_command_offers_only_its_own_flags(tmp_path):
    line = {"type": "LineString", "coordinates": [[0, 0], [1, 1]]}
    (tmp_path / "line.geojson").write_text(json.dumps(line))
    words = ROOT / "examples/map.tif", "--out", tmp_path / "a.tif", "--aoi"
    assert "--bounds" in rsgan("translate", *words, tmp_path / "line.geojson").stderr
    said = rsgan("info", tmp_path).stderr
    assert "folder" in said and "--" not in said


def test_a_files_name_stays_text_in_the_bar(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with console.progress_display(quiet=False) as progress:
        progress(0.5, "[/a] [red]:cat:\x07.tif")
    assert "[/a] [red]:cat:\\x07.tif" in capsys.readouterr().err
