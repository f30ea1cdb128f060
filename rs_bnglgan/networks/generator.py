"""The generator: a U-Net whose every output pixel depends on its surroundings alone.

No convolution is padded and nothing is pooled over the chip, so the network cannot tell where a
chip begins. It takes a chip with ``halo`` extra pixels on each side and returns the middle, and
any tiling on multiples of ``STRIDE`` gives the same pixels.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import BYTE_CENTRE, BYTE_SPREAD, CODE_SIZE

CELLS = (16, 8, 4, 2)
"""Pixels per feature cell at each decoder level, coarsest first."""

STRIDE = CELLS[0]

NOISE_PLANES = (16, 8, 4, 2)
_NOISE_SPLIT = [n * (STRIDE // cell) ** 2 for n, cell in zip(NOISE_PLANES, CELLS, strict=True)]
NOISE_BANDS = sum(_NOISE_SPLIT)
"""Random bytes per ``STRIDE`` x ``STRIDE`` pixels, shared out among the levels."""

LAYOUT_BANDS = _NOISE_SPLIT[0]
"""The first noise bands go to the coarsest level, and place groves, lawns and waves."""

_BYTE_MEAN, _BYTE_STD = 127.5, 73.9


def conv_block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """An unpadded convolution, batch norm (frozen at inference) and activation."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, bias=False),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.2, inplace=True),
    )


def standardised(source: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """The planes of a kind raster come as bytes. Any other source is standardised already."""
    if source.is_floating_point():
        return source
    return source.to(dtype).sub_(BYTE_CENTRE).div_(BYTE_SPREAD)


def trim(image: Tensor, margin: int) -> Tensor:
    """Drop ``margin`` cells from each side."""
    return functional.pad(image, [-margin] * 4) if margin else image


def noise_cells(size: int, halo: int) -> int:
    """The side of the noise array for an output of ``size`` pixels."""
    return (size + 2 * halo) // STRIDE - 1


def noise_planes(noise: Tensor) -> list[Tensor]:
    """``NOISE_BANDS`` of bytes, as floats, to unit noise on the cells of each level."""
    shares = ((noise - _BYTE_MEAN) / _BYTE_STD).split(_NOISE_SPLIT, dim=1)
    return [
        functional.pixel_shuffle(share, STRIDE // cell)
        for share, cell in zip(shares, CELLS, strict=True)
    ]


def styled(features: Tensor, style: Tensor) -> Tensor:
    """Scale and shift each channel by what a level makes of the codes."""
    scale, shift = (0.3 * style)[..., None, None].chunk(2, dim=1)
    return features * (1 + scale) + shift


class _Level(nn.Module):
    """One decoder level: add the source's features and texture noise, convolve, apply the codes."""

    def __init__(self, skip: int, noise: int, width: int, depth: int, outputs: int | None) -> None:
        super().__init__()
        self.skip = nn.Conv2d(skip, width, 1)
        self.noise = nn.Conv2d(noise, width, 1, bias=False)
        self.body = nn.Sequential(*(conv_block(width, width, 3) for _ in range(depth)))
        self.narrow = nn.Conv2d(width, outputs, 1, bias=False) if outputs else nn.Identity()
        self.style = nn.Linear(2 * CODE_SIZE, 2 * (outputs or width))

    def forward(self, coarser: Tensor | None, skip: Tensor, noise: Tensor, codes: Tensor) -> Tensor:
        features = self.noise(noise.contiguous(memory_format=torch.channels_last))
        if coarser is not None:
            with torch.autocast("cuda", enabled=False):  # It would widen this to float32.
                coarser = functional.interpolate(coarser, scale_factor=2, mode="bilinear")
            features = features + coarser
        return styled(self.narrow(self.body(features + self.skip(skip))), self.style(codes))


class Generator(nn.Module):
    """G(x, [a, b]): standardised source, two codes and texture noise to standardised target."""

    local = True

    def __init__(
        self,
        source_bands: int,
        target_bands: int,
        encoder_widths: Sequence[int],
        decoder_widths: Sequence[int],
        decoder_depths: Sequence[int],
    ) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            conv_block(a, b, 4, 2) for a, b in pairwise([source_bands, *encoder_widths])
        )
        self.levels = nn.ModuleList(
            _Level(*sizes)
            for sizes in zip(
                encoder_widths[::-1],
                NOISE_PLANES,
                decoder_widths,
                decoder_depths,
                [*decoder_widths[1:], None],
                strict=True,
            )
        )
        self.head = nn.Conv2d(decoder_widths[-1], 4 * target_bands, 3)

        # Pixels lost on each side. The encoder's features at a cell size of c have lost c - 1, and
        # each 3x3 convolution loses a cell. Bilinear upsampling guesses its outermost cell, so that
        # must go too. The halo then rounds up, to make the output a whole number of strides.
        convolved = [depth * cell for cell, depth in zip(CELLS, decoder_depths, strict=True)]
        convolved[-1] += CELLS[-1]
        spare = sum(CELLS[1:])
        spare += -(sum(convolved) + spare) % (STRIDE // 2)
        self.halo = STRIDE - 1 + sum(convolved) + spare
        # Each level drops the spare cells that no finer level needs, so as not to compute on them.
        margin = STRIDE - 1
        self._margins: list[int] = []
        self._trims: list[int] = []
        for level, cell in enumerate(CELLS[:-1]):
            cells = (spare - sum(CELLS[level + 1 :])) // cell
            self._margins.append(margin)
            self._trims.append(cells)
            margin += convolved[level] + cells * cell
            spare -= cells * cell
        self._margins.append(margin)
        self._trims.append(0)
        self._last_trim = spare

    def noise_cells(self, size: int) -> int:
        return noise_cells(size, self.halo)

    def encode(self, source: Tensor) -> list[Tensor]:
        """The source's features for each level. They see no code, so passes can share them."""
        features = [source]
        for block in self.encoder:
            features.append(block(features[-1]))
        return [
            trim(skip, (margin - (cell - 1)) // cell)
            for skip, margin, cell in zip(features[:0:-1], self._margins, CELLS, strict=True)
        ]

    def decode(self, skips: Sequence[Tensor], codes: Tensor, noise: Tensor) -> Tensor:
        """Paint the target from encoded features, 16 code values and ``NOISE_BANDS`` of bytes."""
        features, shares = None, noise_planes(noise.to(codes.dtype))
        for level, skip, planes, margin, spare, cell in zip(
            self.levels, skips, shares, self._margins, self._trims, CELLS, strict=True
        ):
            planes = trim(planes, (margin - (STRIDE - 1)) // cell)
            features = trim(level(features, skip, planes, codes), spare)
        return trim(functional.pixel_shuffle(self.head(features), CELLS[-1]), self._last_trim)

    def forward(self, source: Tensor, codes: Tensor, noise: Tensor) -> Tensor:
        return self.decode(self.encode(source), codes, noise)
