"""Scores a model's pictures of Pardubice against the town's orthophoto.

    python benchmarks/pardubice.py FOLDER [--model FILE] [--real] [--cache DIR] [--record]

FOLDER holds ``town.gpkg``, and georeferenced tiles in ``train`` and ``val``. The vectors are
translated like each validation tile, with default settings, and both are cut into 256 px squares.
"Obeys" is a segmenter's mean IoU on the generated tiles, over that on the real ones.
"""

import argparse
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from cards import record_scores
from land_cover import CLASSES, LandCover, Segmenter, Tensors, cached, evenly, grid_of, picture_of
from numpy.typing import NDArray
from torch import Tensor

import rs_bnglgan
from rs_bnglgan.evaluation.backbones import dino, inception
from rs_bnglgan.evaluation.feature_metrics import frechet_distance
from rs_bnglgan.evaluation.metrics import METRICS
from rs_bnglgan.geo.box import Box
from rs_bnglgan.models import DEFAULT_MODEL
from rs_bnglgan.models.archive import Model
from rs_bnglgan.raster.folders import rasters_in

SQUARE = 256
BACKBONES = {"fid": inception, "fd-dino": dino}

_BATCH = 4


def squares_of(picture: Tensor) -> list[Tensor]:
    whole = Box(0, 0, *picture.shape[1:])
    boxes = (box for box in whole.chips(SQUARE, SQUARE) if box.area == SQUARE**2)
    return [picture[:, *box.inside(whole)] for box in boxes]


@torch.no_grad()
def features_of(tiles: Iterable[Path]) -> Tensors:
    """A row for each square: its mean colour, and what each metric compares."""
    squares = torch.stack([square for tile in tiles for square in squares_of(picture_of(tile))])
    features = {"colour": squares.float().mean(dim=(2, 3))}
    for name, build in BACKBONES.items():
        network, prepare, _ = build(torch.device("cpu"))
        batches = (prepare(batch) for batch in squares.split(_BATCH))
        features[name] = torch.cat(
            [network(b.contiguous(memory_format=torch.channels_last)).clone() for b in batches]
        )
    return features


def iou_of(segmenter: Segmenter, tiles: Iterable[Path], labels: Tensor) -> NDArray[np.float64]:
    return segmenter.iou(zip(map(picture_of, tiles), labels.numpy(), strict=True))


class Town:
    """The real data. What is measured of it is kept in ``cache``, under the files' checksum."""

    def __init__(self, folder: Path, cache: Path | None) -> None:
        self.vectors, self._cache = folder / "town.gpkg", cache
        self.train, self.val = (sorted(rasters_in(folder / name)) for name in ("train", "val"))

    def features(self, tiles: Sequence[Path]) -> Tensors:
        return cached(self._cache, "features", tiles, lambda: features_of(tiles))

    def segmenter(self) -> tuple[Segmenter, Tensor, NDArray[np.float64]]:
        """Taught by the training tiles; the validation tiles' labels; and its IoU on those."""
        segmenter = Segmenter()

        def fitted() -> Tensors:
            cover = LandCover.of_openstreetmap(self.vectors)
            segmenter.fit(segmenter.sample(cover.tiles(self.train)))
            labels = torch.from_numpy(np.stack([cover.labels(grid_of(tile)) for tile in self.val]))
            iou = torch.from_numpy(iou_of(segmenter, self.val, labels))
            return {**segmenter.head.state_dict(), "labels": labels, "iou": iou}

        kept = cached(self._cache, "segmenter", [self.vectors, *self.train, *self.val], fitted)
        labels, iou = kept.pop("labels"), kept.pop("iou")
        segmenter.head.load_state_dict(kept)
        return segmenter, labels, iou.numpy()

    def other_tiles(self) -> list[Path]:
        """As many training tiles as there are validation tiles, evenly spaced by name."""
        return evenly(self.train, len(self.val))


def compare(label: str, features: Tensors, real: Tensors) -> dict[str, float]:
    """Print and return the distances. "Colour off" is the mean of the bands' differences."""
    values = {METRICS[n].label: frechet_distance(real[n], features[n]) for n in BACKBONES}
    by_band = features["colour"].mean(dim=0) - real["colour"].mean(dim=0)
    values["Colour off"] = float(by_band.abs().mean())
    values = {name: round(value, 1) for name, value in values.items()}
    figures = ", ".join(f"{name} {value}" for name, value in values.items())
    print(f"{label}: {figures} (red, green, blue: {' '.join(f'{d:+.1f}' for d in by_band)})")
    return values


def obeys(town: Town, tiles: Sequence[Path]) -> float:
    """Print the IoU of each class in generated and real tiles, and return the means' ratio."""
    segmenter, labels, real = town.segmenter()
    generated = iou_of(segmenter, tiles, labels)
    print(f"{'IoU':9}", *(f"{name:>9}" for name in (*CLASSES, "mean")))
    for label, row in ("generated", generated), ("real", real):
        print(f"{label:9}", *(f"{value:9.3f}" for value in (*row, np.nanmean(row))))
    ratio = round(float(np.nanmean(generated) / np.nanmean(real)), 2)
    print(f"Obeys: {ratio:.2f}")
    return ratio


def score(model: Model, town: Town, precision: str, folder: Path, *, record: bool) -> None:
    outputs = [folder / f"{tile.stem}.tif" for tile in town.val]
    for tile, out in zip(town.val, outputs, strict=True):
        done = rs_bnglgan.translate(
            town.vectors, out, model=model, like=tile, precision=precision, overwrite=True
        )
    features = features_of(outputs)
    values = compare(f"{model.card.name}, {done.precision}", features, town.features(town.val))
    values["Obeys"] = obeys(town, outputs)
    if record:
        pictures = (
            f"Pardubice's vectors translated like {len(outputs)} validation tiles, as "
            f"{len(features['colour'])} squares of {SQUARE} px"
        )
        record_scores(model, values, pictures, done.precision)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--precision", default="auto", choices=["auto", "int8", "float32"])
    parser.add_argument("--real", action="store_true", help="also score other real tiles")
    parser.add_argument("--keep", type=Path, help="a folder for the generated tiles")
    parser.add_argument("--cache", type=Path, help="a folder for what is measured of real tiles")
    parser.add_argument("--record", action="store_true", help="write the scores into the card")
    arguments = parser.parse_args()

    town = Town(arguments.folder, arguments.cache)
    if not (town.vectors.is_file() and len(town.train) >= len(town.val) > 0):
        parser.error(f"{arguments.folder} must hold town.gpkg, and tiles in train and val.")
    model = rs_bnglgan.load_model(arguments.model)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        score(model, town, arguments.precision, folder, record=arguments.record)
    if arguments.real:
        others = town.other_tiles()
        compare(f"{len(others)} other real tiles", town.features(others), town.features(town.val))


if __name__ == "__main__":
    main()
