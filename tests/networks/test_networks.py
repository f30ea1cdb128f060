import math

import pytest
import torch

from rs_bnglgan.networks import losses
from rs_bnglgan.networks.detail_generator import DetailGenerator
from rs_bnglgan.networks.generator import NOISE_BANDS, STRIDE, Generator
from rs_bnglgan.networks.smp_generator import SmpGenerator

SMALL = (4, 4, 4, 4)


@pytest.mark.parametrize(
    "build",
    [
        lambda: DetailGenerator(2, 5, 4),
        lambda: Generator(2, 5, SMALL, SMALL, (1, 1, 1, 1)),
        lambda: Generator(2, 5, SMALL, SMALL, (3, 2, 2, 1)),
        lambda: Generator(2, 5, SMALL, SMALL, (2, 3, 1, 2)),
        lambda: SmpGenerator(2, 5, "resnet18", SMALL),
    ],
)
def test_a_part_equals_the_same_part_of_the_whole(build):
    torch.manual_seed(0)
    generator = build().double().eval()
    assert generator.local
    rim, cells = 2 * generator.halo, generator.noise_cells
    source, codes = torch.randn(1, 2, 96 + rim, 96 + rim).double(), torch.randn(1, 16).double()
    noise = torch.randint(256, (1, NOISE_BANDS, cells(96), cells(96)))
    whole = generator(source, codes, noise)
    part = generator(
        source[..., STRIDE : 48 + rim, 2 * STRIDE : 80 + rim],
        codes,
        noise[..., 1 : 1 + cells(32), 2 : 2 + cells(48)],
    )
    assert whole.shape == (1, 5, 96, 96)
    torch.testing.assert_close(part, whole[..., 16:48, 32:80], rtol=0, atol=1e-12)


def test_eq_4_is_the_divergence_from_a_unit_normal():
    mean, log_variance = torch.randn(2, 5, 8)
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(
        normal(mean, (log_variance / 2).exp()), normal(0, 1)
    )
    torch.testing.assert_close(losses.prior_loss(mean, log_variance), expected.sum(1).mean())


def test_eq_6_scores_0_8_at_chance():
    drawn = torch.randn(20_000, 8)
    assert losses.code_loss(drawn, drawn) == 0
    assert losses.code_loss(0 * drawn, drawn) == pytest.approx(math.sqrt(2 / math.pi), abs=0.01)


def test_eq_5_and_8_take_high_scores_as_real():
    high, low = [torch.full((2, 1, 3, 3), 2.0)], [torch.full((2, 1, 3, 3), -2.0)]
    valid = torch.ones(2, 1, 24, 24)
    assert losses.discriminator_loss(high, low, valid) == 0
    assert losses.discriminator_loss(low, high, valid) == 6
    assert losses.adversarial_loss(high, valid) < losses.adversarial_loss(low, valid)


@pytest.mark.parametrize(("code", "total"), [(0.5, 3.5), (0.1, 2.75)])
def test_eq_9_weighs_the_terms_and_floors_eq_6(code, total):
    terms = {"code": torch.tensor(code), "final": torch.tensor(1.0)}
    assert losses.objective(terms, {"code": 3, "final": 2}, 0.25) == total


def test_the_chroma_loss_ignores_brightness():
    torch.manual_seed(0)
    target, valid = torch.randn(2, 3, 32, 32), torch.ones(2, 1, 32, 32)
    brighter = target + 1 + torch.randn(2, 1, 32, 32)
    redder = brighter + torch.tensor([0.9, 0, 0])[:, None, None]
    assert losses.chroma_loss(brighter, target, valid, 8) == pytest.approx(0, abs=1e-6)
    assert losses.chroma_loss(redder, target, valid, 8) == pytest.approx(0.4)
