"""Metrics that compare all the generated pictures with all the real ones: FID, KID, FD-DINO."""

from collections.abc import Collection

import torch
from torch import Tensor

from .backbones import Backbone
from .distances import frechet_distance, kernel_distance
from .meter import Meter
from .results import Score
from .tiles import Tile

MIN_VALID, MIN_SIDE = 0.75, 32
REAL, GENERATED = 0, 1


def is_whole_enough(tile: Tile) -> bool:
    return tile.valid_share >= MIN_VALID and min(tile.box.shape) >= MIN_SIDE


class _Features:
    """One set's features. Pictures wait, already cut down, until they fill a batch."""

    def __init__(self, backbone: Backbone, device: torch.device) -> None:
        self._backbone, self._device = backbone, device
        self._batch = 4 if device.type == "cpu" else 64
        self._waiting: list[Tensor] = []
        self._done: list[Tensor] = []
        self.shapes: list[tuple[int, int]] = []

    def add(self, picture: Tensor) -> None:
        self.shapes.append((picture.shape[1], picture.shape[2]))
        prepared = self._backbone.prepare(picture[None].to(self._device))
        if self._waiting and prepared.shape != self._waiting[0].shape:
            self._flush()
        self._waiting.append(prepared)
        if len(self._waiting) == self._batch:
            self._flush()

    def all(self) -> Tensor:
        if self._waiting:
            self._flush()
        return torch.cat(self._done)

    def _flush(self) -> None:
        batch = torch.cat(self._waiting).contiguous(memory_format=torch.channels_last)
        self._done.append(self._backbone.network(batch).cpu().clone())
        self._waiting.clear()


class SetDistances(Meter):
    """The metrics ``names``, which share a backbone."""

    needs = f"2 tiles of {MIN_SIDE} px or more that are {MIN_VALID:.0%} valid"

    def __init__(self, backbone: Backbone, names: Collection[str], device: torch.device) -> None:
        super().__init__()
        self._sets = _Features(backbone, device), _Features(backbone, device)
        self.methods = dict.fromkeys(names, backbone.method)

    def measure(self, tile: Tile) -> dict[str, float]:
        for side in (REAL, GENERATED):
            self.add_to(side, tile)
        return {}

    def add_to(self, side: int, tile: Tile) -> None:
        """Add one side alone, as for folders that are not paired."""
        if is_whole_enough(tile):
            self._sets[side].add(torch.from_numpy(tile.pictures[side]))

    def scores(self) -> dict[str, Score]:
        real, generated = (len(each.shapes) for each in self._sets)
        if min(real, generated) < 2:
            return {}
        features = [each.all() for each in self._sets]
        return {
            name: Score.over(
                self._sets[GENERATED].shapes,
                (kernel_distance if name == "kid" else frechet_distance)(*features),
                method if real == generated else f"{method}; against {real} real tiles",
            )
            for name, method in self.methods.items()
        }
