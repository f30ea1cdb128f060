"""Large maps for benchmarks, made by repeating the example town."""

from pathlib import Path

import numpy as np
import rasterio

from rs_bnglgan.geo.chips import Box

EXAMPLE = Path(__file__).parents[1] / "examples" / "map.tif"


def make_scene(
    path: Path,
    height: int,
    width: int,
    *,
    tiled: bool = True,
    masked: bool = False,
    pixel_size: float = 0.9,
) -> Path:
    with rasterio.open(EXAMPLE) as example:
        town, corner = example.read(), example.transform
        profile = example.profile | {"height": height, "width": width, "tiled": tiled}
    profile["transform"] = rasterio.Affine(pixel_size, 0, corner.c, 0, -pixel_size, corner.f)
    if not tiled:
        del profile["blockxsize"]
        profile["blockysize"] = 1
    columns = np.arange(width) % town.shape[2]
    with rasterio.open(path, "w", **profile, zlevel=1, bigtiff="if_safer") as scene:
        for box in Box(0, 0, height, width).chips(256, width):
            rows = np.arange(box.top, box.bottom) % town.shape[1]
            if masked:  # Diagonal stripes, so that every chip has an edge to fill.
                scene.write_mask(
                    np.add.outer(np.arange(box.top, box.bottom), np.arange(width)) % 1500 > 200,
                    window=box.ranges,
                )
            scene.write(town.take(rows, axis=1).take(columns, axis=2), window=box.ranges)
    return path
