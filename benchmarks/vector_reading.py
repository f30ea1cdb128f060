"""Time and memory for reading a vector file: all of it, and a 150 m site at its centre.

python benchmarks/vector_reading.py town.gpkg
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rs_bnglgan.cartography.reading import open_drawn
from rs_bnglgan.geo.area import Area

HALF_SITE_METRES = 75


def peak_bytes() -> int:
    scale = 1 if sys.platform == "darwin" else 1024
    return scale * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()

    before, started = peak_bytes(), time.perf_counter()
    whole = open_drawn(arguments.source, resolution=0.5, purpose="kinds")
    seconds, count = time.perf_counter() - started, len(whole.features)
    each = (peak_bytes() - before) / count / 1000
    print(f"Whole file: {count:,} shapes in {seconds:.2f} s, {each:.1f} kB each at the peak")

    left, bottom, right, top = whole.grid.bounds()
    x, y, half = (left + right) / 2, (bottom + top) / 2, HALF_SITE_METRES
    site = x - half, y - half, x + half, y + half
    area, started = Area.from_bounds(site, whole.grid.crs), time.perf_counter()
    count = len(open_drawn(arguments.source, resolution=0.5, purpose="kinds", area=area).features)
    print(f"Around the site: {count:,} shapes in {time.perf_counter() - started:.2f} s")

    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "rs_bnglgan", "translate", str(arguments.source)]
        command += ["--bounds", ",".join(map(str, site)), "--bounds-crs", str(whole.grid.crs)]
        command += ["--out", f"{folder}/site.tif", "--overwrite"]
        times = []
        for _ in range(arguments.runs):
            started = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
    print(f"Translating the site, with start-up: {min(times):.2f} s at best")


if __name__ == "__main__":
    main()
