"""The passes of a step and their losses. Nodata counts in none of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..networks import losses
from ..networks.bnglgan import BnGLGAN, Passes
from ..networks.discriminators import Discriminators, FrozenFeatures
from ..networks.generator import standardised, trim
from .distributed import ProcessGroup
from .recipe import Recipe

_TONE_CELL = 8


@dataclass(frozen=True)
class DiscriminatorInput:
    """Pictures as the discriminators see them: beside their sources, with their features."""

    source: Tensor
    image: Tensor
    valid: Tensor
    features: list[Tensor]


@dataclass(frozen=True)
class ForwardPass:
    """A step's passes and targets. In ``generated`` the drafts follow the final pictures."""

    passes: Passes
    target: Tensor
    valid: Tensor
    real: DiscriminatorInput
    generated: DiscriminatorInput


def uses_bfloat16(device: torch.device) -> bool:
    """Whether the device has bfloat16 natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


class Objective:
    def __init__(
        self,
        model: BnGLGAN,
        discriminators: Discriminators | None,
        backbones: Sequence[FrozenFeatures],
        recipe: Recipe,
        group: ProcessGroup,
        *,
        classes: bool,
    ) -> None:
        self._model, self._discriminators, self.backbones = model, discriminators, backbones
        self._shared_model = group.shared(model)
        self._shared_discriminators = discriminators and group.shared(discriminators)
        self._recipe, self._classes = recipe, classes
        half = recipe.mixed_precision and uses_bfloat16(group.device)
        self._precision = torch.bfloat16 if half else torch.float32
        self._autocast = torch.autocast(
            group.device.type, torch.bfloat16, half, cache_enabled=False
        )
        for backbone in backbones:
            backbone.network.to(self._precision)  # Once, where autocast would at every step.

    def calibrate(self, target: Tensor) -> None:
        with self._autocast:
            for backbone in self.backbones:
                backbone.calibrate(self._window(target, 0, 0))

    def shown(self, image: Tensor, valid: Tensor) -> Tensor:
        """A generated picture as it is compared with its target."""
        return (image.softmax(dim=1) if self._classes else image) * valid

    def features(self, image: Tensor) -> list[Tensor]:
        with self._autocast:
            return [maps for backbone in self.backbones for maps in backbone(image)]

    def generate(self, source: Tensor, target: Tensor, valid: Tensor) -> ForwardPass:
        recipe, source = self._recipe, standardised(source, self._precision)
        # The discriminators look through a window at a random offset, so that no fixed pattern
        # on the generator's grid can fool them.
        top, left = torch.randint(max(1, target.shape[2] - recipe.crop), (2,), device=valid.device)

        def discriminator_input(*parts: Tensor) -> DiscriminatorInput:
            if self._discriminators is None and not self.backbones:
                return DiscriminatorInput(parts[0], parts[1], parts[2], [])
            source, image, valid = (self._window(each, top, left) for each in parts)
            return DiscriminatorInput(source, image, valid.float(), self.features(image))

        with self._autocast:
            passes: Passes = self._shared_model(source, target, recipe.drafts)
        source = trim(source, self._model.generator.halo)
        real, images, seen = discriminator_input(source, target, valid), passes.final, valid
        if passes.draft is not None:
            source, seen = (torch.cat([each, each[: recipe.drafts]]) for each in (source, valid))
            images = torch.cat([images, passes.draft.image])
        return ForwardPass(
            passes, target, valid, real, discriminator_input(source, self.shown(images, seen), seen)
        )

    def discriminator_loss(self, forward: ForwardPass) -> Tensor:
        assert self._shared_discriminators is not None
        real, generated = forward.real, forward.generated
        features = zip(real.features, generated.features, strict=True)
        with self._autocast:
            scores = self._shared_discriminators(
                torch.cat([real.source, generated.source]),
                torch.cat([real.image, generated.image.detach()]),
                [torch.cat([yes, no.detach()]) for yes, no in features],
            )
        count = len(real.image)
        return losses.discriminator_loss(
            [each[:count] for each in scores], [each[count:] for each in scores], generated.valid
        )

    def generator_terms(self, forward: ForwardPass) -> dict[str, Tensor]:
        """The terms of Eq. 9, unweighted, named as in ``Weights``."""
        passes, target, valid = forward.passes, forward.target, forward.valid
        final, count = self.shown(passes.final, valid), len(target)
        terms = {
            "pixel": losses.class_loss(passes.final, target, valid)
            if self._classes
            else losses.pixel_loss(final, target, valid),
            "tone": losses.pixel_loss(final, target, valid, _TONE_CELL),
        }
        if self._recipe.weights.chroma:
            terms["chroma"] = losses.chroma_loss(final, target, valid, _TONE_CELL)
        seen = forward.real.valid
        if scores := self._scores(forward.generated):
            terms["final"] = losses.adversarial_loss([each[:count] for each in scores], seen)
        if self.backbones:
            finals = [each[:count] for each in forward.generated.features]
            terms["feature"] = losses.feature_loss(finals, forward.real.features, seen)
        if passes.posterior is not None:
            terms["prior"] = losses.prior_loss(*passes.posterior)
        if passes.draft is not None:
            if drafts := [each[count:] for each in scores]:
                terms["draft"] = losses.adversarial_loss(drafts, forward.generated.valid[count:])
            terms["code"] = losses.code_loss(passes.draft.recovered, passes.draft.drawn)
        return terms

    def _scores(self, generated: DiscriminatorInput) -> list[Tensor]:
        """Scores whose gradient reaches the pictures, and not the discriminators."""
        if self._discriminators is None:
            return []
        learning = [each for each in self._discriminators.parameters() if each.requires_grad]
        for parameter in learning:
            parameter.requires_grad_(False)
        with self._autocast:
            scores = self._discriminators(generated.source, generated.image, generated.features)
        for parameter in learning:
            parameter.requires_grad_(True)
        return list(scores)

    def _window(self, image: Tensor, top: Tensor | int, left: Tensor | int) -> Tensor:
        places = torch.arange(self._recipe.crop, device=image.device)
        window = image.index_select(2, top + places).index_select(3, left + places)
        return window.to(self._precision, memory_format=torch.channels_last)
