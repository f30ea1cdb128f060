"""Turns a ``--device`` name into a torch device that is really there."""

import re

import torch

from ..errors import OptionError


def torch_device(name: str) -> torch.device:
    """``auto`` is CUDA when present, else the CPU."""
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
