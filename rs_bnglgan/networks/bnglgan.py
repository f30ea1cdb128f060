"""BnGLGAN: the generator, its two code encoders, and the draft and fused passes through them."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from . import CODE_SIZE
from .detail_generator import DetailGenerator
from .encoders import DraftEncoder, TargetEncoder
from .generator import NOISE_BANDS, Generator
from .smp_generator import SmpGenerator

AnyGenerator = Generator | DetailGenerator | SmpGenerator

# E_s reads a draft through this much grain and tint, in deviations of the target, so a code
# that it can recover is one that a person can see.
_GRAIN, _TINT = 0.1, 0.02


def _first(rows: int, batch: Tensor) -> Tensor:
    """A plain slice would give its gradient the other memory layout, which is slow to mix."""
    return batch.permute(0, 2, 3, 1)[:rows].permute(0, 3, 1, 2)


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
