"""One training step: a discriminator update, then a generator update. Needs only torch."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..networks import losses
from ..networks.bnglgan import BnGLGAN, Passes
from ..networks.discriminators import Discriminators
from ..networks.features import FrozenFeatures
from ..networks.generator import STRIDE, trim
from .cuda_graph import Replay
from .recipe import Recipe
from .sampling import Sampler, jitter

_TONE_CELL = 8
_CALIBRATION_CROPS = 48


@dataclass(frozen=True)
class Judged:
    """Pictures as the discriminators see them: beside their sources, with their features."""

    source: Tensor
    image: Tensor
    features: list[Tensor]


@dataclass(frozen=True)
class Batch:
    """A step's passes and targets. In ``generated`` the drafts follow the final pictures."""

    passes: Passes
    target: Tensor
    real: Judged
    generated: Judged


def uses_bfloat16(device: torch.device) -> bool:
    """Whether the device has bfloat16 natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


class Trainer:
    """The networks, their optimisers and the running average of the weights."""

    def __init__(
        self,
        model: BnGLGAN,
        discriminators: Discriminators,
        backbones: Sequence[FrozenFeatures],
        sampler: Sampler,
        recipe: Recipe,
    ) -> None:
        self.model, self.discriminators = model, discriminators
        self.backbones = nn.ModuleList(backbones)
        self._sampler, self._recipe, self.device = sampler, recipe, sampler.device
        for module in (model, discriminators, self.backbones):
            module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(model).requires_grad_(False).eval()
        self.steps = 0
        self._rate = torch.tensor(recipe.learning_rate, device=self.device)
        self._generator_optimiser = self._adam(model)
        self._discriminator_optimiser = self._adam(discriminators)
        half = uses_bfloat16(self.device)
        self._precision = torch.bfloat16 if half else torch.float32
        self._autocast = torch.autocast(self.device.type, torch.bfloat16, half, cache_enabled=False)
        self._averaged, self._current = (
            [tensor for tensor in each.state_dict().values() if tensor.is_floating_point()]
            for each in (self.average, model)
        )
        self._run = Replay(self._update) if self.device.type == "cuda" else self._update
        for backbone in backbones:
            backbone.network.to(self._precision)  # Once, where autocast would at every step.
            for _ in range(max(1, _CALIBRATION_CROPS // recipe.batch)):
                with self._autocast:
                    backbone.calibrate(sampler.draw(recipe.batch, recipe.crop, 0)[1])

    def step(self, progress: float) -> dict[str, Tensor]:
        """Update every network once. ``progress`` runs from 0 to 1 and drives the schedule."""
        warm_up, decay = (self.steps + 1) / 100, 2 * (1 - progress)
        self._rate.fill_(self._recipe.learning_rate * min(1, warm_up, decay))
        terms = self._run()
        self.steps += 1
        torch._foreach_lerp_(self._averaged, self._current, max(1e-3, 20 / (self.steps + 19)))
        return terms

    def draw(self) -> Batch:
        """Draw crops and run the passes on them."""
        recipe, halo = self._recipe, self.model.generator.halo
        source, target = self._sampler.draw(recipe.batch, recipe.crop + STRIDE, halo)
        source = jitter(source, recipe.source_jitter)
        # The discriminators look through a window at a random offset, so that no fixed pattern
        # on the generator's grid can fool them.
        rows, columns = torch.randint(STRIDE, (2, 1), device=self.device) + torch.arange(
            recipe.crop, device=self.device
        )

        def judged(source: Tensor, image: Tensor) -> Judged:
            source, image = (
                each.index_select(2, rows)
                .index_select(3, columns)
                .to(self._precision, memory_format=torch.channels_last)
                for each in (source, image)
            )
            return Judged(source, image, [f for net in self.backbones for f in net(image)])

        with self._autocast:
            passes = self.model(source, target, recipe.drafts)
            source = trim(source, halo)
            real, images = judged(source, target), passes.final
            if passes.draft is not None:
                source = torch.cat([source, source[: recipe.drafts]])
                images = torch.cat([images, passes.draft.image])
            return Batch(passes, target, real, judged(source, images))

    def discriminator_loss(self, batch: Batch) -> Tensor:
        real, generated = batch.real, batch.generated
        features = zip(real.features, generated.features, strict=True)
        with self._autocast:
            scores = self.discriminators(
                torch.cat([real.source, generated.source]),
                torch.cat([real.image, generated.image.detach()]),
                [torch.cat([yes, no.detach()]) for yes, no in features],
            )
        count = len(real.image)
        return losses.discriminator_loss([s[:count] for s in scores], [s[count:] for s in scores])

    def generator_terms(self, batch: Batch) -> dict[str, Tensor]:
        """The terms of Eq. 9, unweighted, named as in ``Weights``."""
        passes, generated, count = batch.passes, batch.generated, len(batch.target)
        self.discriminators.requires_grad_(False)
        with self._autocast:
            scores = self.discriminators(generated.source, generated.image, generated.features)
        self.discriminators.requires_grad_(True)
        terms = {
            "final": losses.adversarial_loss([each[:count] for each in scores]),
            "pixel": losses.pixel_loss(passes.final, batch.target),
            "tone": losses.pixel_loss(passes.final, batch.target, _TONE_CELL),
        }
        if generated.features:
            finals = [each[:count] for each in generated.features]
            terms["feature"] = losses.feature_loss(finals, batch.real.features, self._recipe.crop)
        if passes.posterior is not None:
            terms["prior"] = losses.prior_loss(*passes.posterior)
        if passes.draft is not None:
            terms["draft"] = losses.adversarial_loss([each[count:] for each in scores])
            terms["code"] = losses.code_loss(passes.draft.recovered, passes.draft.drawn)
        return terms

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = {name: part.state_dict() for name, part in self._parts().items()}
        return state | {"steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.steps = state["steps"]
        for optimiser in (self._generator_optimiser, self._discriminator_optimiser):
            optimiser.param_groups[0].update(lr=self._rate)

    def _update(self) -> dict[str, Tensor]:
        batch, recipe = self.draw(), self._recipe
        discriminator = self.discriminator_loss(batch)
        _descend(self._discriminator_optimiser, discriminator)
        terms, weights = self.generator_terms(batch), asdict(recipe.weights)
        _descend(self._generator_optimiser, losses.objective(terms, weights, recipe.code_floor))
        terms["discriminator"] = discriminator
        return {name: term.detach() for name, term in terms.items()}

    def _adam(self, module: nn.Module) -> torch.optim.Adam:
        return torch.optim.Adam(
            module.parameters(),
            self._rate,
            self._recipe.betas,
            fused=True,
            capturable=self.device.type == "cuda",
        )

    def _parts(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        return {
            "model": self.model,
            "average": self.average,
            "discriminators": self.discriminators,
            "feature_norms": nn.ModuleList(net.get_submodule("norms") for net in self.backbones),
            "generator_optimiser": self._generator_optimiser,
            "discriminator_optimiser": self._discriminator_optimiser,
        }


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    optimiser.step()
