"""The torch runtime, for CUDA, Apple GPUs and the CPU."""

import threading
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ..geo.lattice import Pixels
from ..models.archive import Model
from ..models.devices import torch_device
from ..models.weights import load_networks
from .runtimes import Codes


class TorchRuntime:
    def __init__(self, model: Model, device: str) -> None:
        self._device = torch_device(device)
        self._networks = load_networks(model).to(self._device)
        # One chip at a time: torch spreads it over the device, while other threads read and write.
        self._lock = threading.Lock()

    def generate(self, source: Pixels, codes: Codes, noise: NDArray[np.uint8]) -> Pixels:
        return self._run(self._networks.generator, source, codes, noise)

    def recover(self, draft: Pixels) -> Codes:
        assert self._networks.draft_encoder is not None
        return self._run(self._networks.draft_encoder, draft)

    @torch.inference_mode()
    def _run(self, network: nn.Module, *inputs: NDArray[Any]) -> NDArray[np.float32]:
        try:
            first, *others = (torch.from_numpy(each).to(self._device)[None] for each in inputs)
            # TF32, cuDNN's default, keeps only 10 bits, and this must match the CPU.
            with self._lock, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                output = network(first.contiguous(memory_format=torch.channels_last), *others)
            result: NDArray[np.float32] = output[0].contiguous().cpu().numpy()
        except torch.OutOfMemoryError as error:
            raise MemoryError(str(error)) from error
        return result
