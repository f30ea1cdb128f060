"""What runs the networks, and which one a device name means."""

import importlib.util
import os
import re
import shutil
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..errors import OptionError, needs_extra
from ..geo.lattice import Pixels
from ..models.archive import Model

Codes = NDArray[np.float32]

MAX_WORKERS = 4
"""Chips in the network at once. More cores share these, so memory does not grow with cores."""

# Starting torch and CUDA takes about as long as the CPU needs for this many pixels a core.
_GPU_PAYS_FROM = 15_000_000


class Runtime(Protocol):
    """Runs a model's networks on one chip. Any number of threads may call it."""

    def generate(self, source: Pixels, codes: Codes, noise: NDArray[np.uint8]) -> Pixels:
        """G: a standardised source with its halo to a standardised target without."""

    def recover(self, draft: Pixels) -> Codes:
        """E_s: the z_s that a draft shows."""


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def check_device(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|torch-cpu|mps|cuda(:\d+)?", name):
        raise OptionError(
            f"There is no device {name}. Use auto, cpu, torch-cpu, cuda, cuda:N or mps."
        )


def resolve_device(name: str, pixels: int) -> str:
    """``auto`` is CUDA if that is there and the job repays starting it, else ONNX Runtime."""
    if name != "auto":
        return name
    worthwhile = pixels >= _GPU_PAYS_FROM * min(usable_cores(), 2 * MAX_WORKERS)
    if worthwhile and shutil.which("nvidia-smi") and importlib.util.find_spec("torch"):
        import torch

        if torch.cuda.is_available() and importlib.util.find_spec("safetensors"):
            return "cuda"
    return "cpu"


def open_runtime(model: Model, device: str, workers: int) -> Runtime:
    """A runtime for a resolved device, to be called from ``workers`` threads."""
    if device == "cpu":
        from .onnx_runtime import OnnxRuntime

        return OnnxRuntime(model, threads=max(1, usable_cores() - workers + 1))
    with needs_extra(f"--device {device}"):
        from .torch_runtime import TorchRuntime
    return TorchRuntime(model, device.removeprefix("torch-"))
