"""One training step: a discriminator update, then a generator update. Needs only torch."""

import copy
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor, nn

from ..networks import losses
from ..networks.bnglgan import BnGLGAN
from ..networks.discriminators import Discriminators, FrozenFeatures
from ..pairs.crops import Crops
from .cuda_graph import Replay
from .descent import Descent
from .objective import Objective
from .recipe import Recipe
from .team import Team

_WARM_UP_STEPS = 100


class Trainer:
    """The networks, their optimisers and the running average of the weights."""

    def __init__(
        self,
        model: BnGLGAN,
        discriminators: Discriminators | None,
        backbones: Sequence[FrozenFeatures],
        recipe: Recipe,
        team: Team,
        *,
        classes: bool = False,
    ) -> None:
        self.model, self.discriminators = model, discriminators
        self._recipe, self.device = recipe, team.device
        for module in filter(None, (model, discriminators, *backbones)):
            module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.objective = Objective(model, discriminators, backbones, recipe, team, classes=classes)
        self.average = copy.deepcopy(model).requires_grad_(False).eval()
        self.steps = 0
        self._rate = torch.tensor(recipe.learning_rate, device=self.device)
        self._generator = Descent(model, self._rate, recipe.betas, team)
        self._discriminator = (
            Descent(discriminators, self._rate, recipe.betas, team) if discriminators else None
        )
        self._averaged, self._current = (
            [tensor for tensor in each.state_dict().values() if tensor.is_floating_point()]
            for each in (self.average, model)
        )
        self._inputs: list[Tensor] = []
        replayed = self.device.type == "cuda" and team.size == 1
        self._run = Replay(self._update) if replayed else self._update

    def step(self, crops: Crops, progress: float) -> dict[str, Tensor]:
        """Update every network once. ``progress`` runs from 0 to 1 and drives the schedule."""
        warm_up, decay = (self.steps + 1) / _WARM_UP_STEPS, 2 * (1 - progress)
        self._rate.fill_(self._recipe.learning_rate * min(1, warm_up, decay))
        self.load(crops)
        terms = self._run()
        self.steps += 1
        torch._foreach_lerp_(self._averaged, self._current, max(1e-3, 20 / (self.steps + 19)))
        return terms

    def load(self, crops: Crops) -> list[Tensor]:
        """Source, target and validity on the device, always in the tensors that a replay reads."""
        arrived = [torch.as_tensor(each).permute(0, 3, 1, 2) for each in crops]
        self._inputs = self._inputs or [torch.empty_like(e, device=self.device) for e in arrived]
        for slot, tensor in zip(self._inputs, arrived, strict=True):
            slot.copy_(tensor.pin_memory() if slot.is_cuda else tensor, non_blocking=True)
        return self._inputs

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = {name: part.state_dict() for name, part in self._parts().items()}
        return state | {"steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.steps = state["steps"]

    def _update(self) -> dict[str, Tensor]:
        recipe, others, skipped = self._recipe, {}, []
        self._generator.remember()
        batch = self.objective.generate(*self._inputs)
        if self._discriminator is not None:
            self._discriminator.remember()
            others["discriminator"] = self.objective.discriminator_loss(batch)
            skipped.append(self._discriminator.descend(others["discriminator"]))
        terms = self.objective.generator_terms(batch)
        total = losses.objective(terms, asdict(recipe.weights), recipe.code_floor)
        skipped.append(self._generator.descend(total))
        others["skipped"] = torch.stack(skipped).max()
        return {name: term.detach() for name, term in (terms | others).items()}

    def _parts(self) -> dict[str, nn.Module | Descent]:
        parts: dict[str, nn.Module | Descent | None] = {
            "model": self.model,
            "average": self.average,
            "discriminators": self.discriminators,
            "feature_norms": nn.ModuleList(net.norms for net in self.objective.backbones),
            "generator_optimiser": self._generator,
            "discriminator_optimiser": self._discriminator,
        }
        return {name: part for name, part in parts.items() if part is not None}
