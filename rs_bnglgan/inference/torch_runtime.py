"""The torch runtime, for CUDA, Apple GPUs and the CPU."""

from functools import partial

import torch

from ..geo.lattice import Pixels
from ..models.archive import Model
from ..models.weights import load_networks
from ..networks.generator import standardised
from .runtimes import Codes, Decode
from .torch_worker import TorchWorker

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
