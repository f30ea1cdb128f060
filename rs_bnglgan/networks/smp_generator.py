"""A generator on a segmentation-models-pytorch U-Net, whose encoder can be pretrained.

Those networks pad, so the halo is measured: it is as wide as an input pixel's influence reaches.
An encoder that pools or attends over its whole input has no such bound, and is not ``local``.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import CODE_SIZE
from .generator import (
    CELLS,
    NOISE_BANDS,
    NOISE_PLANES,
    STRIDE,
    noise_cells,
    noise_planes,
    styled,
    trim,
)

_MAX_HALO = 384
_UNBOUNDED_HALO = 32


class _SmpLevel(nn.Module):
    """Add texture noise to the coarser features, run one of smp's blocks, apply the codes."""

    def __init__(self, block: nn.Module, noise: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.block = block
        self.noise = nn.Conv2d(noise, inputs, 1, bias=False)
        self.style = nn.Linear(2 * CODE_SIZE, 2 * outputs)
        nn.init.normal_(self.noise.weight, std=0.02)  # Not to drown the pretrained features.

    def forward(self, coarser: Tensor, skip: Tensor | None, noise: Tensor, codes: Tensor) -> Tensor:
        height, width = coarser.shape[2:]
        features = self.block(coarser + self.noise(noise), 2 * height, 2 * width, skip)
        return styled(features, self.style(codes))


class SmpGenerator(nn.Module):
    """Takes and returns what ``Generator`` does."""

    def __init__(
        self,
        source_bands: int,
        target_bands: int,
        encoder: str,
        decoder_widths: Sequence[int],
        *,
        pretrained: bool = False,
    ) -> None:
        from segmentation_models_pytorch import Unet

        super().__init__()
        weights: Any = True if encoder.startswith("tu-") else "imagenet"
        unet = Unet(
            encoder,
            encoder_depth=len(CELLS),
            encoder_weights=weights if pretrained else None,
            decoder_channels=decoder_widths,
            in_channels=source_bands,
        )
        self.encoder: nn.Module = unet.encoder
        inputs = [unet.encoder.out_channels[-1], *decoder_widths[:-1]]
        self.levels = nn.ModuleList(
            _SmpLevel(*parts)
            for parts in zip(unet.decoder.blocks, NOISE_PLANES, inputs, decoder_widths, strict=True)
        )
        self.head = nn.Conv2d(decoder_widths[-1], target_bands, 3, padding=1)
        self.halo = 0
        reach = self._reach(source_bands)
        self.local = reach <= _MAX_HALO
        self.halo = reach + -reach % (STRIDE // 2) if self.local else _UNBOUNDED_HALO

    def noise_cells(self, size: int) -> int:
        return noise_cells(size, self.halo)

    def encode(self, source: Tensor) -> list[Tensor]:
        """The source's features, coarsest first."""
        features: list[Tensor] = self.encoder(source)
        return features[:0:-1]

    def decode(self, skips: Sequence[Tensor], codes: Tensor, noise: Tensor) -> Tensor:
        # Noise comes one cell short of the source. The last cell lies deep in the halo.
        planes = noise_planes(functional.pad(noise.to(codes.dtype), (0, 1, 0, 1)))
        features, *finer = skips
        for level, skip, plane in zip(self.levels, [*finer, None], planes, strict=True):
            features = level(features, skip, plane, codes)
        return trim(self.head(features), self.halo)

    def forward(self, source: Tensor, codes: Tensor, noise: Tensor) -> Tensor:
        return self.decode(self.encode(source), codes, noise)

    @torch.no_grad()
    def _reach(self, bands: int) -> int:
        """How far NaN spreads from one cell of the input, whatever the weights."""
        start, height = _MAX_HALO + STRIDE, 4 * STRIDE
        source = torch.zeros(1, bands, height, 2 * start + STRIDE)
        source[..., start : start + STRIDE] = torch.nan
        cells = map(self.noise_cells, source.shape[2:])
        noise = torch.zeros(1, NOISE_BANDS, *cells)
        output = self.eval()(source, torch.zeros(1, 2 * CODE_SIZE), noise)
        self.train()
        touched = output.isnan().flatten(0, 2).any(dim=0).nonzero()
        return max(start - int(touched.min()), int(touched.max()) + 1 - start - STRIDE)
