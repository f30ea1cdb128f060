"""Times whole commands, with their peak memory, beside pix2pix. Run it on an idle Linux machine.

python benchmarks/speed.py [--huge]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from scenes import make_scene

from rs_bnglgan.cores import usable_cores

RSGAN = [sys.executable, "-c", "from rs_bnglgan.cli.main import main; main()"]
PIX2PIX = [sys.executable, str(Path(__file__).with_name("pix2pix.py"))]
SIDE = 7072  # 50 Mpx

# A child's peak memory starts at its parent's, so a small process in between measures it.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(command: list[str]) -> tuple[float, float]:
    """A command's seconds, and its peak memory in MB."""
    seconds, kilobytes = subprocess.check_output([sys.executable, "-c", _MEASURE, *command]).split()
    return float(seconds), int(kilobytes) * 1024 / 1e6


def measure(label: str, command: list[str], pixels: int, repeats: int) -> float:
    """Print a table row, and return the median time in seconds."""
    times, peaks = zip(*(timed(command) for _ in range(repeats)), strict=True)
    seconds, megabytes = statistics.median(map(float, times)), max(peaks)
    rate = f"{pixels / seconds / 1e6:.2f}" if pixels else ""
    print(f"| {label} | {seconds:.2f} | {rate} | {megabytes:.0f} |", flush=True)
    return seconds


def bare_pix2pix_rate() -> float:
    """Pixels a second through pix2pix's network alone in ONNX Runtime: no files, no overlap."""
    import onnxruntime
    import torch
    from pix2pix import UNet256

    tile = torch.randn(1, 3, 512, 512)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(UNet256().eval(), (tile,), input_names=["tile"], verbose=False)
    assert program is not None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
    seconds = []
    for _ in range(20):
        started = time.perf_counter()
        session.run(None, {"tile": tile.numpy()})
        seconds.append(time.perf_counter() - started)
    return 512**2 / statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--huge", action="store_true", help="also run a gigapixel and wide strips")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{usable_cores()} cores\n\n| Run | Seconds | Mpx/s | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "map.tif"), str(Path(folder, "out.tif"))

        def translate(label: str, shape: tuple[int, int], *options: str) -> float:
            command = [*RSGAN, "translate", str(source), "-o", out, "--overwrite", "-q"]
            pixels = shape[0] * shape[1]
            repeats = arguments.repeats if pixels < 1e8 else 1
            return measure(label, [*command, "--device", "cpu", *options], pixels, repeats)

        measure("`rsgan --help`", [*RSGAN, "--help"], 0, arguments.repeats)
        for label, side in (("One 600 px tile", 600), ("9 Mpx", 3000), ("90 Mpx", 9487)):
            make_scene(source, side, side)
            translate(label, (side, side))

        shape = SIDE, SIDE
        make_scene(source, *shape)
        ours = translate("50 Mpx", shape)
        peer = measure("50 Mpx, pix2pix's tile loop", [*PIX2PIX, str(source), out], SIDE**2, 1)
        call = f"import rs_bnglgan as r; r.translate({str(source)!r}, {out!r}, overwrite=True)"
        measure("50 Mpx, from Python", [sys.executable, "-c", call], SIDE**2, 1)
        for options in (["--chip", "256"], ["--chip", "600"], ["--cog"], ["--device", "torch-cpu"]):
            translate(f"50 Mpx, `{' '.join(options)}`", shape, *options)
        make_scene(source, *shape, tiled=False)
        translate("50 Mpx, one-row strips", shape)
        make_scene(source, *shape, masked=True)
        translate("50 Mpx, a mask edge in every chip", shape)
        make_scene(source, *shape, pixel_size=0.3)
        translate("50 Mpx of 0.3 m pixels, resampled", shape)
        make_scene(source, SIDE // 2, SIDE // 2, pixel_size=1.8)
        translate("12.5 Mpx of 1.8 m pixels, resampled", (SIDE // 2, SIDE // 2))

        if arguments.huge:
            make_scene(source, 3000, 100_000, tiled=False)
            translate("100,000 x 3,000 px, one-row strips", (3000, 100_000))
            make_scene(source, 31_623, 31_623)
            translate("1 gigapixel", (31_623, 31_623))

    bare = bare_pix2pix_rate()
    print(f"| pix2pix's network alone, ONNX Runtime, 512 px | | {bare / 1e6:.2f} | |")
    print(
        f"\n{peer / ours:.1f}x pix2pix's tile loop, {SIDE**2 / ours / bare:.1f}x its network alone"
    )


if __name__ == "__main__":
    main()
