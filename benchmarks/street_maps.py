"""Measures what map2sat makes of OpenStreetMap exports, and what repainting them costs.

python benchmarks/street_maps.py FOLDER [--keep FOLDER] [--no-timing]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.transform import from_origin
from speed import RSGAN, measure

import rs_bnglgan
from rs_bnglgan.geo.chips import Box
from rs_bnglgan.inference.feed import Feed
from rs_bnglgan.inference.options import Options
from rs_bnglgan.inference.painter import Painter
from rs_bnglgan.inference.scene import open_scene

# The fills of the standard style, so that no mask depends on the repainter.
BUILDING, WATER = ["d9d0c9"], ["aad3df"]
GREEN = ["c8facc", "cdebb0", "add19e"]
SIDE = 5000


def read(path: Path) -> NDArray[np.float32]:
    with rasterio.open(path) as dataset:
        return np.asarray(dataset.read((1, 2, 3)), np.float32)


def where(picture: NDArray[np.float32], colours: list[str]) -> NDArray[np.bool_]:
    fills = np.array([list(bytes.fromhex(colour)) for colour in colours])[..., None, None]
    return np.asarray((np.abs(picture - fills).max(axis=1) <= 2).any(axis=0))


def describe(source: Path, out: Path) -> None:
    rs_bnglgan.translate(source, out, overwrite=True)
    street_map, picture = read(source), read(out)
    roofs, water, green = (where(street_map, fills) for fills in (BUILDING, WATER, GREEN))
    grey, greenness = picture.mean(axis=0), 2 * picture[1] - picture[0] - picture[2]
    grain = np.abs(np.diff(grey, axis=1, append=grey[:, -1:]))
    cells = [(grey, roofs), (grey, ~roofs), (grey, water), (grain, water), (grain, ~water)]
    cells += [(greenness, green), (greenness, roofs)]
    figures = (f"{plane[mask].mean():.1f}" if mask.any() else "" for plane, mask in cells)
    print(f"| {source.stem} | {' | '.join(figures)} |", flush=True)


def share_of_generator(source: Path) -> float:
    """CPU time that repainting adds to a box, over the time that generating that box takes."""
    with open_scene(source, rs_bnglgan.load_model(), Options(device="cpu")) as scene:
        plain = Feed(scene.source, scene.lattice, scene.model.card.source)
        painter = Painter(scene.model, scene.runtime, plain, 0)
        box = Box(0, 0, 1024, 1024)

        def seconds(job: str) -> float:
            started = time.process_time()
            if job == "generate":
                painter.paint(box, scene.codes)
            else:
                (plain if job == "read" else scene.feed).read(box)
            return time.process_time() - started

        reading, repainting, generating = (
            min(seconds(job) for _ in range(5)) for job in ("read", "repaint", "generate")
        )
    return (repainting - reading) / (generating - reading)


def time_commands(sample: Path, folder: Path) -> None:
    """The same ground at the model's scale, in a foreign style and in its own."""
    print("\n| Run | Seconds | Mpx/s | Peak MB |\n|---|---|---|---|")
    options = ["-o", str(folder / "out.tif"), "--overwrite", "-q", "--device", "cpu"]
    measure(sample.name, [*RSGAN, "translate", str(sample), *options], read(sample)[0].size, 3)
    example = Path(__file__).parents[1] / "examples" / "map.tif"
    for label, path in (("training style", example), ("OpenStreetMap style", sample)):
        tile, source = read(path).astype(np.uint8), folder / "large.tif"
        pixels = np.pad(tile, [(0, 0), *((0, SIDE - side) for side in tile.shape[1:])], "wrap")
        place = {"crs": "EPSG:32631", "transform": from_origin(450_000, 5_400_000, 0.9, 0.9)}
        with rasterio.open(source, "w", "GTiff", SIDE, SIDE, 3, dtype="uint8", **place) as dataset:
            dataset.write(pixels)
        measure(f"25 Mpx, {label}", [*RSGAN, "translate", str(source), *options], SIDE**2, 3)
    print(f"\nRepainting a pixel costs {share_of_generator(source):.0%} of generating one.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="GeoTIFFs in the standard OpenStreetMap style")
    parser.add_argument("--keep", type=Path, help="an existing folder for the pictures")
    parser.add_argument("--no-timing", action="store_true")
    arguments = parser.parse_args()
    sources = sorted(arguments.folder.glob("*.tif"))
    print("| Map | Roofs | Rest | Water | Grain of water | Of land | Green of parks | Of roofs |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for source in sources:
            describe(source, Path(arguments.keep or scratch, f"{source.stem}_aerial.tif"))
        if not arguments.no_timing:
            time_commands(sources[0], Path(scratch))


if __name__ == "__main__":
    main()
