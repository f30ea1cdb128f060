"""torch's devices, and its float32 settings, which rsgan puts back as its caller had them."""

import os
import re
import shutil
import subprocess
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from ..errors import OptionError, RsganWarning

_apple_gpu = threading.RLock()


def torch_device(name: str) -> torch.device:
    """The ``--device``, if it is really there. ``auto`` is CUDA when present, else the CPU."""
    if name == "auto":
        name = "cuda" if cuda_is_usable() else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise OptionError(f"There is no device {name}. Use auto, cpu, cuda, cuda:N or mps.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        if problem := _why_card_is_unused():
            raise OptionError(f"Cannot use {name}: {problem}")
        raise OptionError(
            f"Cannot use {name}: torch {torch.__version__} finds {torch.cuda.device_count()} "
            "CUDA devices. Leave --device out to use the CPU."
        )
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise OptionError("Cannot use mps: torch finds no Apple GPU. Leave --device out.")
    return device


def cuda_is_usable() -> bool:
    """It warns of an NVIDIA card that torch cannot use."""
    if problem := _why_card_is_unused():
        warnings.warn(f"This runs on the CPU: {problem}", RsganWarning, stacklevel=2)
    return torch.cuda.is_available()


def _why_card_is_unused() -> str | None:
    """None if there is no card, or if the user has chosen which ones torch may see."""
    lister = shutil.which("nvidia-smi")
    if not lister or torch.cuda.is_available() or "CUDA_VISIBLE_DEVICES" in os.environ:
        return None
    try:
        listed = subprocess.run([lister, "-L"], capture_output=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    if not (card := re.match(r"GPU 0: (.+?) \(UUID", listed.decode(errors="replace"))):
        return None
    if torch.version.cuda:
        return (
            f"torch {torch.__version__} cannot start the {card[1]}. Install an NVIDIA driver for "
            f"CUDA {torch.version.cuda} or later."
        )
    return (
        f"torch {torch.__version__} was built without CUDA, as PyPI's for Windows is, and so "
        f"cannot use the {card[1]}. In the environment of rsgan run: uv pip install torch "
        "torchvision --reinstall --torch-backend auto"
    )


def exclusive(device: torch.device) -> AbstractContextManager[object]:
    """Held while working on a device. Two threads at once on an Apple GPU crash the process."""
    return _apple_gpu if device.type == "mps" else nullcontext()


@contextmanager
def memory_errors() -> Iterator[None]:
    """Only CUDA has an error of its own for this."""
    try:
        yield
    except RuntimeError as error:
        words = re.search("can't allocate memory|not enough memory|out of memory", str(error))
        if words or isinstance(error, torch.OutOfMemoryError):
            raise MemoryError(str(error)) from error
        raise


class _FullPrecision:
    """Within it a GPU gives the CPU's numbers.

    TF32, which is cuDNN's default, keeps only 10 bits, and a caller may have chosen bfloat16 for a
    CPU. The settings belong to the whole process, so the last thread to leave puts them back.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._changed: list[tuple[Any, str]] = []

    def __enter__(self) -> None:
        backends: Any = torch.backends
        with self._lock:
            if not self._users:
                cpu = backends.mkldnn
                operations = backends.cudnn.conv, backends.cuda.matmul, cpu.conv, cpu.matmul
                found = [(each, each.fp32_precision) for each in operations]
                self._changed = [pair for pair in found if pair[1] not in ("ieee", "none")]
                for operation, _ in self._changed:
                    operation.fp32_precision = "ieee"
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for operation, precision in self._changed:
                    operation.fp32_precision = "none"  # It may have been inherited.
                    if operation.fp32_precision != precision:
                        operation.fp32_precision = precision


full_precision = _FullPrecision()


@contextmanager
def exportable() -> Iterator[None]:
    """torch.export reads ``cudnn.allow_tf32``, which raises once a caller has set its successor."""
    cudnn: Any = torch.backends.cudnn
    try:
        _ = cudnn.allow_tf32
    except RuntimeError:
        pass
    else:
        yield
        return
    before = cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision
    cudnn.allow_tf32 = True
    try:
        yield
    finally:
        cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = before
