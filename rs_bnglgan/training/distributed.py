"""The processes that train one model together under ``torchrun``. A plain run has only one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed, nn

from ..models.devices import torch_device


@dataclass(frozen=True)
class ProcessGroup:
    """Each process draws its own crops. Only the main one writes files."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def shared(self, network: nn.Module) -> nn.Module:
        """``network``, with its gradients averaged over the group."""
        if self.size == 1:
            return network
        # GPU machines may have torch 2.11, which knows only the older name.
        name = "forward_sync_buffers" if torch.__version__ >= "2.13" else "broadcast_buffers"
        unsynced: dict[str, Any] = {name: False}
        # An smp encoder may hold layers that are deeper than it is run.
        return nn.parallel.DistributedDataParallel(network, find_unused_parameters=True, **unsynced)

    def average(self, tensors: Sequence[Tensor]) -> None:
        if self.size > 1 and tensors:
            flat = nn.utils.parameters_to_vector(tensors) / self.size
            distributed.all_reduce(flat)
            for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(part.view_as(tensor))

    def maximum(self, *values: float) -> list[float]:
        """Each value's maximum over the group, so that all decide alike. It waits for the rest."""
        if self.size == 1:
            return list(values)
        tensor = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
        return list(tensor.tolist())


@contextmanager
def join_group(device: str) -> Iterator[ProcessGroup]:
    """Under ``torchrun``, ``auto`` and ``cuda`` give each process on a machine its own GPU."""
    size, where = int(os.environ.get("WORLD_SIZE", 1)), torch_device(device)
    if where.type == "cuda":
        if where.index is None:
            where = torch_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
        torch.cuda.set_device(where)
    if size == 1:
        yield ProcessGroup(where)
        return
    distributed.init_process_group("nccl" if where.type == "cuda" else "gloo")
    try:
        yield ProcessGroup(where, distributed.get_rank(), size)
    finally:
        distributed.destroy_process_group()
