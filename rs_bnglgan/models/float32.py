"""torch's float32 settings, which a caller may have changed, and which rsgan puts back.

Within ``full_precision`` a GPU gives the CPU's numbers.
TF32, which is cuDNN's default, keeps only 10 bits, and a caller may have chosen bfloat16 for a CPU.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


class _FullPrecision:
    """The settings belong to the whole process, so the last thread to leave puts them back."""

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
