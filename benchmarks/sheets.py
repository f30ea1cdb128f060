"""What cutting a map into sheets costs: python benchmarks/sheets.py [SIDE [SHEETS_TO_GROUP]]"""

import math
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from affine import Affine
from rasterio.crs import CRS
from scenes import cut, make_scene
from timing import RSGAN, timed

from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.translation.sheets.grouping import group_sheets


def time_runs(side: int, folder: Path) -> None:
    whole = make_scene(folder / "map.tif", side, side)
    print(f"| {side} x {side} px as | Seconds | Peak MB | Rerun, seconds |\n|---|---|---|---|")
    for count in 1, 4, 16:
        if (step := side // count) >= 128:
            sheets = cut(whole, folder / str(count), Box(0, 0, side, side).chips(step, step))
            command = [*RSGAN, "translate", sheets, "--out", folder / f"out{count}"]
            first, again = timed(command), timed(command)
            costs = f"{first.seconds:.1f} | {first.megabytes:.0f} | {again.seconds:.1f}"
            print(f"| {count**2} sheets | {costs} |")


def time_grouping(count: int) -> None:
    crs = CRS.from_epsg(32633)
    for dates in 1, 20:
        across = range(math.isqrt(count // dates))
        scenes = list(product(range(dates), across, across))
        grids = [Grid(512, 512, crs, Affine(1, 0, 512 * x, 0, -1, -512 * y)) for _, x, y in scenes]
        started = time.process_time()
        maps = group_sheets([f"map_{x}_{y}_d{date}.tif" for date, x, y in scenes], grids)
        seconds = time.process_time() - started
        print(f"{len(scenes):,} scenes of {dates} dates: {len(maps)} maps in {seconds:.1f} CPU s")


if __name__ == "__main__":
    side, count = [*map(int, sys.argv[1:]), *(4096, 20_000)[len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory() as scratch:
        time_runs(side, Path(scratch))
    time_grouping(count)
