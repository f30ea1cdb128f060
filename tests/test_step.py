"""Which networks each loss reaches, and what a step is fed."""

import numpy as np
import pytest
import timm
import torch

from rs_bnglgan.networks.features import FrozenFeatures
from rs_bnglgan.training.run import Run
from rs_bnglgan.training.sampling import PictureStore, rarity_weights
from rs_bnglgan.training.settings import load_settings, preset_names

CPU = torch.device("cpu")


@pytest.fixture
def untrained_backbones(monkeypatch):
    create = timm.create_model

    def untrained(name, pretrained, **options):
        torch.manual_seed(0)
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", untrained)


def trainer_for(pairs, config, variant, preset="maps"):
    return Run(pairs, load_settings(preset, config, cuda=False), variant, 0, CPU).trainer


def reached(trainer, loss):
    model = trainer.model
    networks = {
        "G": model.generator,
        "E_t": model.target_encoder,
        "E_s": model.draft_encoder,
        "D": trainer.discriminators,
        "frozen": trainer.backbones,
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


@pytest.mark.usefixtures("untrained_backbones")
@pytest.mark.parametrize("variant", REACH)
def test_each_loss_reaches_its_networks(pairs, tiny_config, tmp_path, variant):
    config = tmp_path / "one_backbone.toml"
    config.write_text(tiny_config.read_text().replace("[]", '[{name = "resnet18", layers = [1]}]'))
    trainer = trainer_for(pairs, config, variant)
    batch = trainer.draw()
    terms = trainer.generator_terms(batch)
    assert {name: reached(trainer, term) for name, term in terms.items()} == REACH[variant]
    assert reached(trainer, trainer.discriminator_loss(batch)) == {"D"}


def test_the_final_pass_takes_the_recovered_code(pairs, tiny_config, monkeypatch):
    trainer = trainer_for(pairs, tiny_config, "full")
    decode, codes = trainer.model.generator.decode, []
    monkeypatch.setattr(
        trainer.model.generator, "decode", lambda s, c, n: codes.append(c) or decode(s, c, n)
    )
    draft = trainer.draw().passes.draft
    assert torch.equal(codes[0][:, :8], draft.drawn)
    assert torch.equal(codes[1][: len(draft.drawn), :8], draft.recovered)


def test_steps_learn(pairs, tiny_config):
    trainer = trainer_for(pairs, tiny_config, "full", "sat2map")
    pixel = [float(trainer.step(0)["pixel"]) for _ in range(150)]
    assert np.mean(pixel[-30:]) < 0.8 * np.mean(pixel[:30])


@pytest.mark.usefixtures("untrained_backbones")
@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_takes_a_step(pairs, preset):
    assert load_settings(preset, None, cuda=True).recipe.batch > 6
    terms = trainer_for(pairs, None, "full", preset).step(0)
    assert all(term.isfinite() for term in terms.values())


@pytest.mark.usefixtures("untrained_backbones")
def test_folding_batch_norm_keeps_the_features():
    image = torch.randn(2, 3, 64, 64)
    plain = timm.create_model("resnet18", False, features_only=True, out_indices=(2,)).eval()
    torch.testing.assert_close(FrozenFeatures("resnet18", [2]).network(image), plain(image))


def test_crops_mirror_like_inference():
    pictures = [np.random.default_rng(n).integers(0, 256, (n, 9, 3), np.uint8) for n in (5, 7)]
    store = PictureStore(pictures, [10, 10, 10], [2, 2, 2], CPU)
    crop = store.crops(torch.tensor([1]), torch.tensor([[-20, -15]]), 40)[0].permute(1, 2, 0)
    padded = np.pad(pictures[1], ((20, 13), (15, 16), (0, 0)), mode="symmetric")
    assert np.array_equal(crop * 2 + 10, padded)


def test_rare_colours_are_drawn_more_often():
    pictures = [np.full((16, 16, 3), value, np.uint8) for value in (240, 240, 240, 240, 100)]
    assert rarity_weights(pictures, 0.5)[-1] == pytest.approx(2 * rarity_weights(pictures, 0.5)[0])
    assert len(set(rarity_weights(pictures, 0))) == 1
