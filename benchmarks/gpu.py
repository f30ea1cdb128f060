"""Checks a GPU's translation and Grad-CAM against the CPU's, and times it beside pix2pix.

    python benchmarks/gpu.py [--device cuda] [--model FILE] [--check-only]

A row that fails says why, and the rest still run. It exits with 1 if the default settings fail.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import rasterio
import torch
from numpy.typing import NDArray
from pix2pix import UNet256
from scenes import make_scene

from rs_bnglgan.geo.box import Box
from rs_bnglgan.inference import runtimes, torch_runtime
from rs_bnglgan.inference.codes import chip_noise
from rs_bnglgan.models.archive import load_model
from rs_bnglgan.parallel import usable_cores
from rs_bnglgan.translation.explain import explain
from rs_bnglgan.translation.translate import translate

PRECISIONS = {"float32": torch.float32, "float16": torch.float16}

# Runs a script or a module in a process of its own, and prints its peak memory at the end.
_WHOLE = """
import atexit, runpy, sys
def peaks():
    torch = sys.modules.get("torch")
    used = torch and torch.cuda.is_initialized()
    host = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
    print("\\n", int(host) * 1024, torch.cuda.max_memory_reserved() if used else 0)
atexit.register(peaks)
sys.argv.pop(0)
if sys.argv[0].endswith(".py"):
    runpy.run_path(sys.argv[0], run_name="__main__")
else:
    from rs_bnglgan.cli.main import main
    main()
"""


@contextmanager
def precision(name: str) -> Iterator[None]:
    with patch.object(torch_runtime, "CUDA_PICTURE_PRECISION", PRECISIONS[name]):
        yield


@dataclass
class Bench:
    device: str
    model: str
    folder: Path
    deadline: float
    failed: list[str] = field(default_factory=list)

    def row(self, label: str, work: Callable[[], str], *, candidate: bool = False) -> None:
        """A ``candidate`` is not the default, so its failure is not the product's."""
        try:
            cells = work() if time.monotonic() < self.deadline else "skipped: out of time"
        except Exception as error:
            traceback.print_exc()
            cells = f"FAILED: {type(error).__name__}: {str(error)[-200:]}"
        if "FAILED" in cells and not candidate:
            self.failed.append(label)
        print(f"| {label} | {cells} |", flush=True)

    def scene(self, side: int) -> Path:
        path = self.folder / f"{side}.tif"
        return path if path.exists() else make_scene(path, side, side)

    def pixels(self, command: Callable[..., Any], device: str, chip: int | None) -> NDArray[Any]:
        out = self.folder / "check.tif"
        options = {"model": self.model, "device": device, "chip": chip, "precision": "float32"}
        command(self.scene(1100), out, overwrite=True, **options)
        with rasterio.open(out) as result:
            return np.asarray(result.read(), np.int16)

    @cached_property
    def reference(self) -> NDArray[Any]:
        return self.pixels(translate, "cpu", None)

    def agreement(self, cpu: NDArray[Any], results: list[NDArray[Any]], limit: int) -> str:
        apart = max(int(abs(each - cpu).max()) for each in results)
        seams = int(np.ptp(results, axis=0).max())
        verdict = "right" if max(apart, seams) <= limit else "FAILED"
        return f"{apart} | {np.mean(results[0] != cpu):.3%} | {seams} | {verdict}"

    def check_translation(self, name: str) -> str:
        with precision(name):
            results = [self.pixels(translate, self.device, chip) for chip in (256, 600, 2048)]
        return self.agreement(self.reference, results, 1)

    def check_gradcam(self) -> str:
        results = [self.pixels(explain, self.device, chip) for chip in (384, 600)]
        return self.agreement(self.pixels(explain, "torch-cpu", None), results, 6)

    def timed(self, work: Callable[[], object], pixels: int, repeats: int) -> str:
        """The median of ``repeats`` calls. The caller has warmed the device up."""
        on_cuda, seconds = self.device.startswith("cuda"), []
        if on_cuda:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(self.device)
        for _ in range(repeats):
            started = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - started)
        memory = f"{torch.cuda.max_memory_reserved(self.device) / 1e6:.0f}" if on_cuda else ""
        median = statistics.median(seconds)
        return f"{1000 * median:.2f} | {pixels / median / 1e6:.1f} | {memory}"

    def our_chip(self, side: int, name: str, repeats: int) -> str:
        model, chip = load_model(self.model), Box(0, 0, side, side)
        card, geometry = model.card, model.card.geometry
        source = np.ones((card.source.channels, *chip.grown(geometry.halo).shape), np.float32)
        codes, noise = np.zeros(16, np.float32), chip_noise(0, chip, geometry, card)
        with precision(name):
            runtime = runtimes.open_runtime(model, self.device, 1)
        runtime.encode(source)(codes, noise)
        return self.timed(lambda: runtime.encode(source)(codes, noise), side**2, repeats)

    @cached_property
    def peer(self) -> UNet256:
        return UNet256().eval().requires_grad_(False).to(self.device.removeprefix("torch-"))

    def their_chip(self, side: int, repeats: int) -> str:
        tile, device = torch.ones(1, 3, side, side), self.device.removeprefix("torch-")
        self.peer(tile.to(device)).cpu()
        return self.timed(lambda: self.peer(tile.to(device)).cpu(), side**2, repeats)

    def warm_scene(self, side: int, name: str, chip: int, workers: int) -> str:
        model, out, source = load_model(self.model), self.folder / "out.tif", self.scene(side)
        run = partial(translate, model=model, device=self.device, chip=chip, overwrite=True)
        with precision(name), patch.object(runtimes, "GPU_WORKERS", workers):
            run(self.scene(1100), out)
            return self.timed(lambda: run(source, out), side**2, 1)

    def whole(self, side: int, device: str | None) -> str:
        """``rsgan translate`` on a device, or with None pix2pix's tile loop."""
        source, out = str(self.scene(side)), str(self.folder / "out.tif")
        if device is None:
            peer = str(Path(__file__).with_name("pix2pix.py"))
            arguments = [peer, source, out, self.device.removeprefix("torch-")]
        else:
            arguments = ["rsgan", "translate", source, "-o", out, "--overwrite", "-q"]
            arguments += ["--model", self.model, "--device", device]
        started = time.perf_counter()
        printed = subprocess.check_output(
            [sys.executable, "-c", _WHOLE, *arguments], timeout=self.deadline - time.monotonic()
        )
        seconds = time.perf_counter() - started
        host, gpu = (int(word) / 1e6 for word in printed.split()[-2:])
        return f"{seconds:.2f} | {side**2 / seconds / 1e6:.2f} | {host:.0f} | {gpu:.0f}"


def table(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def time_everything(bench: Bench, large: int, repeats: int) -> None:
    table("One chip, from host memory and back", "ms", "Mpx/s", "GPU MB")
    for side in (512, 1024):
        for name in PRECISIONS:
            work = partial(bench.our_chip, side, name, repeats)
            bench.row(f"{side} px, rsgan, {name}", work, candidate=name != "float32")
    for side in (512, 1024):
        bench.row(f"{side} px, pix2pix", partial(bench.their_chip, side, repeats))
    bench.__dict__.pop("peer", None)

    side = large // 2
    table(f"{side**2 / 1e6:.0f} Mpx, file to file, after start-up", "ms", "Mpx/s", "GPU MB")
    for settings in (
        ("float32", 1024, 8),
        ("float16", 1024, 8),
        ("float32", 1024, 4),
        ("float32", 1024, 14),
        ("float32", 1536, 8),
    ):
        label = "{}, chips of {} px, {} in hand".format(*settings)
        bench.row(label, partial(bench.warm_scene, side, *settings), candidate=True)

    table("Whole command", "Seconds", "Mpx/s", "Host MB", "GPU MB")
    for side, device in ((large, bench.device), (512, bench.device), (large, None), (large, "cpu")):
        label = f"`--device {device}`" if device else "pix2pix's tile loop"
        bench.row(f"{side**2 / 1e6:.3g} Mpx, {label}", partial(bench.whole, side, device))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--model", default="map2sat")
    parser.add_argument("--check-only", action="store_true")
    parser.add_argument("--side", type=int, default=12_248, help="of the large scene (150 Mpx)")
    parser.add_argument("--repeats", type=int, default=30, help="of each single chip")
    parser.add_argument("--seconds", type=float, default=110, help="later rows are skipped")
    arguments = parser.parse_args()
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else "no CUDA device"
    print(f"{card}, {usable_cores()} cores, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        deadline = time.monotonic() + arguments.seconds
        bench = Bench(arguments.device, arguments.model, Path(folder), deadline)
        table("Grey levels, at most", "From the CPU", "Values moved", "Between chips", "Verdict")
        for name in PRECISIONS:
            work = partial(bench.check_translation, name)
            bench.row(f"Translation, {name}", work, candidate=name != "float32")
        bench.row("Grad-CAM overlay", bench.check_gradcam)
        if not arguments.check_only:
            time_everything(bench, arguments.side, arguments.repeats)
    print("\nGPU memory is what torch reserves. CUDA's own context comes on top.")
    sys.exit(f"Failed: {'; '.join(bench.failed)}" if bench.failed else 0)


if __name__ == "__main__":
    main()
