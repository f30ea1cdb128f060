from types import SimpleNamespace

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
