"""One training step: a discriminator update, then a generator update.

It runs on arrays, and needs only torch and numpy.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..networks import losses
from ..networks.bnglgan import BnGLGAN
from ..networks.discriminators import Discriminators, FrozenFeatures
from ..networks.generator import standardised
from .distributed import ProcessGroup
from .objective import Objective
from .recipe import Recipe

_WARM_UP_STEPS = 100
_EAGER_CALLS = 3


class Trainer:
    """The networks, their optimisers and the running average of the weights."""

    def __init__(
        self,
        model: BnGLGAN,
        discriminators: Discriminators | None,
        backbones: Sequence[FrozenFeatures],
        recipe: Recipe,
        group: ProcessGroup,
        *,
        classes: bool = False,
    ) -> None:
        self.model, self.discriminators = model, discriminators
        self._recipe, self.device = recipe, group.device
        for module in filter(None, (model, discriminators, *backbones)):
            module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.objective = Objective(model, discriminators, backbones, recipe, group, classes=classes)
        self.average = copy.deepcopy(model).requires_grad_(False).eval()
        self.steps = 0
        self._rate = torch.tensor(recipe.learning_rate, device=self.device)
        self._generator = GuardedAdam(model, self._rate, recipe.betas, group)
        self._discriminator = (
            GuardedAdam(discriminators, self._rate, recipe.betas, group) if discriminators else None
        )
        self._averaged, self._current = (
            [tensor for tensor in each.state_dict().values() if tensor.is_floating_point()]
            for each in (self.average, model)
        )
        self._inputs: list[Tensor] = []
        self._replayed = self.device.type == "cuda" and group.size == 1
        self._run = self._runner()

    def step(self, crops: Sequence[NDArray[Any]], progress: float) -> dict[str, Tensor]:
        """Update every network once, on a batch of sources, targets and masks, channels last.

        ``progress`` runs from 0 to 1 and drives the schedule.
        """
        warm_up, decay = (self.steps + 1) / _WARM_UP_STEPS, 2 * (1 - progress)
        self._rate.fill_(self._recipe.learning_rate * min(1, warm_up, decay))
        self.load(crops)
        terms = self._run()
        self.steps += 1
        torch._foreach_lerp_(self._averaged, self._current, max(1e-3, 20 / (self.steps + 19)))
        return terms

    @torch.no_grad()
    def freeze_norms(self, batches: Sequence[Sequence[NDArray[Any]]] = ()) -> None:
        """Fix the batch norms, at the statistics of all ``batches`` together if any are given.

        A few crops of fields or water have statistics that are nothing like the whole region's,
        so a generator that trains on them to the end is another network when it translates.
        """
        if batches:
            source, target, _ = (
                torch.cat([*map(torch.as_tensor, side)]).permute(0, 3, 1, 2).to(self.device)
                for side in zip(*batches, strict=True)
            )
            for module in self.model.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.momentum = 1
            self.model(standardised(source), target, len(source))
            self.average.load_state_dict(self.model.state_dict())
        self.model.eval()
        self._run = self._runner()  # A recorded graph would go on updating them.

    def load(self, crops: Sequence[NDArray[Any]]) -> list[Tensor]:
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

    def _runner(self) -> Callable[[], dict[str, Tensor]]:
        return GraphReplay(self._update) if self._replayed else self._update

    def _update(self) -> dict[str, Tensor]:
        recipe, others, skipped = self._recipe, {}, []
        self._generator.save_statistics()
        forward = self.objective.generate(*self._inputs)
        if self._discriminator is not None:
            self._discriminator.save_statistics()
            others["discriminator"] = self.objective.discriminator_loss(forward)
            skipped.append(self._discriminator.step(others["discriminator"]))
        terms = self.objective.generator_terms(forward)
        total = losses.objective(terms, asdict(recipe.weights), recipe.code_floor)
        skipped.append(self._generator.step(total))
        others["skipped"] = torch.stack(skipped).max()
        return {name: term.detach() for name, term in (terms | others).items()}

    def _parts(self) -> "dict[str, nn.Module | GuardedAdam]":
        parts: dict[str, nn.Module | GuardedAdam | None] = {
            "model": self.model,
            "average": self.average,
            "discriminators": self.discriminators,
            "feature_norms": nn.ModuleList(net.norms for net in self.objective.backbones),
            "generator_optimiser": self._generator,
            "discriminator_optimiser": self._discriminator,
        }
        return {name: part for name, part in parts.items() if part is not None}


class GuardedAdam:
    """Adam on one network, leaving it untouched by a step that is not finite.

    Nothing here waits for the device, so a CUDA graph can replay it.
    """

    def __init__(
        self, network: nn.Module, rate: Tensor, betas: tuple[float, float], group: ProcessGroup
    ) -> None:
        self._rate, self._group, self._parameters = rate, group, list(network.parameters())
        self._adam = torch.optim.Adam(
            self._parameters, rate, betas, fused=True, capturable=rate.is_cuda
        )
        self._buffers = [each for each in network.buffers() if each.is_floating_point()]
        self._before = [each.clone() for each in self._buffers]

    def save_statistics(self) -> None:
        """Call this before the forward pass, which changes the batch norms' statistics."""
        if self._buffers:
            torch._foreach_copy_(self._before, self._buffers)

    def step(self, loss: Tensor) -> Tensor:
        """Take a step, and return 0. If a gradient or a statistic is not finite, return 1."""
        self._adam.zero_grad()
        torch.autograd.backward(loss)
        self._group.average(self._buffers)
        gradients = [each.grad for each in self._parameters if each.grad is not None]
        failed = ~torch.stack(torch._foreach_norm([*gradients, *self._buffers])).sum().isfinite()
        # Fused Adam skips its update on this flag, which GradScaler would otherwise set.
        self._adam.found_inf = failed.float()  # type: ignore[attr-defined]
        self._adam.step()
        for buffer, before in zip(self._buffers, self._before, strict=True):
            torch.where(failed, before, buffer, out=buffer)
        return failed.float()

    def state_dict(self) -> dict[str, Any]:
        return self._adam.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._adam.load_state_dict(state)
        self._adam.param_groups[0].update(lr=self._rate)


class GraphReplay:
    """Replays a step as a CUDA graph: launching its small kernels costs more than they do.

    It calls ``update`` a few times so that cuDNN and the optimisers settle, then records it.
    The tensors that it returns are overwritten by the next call.
    """

    def __init__(self, update: Callable[[], dict[str, Tensor]]) -> None:
        self._update = update
        self._calls = 0
        self._stream = torch.cuda.Stream()
        self._graph = torch.cuda.CUDAGraph()
        self._result: dict[str, Tensor] = {}

    def __call__(self) -> dict[str, Tensor]:
        self._calls += 1
        if self._calls <= _EAGER_CALLS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                result = self._update()
            torch.cuda.synchronize()
            return result
        if not self._result:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._result = self._update()
        self._graph.replay()
        return self._result
