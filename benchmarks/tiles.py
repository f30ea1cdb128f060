"""Times pyramids against the GeoTIFF of one source, and measures their memory and tile edges.

python benchmarks/tiles.py town.gpkg      # any source; without one, the example town
python benchmarks/tiles.py --map 500      # a street map of 500 Mpx, to MBTiles only
"""

import argparse
import io
import math
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scenes import TOWN, make_scene
from timing import RSGAN, timed

from rs_bnglgan.geo.web_mercator import TILE, WebTile
from rs_bnglgan.raster.tiles.sets import Loaders, find_tiles

OUTPUTS = {
    "GeoTIFF": ["a.tif"],
    "MBTiles, JPEG": ["a.mbtiles"],
    "PMTiles, WebP": ["a.pmtiles"],
    "Folder, PNG": ["a/{z}/{x}/{y}.png"],
    "COG": ["cog.tif", "--cog"],
    "Web-optimised COG": ["web.tif", "--cog", "--web-optimised"],
}
_MOST_PAIRS = 200


def edge_ratio(loaders: Loaders) -> float:
    """The mean step between pixels across the tiles' edges, over that 2 and 3 px to either side."""

    @cache
    def pixels(tile: WebTile) -> NDArray[np.uint8]:
        return np.asarray(Image.open(io.BytesIO(loaders[tile]())).convert("RGBA"))

    pairs = [
        (tile, other, axis)
        for tile in sorted(loaders)
        for axis, other in enumerate([tile._replace(y=tile.y + 1), tile._replace(x=tile.x + 1)])
        if other in loaders
    ]
    steps = np.zeros(7)
    for tile, other, axis in pairs[:: 1 + len(pairs) // _MOST_PAIRS]:
        joined = np.concatenate([pixels(tile), pixels(other)], axis).swapaxes(0, axis)
        strip = joined[TILE - 4 : TILE + 4].astype(int)
        opaque = strip[:, (strip[..., 3] == 255).all(axis=0)]
        steps += abs(np.diff(opaque, axis=0)).sum(axis=(1, 2))
    return float(steps[3] / steps[[0, 1, 5, 6]].mean()) if steps.any() else math.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, default=TOWN)
    parser.add_argument("--map", type=float, metavar="MPX", help="Make a map of this size.")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, source, outputs = Path(scratch), arguments.source, OUTPUTS
        if arguments.map:
            side = round(math.sqrt(arguments.map * 1e6))
            source = make_scene(folder / "map.tif", side, side)
            outputs = {"MBTiles, JPEG": OUTPUTS["MBTiles, JPEG"]}
        print("| Output | Seconds | Against the first | Peak MB | MB on disk | Edges by zoom |")
        print("|---|---|---|---|---|---|")
        first = None
        for title, (name, *options) in outputs.items():
            command = [*RSGAN, "translate", source, "--out", folder / name, "-q", "--overwrite"]
            cost = timed([*command, *options], arguments.repeats)
            first, path = first or cost.seconds, folder / Path(name).parts[0]
            size = sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())
            tiles = None if path.suffix == ".tif" else find_tiles(str(path))
            ratios = {z: edge_ratio(tiles.at(z)) for z in sorted(tiles.zooms)} if tiles else {}
            edges = ", ".join(f"{z}: {it:.2f}" for z, it in ratios.items() if math.isfinite(it))
            print(
                f"| {title} | {cost.seconds:.1f} | {cost.seconds / first:.2f} | "
                f"{cost.megabytes:.0f} | {size / 1e6:.0f} | {edges} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
