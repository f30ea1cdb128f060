"""Each term of the objective, with its equation number in the BnGLGAN paper."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional


def valid_mean(values: Tensor, valid: Tensor) -> Tensor:
    """The mean of a map of any resolution, each cell counting for its share of valid pixels."""
    weights = valid
    if valid.shape[2:] != values.shape[2:]:
        weights = functional.adaptive_avg_pool2d(
            valid.contiguous(), (values.shape[2], values.shape[3])
        )
    return (values.float() * weights).mean() / weights.mean().clamp(min=1e-6)


def prior_loss(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Eq. 4: the KL divergence of E_t's posterior from N(0, I)."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=1).mean()


def discriminator_loss(
    real: Sequence[Tensor], generated: Sequence[Tensor], valid: Tensor
) -> Tensor:
    """Eq. 5 and 8, the discriminators' side, in hinge form. The target is the real sample.

    ``valid`` is for the generated pictures, of which the first match the real ones.
    """
    terms = [
        valid_mean((1 - yes.float()).relu(), valid[: len(yes)])
        + valid_mean((1 + no.float()).relu(), valid)
        for yes, no in zip(real, generated, strict=True)
    ]
    return torch.stack(terms).mean()


def adversarial_loss(generated: Sequence[Tensor], valid: Tensor) -> Tensor:
    """The generator's side of Eq. 5 (scores of drafts) and Eq. 8 (scores of final pictures)."""
    return -torch.stack([valid_mean(scores, valid) for scores in generated]).mean()


def code_loss(recovered: Tensor, drawn: Tensor) -> Tensor:
    """Eq. 6: L1 between the recovered and the drawn z_s. Always guessing zero scores 0.8."""
    return functional.l1_loss(recovered, drawn)


def pixel_loss(final: Tensor, target: Tensor, valid: Tensor, cell: int = 1) -> Tensor:
    """pix2pix's L1, added to Eq. 9 so that z_t has something to carry.

    On averages of ``cell`` x ``cell`` pixels it holds tone and layout without rewarding blur.
    """
    errors = final - target if cell == 1 else functional.avg_pool2d(final - target, cell)
    return valid_mean(errors.abs(), valid)


def chroma_loss(final: Tensor, target: Tensor, valid: Tensor, cell: int) -> Tensor:
    """Not in the paper: L1 without brightness, whose larger errors hide those of hue."""
    errors = functional.avg_pool2d(final - target, cell)
    return valid_mean((errors - errors.mean(dim=1, keepdim=True)).abs(), valid)


def class_loss(logits: Tensor, target: Tensor, valid: Tensor) -> Tensor:
    """Cross-entropy, which stands in for the pixel loss when the target is classes."""
    return valid_mean(-(logits.log_softmax(dim=1) * target).sum(dim=1, keepdim=True), valid)


def feature_loss(final: Sequence[Tensor], target: Sequence[Tensor], valid: Tensor) -> Tensor:
    """Not in the paper: L1 between pretrained features, averaged over 32 px."""
    terms = [
        pixel_loss(ours, real, valid, max(1, 32 * real.shape[-1] // valid.shape[-1]))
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
