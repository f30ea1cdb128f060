"""Each term of the objective, with its equation number in the BnGLGAN paper."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional


def prior_loss(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Eq. 4: the KL divergence of E_t's posterior from N(0, I)."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=1).mean()


def discriminator_loss(real: Sequence[Tensor], generated: Sequence[Tensor]) -> Tensor:
    """Eq. 5 and 8, the discriminators' side, in hinge form. The target is the real sample."""
    terms = [
        (1 - yes.float()).relu().mean() + (1 + no.float()).relu().mean()
        for yes, no in zip(real, generated, strict=True)
    ]
    return torch.stack(terms).mean()


def adversarial_loss(generated: Sequence[Tensor]) -> Tensor:
    """The generator's side of Eq. 5 (scores of drafts) and Eq. 8 (scores of final pictures)."""
    return -torch.stack([scores.float().mean() for scores in generated]).mean()


def code_loss(recovered: Tensor, drawn: Tensor) -> Tensor:
    """Eq. 6: L1 between the recovered and the drawn z_s. Always guessing zero scores 0.8."""
    return functional.l1_loss(recovered, drawn)


def pixel_loss(final: Tensor, target: Tensor, cell: int = 1) -> Tensor:
    """pix2pix's L1, added to Eq. 9 so that z_t has something to carry.

    On averages of ``cell`` x ``cell`` pixels it holds tone and layout without rewarding blur.
    """
    return functional.avg_pool2d(final - target, cell).abs().mean()


def feature_loss(final: Sequence[Tensor], target: Sequence[Tensor], size: int) -> Tensor:
    """Not in the paper: L1 between pretrained features, averaged over 32 px of a ``size`` crop."""
    terms = [
        pixel_loss(ours, real, max(1, 32 * real.shape[-1] // size)).float()
        for ours, real in zip(final, target, strict=True)
    ]
    return torch.stack(terms).mean()


def objective(
    terms: Mapping[str, Tensor], weights: Mapping[str, float], code_floor: float
) -> Tensor:
    """Eq. 9: the weighted sum of the generator's terms.

    Eq. 6 stops pulling at ``code_floor``, so that realism is not spent on an ever clearer code.
    """
    weighted = [
        weights[name] * (term.clamp(min=code_floor) if name == "code" else term)
        for name, term in terms.items()
    ]
    return torch.stack(weighted).sum()
