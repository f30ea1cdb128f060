"""Times each way to translate beside one file of the same size. Run it on an idle Linux machine.

python benchmarks/workflows.py
"""

import math
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, pairwise
from pathlib import Path

import rasterio
from affine import Affine
from distributed import LocalCluster
from scenes import make_scene
from speed import RSGAN, measure

from rs_bnglgan.cores import usable_cores
from rs_bnglgan.geo.chips import Box
from rs_bnglgan.geo.grid import Grid

TILE = 600
SIZES = {"Small": 9, "Large": 200}
"""Each input has the pixels of this many tiles."""

_LAZY = """
import sys, rioxarray, threading, rs_bnglgan
array = rioxarray.open_rasterio(sys.argv[1], chunks=1024)
rs_bnglgan.translate_array(array, device="cpu").rio.to_raster(
    sys.argv[2], lock=threading.Lock(), tiled=True, compress="deflate", zlevel=1, predictor=2
)
"""


def cut(source: Path, folder: Path, boxes: list[Box]) -> Path:
    folder.mkdir()
    with rasterio.open(source) as scene:
        for index, box in enumerate(boxes):
            corner = scene.transform @ Affine.translation(box.left, box.top)
            profile = scene.profile | {
                "height": box.shape[0],
                "width": box.shape[1],
                "transform": corner,
            }
            with rasterio.open(folder / f"{index}.tif", "w", **profile, zlevel=1) as sheet:
                sheet.write(scene.read(window=box.ranges))
    return folder


@contextmanager
def two_workers() -> Iterator[str]:
    with LocalCluster(  # type: ignore[no-untyped-call]
        n_workers=2,
        threads_per_worker=max(1, usable_cores() // 2),
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=50,
    ) as cluster:
        yield cluster.scheduler_address


def time_all(size: str, tiles: int, folder: Path) -> None:
    rows = max(n for n in range(1, math.isqrt(tiles) + 1) if tiles % n == 0)
    whole = Box(0, 0, rows * TILE, tiles // rows * TILE)
    source, numbers = make_scene(folder / "map.tif", *whole.shape), count()

    def translate(label: str, *arguments: object, pixels: int = whole.area, out: str = "") -> float:
        target = f"{folder}/{out or f'{next(numbers)}.tif'}"
        command = [*RSGAN, "translate", *map(str, arguments), "-o", target, "-q", "--device", "cpu"]
        return measure(f"{size}: {label}", command, pixels, 1)

    one = translate(f"one file of {whole.area / 1e6:.0f} Mpx", source)
    scenes = cut(source, folder / "scenes", list(whole.chips(TILE, TILE)))
    many = translate(f"{tiles} scenes of {TILE} px", scenes, out="sat/")
    translate("the same again, all skipped", scenes, out="sat/")
    down, across = (list(pairwise([0, side // 2 + 37, side])) for side in whole.shape)
    quarters = [Box(top, left, bottom, right) for top, bottom in down for left, right in across]
    translate(
        "a mosaic of four sheets",
        cut(source, folder / "sheets", quarters),
        "--mosaic",
        out="joined/",
    )

    middle = Box(0, 0, *(side // 4 for side in whole.shape)).moved(
        *(side // 3 for side in whole.shape)
    )
    with rasterio.open(source) as scene:
        bounds = "--bounds=" + ",".join(map(str, Grid.of(scene).cropped(middle).bounds()))
    once = translate("an area of a sixteenth", source, bounds, pixels=middle.area)
    eight = translate("that area, 8 samples", source, bounds, "--samples", 8, pixels=middle.area)
    translate("that area, `--std`", source, bounds, "--std", folder / "std.tif", pixels=middle.area)

    lazy = [sys.executable, "-W", "ignore", "-c", _LAZY, str(source), str(folder / "lazy.tif")]
    measure(f"{size}: a lazy xarray, written by rioxarray", lazy, whole.area, 1)
    with two_workers() as address:
        translate("two Dask workers (the client's memory)", source, "--scheduler", address)
    print(
        f"| {size}: the folder has {one / many:.2f} of one file's rate; 8 samples take "
        f"{eight / once:.1f} times one | | | |"
    )


def main() -> None:
    print(f"{usable_cores()} cores\n\n| Run | Seconds | Mpx/s | Peak MB |\n|---|---|---|---|")
    for size, tiles in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            time_all(size, tiles, Path(folder))


if __name__ == "__main__":
    main()
