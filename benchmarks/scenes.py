"""Inputs for benchmarks, made by repeating the example town."""

import math
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np
import rasterio

from rs_bnglgan.geo.box import Box

EXAMPLE = Path(__file__).parents[1] / "examples" / "map.tif"
TOWN = EXAMPLE.with_name("town.geojson")


def make_scene(
    path: Path,
    height: int,
    width: int,
    *,
    tiled: bool = True,
    masked: bool = False,
    foreign: bool = False,
    pixel_size: float = 0.9,
) -> Path:
    """A ``foreign`` map has other colours, so it is repainted as an OpenStreetMap export is."""
    with rasterio.open(EXAMPLE) as example:
        town, corner = example.read(), example.transform
        profile = example.profile | {"height": height, "width": width, "tiled": tiled}
    if foreign:
        town -= np.minimum(town, np.array([6, 12, 14], np.uint8)[:, None, None])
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


def cut(source: Path, folder: Path, boxes: Iterable[Box]) -> Path:
    """Write each box of ``source`` as a file of its own."""
    folder.mkdir()
    with rasterio.open(source) as scene:
        for index, box in enumerate(boxes):
            corner = scene.transform @ rasterio.Affine.translation(box.left, box.top)
            place = {"height": box.shape[0], "width": box.shape[1], "transform": corner}
            with rasterio.open(folder / f"{index}.tif", "w", **scene.profile | place) as sheet:
                sheet.write(scene.read(window=box.ranges))
    return folder


def make_city(path: Path, like: Path) -> Path:
    """The town's vectors, repeated to cover a raster."""
    import geopandas
    import pandas

    with rasterio.open(like) as scene:
        town, wanted = geopandas.read_file(TOWN).to_crs(scene.crs), scene.bounds
    left, bottom, right, top = town.total_bounds
    width, height = right - left, top - bottom
    counts = math.ceil((wanted.right - left) / width), math.ceil((top - wanted.bottom) / height)
    copies = (
        town.set_geometry(town.translate(across * width, -down * height))
        for across, down in product(*map(range, counts))
    )
    pandas.concat(copies, ignore_index=True).to_crs("EPSG:4326").to_file(path)
    return path
