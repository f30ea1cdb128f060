"""Replays a training step as a CUDA graph: launching its small kernels costs more than they do."""

from collections.abc import Callable

import torch
from torch import Tensor

_EAGER_CALLS = 3


class Replay:
    """Calls ``update`` a few times so that cuDNN and the optimisers settle, then records it.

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
