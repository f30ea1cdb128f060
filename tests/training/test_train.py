import csv
import json

import numpy as np
import pytest
import rasterio
import torch
from helpers import ROOT, largest_difference, names_in, placed, rsgan, texture, write
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rs_bnglgan
from rs_bnglgan.errors import (
    InputError,
    OutputError,
    RsganWarning,
    TrainingError,
)
from rs_bnglgan.models.weights import load_discriminator, load_networks
from rs_bnglgan.pairs.spec import PairSpec
from rs_bnglgan.progress import silent
from rs_bnglgan.training.distributed import ProcessGroup
from rs_bnglgan.training.options import TrainingOptions
from rs_bnglgan.training.plan import make_plan
from rs_bnglgan.training.run import Run

SENTINEL = ROOT.parent / "shared" / "data" / "sentinel"


@pytest.fixture(scope="module")
def trained(pairs, tiny_config, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "my run"
    options = ["--data", pairs, "--config", tiny_config, "--epochs", 2, "--device", "cpu"]
    result = rsgan("train", *options, "--out", out, "--json")
    assert result.returncode == 0, result.stderr
    return out, json.loads(result.stdout)


def test_a_run_leaves_a_model_losses_and_previews(trained):
    out, report = trained
    files = "best.rsgan checkpoint.pt losses.csv losses.png model.rsgan previews tensorboard"
    assert names_in(out) == [".rsgan.lock", *files.split()]
    assert (report["model"], report["pairs"], report["steps"]) == (str(out / "model.rsgan"), 4, 10)
    (row,) = csv.DictReader((out / "losses.csv").read_text().splitlines())
    assert row.keys() >= {"step", "prior", "draft", "code", "final", "validation_error"}
    assert Image.open(out / "previews" / "step-0000010.png").size == (4 * 64, 64)
    (event,) = EventAccumulator(str(out / "tensorboard")).Reload().Scalars("pixel")
    assert (event.step, event.value) == (10, pytest.approx(float(row["pixel"]), abs=1e-3))


def test_the_model_tells_its_command_but_no_paths(trained):
    out, report = trained
    assert report["command"].endswith("--epochs 2 --variant full --seed 0 --out 'my run'")
    content = (out / "model.rsgan").read_bytes()
    assert not any(
        str(part).encode() in content for part in (out.parents[1], ROOT, "site-packages")
    )


def test_the_card_does_not_credit_other_pairs_to_the_presets_data(trained):
    assert "Google" not in trained[1]["data"] + trained[1]["terms"]


def test_the_model_translates_alike_in_both_runtimes(trained, town_file, run):
    model = trained[0] / "model.rsgan"
    pixels, _ = run(town_file, model=model)
    assert pixels.std() > 0
    assert largest_difference(pixels, run(town_file, model=model, device="torch-cpu")[0]) <= 1


def test_an_earlier_run_is_kept(trained, pairs):
    with pytest.raises(OutputError, match=r"--resume .* --overwrite"):
        rs_bnglgan.train(pairs, trained[0])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("resnet10t.c3_in1k", r"(?s)resnet10t.*backbones = \[\]"), ("nonesuch", "Check its name")],
)
def test_missing_pretrained_weights_are_named(pairs, tmp_path, name, cause):
    config = tmp_path / "config.toml"
    config.write_text(f'[recipe]\nbackbones = [{{name = "{name}", layers = [1]}}]')
    with pytest.raises(TrainingError, match=cause):
        rs_bnglgan.train(pairs, tmp_path / "run", config=config)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (None, "holds no pairs"),
        (b"not a picture", "not a raster"),
        (np.zeros((64, 129, 3), np.uint8), "129 px wide"),
        (np.zeros((20, 40, 3), np.uint8), "too few pixels"),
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


def test_a_dry_run_tells_the_plan_and_trains_nothing(pairs, tmp_path):
    result = rsgan("train", "--data", pairs, "--out", tmp_path, "--dry-run")
    assert result.returncode == 0, result.stderr
    assert all(fact in result.stdout for fact in ("4 pairs", "150 x 150 px", "red", "preset: maps"))
    assert names_in(tmp_path) == ["dry-run.png"]
    assert np.array(Image.open(tmp_path / "dry-run.png")).std() > 10


def test_bands_of_one_file_train_and_translate_to_the_targets_type(tmp_path, tiny_config, run):
    scene = (texture(0, 5, 128, 128) * 900 + 4000).astype("int16")
    scene[:, :9] = -1
    path = write(tmp_path / "scene.tif", scene, nodata=-1, **placed(0, 0))
    bands = {"source_bands": [4, 1], "target_bands": [2, 3, 5]}
    model = rs_bnglgan.train(
        out=tmp_path / "run", source=path, target=path, **bands, config=tiny_config, steps=2
    )
    assert model.card.pixel_size == 10
    pixels, valid = run(path, model=model)
    assert (pixels.shape, pixels.dtype) == ((3, 128, 128), "int16")
    assert np.array_equal(valid, scene[0] != -1) and np.abs(pixels[:, valid].mean() - 4000) < 900
    two = write(tmp_path / "two.tif", scene[[3, 0]], nodata=-1, **placed(0, 0))
    assert np.array_equal(run(two, model=model, seed=5)[0], pixels)


def test_classes_in_and_out_on_a_feathered_smp_generator(tmp_path, tiny_config, run):
    cover = np.array([10, 20, 95], "uint8")[np.digitize(texture(0, 1, 128, 300), (-1, 1))]
    source = write(tmp_path / "cover.tif", cover)
    target = write(tmp_path / "zones.tif", cover // 20, palette={4: (9, 8, 7)})
    smp = '[run]\npretrained_encoder = false\n[architecture]\nsmp_encoder = "tu-test_efficientnet"'
    config = tmp_path / "smp.toml"
    config.write_text(tiny_config.read_text().replace("[architecture]", smp))
    model = rs_bnglgan.train(
        out=tmp_path / "run", source=source, target=target, config=config, steps=30
    )
    assert model.card.geometry.feathered
    zones, _ = run(source, model=model)
    assert len(set(zones.flat)) > 1 and set(zones.flat) <= {0, 1, 4}
    assert np.array_equal(run(source, model=model, chip=80)[0], zones)
    with rasterio.open(tmp_path / "result.tif") as result:
        assert result.colormap(1)[4][:3] == (9, 8, 7)
    with pytest.warns(RsganWarning, match="not learnt class 33"):
        run(write(tmp_path / "new.tif", np.where(cover == 20, 33, cover)), model=model)


def test_fine_tuning_starts_as_the_model_it_is_from(trained, pairs, tiny_config):
    parent = trained[0] / "model.rsgan"
    with pytest.raises(OutputError, match="Fine-tune into another folder"):
        rs_bnglgan.train(pairs, trained[0], start_from=parent, overwrite=True)
    options = TrainingOptions(
        PairSpec(pairs), config=tiny_config, parent=rs_bnglgan.load_model(parent), seed=1
    )
    child = Run(make_plan(options, None, silent, cuda=False), ProcessGroup(torch.device("cpu")))
    assert child.plan.source == options.parent.card.source
    networks = child.trainer.average, child.trainer.discriminators.patch
    stored = load_networks(options.parent), load_discriminator(options.parent)
    torch.testing.assert_close(*([n.state_dict() for n in each] for each in (networks, stored)))


@pytest.mark.skipif(not SENTINEL.is_dir(), reason="needs the Sentinel samples")
@pytest.mark.parametrize(
    ("source", "target", "channels"), [("S1RTC", "S2L2A", (2, 12)), ("LULC", "S2RGB", (3, 3))]
)
def test_real_sentinel_pairs_are_understood(source, target, channels):
    options = TrainingOptions(PairSpec.of(source=SENTINEL / source, target=SENTINEL / target))
    plan = make_plan(options, None, silent, cuda=False)
    assert (plan.source.channels, plan.target.channels) == channels
    assert (len(plan.matches.pairs), plan.matches.pixel_size) == (2, 10)
