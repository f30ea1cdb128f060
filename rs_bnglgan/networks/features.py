"""Frozen pretrained networks, whose features the discriminators and the feature loss read."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.fusion import fuse_conv_bn_eval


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


def _fold_batch_norms(network: nn.Module) -> None:
    """Merge each plain batch norm into the convolution declared just before it."""
    for parent in list(network.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in pairwise(children):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
