"""The torch runtime, for CUDA, Apple GPUs and the CPU."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from ..geo.lattice import Pixels
from ..models.archive import Model
from ..models.devices import exclusive, full_precision, memory_errors, torch_device
from ..models.weights import load_networks
from ..networks.generator import standardised
from ..parallel import usable_cores
from .codes import Codes, Decode

CUDA_PICTURE_PRECISION = torch.float32
"""For a model that makes 8-bit pictures. ``benchmarks/gpu.py`` also checks and times float16."""


class TorchRuntime:
    def __init__(self, model: Model, device: str) -> None:
        coarse = device.startswith("cuda") and model.card.target.is_picture
        self._precision = CUDA_PICTURE_PRECISION if coarse else torch.float32
        self._worker = TorchWorker(device, self._precision)
        self._networks = load_networks(model)
        self._generator = self._worker.place(self._networks.generator)
        # The code encoders see a few small probes, and so run on the CPU at full precision.
        self._probes = TorchWorker("cpu")

    def encode(self, source: Pixels) -> Decode:
        features = self._worker.run(self._encode, source)
        return partial(self._worker.fetch, partial(self._generator.decode, features))

    def _encode(self, source: torch.Tensor) -> list[torch.Tensor]:
        return self._generator.encode(standardised(source, self._precision))

    def recover(self, draft: Pixels) -> Codes:
        assert self._networks.draft_encoder is not None
        return self._probes.fetch(self._networks.draft_encoder, draft)

    def rounded(self, codes: Codes) -> Codes:
        return codes

    def infer(self, target: Pixels) -> Codes:
        encoder = self._networks.target_encoder
        assert encoder is not None
        return self._probes.fetch(lambda picture: encoder(picture)[0], target)


class TorchWorker:
    """One thread that does all the work on a torch device, and the copies to and from it.

    torch keeps its CPU threads and its cuDNN plans for each thread that calls it, so one caller is
    cheaper than several behind a lock. On CUDA, copies go through pinned memory on streams of their
    own, and only the thread that wants a result waits for it. So the copies of one chip, the
    network of another and the host's work on the rest all overlap.

    ``precision`` is the type of the weights and of every floating-point input.
    """

    def __init__(self, device: str, precision: torch.dtype = torch.float32) -> None:
        self._device, self._precision = torch_device(device.removeprefix("torch-")), precision
        self._cuda = self._device.type == "cuda"
        if self._cuda:
            self._uploads, self._downloads = (torch.cuda.Stream(self._device) for _ in range(2))
        if torch.get_num_threads() > usable_cores():  # torch knows nothing of a CPU quota.
            torch.set_num_threads(usable_cores())
        self._thread = ThreadPoolExecutor(1)

    def place[Network: nn.Module](self, network: Network) -> Network:
        """Move a frozen network to the device, with batch norm folded into its convolutions."""
        for block in list(network.modules()):
            if type(block) is nn.Sequential and len(block) > 1:
                convolution, norm = block[0], block[1]
                if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                    block[0], block[1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()
        with memory_errors(), exclusive(self._device):
            network.to(self._device, self._precision, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return network.requires_grad_(False)

    def run[Result](self, work: Callable[..., Result], *arrays: NDArray[Any]) -> Result:
        """Call ``work`` with each array as a batch of one. Its result stays on the device."""
        with memory_errors():
            tensors = [torch.from_numpy(array)[None] for array in arrays]
            if self._cuda:
                tensors = [self._pinned(tensor) for tensor in tensors]
            return self._thread.submit(self._call, work, tensors).result()

    def fetch(self, work: Callable[..., Tensor], *arrays: NDArray[Any]) -> NDArray[np.float32]:
        """Like ``run``, but it brings back the only item of the batch."""
        result, arrived = self.run(lambda *tensors: self._download(work(*tensors)[0]), *arrays)
        if arrived is not None:
            arrived.synchronize()
        return result.numpy()

    def _call[Result](self, work: Callable[..., Result], tensors: list[Tensor]) -> Result:
        with full_precision, exclusive(self._device):
            return work(*map(self._upload, tensors))

    @staticmethod
    def _pinned(tensor: Tensor) -> Tensor:
        pinned = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True)
        np.copyto(pinned.numpy(), tensor.numpy())  # torch's copy would start a team of threads.
        return pinned

    def _upload(self, tensor: Tensor) -> Tensor:
        if self._cuda:
            computing = torch.cuda.current_stream(self._device)
            with torch.cuda.stream(self._uploads):
                tensor = tensor.to(self._device, non_blocking=True)
            computing.wait_stream(self._uploads)
            tensor.record_stream(computing)
        if not tensor.is_floating_point():
            return tensor.to(self._device)
        layout = torch.channels_last if tensor.ndim == 4 else torch.contiguous_format
        return tensor.to(self._device, self._precision).contiguous(memory_format=layout)

    def _download(self, tensor: Tensor) -> tuple[Tensor, torch.cuda.Event | None]:
        tensor = tensor.detach().float().contiguous()
        if not self._cuda:
            return tensor.cpu(), None
        pinned = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True)
        self._downloads.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(self._downloads):
            pinned.copy_(tensor, non_blocking=True)
        tensor.record_stream(self._downloads)
        arrived = torch.cuda.Event(blocking=True)
        arrived.record(self._downloads)
        return pinned, arrived
