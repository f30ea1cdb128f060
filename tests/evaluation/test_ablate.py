import csv
import os
import statistics
import time
import warnings
from functools import partial

import pytest
from helpers import names_in
from PIL import Image

import rs_bnglgan
from rs_bnglgan.errors import InputError, OptionError, OutputError, RsganError, RsganWarning
from rs_bnglgan.evaluation.ablate import AblationFolder
from rs_bnglgan.evaluation.processes import run_jobs
from rs_bnglgan.files import locked
from rs_bnglgan.models.archive import save_model

VARIANTS = ["baseline", "npil", "dgnrl", "full"]


@pytest.fixture(scope="module")
def options(pairs, tiny_config):
    return {"data": pairs, "config": tiny_config, "steps": 2, "device": "cpu", "metrics": "psnr"}


@pytest.fixture(scope="module")
def first_model(options, tmp_path_factory):
    """The model of an ablation that is stopped as it scores its first run."""

    def stop(_, activity):
        if activity.startswith("Scoring"):
            raise KeyboardInterrupt

    out = tmp_path_factory.mktemp("stopped")
    with pytest.raises(KeyboardInterrupt):
        rs_bnglgan.ablate(out=out, progress=stop, **options)
    assert names_in(out) == [".rsgan.lock", "baseline-seed0", "plan.json"]
    return rs_bnglgan.load_model(out / "baseline-seed0" / "model.rsgan")


@pytest.fixture
def calls(first_model, monkeypatch):
    """Lists what is trained and scored. Each run gets the first model, made brighter."""
    calls, evaluate = [], rs_bnglgan.evaluate

    def train(out, variant, seed, resume, steps, **_):
        calls.append((variant, seed, steps, resume))
        card = first_model.card
        shift = 10 * VARIANTS.index(variant) + seed
        target = card.target.model_copy(update={"centre": (100 + shift,) * 3})
        save_model(out / "model.rsgan", card.model_copy(update={"target": target}), members)

    def score(model, **options):
        calls.append("scored")
        return evaluate(model, **options)

    members = first_model.members
    monkeypatch.setattr("rs_bnglgan.evaluation.ablate.train", train)
    monkeypatch.setattr("rs_bnglgan.evaluation.ablate.evaluate", score)
    return calls


def test_a_run_is_trained_as_asked(first_model):
    assert (first_model.card.variant, first_model.card.training.steps) == ("baseline", 2)


def test_it_ends_in_tables_of_mean_and_spread_and_a_grid(options, calls, tmp_path):
    fractions = []
    result = rs_bnglgan.ablate(out=tmp_path, progress=lambda f, _: fractions.append(f), **options)
    assert fractions == sorted(fractions) and fractions[-1] == 1
    assert calls[::2] == [(variant, seed, 2, False) for seed in (0, 1) for variant in VARIANTS]

    rows = list(csv.DictReader((tmp_path / "ablation.csv").read_text().splitlines()))
    assert [(row["variant"], row["metric"]) for row in rows] == [(v, "psnr") for v in VARIANTS]
    table = (tmp_path / "ablation.md").read_text("utf-8")
    for row in rows:
        runs = [run.scores["psnr"].value for run in result.runs if run.variant == row["variant"]]
        mean, deviation = statistics.mean(runs), statistics.stdev(runs)
        figures = [float(row[key]) for key in ("mean", "deviation", "seed_0", "seed_1")]
        assert figures == pytest.approx([mean, deviation, *runs]) and deviation > 0
        assert f"| {row['variant']:8} | {mean:.2f} ± {deviation:.2f}" in table
    assert Image.open(tmp_path / "ablation.png").width > 5 * 256


def test_resuming_does_only_what_is_left(options, calls, tmp_path):
    ablate = partial(rs_bnglgan.ablate, out=tmp_path, seeds=1, **options)
    first = ablate()
    with pytest.raises(OutputError, match="Add --resume"):
        ablate()
    with pytest.raises(OptionError, match="differs in steps"):
        ablate(resume=True, steps=3)

    (tmp_path / "npil-seed0" / "model.rsgan").rename(tmp_path / "npil-seed0" / "checkpoint.pt")
    (tmp_path / "full-seed0" / "evaluation" / "scores.json").unlink()
    calls.clear()
    assert ablate(resume=True).table == first.table
    assert calls == [("npil", 0, 2, True), "scored"]

    calls.clear()
    assert list(ablate(resume=True, metrics="error").table["full"]) == ["error"]
    assert calls == ["scored"] * 4

    calls.clear()
    with pytest.raises(OptionError, match="needs --model and --segmenter"):
        ablate(overwrite=True, metrics="miou")
    assert (tmp_path / "full-seed0" / "model.rsgan").exists()
    ablate(overwrite=True, steps=3)
    assert calls[::2] == [(variant, 0, 3, False) for variant in VARIANTS]


def note_process(path, progress):
    warnings.warn("Heard.", RsganWarning, stacklevel=1)
    path.write_text(str(os.getpid()))
    progress(1, "Done")


def refuse(progress):
    raise InputError("Refused.")


def vanish(progress):
    os._exit(9)


def test_jobs_run_in_their_own_processes_and_are_heard(tmp_path):
    jobs, reports = {name: partial(note_process, tmp_path / name) for name in "ab"}, []
    with pytest.warns(RsganWarning, match="Heard"):
        run_jobs(jobs, 2, lambda done, _: reports.append(done))
    assert len({str(os.getpid()), *(path.read_text() for path in tmp_path.iterdir())}) == 3
    assert reports == [0.5, 1]


@pytest.mark.parametrize(("job", "words"), [(refuse, "Refused"), (vanish, "ended with code 9")])
def test_a_failed_job_is_raised_once_those_under_way_are_done(tmp_path, job, words):
    jobs = {"bad": job, "good": partial(note_process, tmp_path / "good")}
    with pytest.raises(RsganError, match=words), pytest.warns(RsganWarning):
        run_jobs(jobs, 2, lambda *_: None)
    assert names_in(tmp_path) == ["good"]


def wait_to_be_ended(path, progress):
    try:
        progress(1, "Waiting")
        time.sleep(100)
    except SystemExit:
        path.touch()


def test_an_interruption_ends_the_jobs_under_way_and_starts_no_more(tmp_path):
    def interrupt(done, activity):
        if done > 0.5:
            raise KeyboardInterrupt

    jobs = {name: partial(wait_to_be_ended, tmp_path / name) for name in "abc"}
    with pytest.raises(KeyboardInterrupt):
        run_jobs(jobs, 2, interrupt)
    assert names_in(tmp_path) == ["a", "b"]


def test_overwriting_spares_a_copy_of_a_run(tmp_path):
    for name in ("full-seed0", "full-seed0-kept"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.rsgan").touch()
    AblationFolder(tmp_path).begin({}, overwrite=True)
    assert [path.parent.name for path in tmp_path.glob("*/*.rsgan")] == ["full-seed0-kept"]


def test_a_plan_from_before_a_setting_existed_is_taken_up(tmp_path):
    begin = partial(AblationFolder(tmp_path).begin, overwrite=False)
    begin({"recipe": {"weights": {"tone": 1}}})
    begin({"recipe": {"weights": {"tone": 1, "chroma": 0}, "norm_steps": None}})
    with pytest.raises(OptionError, match="differs in recipe"):
        begin({"recipe": {"weights": {"tone": 1, "chroma": 2}, "norm_steps": None}})


def test_a_folder_takes_one_ablation_at_a_time(options, tmp_path):
    with locked(tmp_path), pytest.raises(OutputError, match="Another run is writing"):
        rs_bnglgan.ablate(out=tmp_path, overwrite=True, **options)
