"""torch's devices, and its float32 settings, which rsgan puts back as its caller had them."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ..errors import OptionError


def torch_device(name: str) -> torch.device:
    """The ``--device``, if it is really there. ``auto`` is CUDA when present, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise OptionError(f"There is no device {name}. Use auto, cpu, cuda, cuda:N or mps.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise OptionError(
            f"Cannot use {name}: torch {torch.__version__} finds {torch.cuda.device_count()} "
            "CUDA devices. Leave --device out to use the CPU."
        )
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise OptionError("Cannot use mps: torch finds no Apple GPU. Leave --device out.")
    return device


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
