"""Starts NVIDIA's driver while torch is still being imported, since each takes its time."""

import ctypes
import sys
import threading
from contextlib import suppress


def wake_driver() -> None:
    """Returns at once. If the driver is missing or fails, torch finds that out and says so."""
    if "torch" not in sys.modules:
        threading.Thread(target=_start).start()


def _start() -> None:
    with suppress(OSError):
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0)
