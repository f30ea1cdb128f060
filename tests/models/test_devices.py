"""Devices that are not here: an NVIDIA card that torch cannot use, and an Apple GPU."""

import subprocess
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from rs_bnglgan.errors import OptionError, RsganWarning
from rs_bnglgan.inference import torch_runtime
from rs_bnglgan.models import devices


@pytest.fixture
def unused_card(monkeypatch):
    listed = subprocess.CompletedProcess([], 0, b"GPU 0: NVIDIA RTX A2000 (UUID: GPU-1)\r\n")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    monkeypatch.setattr(devices.subprocess, "run", lambda *_, **__: listed)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    return listed


@pytest.mark.parametrize(("cuda", "remedy"), [(None, "--torch-backend"), ("13.0", "driver")])
def test_a_card_that_torch_cannot_use_is_named(unused_card, monkeypatch, cuda, remedy):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    with pytest.warns(RsganWarning, match=f"on the CPU.*RTX A2000.*{remedy}"):
        assert devices.torch_device("auto").type == "cpu"
    with pytest.raises(OptionError, match=f"RTX A2000.*{remedy}"):
        devices.torch_device("cuda")


def test_nothing_is_said_of_a_card_that_is_hidden_unwanted_or_absent(unused_card, monkeypatch):
    with warnings.catch_warnings(action="error"), monkeypatch.context() as hiding:
        assert devices.torch_device("cpu").type == "cpu"
        hiding.setenv("CUDA_VISIBLE_DEVICES", "")
        assert not devices.cuda_is_usable()
        hiding.undo()
        unused_card.stdout = b"No devices were found\n"
        assert not devices.cuda_is_usable()


def test_two_networks_take_turns_on_an_apple_gpu(monkeypatch):
    monkeypatch.setattr(torch_runtime, "torch_device", torch.device)
    busy = threading.Lock()

    def work():
        if alone := busy.acquire(blocking=False):
            time.sleep(0.02)
            busy.release()
        return alone

    with ThreadPoolExecutor(2) as pool:
        workers = [torch_runtime.TorchWorker("mps") for _ in range(2)]
        assert all(pool.map(lambda worker: worker.run(work), workers))


def test_an_apple_gpu_that_is_full_raises_a_memory_error():
    def work(_):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)")

    with pytest.raises(MemoryError):
        torch_runtime.TorchWorker("cpu").run(work, np.zeros(1))
