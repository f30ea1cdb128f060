"""What runs the networks, and which one a device name means."""

import ctypes
import importlib.util
import re
import shutil
import sys
import threading
import weakref
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from ..errors import OptionError, needs_extra
from ..geo.lattice import Pixels
from ..models.archive import Model
from ..parallel import usable_cores
from .codes import Codes, Decode

MAX_WORKERS = 4
"""Chips in the network at once. More cores share these, so memory does not grow with cores."""

INTEGER_WORKERS = 8
"""A chip in int8 takes about half the memory."""

GPU_WORKERS = 8
"""A GPU paints a chip sooner than one thread can prepare it, so it takes more to keep it fed."""

# Starting torch and CUDA takes about as long as the CPU needs for this many pixels a core.
_GPU_PAYS_FROM = 15_000_000
_INTEGER_DEVICES = "auto", "cpu"

_opened: dict[int, dict[tuple[str, int, str], "Runtime"]] = {}
_opening = threading.Lock()


class Runtime(Protocol):
    """Runs a model's networks on one chip. Any number of threads may call it."""

    def encode(self, source: Pixels) -> Decode:
        """G, as far as a standardised source decides it. The result does the rest, many times."""

    def recover(self, draft: Pixels) -> Codes:
        """E_s: the z_s that a draft shows."""

    def rounded(self, codes: Codes) -> Codes:
        """The nearest codes that it paints alike on every processor."""


def check_device(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|torch-cpu|mps|cuda(:\d+)?", name):
        raise OptionError(
            f"There is no device {name}. Use auto, cpu, torch-cpu, cuda, cuda:N or mps."
        )


def check_precision(name: str, device: str) -> None:
    if name not in ("auto", "int8", "float32"):
        raise OptionError(f"There is no precision {name}. Use auto, int8 or float32.")
    if name == "int8" and device not in _INTEGER_DEVICES:
        raise OptionError(f"int8 runs on --device cpu, not {device}. Leave one of them out.")


def choose_precision(model: Model, name: str, device: str) -> str:
    """It depends neither on the machine nor on the scene, so that all parts of a job agree."""
    if name == "auto":
        return model.precisions[0] if device in _INTEGER_DEVICES else "float32"
    if name not in model.precisions:
        raise OptionError(
            f"{model.path.name} has no {name} generator. Leave --precision out, or add one with "
            "rsgan quantise."
        )
    return name


def resolve_device(name: str, pixels: int) -> str:
    """``auto`` is CUDA if that is there and the job repays starting it, else ONNX Runtime."""
    if name != "auto":
        return name
    worthwhile = pixels >= _GPU_PAYS_FROM * min(usable_cores(), 2 * MAX_WORKERS)
    if worthwhile and shutil.which("nvidia-smi") and importlib.util.find_spec("torch"):
        _wake_driver()
        from ..models.devices import cuda_is_usable

        if cuda_is_usable() and importlib.util.find_spec("safetensors"):
            return "cuda"
    return "cpu"


def workers_for(device: str, precision: str = "float32") -> int:
    """How many chips to have in hand at once on a resolved device."""
    on_cpu = INTEGER_WORKERS if precision == "int8" else MAX_WORKERS
    return min(usable_cores(), GPU_WORKERS if device.startswith("cuda") else on_cpu)


def chip_side(device: str) -> int:
    """The default chip. A larger one wastes less on its halo, but each in hand takes memory."""
    return 1024 if device.startswith("cuda") or usable_cores() <= 2 else 768


def runtime_for(model: Model, device: str, workers: int, precision: str) -> Runtime:
    """A runtime that is opened once, and kept for as long as ``model`` is."""
    with _opening:
        if id(model) not in _opened:
            _opened[id(model)] = {}
            weakref.finalize(model, _opened.pop, id(model))
        known, key = _opened[id(model)], (device, workers * (device == "cpu"), precision)
        if key not in known:  # It gets a copy, or it would keep the model alive.
            known[key] = open_runtime(replace(model), device, workers, precision)
        return known[key]


def open_runtime(model: Model, device: str, workers: int, precision: str = "float32") -> Runtime:
    """A runtime for a resolved device, to be called from ``workers`` threads."""
    if device == "cpu":
        from .onnx_runtime import OnnxRuntime

        return OnnxRuntime(model, max(1, usable_cores() - workers + 1), precision)
    if device.startswith("cuda"):
        _wake_driver()
    with needs_extra(f"--device {device}"):
        from .torch_runtime import TorchRuntime
    return TorchRuntime(model, device)


def _wake_driver() -> None:
    """Start NVIDIA's driver while torch is still being imported, since each takes its time.

    It returns at once. If the driver is missing or fails, torch finds that out and says so.
    """

    def start() -> None:
        with suppress(OSError):
            ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0)

    if "torch" not in sys.modules:
        threading.Thread(target=start).start()
