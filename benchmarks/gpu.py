"""Checks a GPU's output against the CPU's, and times whole commands on both.

python benchmarks/gpu.py [--device cuda] [--model FILE]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from scenes import EXAMPLE, make_scene
from speed import PIX2PIX, RSGAN, SIDE, measure

import rs_bnglgan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--model", default="map2sat")
    parser.add_argument("--check-only", action="store_true")
    arguments = parser.parse_args()
    device, model = arguments.device, arguments.model
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.tif")

        def pixels(device: str, chip: int | None) -> np.ndarray:
            rs_bnglgan.translate(
                EXAMPLE, out, model=model, device=device, chip=chip, overwrite=True
            )
            with rasterio.open(out) as result:
                return np.asarray(result.read(), int)

        reference = pixels("cpu", None)
        differences = [np.abs(pixels(device, chip) - reference).max() for chip in (256, 600, 2048)]
        print(f"{device} differs from ONNX Runtime by at most {max(differences)} grey levels")
        if not arguments.check_only:
            print("\n| Run | Seconds | Mpx/s | Peak MB of host memory |\n|---|---|---|---|")
            for side in (SIDE, 2 * SIDE):
                source = str(make_scene(Path(folder, "map.tif"), side, side))
                label = f"{side**2 / 1e6:.0f} Mpx"
                command = [*RSGAN, "translate", source, "-o", str(out), "--overwrite", "-q"]
                for name in ("cpu", device):
                    options = ["--model", model, "--device", name]
                    measure(f"{label}, `--device {name}`", command + options, side**2, 1)
                if side == SIDE:
                    peer = [*PIX2PIX, source, str(out), device]
                    measure(f"{label}, pix2pix's tile loop on {device}", peer, side**2, 1)
    sys.exit(int(max(differences) > 1))


if __name__ == "__main__":
    main()
