"""The map reader: finds the kinds of ground in a street map, under its lettering too.

Like the generator it is unpadded, so that any tiling on its stride gives the same pixels. It works
on blocks of 4 x 4 pixels, because integer kernels are quickest on few cells of many channels, and
its activation is a clamp, which bytes do by saturating.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..cartography.map_classes import BLOCK, CONTRAST, COVERS, HINTS, LIGHT, PLANES, ROADS
from .generator import trim

CHANNELS = 3 * BLOCK**2 + HINTS
FINE = 64

_COARSE, _CORNERS = 96, 80
_MIDDLE_TRIM, _FINE_TRIM = 5, 15


def clamped_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU6(inplace=True),
    )


def _doubling(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ConvTranspose2d(inputs, outputs, 2, 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.Hardtanh(-6, 6),
    )


def as_blocks(picture: Tensor, hints: Tensor) -> Tensor:
    """RGB from 0 to 255, and a row of hints for each picture, as the ``Trunk`` takes them."""
    blocks = functional.pixel_unshuffle(picture, BLOCK)
    return torch.cat([blocks, hints[..., None, None].expand(-1, -1, *blocks.shape[2:])], 1)


class Trunk(nn.Module):
    """Blocks with a halo to ``FINE`` features of the middle ones, and of one more on each side."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = clamped_conv(CHANNELS, FINE, 2)
        self.middle = nn.Sequential(clamped_conv(FINE, FINE, 2, 2), clamped_conv(FINE, FINE, 3))
        self.coarse = nn.Sequential(
            clamped_conv(FINE, _COARSE, 4, 2),
            clamped_conv(_COARSE, _COARSE, 3),
            clamped_conv(_COARSE, _COARSE, 3),
            _doubling(_COARSE, FINE),
        )
        self.decoder = nn.Sequential(
            clamped_conv(FINE, FINE, 3), clamped_conv(FINE, FINE, 2), _doubling(FINE, FINE)
        )

    def forward(self, blocks: Tensor) -> Tensor:
        fine = self.fine((blocks - LIGHT) / CONTRAST)
        middle = self.middle(fine)
        middle = functional.relu6(self.coarse(middle) + trim(middle, _MIDDLE_TRIM))
        return functional.relu6(self.decoder(middle) + trim(fine, _FINE_TRIM))


class KindHead(nn.Module):
    """The trunk's features to scores: of covers and roads by corner, and of planes by block."""

    def __init__(self) -> None:
        super().__init__()
        self.corners = clamped_conv(FINE, _CORNERS, 2)
        self.classes = nn.Conv2d(_CORNERS, len(COVERS) + len(ROADS), 1)
        self.planes = nn.Sequential(
            clamped_conv(_CORNERS, FINE, 2), nn.Conv2d(FINE, len(PLANES) * BLOCK**2, 1)
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        corners = self.corners(features)
        return self.classes(corners), self.planes(corners)


class KindReader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.kinds = Trunk(), KindHead()

    def forward(self, blocks: Tensor) -> tuple[Tensor, Tensor]:
        classes, planes = self.kinds(self.trunk(blocks.float()))
        return classes, planes
