"""The two code encoders: NPIL's E_t reads a real target, DgNRL's E_s reads a draft."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import CODE_SIZE
from .generator import conv_block

_WIDTHS = (32, 64, 96)


class _Summary(nn.Module):
    """A picture of any size to a few values, from the mean and deviation of its features."""

    def __init__(self, bands: int, outputs: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(conv_block(a, b, 4, 2) for a, b in pairwise((bands, *_WIDTHS)))
        self.head = nn.Sequential(
            nn.Linear(2 * (bands + sum(_WIDTHS)), 128), nn.LeakyReLU(0.2), nn.Linear(128, outputs)
        )

    def forward(self, image: Tensor) -> Tensor:
        # Halving first blinds the encoder to a code hidden in a 2x2 dither.
        maps = [functional.avg_pool2d(image, 2)]
        for block in self.blocks:
            maps.append(block(maps[-1]))
        statistics = []
        for features in (each.float() for each in maps):
            mean = features.mean((2, 3))
            variance = (features - mean[..., None, None]).square().mean((2, 3))
            statistics += [mean, (variance + 1e-4).sqrt()]
        values: Tensor = self.head(torch.cat(statistics, dim=1))
        return values.float()


class TargetEncoder(nn.Module):
    """E_t of noise prior inference learning (NPIL): the mean and log variance of z_t."""

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.summary = _Summary(bands, 2 * CODE_SIZE)

    def forward(self, target: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.summary(target).chunk(2, dim=1)
        return mean, log_variance.clamp(-10, 4)


class DraftEncoder(_Summary):
    """E_s of distribution-guided noise reconstruction learning (DgNRL): z_s, from a draft."""

    def __init__(self, bands: int) -> None:
        super().__init__(bands, CODE_SIZE)
