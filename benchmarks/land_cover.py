"""A small segmenter that finds land cover in aerial pictures, and its labels from OpenStreetMap.

The labels are rasterised here, not by ``rs_bnglgan.cartography``, so that a fault in rsgan's own
drawing cannot count as obedience.
"""

from collections.abc import Iterable
from pathlib import Path

import geopandas
import numpy as np
import rasterio.features
import torch
from torch import Tensor, nn
from torch.nn import functional

from rs_bnglgan.evaluation.backbones import imagenet_scaled
from rs_bnglgan.evaluation.legend import Labels
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.models.weights import with_pretrained
from rs_bnglgan.networks.discriminators import FrozenFeatures

CLASSES = ("fields", "forest", "water", "roads", "rail", "buildings")
"""In the order of drawing."""

OTHER = len(CLASSES)
"""All other ground. It has no score, but a class that is found on it loses by that."""

ENCODER = "resnet18.a1_in1k"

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
_PIXELS_A_TILE, _STEPS, _BATCH, _RATE = 4096, 2000, 1024, 3e-3


class LandCover:
    """The shapes of each class in a GeoPackage that has OpenStreetMap's layers and tags."""

    def __init__(self, path: Path) -> None:
        areas, lines = (geopandas.read_file(path, layer=n) for n in ("multipolygons", "lines"))
        lines = lines.to_crs(lines.estimate_utm_crs())
        widths = lines["highway"].map(_ROAD_METRES).dropna()
        self._shapes = {
            "fields": areas[areas["landuse"].isin(["farmland", "meadow"])].geometry,
            "forest": areas[areas["landuse"] == "forest"].geometry,
            "water": areas[areas["natural"] == "water"].geometry,
            "roads": lines.loc[widths.index].buffer(widths / 2),
            "rail": lines[lines["railway"] == "rail"].buffer(_RAIL_METRES / 2),
            "buildings": areas[areas["building"].notna()].geometry,
        }

    def labels(self, grid: Grid) -> Labels:
        left, bottom, right, top = grid.bounds()
        labels = np.full(grid.box.shape, OTHER, np.int16)
        for index, name in enumerate(CLASSES):
            shapes = self._shapes[name] = self._shapes[name].to_crs(grid.crs)
            if len(near := shapes.cx[left:right, bottom:top]):
                rasterio.features.rasterize(
                    near, out=labels, transform=grid.transform, default_value=index
                )
        return labels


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

    def fit(self, tiles: Iterable[tuple[Tensor, Labels]]) -> None:
        """Learn from a sample of each tile's pixels. A rare class weighs more, as in mean IoU."""
        sampled = zip(*(self._sample(*tile) for tile in tiles), strict=True)
        features, labels = (torch.cat(each) for each in sampled)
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

    @torch.no_grad()
    def labels(self, picture: Tensor) -> Labels:
        features = self._features(picture)
        logits = self.head(features.flatten(0, 1)).T.reshape(1, -1, *features.shape[:2])
        logits = functional.interpolate(logits, picture.shape[1:], mode="bilinear")
        labels: Labels = logits[0].max(dim=0).indices.short().numpy()
        return labels

    def _sample(self, picture: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        coarse = torch.tensor(labels[_STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE]).long()
        chosen = torch.randperm(coarse.numel(), generator=self._random)[:_PIXELS_A_TILE]
        rows, columns = torch.unravel_index(chosen, coarse.shape)
        return self._features(picture)[rows, columns], coarse[rows, columns]

    @torch.no_grad()
    def _features(self, picture: Tensor) -> Tensor:
        """Rows, columns, channels, at a stride of 4."""
        finest, *others = self._encoder(imagenet_scaled(picture[None] / 255))
        enlarged = [functional.interpolate(m, finest.shape[2:], mode="bilinear") for m in others]
        return torch.cat([finest, *enlarged], dim=1)[0].permute(1, 2, 0)
