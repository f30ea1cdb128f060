import csv
import json
import signal

import numpy as np
import pytest
import torch
from helpers import ROOT, largest_difference, names_in, rsgan
from PIL import Image

import rs_bnglgan
from rs_bnglgan.errors import InputError, ModelError, OptionError, OutputError, TrainingError
from rs_bnglgan.training import run as run_module
from rs_bnglgan.training.settings import load_settings
from rs_bnglgan.training.step import Trainer


@pytest.fixture(scope="module")
def trained(pairs, tiny_config, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "my run"
    options = ["--data", pairs, "--config", tiny_config, "--epochs", 2, "--device", "cpu"]
    result = rsgan("train", *options, "--out", out, "--json")
    assert result.returncode == 0, result.stderr
    return out, json.loads(result.stdout)


def test_a_run_leaves_a_model_losses_and_previews(trained):
    out, report = trained
    assert names_in(out) == ["checkpoint.pt", "losses.csv", "model.rsgan", "previews"]
    assert (report["model"], report["pairs"], report["steps"]) == (str(out / "model.rsgan"), 4, 10)
    (row,) = csv.DictReader((out / "losses.csv").read_text().splitlines())
    assert row.keys() >= {"step", "prior", "draft", "code", "final", "discriminator"}
    assert Image.open(out / "previews" / "step-0000010.png").size == (1280, 1280)


def test_the_model_tells_its_command_but_no_paths(trained):
    out, report = trained
    assert report["command"].endswith("--epochs 2 --variant full --seed 0 --out 'my run'")
    content = (out / "model.rsgan").read_bytes()
    assert not any(
        str(part).encode() in content for part in (out.parents[1], ROOT, "site-packages")
    )


def test_the_card_does_not_credit_other_pairs_to_the_presets_data(trained):
    assert "Google" not in trained[1]["data"] + trained[1]["terms"]


def test_only_the_presets_own_data_gets_its_name_scale_and_credit(tmp_path):
    known, other = (load_settings("maps", None, cuda=False, pairs=n) for n in (1096, 12))
    assert (known.model.name, known.model.pixel_size) == ("map2sat", 0.9)
    assert (other.model.name, other.model.pixel_size) == ("custom", None)
    assert "Google" in known.data.description
    (tmp_path / "my.toml").write_text('[data]\nterms = "CC0"')
    assert load_settings("maps", tmp_path / "my.toml", cuda=False, pairs=1096).data.terms == "CC0"


def test_the_model_translates_alike_in_both_runtimes(trained, town_file, run):
    model = trained[0] / "model.rsgan"
    pixels, _ = run(town_file, model=model)
    assert pixels.std() > 0
    assert largest_difference(pixels, run(town_file, model=model, device="torch-cpu")[0]) <= 1


def test_an_interrupted_run_resumes_to_the_same_weights(pairs, tiny_config, tmp_path, monkeypatch):
    class Exported(Exception):
        pass

    def export(self, path, command):
        raise Exported(self.trainer.average.state_dict())

    def interrupt(done, activity):
        if done >= 0.4:
            signal.raise_signal(signal.SIGINT)

    def weights(folder, **options):
        with pytest.raises(Exported) as caught:
            rs_bnglgan.train(pairs, tmp_path / folder, **common, **options)
        return caught.value.args[0]

    monkeypatch.setattr(run_module.Run, "export", export)
    common = {"config": tiny_config, "epochs": 2, "device": "cpu"}
    with pytest.raises(KeyboardInterrupt):
        rs_bnglgan.train(pairs, tmp_path / "broken", progress=interrupt, **common)
    assert torch.load(tmp_path / "broken" / "checkpoint.pt")["trainer"]["steps"] < 10
    with pytest.raises(OptionError, match="other values of: variant"):
        rs_bnglgan.train(pairs, tmp_path / "broken", resume=True, variant="npil", **common)
    torch.testing.assert_close(weights("broken", resume=True), weights("whole"), rtol=0, atol=0)


def test_an_earlier_run_is_kept(trained, pairs):
    with pytest.raises(OutputError, match=r"--resume .* --overwrite"):
        rs_bnglgan.train(pairs, trained[0])


@pytest.mark.parametrize("cut", [True, False])
def test_a_damaged_checkpoint_is_named(pairs, tiny_config, trained, tmp_path, cut):
    content = (trained[0] / "checkpoint.pt").read_bytes()[:9000] if cut else b"junk"
    (tmp_path / "checkpoint.pt").write_bytes(content)
    with pytest.raises(ModelError, match="not a whole rsgan checkpoint"):
        rs_bnglgan.train(pairs, tmp_path, config=tiny_config, resume=True)


def test_a_diverged_run_saves_nothing(pairs, tiny_config, tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "_update", lambda self: {"final": torch.tensor(torch.nan)})
    with pytest.raises(TrainingError, match="not finite"):
        rs_bnglgan.train(pairs, tmp_path, config=tiny_config, epochs=1, device="cpu")
    assert names_in(tmp_path) == []


def test_missing_pretrained_weights_are_named(pairs, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text('[recipe]\nbackbones = [{name = "resnet10t.c3_in1k", layers = [1]}]')
    with pytest.raises(TrainingError, match=r"(?s)resnet10t.*backbones = \[\]"):
        rs_bnglgan.train(pairs, tmp_path / "run", config=config)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (None, "holds no pairs"),
        (b"not a picture", "Cannot read the pair"),
        (np.zeros((64, 129, 3), np.uint8), "129 px wide"),
        (np.zeros((64, 128), np.uint16), "8-bit"),
    ],
)
def test_bad_pairs_are_named(tmp_path, tiny_config, pixels, cause):
    if isinstance(pixels, bytes):
        (tmp_path / "a.png").write_bytes(pixels)
    elif pixels is not None:
        Image.fromarray(pixels).save(tmp_path / "a.png")
    with pytest.raises(InputError, match=cause):
        rs_bnglgan.train(tmp_path, tmp_path / "run", config=tiny_config)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[recipe]\nbatchs = 3", "recipe.batchs"),
        ("[recipe]\ncrop = 100", "multiple of 32"),
        ("[recipe]\nlearning_rate = 'fast'", "recipe.learning_rate"),
        ("[cuda]\nbatchs = 3", "batchs"),
        ("[recipe", "TOML"),
    ],
)
def test_wrong_settings_are_named(tmp_path, text, cause):
    (tmp_path / "my.toml").write_text(text)
    with pytest.raises(OptionError, match=cause):
        load_settings("maps", tmp_path / "my.toml", cuda=False)


def test_a_config_from_notepad_wins_over_the_preset_on_any_device(tmp_path):
    (tmp_path / "my.toml").write_bytes(b"\xef\xbb\xbf[recipe]\r\nbatch = 2\r\n")
    assert [load_settings("maps", tmp_path / "my.toml", cuda=c).recipe.batch for c in (0, 1)] == [
        2,
        2,
    ]
