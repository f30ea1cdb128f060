"""Measures ``--into``: how well a redrawn site fits its photo, and how long it takes.

    python benchmarks/editing.py quality FOLDER [--model FILE] [--cache DIR] [--keep DIR]
    python benchmarks/editing.py time FOLDER [--model FILE] [--side PIXELS] [--gap PIXELS]

FOLDER is as for ``pardubice.py``. The central 150 m square of each validation tile is redrawn from
the town's vectors. Every other tile is first made paler.
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from numpy.typing import NDArray
from timing import RSGAN, timed

import rs_bnglgan
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.models import DEFAULT_MODEL
from rs_bnglgan.raster.folders import rasters_in

Picture = NDArray[np.uint8]

SITE_METRES = 150
PALE_GAIN, PALE_OFFSET = 0.7, np.array([70, 60, 55])[:, None, None]
DEPTH, RUN = 4, 8
"""A step compares this many pixels on each side of the edge, in runs of that many along it."""


def read(path: Path) -> tuple[Picture, Grid]:
    with rasterio.open(path) as dataset:
        return dataset.read((1, 2, 3)), Grid.of(dataset)


def write(path: Path, picture: Picture, grid: Grid) -> Path:
    with rasterio.open(path, "w", "GTiff", count=3, dtype="uint8", **grid.profile()) as dataset:
        dataset.write(picture)
    return path


def central_site(grid: Grid) -> Box:
    height, width = (round(SITE_METRES / size) for size in grid.ground_size() or ())
    top, left = (grid.height - height) // 2, (grid.width - width) // 2
    return Box(top, left, top + height, left + width)


def step_across(picture: Picture, site: Box) -> float:
    around = site.grown(DEPTH)
    framed = picture[:, around.top : around.bottom, around.left : around.right].astype(float)
    steps = []
    for quarter in range(4):
        strip = np.rot90(framed, quarter, (1, 2))[:, : 2 * DEPTH, DEPTH:-DEPTH]
        runs = strip[..., : strip.shape[2] // RUN * RUN].reshape(3, 2, DEPTH, -1, RUN)
        outside, inside = runs.mean(axis=(2, 4)).swapaxes(0, 1)
        steps.append(np.abs(outside - inside).mean())
    return float(np.mean(steps))


def grain_of(picture: Picture) -> float:
    """The mean distance of a pixel's brightness from that of the 3 x 3 pixels around it."""
    windows = np.lib.stride_tricks.sliding_window_view(picture.mean(axis=0), (3, 3))
    return float(np.abs(windows[..., 1, 1] - windows.mean(axis=(2, 3))).mean())


def reach_of(changed: NDArray[np.bool_], site: Box) -> float:
    """How far from the site the farthest changed pixel lies."""
    rows, columns = np.nonzero(changed)
    down = np.maximum(site.top - rows, rows + 1 - site.bottom).clip(0)
    across = np.maximum(site.left - columns, columns + 1 - site.right).clip(0)
    return float(np.hypot(down, across).max())


def quality(arguments: argparse.Namespace, folder: Path) -> None:
    vectors, model = arguments.folder / "town.gpkg", rs_bnglgan.load_model(arguments.model)
    tiles = sorted(rasters_in(arguments.folder / arguments.tiles))
    tiles = tiles[:: max(1, len(tiles) // arguments.count)][: arguments.count]

    def edited(name: str, picture: Picture, grid: Grid, chip: int | None = None) -> Picture:
        photo, out = write(folder / f"{name}_before.tif", picture, grid), folder / f"{name}.tif"
        bounds = grid.cropped(central_site(grid)).bounds()
        rs_bnglgan.translate(
            vectors, out, into=photo, bounds=bounds, model=model, chip=chip, overwrite=True
        )
        return read(out)[0]

    print(f"{'':12} {'colour':>7} {'step':>7} {'real':>7} {'grain':>7} {'real':>7} {'reach':>7}")
    rows, pairs = [], []
    for number, tile in enumerate(tiles):
        clear, grid = read(tile)
        gain, offset = (PALE_GAIN, PALE_OFFSET) if number % 2 else (1, 0 * PALE_OFFSET)
        real, site = np.rint(gain * clear + offset).astype(np.uint8), central_site(grid)
        made, inside = edited(tile.stem, real, grid), (slice(None), *site.inside(grid.box))
        colour = np.abs(made[inside].mean(axis=(1, 2)) - real[inside].mean(axis=(1, 2))).max()
        steps = step_across(made, site), step_across(real, site)
        grains = grain_of(made[inside]), grain_of(real[inside])
        rows.append([colour, *steps, *grains, reach_of((made != real).any(axis=0), site)])
        print(f"{tile.stem + ' pale' * (number % 2):12}", *(f"{each:7.2f}" for each in rows[-1]))
        pairs.append((np.rint((made - offset) / gain).clip(0, 255).astype(np.uint8), clear, grid))
    colour, step, real_step, grain, real_grain, reach = np.transpose(rows)
    print(f"Mean colour off, in the worst band: {colour.mean():.1f} levels (at most 7)")
    for name, made_, real_ in ("Step", step, real_step), ("Grain", grain, real_grain):
        ratios = made_ / real_
        print(
            f"{name} over the real one: {made_.mean() / real_.mean():.2f} of the means; by tile "
            f"{ratios.mean():.2f}, from {ratios.min():.2f} to {ratios.max():.2f}"
        )
    print(f"Farthest changed pixel: {reach.max():.1f} px from the site (at most 24)")
    blank = real.copy()
    blank[inside] = 0
    for name, again in (
        ("With the site blanked", edited("blank", blank, grid)),
        ("With --chip 64", edited("chip", real, grid, 64)),
    ):
        print(f"{name}, the last tile differs by {np.abs(again.astype(int) - made).max()} levels")
    if arguments.segmenter:
        found(arguments, pairs)


def found(arguments: argparse.Namespace, pairs: Sequence[tuple[Picture, Picture, Grid]]) -> None:
    """The segmenter learnt from clear tiles, so the paling is undone for it."""
    import torch
    from land_cover import CLASSES, OTHER, LandCover
    from pardubice import Town

    from rs_bnglgan.evaluation.class_metrics import Confusion

    town = Town(arguments.folder, arguments.cache)
    segmenter, cover = town.segmenter()[0], LandCover.of_openstreetmap(town.vectors)
    confusions = {"redrawn": Confusion(OTHER + 1), "real": Confusion(OTHER + 1)}
    for *pictures, grid in pairs:
        site = central_site(grid)
        around = site.grown(64).snapped(32).clipped(grid.box)
        true = cover.labels(grid.cropped(site))
        for confusion, picture in zip(confusions.values(), pictures, strict=True):
            labels = segmenter.labels(torch.tensor(picture[:, *around.inside(grid.box)]))
            confusion.add(true, labels[site.inside(around)])
    for name, confusion in confusions.items():
        iou = dict(zip(CLASSES, confusion.by_class()["iou"], strict=False))
        print(
            f"IoU in the {name} sites: buildings {iou['buildings']:.2f}, roads {iou['roads']:.2f}"
        )


def write_large(path: Path, picture: Picture, grid: Grid, side: int) -> Path:
    """A photo of ``side`` pixels, of mirror images of ``picture``, which is in its middle."""
    assert grid.transform is not None and grid.height == grid.width
    count = side // grid.width | 1
    corner = Affine.translation(*[-(count // 2) * grid.width] * 2)
    large = Grid(count * grid.height, count * grid.width, grid.crs, grid.transform @ corner)
    form = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "bigtiff": "yes"}
    with rasterio.open(
        path, "w", "GTiff", count=3, dtype="uint8", **large.profile(), **form
    ) as out:
        for box in large.box.chips(grid.height, grid.width):
            down, across = ((-1) ** (edge // grid.width + count // 2) for edge in box[:2])
            out.write(picture[:, ::down, ::across], window=box.ranges)
    return path


def write_gap(path: Path, picture: Picture, grid: Grid, side: int) -> Path:
    """A photo with ``picture`` in its corner, and else nodata."""
    large = grid.cropped(Box(0, 0, side, side))
    form = {"tiled": True, "sparse_ok": True, "nodata": 0}
    with rasterio.open(
        path, "w", "GTiff", count=3, dtype="uint8", **large.profile(), **form
    ) as out:
        out.write(picture, window=grid.box.ranges)
    return path


def speed(arguments: argparse.Namespace, folder: Path) -> None:
    tiles = sorted(rasters_in(arguments.folder / "val"))
    picture, grid = read(tile := tiles[len(tiles) // 2])
    bounds = ",".join(map(repr, grid.cropped(central_site(grid)).bounds()))
    small, large = (
        write_large(folder / f"{side}.tif", picture, grid, side)
        for side in (grid.width, arguments.side)
    )
    command = [*RSGAN, "translate", arguments.folder / "town.gpkg"]
    command += [f"--model={arguments.model}", "--overwrite", "--quiet"]
    seconds = []
    for photo, out in (tile, "tile.tif"), (small, "small.vrt"), (large, "large.vrt"):
        cost = timed(
            [*command, f"--bounds={bounds}", "--into", photo, "--out", folder / out],
            arguments.repeats,
        )
        with rasterio.open(photo) as dataset:
            size = f"{dataset.width * dataset.height / 1e6:,.0f} Mpx"
        print(f"{size} to {Path(out).suffix}: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB")
        seconds.append(cost.seconds)
    if arguments.gap:
        gapped = write_gap(folder / "gapped.tif", picture, grid, arguments.gap)
        cost = timed([*command, "--into", gapped, "--out", folder / "gap.vrt"])
        print(
            f"A gap of {arguments.gap:,} px a side: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB"
        )
    print(f"The large VRT over the small one: {seconds[2] / seconds[1]:.2f} (at most 1.5)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["quality", "time"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--tiles", default="val", choices=["val", "train"])
    parser.add_argument("--count", type=int, default=10, help="how many of the tiles")
    parser.add_argument("--segmenter", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--cache", type=Path, help="the folder in which the segmenter is kept")
    parser.add_argument("--keep", type=Path, help="a folder for the photos and the edits")
    parser.add_argument("--side", type=int, default=33_000, help="the large photo's, in pixels")
    parser.add_argument("--gap", type=int, default=4096, help="a large gap's side, or 0 for none")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        (quality if arguments.measure == "quality" else speed)(arguments, folder)


if __name__ == "__main__":
    main()
