"""BnGLGAN: the generator, its two code encoders, and the draft and fused passes through them.

NPIL's encoder E_t reads a real target, and DgNRL's E_s reads a draft.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import CODE_SIZE
from .detail_generator import DetailGenerator
from .generator import NOISE_BANDS, Generator, conv_block
from .smp_generator import SmpGenerator

AnyGenerator = Generator | DetailGenerator | SmpGenerator

# E_s reads a draft through this much grain and tint, in deviations of the target, so a code
# that it can recover is one that a person can see.
_GRAIN, _TINT = 0.1, 0.02
_ENCODER_WIDTHS = (32, 64, 96)


@dataclass(frozen=True)
class Draft:
    """DgNRL's pass: the picture, the z_s that was drawn for it, and the one E_s recovered."""

    image: Tensor
    drawn: Tensor
    recovered: Tensor


@dataclass(frozen=True)
class Passes:
    """What one training step generates. A module that is switched off leaves None."""

    final: Tensor
    draft: Draft | None
    posterior: tuple[Tensor, Tensor] | None


class BnGLGAN(nn.Module):
    """The networks that the generator's optimiser trains.

    ``npil`` and ``dgnrl`` are the two switches of the paper's ablation. A module that is off
    leaves plain noise in its slot.
    """

    def __init__(
        self, generator: AnyGenerator, target_bands: int, *, npil: bool, dgnrl: bool
    ) -> None:
        super().__init__()
        self.generator = generator
        self.target_encoder = TargetEncoder(target_bands) if npil else None
        self.draft_encoder = DraftEncoder(target_bands) if dgnrl else None

    def ignore_noise(self) -> None:
        """Make the generator a plain function of its source, for good."""
        for name, parameter in self.generator.named_parameters():
            if name.split(".")[-2:] in (["noise", "weight"], ["style", "weight"]):
                parameter.requires_grad_(False).zero_()

    def forward(self, source: Tensor, target: Tensor, drafts: int) -> Passes:
        """Make a draft of the first ``drafts`` sources, and a final picture of every one."""
        count, _, height, width = target.shape
        cells = self.generator.noise_cells(height), self.generator.noise_cells(width)
        skips = self.generator.encode(source)

        def draw(rows: int) -> Tensor:
            return torch.randn(rows, CODE_SIZE, device=source.device)

        def paint(first: Tensor, second: Tensor) -> Tensor:
            rows = len(first)
            shape = (rows, NOISE_BANDS, *cells)
            noise = torch.randint(256, shape, dtype=torch.uint8, device=source.device)
            codes = torch.cat([first, second], dim=1)
            return self.generator.decode(
                [_first(rows, skip) for skip in skips], codes, noise
            ).float()

        z_s, draft = draw(count), None
        if self.draft_encoder is not None:
            drawn = z_s[:drafts]
            image = paint(drawn, draw(drafts))
            tint = torch.randn_like(image[..., :1, :1])
            recovered = self.draft_encoder(image + _GRAIN * torch.randn_like(image) + _TINT * tint)
            draft = Draft(image, drawn, recovered)
            z_s = torch.cat([recovered.detach(), z_s[drafts:]])

        z_t, posterior = draw(count), None
        if self.target_encoder is not None:
            posterior = mean, log_variance = self.target_encoder(target)
            z_t = mean + z_t * (0.5 * log_variance).exp()

        return Passes(paint(z_s, z_t), draft, posterior)


class _Summary(nn.Module):
    """A picture of any size to a few values, from the mean and deviation of its features."""

    def __init__(self, bands: int, outputs: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            conv_block(a, b, 4, 2) for a, b in pairwise((bands, *_ENCODER_WIDTHS))
        )
        self.head = nn.Sequential(
            nn.Linear(2 * (bands + sum(_ENCODER_WIDTHS)), 128),
            nn.LeakyReLU(0.2),
            nn.Linear(128, outputs),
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


def _first(rows: int, batch: Tensor) -> Tensor:
    """A plain slice would give its gradient the other memory layout, which is slow to mix."""
    return batch.permute(0, 2, 3, 1)[:rows].permute(0, 3, 1, 2)
