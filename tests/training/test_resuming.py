"""Runs that are stopped, killed, shared between processes, or left by an earlier release."""

import shutil
import signal
import subprocess
import sys

import pytest
import torch
from helpers import LAUNCH, ROOT, largest_difference, names_in, read, rsgan

import rs_bnglgan
from rs_bnglgan.errors import ModelError, OptionError, OutputError, TrainingError
from rs_bnglgan.models.weights import load_networks
from rs_bnglgan.training import loop
from rs_bnglgan.training.step import Trainer
from rs_bnglgan.training.validation import Validation

FORMAT_1, FORMAT_2 = (ROOT / "tests" / f"format{number}" for number in (1, 2))
"""Runs of earlier releases, both on the pair in the first."""


class Finished(Exception):
    pass


@pytest.fixture
def finish(pairs, tiny_config, monkeypatch):
    """Train up to the export, which is slow, and return the run."""

    def stop(run, folder):
        raise Finished(run)

    def finish(out, config=tiny_config, **options):
        with pytest.raises(Finished) as caught:
            rs_bnglgan.train(pairs, out, config=config, epochs=2, device="cpu", **options)
        return caught.value.args[0]

    monkeypatch.setattr("rs_bnglgan.training.run.export_models", stop)
    return finish


def tensors(run):
    state = run.trainer.state_dict()
    return {name: part.get("state", part) for name, part in state.items() if name != "steps"}


def statistics(network):
    return {name: each.clone() for name, each in network.named_buffers() if "running" in name}


def interrupt_after(steps):
    def interrupt(done, activity):
        if activity == f"Training, step {steps - 1}":
            signal.raise_signal(signal.SIGINT)

    return interrupt


def test_an_interrupted_run_resumes_to_the_same_state(finish, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        finish(tmp_path / "broken", progress=interrupt_after(4))
    assert torch.load(tmp_path / "broken" / "checkpoint.pt")["trainer"]["steps"] == 4
    with pytest.raises(OptionError, match="other values of: variant"):
        finish(tmp_path / "broken", resume=True, variant="npil")
    resumed, whole = finish(tmp_path / "broken", resume=True), finish(tmp_path / "whole")
    torch.testing.assert_close(tensors(resumed), tensors(whole), rtol=0, atol=0)


@pytest.fixture
def freezing(tiny_config, tmp_path, monkeypatch):
    """Settings that freeze the batch norms after two steps."""
    monkeypatch.setattr("rs_bnglgan.training.run._CALIBRATION_CROPS", 6)
    monkeypatch.setattr("rs_bnglgan.training.logs.as_curves", lambda history: b"")
    (tmp_path / "freezing.toml").write_text(tiny_config.read_text() + "norm_steps = 2")
    return tmp_path / "freezing.toml"


def test_the_statistics_stay_fixed_after_norm_steps(finish, freezing, tmp_path, monkeypatch):
    def step(trainer, crops, progress, step=Trainer.step):
        terms = step(trainer, crops, progress)
        seen.append(statistics(trainer.model))
        heads.append(trainer.model.generator.head.weight.clone())
        return terms

    seen, heads = [], []
    monkeypatch.setattr(Trainer, "step", step)
    average = finish(tmp_path / "run", freezing).trainer.average
    first, second, frozen, *later = seen
    assert all(not torch.equal(first[name], second[name]) for name in first)
    assert all(not torch.equal(second[name], frozen[name]) for name in first)
    for each in (*later, statistics(average)):
        torch.testing.assert_close(each, frozen, rtol=0, atol=0)
    assert later and not torch.equal(heads[2], heads[-1])


def test_a_run_resumes_to_the_same_state_before_at_and_after_the_freeze(finish, freezing, tmp_path):
    broken = tmp_path / "broken"
    for steps in (1, 2, 3):
        with pytest.raises(KeyboardInterrupt):
            finish(broken, freezing, resume=steps > 1, progress=interrupt_after(steps))
        assert torch.load(broken / "checkpoint.pt")["trainer"]["steps"] == steps
    resumed, whole = finish(broken, freezing, resume=True), finish(tmp_path / "whole", freezing)
    torch.testing.assert_close(tensors(resumed), tensors(whole), rtol=0, atol=0)


def test_fine_tuning_with_norm_steps_keeps_the_parents_statistics(finish, freezing, tmp_path):
    parent = rs_bnglgan.load_model(FORMAT_2 / "model.rsgan")
    before, trainer = load_networks(parent), finish(tmp_path, freezing, start_from=parent).trainer
    for network in trainer.model, trainer.average:
        torch.testing.assert_close(statistics(network), statistics(before), rtol=0, atol=0)
        assert not torch.equal(network.generator.head.weight, before.generator.head.weight)


def test_a_replaced_runs_models_do_not_outlive_its_checkpoint(finish, tmp_path):
    for name in ("model.rsgan", "best.rsgan", "notes.txt"):
        (tmp_path / name).write_text("old")
    finish(tmp_path, overwrite=True)
    assert not list(tmp_path.glob("*.rsgan")) and (tmp_path / "notes.txt").exists()


def test_a_run_deletes_only_what_a_run_wrote(finish, tmp_path):
    theirs = [
        tmp_path / "tensorboard/events.out.tfevents.1.other",
        tmp_path / "previews/step-a.png",
    ]
    for path in theirs:
        path.parent.mkdir()
        path.write_text("theirs")
    finish(tmp_path)
    (events,) = tmp_path.glob("tensorboard/*.rsgan")
    (stale := tmp_path / "previews/step-0009000.png").touch()
    finish(tmp_path, overwrite=True)
    assert [path.read_text() for path in theirs] == ["theirs"] * 2
    assert not events.exists() and not stale.exists()


def test_previews_alone_need_overwrite(finish, tmp_path):
    (tmp_path / "previews").mkdir()
    (tmp_path / "previews/step-0000005.png").touch()
    with pytest.raises(OutputError, match=r"step-0000005\.png exists"):
        finish(tmp_path)


@pytest.mark.parametrize("how", ["overwrite", "resume"])
def test_a_folder_takes_one_run_at_a_time(finish, pairs, tiny_config, tmp_path, monkeypatch, how):
    def intrude(done, activity):
        if activity == "Training, step 2":
            with pytest.raises(OutputError, match="Another run is writing") as caught:
                finish(tmp_path, **{how: True})
            refusals.append(caught.value)

    refusals = []
    monkeypatch.setattr(loop, "_SAVE_SECONDS", 0)
    monkeypatch.setattr("rs_bnglgan.training.logs.as_curves", lambda history: b"")
    finish(tmp_path, progress=intrude)
    assert len(refusals) == 1


def test_a_run_that_ends_while_another_reads_its_pairs_is_kept(finish, tmp_path):
    def arrive(done, activity):
        (tmp_path / "model.rsgan").write_text("the other run's")

    with pytest.raises(OutputError, match=r"model\.rsgan exists"):
        finish(tmp_path, progress=arrive)


KILL_WHILE_SAVING = """
import os, signal
from rs_bnglgan import files
from rs_bnglgan.training import loop
loop._SAVE_SECONDS, publish = 0, files.publish
def die(finished, target):
    if target.name == "checkpoint.pt" and target.exists():
        os.truncate(finished, 999)
        os.kill(os.getpid(), signal.SIGKILL)
    publish(finished, target)
files.publish = die
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_run_killed_while_saving_resumes(finish, pairs, tiny_config, tmp_path):
    options = ["--data", pairs, "--config", tiny_config, "--epochs", 2, "--device", "cpu"]
    # Sums depend on the number of threads, and a Dask cluster leaves OMP_NUM_THREADS=1 behind.
    torch.set_num_threads(threads := torch.get_num_threads())
    first = f"import torch; torch.set_num_threads({threads}){KILL_WHILE_SAVING}"
    result = rsgan("train", *options, "--out", tmp_path / "killed", first=first)
    assert result.returncode == -signal.SIGKILL, result.stderr
    resumed, whole = finish(tmp_path / "killed", resume=True), finish(tmp_path / "whole")
    torch.testing.assert_close(tensors(resumed), tensors(whole), rtol=0, atol=0)
    assert names_in(tmp_path / "killed") == names_in(tmp_path / "whole")


KEEP_EACH_RANK = """
import sys, torch
from rs_bnglgan.training.run import Run
train = Run.train
def keep(run, folder, progress):
    train(run, folder, progress)
    crops = next(run.batches(run.group.rank))
    torch.save([run.trainer.state_dict(), crops.target.sum().item()], f"rank{run.group.rank}.pt")
    run.group.maximum(0)
    sys.exit()
Run.train = keep
"""


def test_two_processes_under_torchrun_end_with_equal_weights(pairs, tiny_config, tmp_path):
    (tmp_path / "launch.py").write_text(KEEP_EACH_RANK + LAUNCH)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    options = ["--data", pairs, "--config", tiny_config, "--minutes", 0.04, "--device", "cpu"]
    command = [*torchrun, "launch.py", "train", *map(str, options), "--out", "run"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    (first, drawn), (second, also_drawn) = (torch.load(tmp_path / f"rank{n}.pt") for n in (0, 1))
    assert first["steps"] == second["steps"] > 0 and drawn != also_drawn
    for part in ("model", "average", "discriminators"):
        torch.testing.assert_close(first[part], second[part], rtol=0, atol=0)


def test_the_best_weights_by_validation_are_kept(finish, tmp_path, monkeypatch):
    errors, kept = iter([3, 2, 1, 2, 2, 2, 2, 2, 2, 2]), []

    def scores(self):
        kept.append(self._trainer.average.generator.head.bias.clone())
        return {"validation_error": next(errors)}

    monkeypatch.setattr(Validation, "scores", scores)
    monkeypatch.setattr(loop, "_SAVE_SECONDS", 0)
    monkeypatch.setattr("rs_bnglgan.training.logs.as_curves", lambda history: b"")
    state = finish(tmp_path).state
    assert state.best_step == 3 and torch.equal(state.best["generator.head.bias"], kept[2])


def test_a_diverged_run_leaves_its_checkpoint_as_it_was(finish, tmp_path, monkeypatch):
    def diverge(done, activity):
        if activity == "Training, step 2":
            found.append((tmp_path / "checkpoint.pt").read_bytes())
            monkeypatch.setattr(Validation, "_paint", lambda *_: torch.tensor([[[[torch.nan]]]]))

    found = []
    monkeypatch.setattr(loop, "_SAVE_SECONDS", 0)
    with pytest.raises(TrainingError, match="not finite"):
        finish(tmp_path, progress=diverge)
    assert found == [(tmp_path / "checkpoint.pt").read_bytes()]


def test_a_run_of_only_skipped_steps_saves_nothing(finish, tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "_update", lambda self: {"skipped": torch.tensor(1.0)})
    with pytest.raises(TrainingError, match="not finite"):
        finish(tmp_path)
    assert names_in(tmp_path) == [".rsgan.lock"]


@pytest.mark.parametrize("length", [4, 9000])
def test_a_damaged_checkpoint_is_named(finish, tmp_path, length):
    (tmp_path / "checkpoint.pt").write_bytes((FORMAT_1 / "checkpoint.pt").read_bytes()[:length])
    with pytest.raises(ModelError, match="not a whole rsgan checkpoint"):
        finish(tmp_path, resume=True)


@pytest.mark.parametrize(("number", "run"), [(1, FORMAT_1), (2, FORMAT_2)], ids=["1", "2"])
def test_a_checkpoint_of_an_earlier_format_resumes(number, run, tiny_config, tmp_path):
    shutil.copy(run / "checkpoint.pt", tmp_path)
    old = rs_bnglgan.load_model(run / "model.rsgan")
    assert old.card.format_version == torch.load(run / "checkpoint.pt")["version"] == number
    options = {"config": tiny_config, "variant": "baseline", "device": "cpu", "resume": True}
    new = rs_bnglgan.train(FORMAT_1, tmp_path, steps=old.card.training.steps + 1, **options)
    assert (new.card.source, new.card.target) == (old.card.source, old.card.target)
    before, after = (load_networks(model).generator.head.weight for model in (old, new))
    assert 0 < (before - after).abs().max() < 1e-3


@pytest.mark.parametrize("run", [FORMAT_1, FORMAT_2], ids=["1", "2"])
def test_an_earlier_models_graphs_and_weights_translate_alike(run, town_file, tmp_path):
    options = {"model": run / "model.rsgan", "out": tmp_path / "a.tif", "overwrite": True}
    graphs, weights = (
        read(rs_bnglgan.translate(town_file, device=device, **options).output)[0]
        for device in ("cpu", "torch-cpu")
    )
    assert graphs.std() > 0 and largest_difference(graphs, weights) <= 1
