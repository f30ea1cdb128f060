"""A shallow generator at full resolution, for targets that follow the source pixel by pixel.

It sees only a few pixels around each one. So a batch can be many small crops, and on such targets
it learns faster and better than the U-Net.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import CODE_SIZE
from .generator import CELLS, NOISE_PLANES, STRIDE, noise_cells, noise_planes, styled, trim


def _layer(inputs: int, outputs: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3)
    nn.init.normal_(convolution.weight, std=0.02 if inputs == outputs else 0.15)
    if inputs == outputs:  # It starts near the identity: a residual sum, without the cost of one.
        convolution.weight.data[..., 1, 1] += torch.eye(inputs)
    return nn.Sequential(convolution, nn.LeakyReLU(0.05, inplace=True))


class DetailGenerator(nn.Module):
    """Takes and returns what ``Generator`` does. Codes and noise only tint it and add grain."""

    local = True
    halo = STRIDE // 2

    def __init__(self, source_bands: int, target_bands: int, width: int) -> None:
        super().__init__()
        self.stem = _layer(source_bands, width)
        self.levels = nn.ModuleList(_layer(width, width) for _ in CELLS)
        self.head = nn.Conv2d(width, target_bands, 1)
        self.noise = nn.Conv2d(NOISE_PLANES[-1], CELLS[-1] ** 2 * target_bands, 1, bias=False)
        self.style = nn.Linear(2 * CODE_SIZE, 2 * target_bands)

    def noise_cells(self, size: int) -> int:
        return noise_cells(size, self.halo)

    def encode(self, source: Tensor) -> list[Tensor]:
        features = self.stem(trim(source, self.halo - 1 - len(self.levels)))
        for level in self.levels:
            features = level(features)
        return [self.head(features)]

    def decode(self, skips: Sequence[Tensor], codes: Tensor, noise: Tensor) -> Tensor:
        grain = self.noise(noise_planes(noise.to(codes.dtype))[-1])
        return styled(skips[0] + functional.pixel_shuffle(grain, CELLS[-1]), self.style(codes))

    def forward(self, source: Tensor, codes: Tensor, noise: Tensor) -> Tensor:
        return self.decode(self.encode(source), codes, noise)
