"""How well does a segmenter that learns from ``rsgan dataset`` do on real photos?

    python examples/train_on_generated.py PARDUBICE [--santa-monica DIR] [--model FILE]

One segmenter learns from real tiles, one from generated pictures of the same ground, one from a
tenth of the real tiles, and one from that tenth and the generated pictures. All are scored on real
tiles of other ground. PARDUBICE holds ``town.gpkg``, and tiles in ``train`` and ``val``. Santa
Monica's folder holds NAIP tiles in ``images``, and the city's streets and land use in ``vectors``.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import geopandas
import numpy as np
import torch
from PIL import Image
from torch import Tensor

import rs_bnglgan
from rs_bnglgan.evaluation.legend import Labels
from rs_bnglgan.models import DEFAULT_MODEL
from rs_bnglgan.raster.folders import rasters_in

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "benchmarks"))

from land_cover import (  # noqa: E402
    CLASSES,
    OTHER,
    Examples,
    LandCover,
    Segmenter,
    Tensors,
    cached,
    evenly,
    grid_of,
    picture_of,
)

CHIP = 512
_OWN_NUMBERS = np.array([OTHER, *range(OTHER)], np.int16)
"""The segmenter's number for each of those in land_cover.toml."""


@dataclass(frozen=True)
class Town:
    """``cover`` labels the real tiles, and only ``scored`` classes count.

    Each tile of ``train`` is generated ``samples`` times, and gives that many ``pixels`` to learn.
    """

    name: str
    vectors: Sequence[Path]
    mapping: Path | None
    cover: LandCover
    train: Sequence[Path]
    val: Sequence[Path]
    scored: Sequence[str]
    samples: int
    pixels: int = 4096


def pardubice(folder: Path) -> Town:
    vectors = folder / "town.gpkg"
    train, val = (sorted(rasters_in(folder / name)) for name in ("train", "val"))
    cover = LandCover.of_openstreetmap(vectors)
    return Town("Pardubice", [vectors], None, cover, train, val, CLASSES, samples=1)


def santa_monica(folder: Path) -> Town:
    """The western half of the tiles is for training. The widths are those of the mapping."""
    vectors = [folder / "vectors" / f"{name}.geojson" for name in ("centerlines", "land-use")]
    tiles = sorted(rasters_in(folder / "images"), key=lambda tile: grid_of(tile).bounds())
    lines = geopandas.read_file(vectors[0]).to_crs(grid_of(tiles[0]).crs)
    lines = lines[~lines["TYPE"].isin(["ALLEY", "PRIVATE", "WALKWAY", "BEACH", "MALL"])]
    wider = [lines["TYPE"] == "FREEWAY", lines["TYPE"] == "RAMP", lines["SUFTYPE"] == "BLVD"]
    cover = LandCover({"roads": lines.buffer(np.select(wider, [18, 6.5, 20], 12) / 2)})
    mapping, half = HERE / "santa_monica_kinds.toml", len(tiles) // 2
    train, val = tiles[:half], tiles[half:]
    return Town("Santa Monica", vectors, mapping, cover, train, val, ["roads"], samples=4)


def generated_chips(
    town: Town, model: rs_bnglgan.Model, size: int, variety: float
) -> Iterator[tuple[Tensor, Labels]]:
    """Of the training tiles' ground alone, with rsgan's own labels."""
    for tile in town.train:
        with tempfile.TemporaryDirectory() as folder:
            rs_bnglgan.dataset(
                town.vectors,
                folder,
                model=model,
                like=tile,
                mapping=town.mapping,
                classes=HERE / "land_cover.toml",
                size=size,
                val=0,
                samples=town.samples,
                variety=variety,
            )
            for path in sorted(Path(folder, "train", "images").iterdir()):
                with Image.open(path.parent.with_name("labels") / path.name) as labels:
                    yield picture_of(path), _OWN_NUMBERS[np.asarray(labels)]


def compare(town: Town, model: rs_bnglgan.Model, variety: float, folder: Path | None) -> None:
    """Each source gives about as many pixels, so the mixture is half real and half generated."""
    few, side = evenly(town.train, round(len(town.train) / 10)), grid_of(town.train[0]).width
    size = min(CHIP, side)
    chips_a_tile = (side // size) ** 2 * town.samples

    def score(*sources: Examples) -> Tensor:
        segmenter = Segmenter().fit(Examples.joined(sources))
        iou = segmenter.iou(town.cover.tiles(town.val))
        return torch.from_numpy(iou[[CLASSES.index(name) for name in town.scored]])

    @cache
    def tenth() -> Examples:
        pixels = town.pixels * len(town.train) // len(few)
        return Segmenter().sample(town.cover.tiles(few), pixels)

    def baselines() -> Tensors:
        real = Segmenter().sample(town.cover.tiles(town.train), town.pixels)
        return {"real": score(real), "tenth": score(tenth())}

    known = cached(folder, "baselines", [*town.vectors, *town.train, *town.val], baselines)
    chips = generated_chips(town, model, size, variety)
    generated = Segmenter().sample(chips, town.pixels // chips_a_tile)
    repeats = max(1, round(len(generated.labels) / len(tenth().labels)))
    rows = {
        f"{len(town.train)} real tiles": known["real"],
        "Generated only": score(generated),
        f"{len(few)} real tiles": known["tenth"],
        f"{len(few)} real tiles and generated": score(generated, *[tenth()] * repeats),
    }
    print(f"\n{town.name}: IoU on {len(town.val)} real tiles")
    print(f"{'Learnt from':28}", *(f"{name:>9}" for name in (*town.scored, "mean", "of real")))
    for label, iou in rows.items():
        figures = *iou, iou.mean(), iou.mean() / known["real"].mean()
        print(f"{label:28}", *(f"{float(figure):9.3f}" for figure in figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pardubice", type=Path, nargs="?")
    parser.add_argument("--santa-monica", type=Path, metavar="DIR")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--variety", type=float, default=1)
    parser.add_argument("--cache", type=Path, help="a folder for the scores of real tiles alone")
    arguments = parser.parse_args()
    folders = {pardubice: arguments.pardubice, santa_monica: arguments.santa_monica}
    if not any(folders.values()):
        parser.error("Give the folder of Pardubice, --santa-monica, or both.")
    model = rs_bnglgan.load_model(arguments.model)
    for read, folder in folders.items():
        if folder:
            compare(read(folder), model, arguments.variety, arguments.cache)


if __name__ == "__main__":
    main()
