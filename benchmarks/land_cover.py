"""A small segmenter that finds land cover in aerial pictures, and its labels from vectors.

The labels are rasterised here, not by ``rs_bnglgan.cartography``, so that a fault in rsgan's own
drawing cannot count as obedience.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import geopandas
import numpy as np
import rasterio.features
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from rs_bnglgan.evaluation.backbones import imagenet_scaled
from rs_bnglgan.evaluation.class_metrics import Confusion
from rs_bnglgan.evaluation.legend import Labels
from rs_bnglgan.files import write_whole
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.models.weights import with_pretrained
from rs_bnglgan.networks.discriminators import FrozenFeatures

CLASSES = ("fields", "forest", "water", "roads", "rail", "buildings")
"""In the order of drawing."""

OTHER = len(CLASSES)
"""All other ground. It has no score, but a class that is found on it loses by that."""

ENCODER = "resnet18.a1_in1k"

CACHE_VERSION = 1
"""Raise it with any change to the features, the labels or the segmenter."""

Tensors = dict[str, Tensor]
Tiles = Iterable[tuple[Tensor, Labels]]
"""Pictures as RGB bytes, each with its labels."""

_ROAD_METRES = {
    "motorway": 11,
    "trunk": 10,
    "primary": 9,
    "secondary": 8,
    "tertiary": 7,
    "unclassified": 5,
    "residential": 5,
    "living_street": 5,
}
_RAIL_METRES = 4
_STRIDE, _HIDDEN = 4, 128
_STEPS, _BATCH, _RATE = 2000, 1024, 3e-3


def picture_of(path: Path) -> Tensor:
    with rasterio.open(path) as dataset:
        return torch.from_numpy(dataset.read((1, 2, 3)))


def grid_of(path: Path) -> Grid:
    with rasterio.open(path) as dataset:
        return Grid.of(dataset)


def evenly[Item](items: Sequence[Item], count: int) -> list[Item]:
    return [items[(2 * n + 1) * len(items) // (2 * count)] for n in range(count)]


def cached(
    folder: Path | None, name: str, files: Iterable[Path], make: Callable[[], Tensors]
) -> Tensors:
    """What is measured of real data is kept in ``folder``, under the files' checksum."""
    if folder is None:
        return make()
    checksum = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    path = folder / f"{name}-{CACHE_VERSION}-{checksum[:16]}.safetensors"
    if not path.is_file():
        write_whole(path, safetensors.torch.save(make()))
    return safetensors.torch.load_file(path)


class LandCover:
    """The shapes of some of the ``CLASSES``."""

    def __init__(self, shapes: Mapping[str, geopandas.GeoSeries]) -> None:
        self._shapes = dict(shapes)

    @classmethod
    def of_openstreetmap(cls, path: Path) -> Self:
        """From a GeoPackage that has OpenStreetMap's layers and tags."""
        areas, lines = (geopandas.read_file(path, layer=n) for n in ("multipolygons", "lines"))
        lines = lines.to_crs(lines.estimate_utm_crs())
        widths = lines["highway"].map(_ROAD_METRES).dropna()
        shapes = {
            "fields": areas[areas["landuse"].isin(["farmland", "meadow"])].geometry,
            "forest": areas[areas["landuse"] == "forest"].geometry,
            "water": areas[areas["natural"] == "water"].geometry,
            "roads": lines.loc[widths.index].buffer(widths / 2),
            "rail": lines[lines["railway"] == "rail"].buffer(_RAIL_METRES / 2),
            "buildings": areas[areas["building"].notna()].geometry,
        }
        return cls(shapes)

    def tiles(self, paths: Iterable[Path]) -> Tiles:
        return ((picture_of(path), self.labels(grid_of(path))) for path in paths)

    def labels(self, grid: Grid) -> Labels:
        left, bottom, right, top = grid.bounds()
        labels = np.full(grid.box.shape, OTHER, np.int16)
        for name in filter(self._shapes.__contains__, CLASSES):
            shapes = self._shapes[name] = self._shapes[name].to_crs(grid.crs)
            if len(near := shapes.cx[left:right, bottom:top]):
                rasterio.features.rasterize(
                    near, out=labels, transform=grid.transform, default_value=CLASSES.index(name)
                )
        return labels


class Examples(NamedTuple):
    """Pixels to learn from: a row of features and a label for each."""

    features: Tensor
    labels: Tensor

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))


class Segmenter:
    """A two-layer head on the first three stages of a frozen ResNet-18. Pictures are RGB bytes."""

    def __init__(self, seed: int = 0) -> None:
        self._encoder = with_pretrained(ENCODER, lambda: FrozenFeatures(ENCODER, (1, 2, 3)))
        self._random, channels = torch.manual_seed(seed), sum(self._encoder.channels)
        self.head = nn.Sequential(
            nn.BatchNorm1d(channels, affine=False),
            nn.Linear(channels, _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, OTHER + 1),
        ).eval()

    def sample(self, tiles: Tiles, pixels: int = 4096) -> Examples:
        """That many of each tile's pixels, or all that have features."""
        return Examples.joined(self._sample(*tile, pixels) for tile in tiles)

    def fit(self, examples: Examples) -> Self:
        """A rare class weighs more, as in mean IoU."""
        features, labels = examples
        weights = labels.bincount(minlength=OTHER + 1).clamp(min=1) ** -0.5
        optimiser = torch.optim.AdamW(self.head.train().parameters(), _RATE)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)
        for rows in torch.randint(len(labels), (_STEPS, _BATCH), generator=self._random):
            loss = functional.cross_entropy(self.head(features[rows]), labels[rows], weights)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        self.head.eval()
        return self

    def iou(self, tiles: Tiles) -> NDArray[np.float64]:
        """Of each of ``CLASSES``, over all the tiles' pixels together."""
        confusion = Confusion(OTHER + 1)
        for picture, true in tiles:
            confusion.add(true, self.labels(picture))
        return confusion.by_class()["iou"][:OTHER]

    @torch.no_grad()
    def labels(self, picture: Tensor) -> Labels:
        features = self._features(picture)
        logits = self.head(features.flatten(0, 1)).T.reshape(1, -1, *features.shape[:2])
        logits = functional.interpolate(logits, picture.shape[1:], mode="bilinear")
        labels: Labels = logits[0].max(dim=0).indices.short().numpy()
        return labels

    def _sample(self, picture: Tensor, labels: Labels, pixels: int) -> Examples:
        coarse = torch.tensor(labels[_STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE]).long()
        chosen = torch.randperm(coarse.numel(), generator=self._random)[:pixels]
        rows, columns = torch.unravel_index(chosen, coarse.shape)
        return Examples(self._features(picture)[rows, columns], coarse[rows, columns])

    @torch.no_grad()
    def _features(self, picture: Tensor) -> Tensor:
        """Rows, columns, channels, at a stride of 4."""
        finest, *others = self._encoder(imagenet_scaled(picture[None] / 255))
        enlarged = [functional.interpolate(m, finest.shape[2:], mode="bilinear") for m in others]
        return torch.cat([finest, *enlarged], dim=1)[0].permute(1, 2, 0)
