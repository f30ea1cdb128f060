"""Adam on one network, leaving it untouched by a step that is not finite."""

from typing import Any

import torch
from torch import Tensor, nn

from .team import Team


class Descent:
    """Nothing here waits for the device, so a CUDA graph can replay it."""

    def __init__(
        self, network: nn.Module, rate: Tensor, betas: tuple[float, float], team: Team
    ) -> None:
        self._rate, self._team, self._parameters = rate, team, list(network.parameters())
        self._adam = torch.optim.Adam(
            self._parameters, rate, betas, fused=True, capturable=rate.is_cuda
        )
        self._buffers = [each for each in network.buffers() if each.is_floating_point()]
        self._before = [each.clone() for each in self._buffers]

    def remember(self) -> None:
        """Call this before the forward pass, which changes the batch norms' statistics."""
        if self._buffers:
            torch._foreach_copy_(self._before, self._buffers)

    def descend(self, loss: Tensor) -> Tensor:
        """Take a step, and return 0. If a gradient or a statistic is not finite, return 1."""
        self._adam.zero_grad()
        torch.autograd.backward(loss)
        self._team.average(self._buffers)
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
