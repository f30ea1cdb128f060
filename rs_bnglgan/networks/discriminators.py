"""Conditional discriminators: one on pixels, and heads on the features of frozen networks.

The feature loss reads the same pretrained features.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch.nn.utils.parametrizations import spectral_norm

_CONDITION_WIDTH = 32
_MAX_HEAD_WIDTH = 192


class PatchDiscriminator(nn.Module):
    """A PatchGAN on the source and the picture together, scoring at 1/8 and 1/16."""

    def __init__(self, bands: int, width: int) -> None:
        super().__init__()
        self.width = width
        widths = (bands, width, 2 * width, 4 * width, 6 * width)
        stages = [nn.Sequential(_conv(a, b, 4, 2), _activation()) for a, b in pairwise(widths)]
        self.fine, self.coarse = nn.Sequential(*stages[:-1]), stages[-1]
        self.fine_score, self.coarse_score = _conv(widths[-2], 1, 3), _conv(widths[-1], 1, 3)

    def forward(self, source: Tensor, image: Tensor) -> list[Tensor]:
        pair = torch.cat([source, image], dim=1).contiguous(memory_format=torch.channels_last)
        fine = self.fine(pair)
        return [self.fine_score(fine), self.coarse_score(self.coarse(fine))]


class FrozenFeatures(nn.Module):
    """Feature maps of a timm network at a stride of 4 or more, each channel standardised."""

    def __init__(self, name: str, layers: Sequence[int], bands: int = 3) -> None:
        import timm

        super().__init__()
        extra: dict[str, Any] = {"dynamic_img_size": True} if name.startswith("vit") else {}
        network: Any = timm.create_model(
            name,
            pretrained=True,
            in_chans=bands,
            features_only=True,
            out_indices=tuple(layers),
            **extra,
        )
        self.channels: list[int] = network.feature_info.channels()
        self.network: nn.Module = network
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(channels, eps=1e-2, momentum=None, affine=False)
            for channels in self.channels
        )
        self.requires_grad_(False).eval()
        _fold_batch_norms(self.network)

    @torch.no_grad()
    def calibrate(self, real: Tensor) -> None:
        """Add a batch of real targets to the statistics that standardise the features."""
        self.norms.train()
        self(real)
        self.norms.eval()

    def forward(self, image: Tensor) -> list[Tensor]:
        # On a CPU, fused attention over so few patches is the slower by far.
        with nullcontext() if image.is_cuda else sdpa_kernel(SDPBackend.MATH):
            maps = self.network(image.contiguous(memory_format=torch.channels_last))
        return [norm(features) for norm, features in zip(self.norms, maps, strict=True)]


class _FeatureHead(nn.Module):
    """Scores one feature map, given a summary of the source at the same places."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        width = min(channels, _MAX_HEAD_WIDTH)
        self.features = _conv(channels, width, 1)
        self.condition = _conv(_CONDITION_WIDTH, width, 1)
        self.score = nn.Sequential(
            _activation(),
            _conv(width, width, 3, 2),
            _activation(),
            _conv(width, 1, 3),
        )

    def forward(self, condition: Tensor, features: Tensor) -> Tensor:
        condition = functional.avg_pool2d(condition, condition.shape[-1] // features.shape[-1])
        score: Tensor = self.score(self.features(features) + self.condition(condition))
        return score


class Discriminators(nn.Module):
    """Every discriminator, as one module that gives a list of score maps."""

    def __init__(
        self, source_bands: int, target_bands: int, width: int, feature_channels: Sequence[int]
    ) -> None:
        super().__init__()
        self.patch = PatchDiscriminator(source_bands + target_bands, width)
        self.condition = nn.Sequential(nn.Conv2d(source_bands, _CONDITION_WIDTH, 4, 4), nn.Tanh())
        self.condition.requires_grad_(bool(feature_channels))
        self.heads = nn.ModuleList(_FeatureHead(channels) for channels in feature_channels)

    def forward(self, source: Tensor, image: Tensor, features: Sequence[Tensor]) -> list[Tensor]:
        condition = self.condition(source) if self.heads else source
        scores = [head(condition, maps) for head, maps in zip(self.heads, features, strict=True)]
        return [*self.patch(source, image), *scores]


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return spectral_norm(nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2))


def _activation() -> nn.Module:
    return nn.LeakyReLU(0.2, inplace=True)


def _fold_batch_norms(network: nn.Module) -> None:
    """Merge each plain batch norm into the convolution declared just before it."""
    for parent in list(network.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in pairwise(children):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
