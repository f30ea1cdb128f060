"""Which networks each loss reaches, and what a step is fed."""

import copy
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from affine import Affine
from drawing import EAST, NORTH, UTM, box, save
from helpers import placed, texture, write

from rs_bnglgan.networks.discriminators import FrozenFeatures
from rs_bnglgan.pairs.reader import PairReader, blocks_of
from rs_bnglgan.pairs.spec import PairSpec
from rs_bnglgan.progress import silent
from rs_bnglgan.training.augment import Augmenter
from rs_bnglgan.training.distributed import ProcessGroup
from rs_bnglgan.training.options import TrainingOptions
from rs_bnglgan.training.plan import make_plan
from rs_bnglgan.training.run import Run
from rs_bnglgan.training.sampling import Sampler, rarity_weights
from rs_bnglgan.training.settings import load_settings, preset_names

pytestmark = pytest.mark.usefixtures("untrained_backbones")


@pytest.fixture
def untrained_backbones(monkeypatch):
    create = timm.create_model

    def untrained(name, pretrained, **options):
        torch.manual_seed(0)
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", untrained)


@pytest.fixture
def one_backbone(tiny_config, tmp_path):
    config = tmp_path / "one_backbone.toml"
    config.write_text(tiny_config.read_text().replace("[]", '[{name = "resnet18", layers = [1]}]'))
    return config


def run_on(request, **options):
    plan = make_plan(TrainingOptions(request, **options), None, silent, cuda=False)
    return Run(plan, ProcessGroup(torch.device("cpu")))


def first_crops(run):
    with closing(run.batches(0)) as batches:
        return next(batches)


def first_batch(run):
    return run.trainer.objective.generate(*run.trainer.load(first_crops(run)))


def rasters(folder, source, target, **profile):
    folder.mkdir(exist_ok=True)
    files = write(folder / "s.tif", source, **profile), write(folder / "t.tif", target, **profile)
    return PairSpec.of(source=files[0], target=files[1])


def reached(trainer, loss):
    model = trainer.model
    networks = {
        "G": model.generator,
        "E_t": model.target_encoder,
        "E_s": model.draft_encoder,
        "D": trainer.discriminators,
        "frozen": trainer.objective.backbones[0],
    }
    networks = {name: network for name, network in networks.items() if network is not None}
    for network in networks.values():
        network.zero_grad()
    loss.backward(retain_graph=True)
    return {
        name
        for name, network in networks.items()
        if any(p.grad is not None and p.grad.any() for p in network.parameters())
    }


NPIL = {"prior": {"E_t"}} | {name: {"G", "E_t"} for name in ("final", "pixel", "tone", "feature")}
BASELINE = {name: {"G"} for name in ("final", "pixel", "tone", "feature")}
DGNRL = {"draft": {"G"}, "code": {"G", "E_s"}}
REACH = {"baseline": BASELINE, "npil": NPIL, "dgnrl": BASELINE | DGNRL, "full": NPIL | DGNRL}


@pytest.mark.parametrize("variant", REACH)
def test_each_loss_reaches_its_networks(pairs, one_backbone, variant):
    run = run_on(PairSpec(pairs), config=one_backbone, variant=variant)
    trainer, batch = run.trainer, first_batch(run)
    terms = trainer.objective.generator_terms(batch)
    assert {name: reached(trainer, term) for name, term in terms.items()} == REACH[variant]
    assert reached(trainer, trainer.objective.discriminator_loss(batch)) == {"D"}


def test_the_final_pass_takes_the_recovered_code(pairs, tiny_config, monkeypatch):
    run = run_on(PairSpec(pairs), config=tiny_config)
    generator = run.trainer.model.generator
    decode, codes = generator.decode, []
    monkeypatch.setattr(generator, "decode", lambda s, c, n: codes.append(c) or decode(s, c, n))
    draft = first_batch(run).passes.draft
    assert torch.equal(codes[0][:, :8], draft.drawn)
    assert torch.equal(codes[1][: len(draft.drawn), :8], draft.recovered)


def test_nodata_counts_in_no_loss(tmp_path, one_backbone):
    valid, found = texture(1, 1, 160, 160, blur=12)[0] > -0.5, []
    for junk in (0, 9e9):
        source, target = (
            np.where(valid, texture(0, 6, 160, 160), junk).astype("f4").reshape(2, 3, 160, 160)
        )
        request = rasters(tmp_path / str(junk), source, target, mask=valid)
        run = run_on(request, preset="maps", config=one_backbone)
        batch = first_batch(run)
        terms = run.trainer.objective.generator_terms(batch)
        found.append(terms | {"D": run.trainer.objective.discriminator_loss(batch)})
    torch.testing.assert_close(*found, rtol=0, atol=0)
    on_final = sum(terms[name] for name in BASELINE)
    (pull,) = torch.autograd.grad(on_final, batch.passes.final)
    assert pull.any() and not batch.valid.all() and not (pull * (1 - batch.valid)).any()


@pytest.mark.parametrize("classes", [False, True])
def test_steps_learn(tmp_path, tiny_config, classes):
    source = texture(0, 1, 160, 160).astype("float32")
    target = np.digitize(source, (-0.5, 0.5)).astype("uint8") if classes else 5 - 2 * source
    run = run_on(rasters(tmp_path, source, target), config=tiny_config)
    assert run.plan.preset == ("classes" if classes else "bands")
    with closing(run.batches(0)) as batches:
        pixel = [float(run.trainer.step(next(batches), 0)["pixel"]) for _ in range(120)]
    assert np.mean(pixel[-10:]) < 0.5 * np.mean(pixel[:10])


@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_takes_a_step(pairs, preset, town, tmp_path):
    settings, spec = load_settings(preset, None, cuda=True), PairSpec(pairs)
    assert settings.recipe.batch > 0
    if settings.data.kinds:
        wood = save(tmp_path / "wood.gpkg", (box(0, 0, 60, 60), {"landuse": "forest"}))
        place = {"crs": UTM, "transform": Affine(0.5, 0, EAST, 0, -0.5, NORTH + 80)}
        spec = PairSpec.of(source=wood, target=write(tmp_path / "photo.tif", town, **place))
    run = run_on(spec, preset=preset)
    terms = run.trainer.step(first_crops(run), 0)
    assert all(term.isfinite() for term in terms.values()) and not terms["skipped"]


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_flat_tiles_give_no_nan(tmp_path, one_backbone, dtype):
    water = np.full((3, 128, 128), 60, dtype)
    run = run_on(rasters(tmp_path, water, water), preset="maps", config=one_backbone)
    crops = first_crops(run)
    run.trainer.objective.calibrate(run.trainer.load(crops)[1])
    for _ in range(3):
        terms = run.trainer.step(crops, 0)
        assert all(term.isfinite() for term in terms.values()) and not terms["skipped"]


def test_a_step_that_is_not_finite_changes_nothing(pairs, tiny_config):
    run = run_on(PairSpec(pairs), config=tiny_config)
    trainer, crops = run.trainer, first_crops(run)
    trainer.step(crops, 0)

    def learnt():
        state = copy.deepcopy(trainer.state_dict())
        moments = [state[f"{name}_optimiser"]["state"] for name in ("generator", "discriminator")]
        networks = state["model"] | copy.deepcopy(dict(trainer.discriminators.named_parameters()))
        return [*moments, {k: v for k, v in networks.items() if v.is_floating_point()}]

    before = learnt()
    assert trainer.step(crops._replace(source=crops.source * np.nan), 0)["skipped"]
    torch.testing.assert_close(learnt(), before, rtol=0, atol=0)
    assert not trainer.step(crops, 0)["skipped"]


def test_folding_batch_norm_keeps_the_features():
    image = torch.randn(2, 3, 64, 64)
    plain = timm.create_model("resnet18", False, features_only=True, out_indices=(2,)).eval()
    torch.testing.assert_close(FrozenFeatures("resnet18", [2]).network(image), plain(image))


@pytest.mark.parametrize("channels", [1, 3, 12, 127, 128, 256])
def test_geometry_moves_both_sides_and_colour_only_the_source(channels):
    source = texture(0, channels, 48, 48).astype("float32")
    target, turned = source[:, 8:-8, 8:-8].copy(), set()
    for seed in range(24):
        varied, moved = Augmenter("all", 0.1)(source, target, seed)
        assert np.array_equal(np.sort(moved, axis=None), np.sort(target, axis=None))
        assert 0 < np.abs(varied[8:-8, 8:-8] - moved).mean() < 0.3
        turned.add(moved.tobytes())
    assert len(turned) > 5


@pytest.mark.parametrize("flips", ["none", "mirror", "all"])
@pytest.mark.parametrize(("sources", "targets"), [(256, 1), (3, 256), (130, 256)])
def test_any_number_of_bands_stays_in_order_and_aligned(flips, sources, targets):
    plane, ranks = texture(0, 1, 16, 16).astype("float32"), np.arange(256, dtype="float32") / 256
    source, target = (plane / 4 + ranks[:count, None, None] for count in (sources, targets))
    for seed in range(6):
        image, mask = Augmenter(flips, 0)(source, target, seed)
        assert np.allclose(image, mask[..., :1] + ranks[:sources], atol=1e-5)
        assert np.allclose(mask, mask[..., :1] + ranks[:targets], atol=1e-5)


def test_data_larger_than_memory_streams_through_a_window(tmp_path, tiny_config):
    numbers = np.kron(np.arange(64.0).reshape(1, 8, 8), np.ones((80, 80))).astype("float32") + 0.5
    plan = run_on(rasters(tmp_path, numbers, numbers, **placed(0, 0)), config=tiny_config).plan
    blocks, reader = blocks_of(plan.matches.pairs, 80), PairReader(plan.source, plan.target)

    def drawn(first, count):
        sampler = Sampler(blocks, reader, replace(plan.settings.recipe, batch=8), 15, memory=1e6)
        with closing(sampler.batches([0], first, 2)) as batches:
            values = [next(batches).target[:, 0, 0, 0].tolist() for _ in range(count)]
        assert sampler.streams and len(sampler.cache._kept) < 20
        return values

    whole = drawn(0, 60)
    assert len(np.unique(whole)) > 58
    assert drawn(40, 5) == whole[40:45]


def test_rare_colours_are_drawn_more_often():
    counts = np.array([[9, 0]] * 4 + [[0, 9]])
    assert rarity_weights(counts, 0.5)[-1] == pytest.approx(2 * rarity_weights(counts, 0.5)[0])
    assert len(set(rarity_weights(counts, 0))) == 1
