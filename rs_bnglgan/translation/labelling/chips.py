"""Cuts scenes into chips of one size, and splits them by ground into training and validation."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from ...geo.box import Box
from ...geo.grid import Grid
from ...raster.interface import Raster
from ...raster.parts import Part

SPLITS = TRAIN, VAL = "train", "val"

_LARGEST_CELL, _FEWEST_CELLS = 1024, 20
_INSET = 0.25
"""In pixels. Footprints are this much smaller, so that neighbours do not count as overlapping."""


@dataclass(frozen=True)
class CutScene:
    """The ``boxes`` of a scene that are wholly valid, and how many ``valid`` pixels it has."""

    grid: Grid
    whole: Box
    boxes: Sequence[Box]
    valid: int

    @classmethod
    def of(cls, raster: Raster, part: Part, size: int) -> Self:
        boxes, valid = [], 0
        for box in part.box.chips(size, size):
            mask = part.mask(box)
            if raster.masked and mask.any():
                mask &= raster.validity(box)
            valid += (count := int(mask.sum()))
            boxes += [box] * (count == size * size)
        return cls(raster.grid, part.box, boxes, valid)

    def footprints(self, inset: float = 0) -> NDArray[np.object_]:
        """Each box in longitude and latitude, or None if it has no place on Earth."""
        if not (self.boxes and self.grid.footprint()):
            return np.full(len(self.boxes), None)
        corners = self._corners(inset)
        to_degrees = pyproj.Transformer.from_crs(self.grid.placing_crs, 4326, always_xy=True)
        longitudes, latitudes = to_degrees.transform(corners[..., 0], corners[..., 1])
        return np.asarray(
            shapely.polygons(np.dstack([np.unwrap(longitudes, period=360), latitudes]))
        )

    def ground(self) -> NDArray[np.object_]:
        """What tells whether two boxes overlap. Scenes on a site's own grid have that instead."""
        if self.boxes and self.grid.transform is not None and not self.grid.footprint():
            return np.asarray(shapely.polygons(self._corners(_INSET)))
        return self.footprints(_INSET)

    def _corners(self, inset: float) -> NDArray[np.float64]:
        edges = np.add(self.boxes, (inset, inset, -inset, -inset))
        pixels = edges[:, [1, 0, 1, 2, 3, 2, 3, 0]].reshape(-1, 2)
        return self.grid.to_world(pixels).reshape(-1, 4, 2)


class Chip(NamedTuple):
    """``box`` is on the grid of the scene with that number."""

    scene: int
    box: Box
    name: str
    split: str
    footprint: shapely.Polygon | None


def split_by_ground(scenes: Sequence[CutScene], size: int, share: float) -> list[Chip]:
    """Sets square cells of chips apart for validation. The seed plays no part.

    Where scenes overlap, a chip that lies mostly on those cells joins them, and any other that
    touches validation ground is left out.
    """
    boxes = [(number, box) for number, scene in enumerate(scenes) for box in scene.boxes]
    numbers = np.array([number for number, _ in boxes])
    corners = np.array([np.subtract(box[:2], scenes[n].whole[:2]) for n, box in boxes]) // size
    ground = np.concatenate([scene.ground() for scene in scenes])
    centres, held = shapely.STRtree(shapely.centroid(ground)), np.zeros(len(boxes), bool)
    wanted, count = max(round(share * len(boxes)), share > 0), 0
    for cell in _cells(numbers, corners, max(1, _LARGEST_CELL // size)):
        if count >= wanted:
            break
        taken = np.union1d(cell, centres.query(ground[cell], "contains")[1])
        taken = taken[~held[taken]]
        if count + len(taken) < len(boxes):
            held[taken], count = True, count + len(taken)
    kept, validation = np.ones(len(boxes), bool), np.flatnonzero(held)
    touching, touched = shapely.STRtree(ground).query(ground[validation], "intersects")
    kept[touched[numbers[touched] != numbers[validation[touching]]]] = False
    footprints = np.concatenate([scene.footprints() for scene in scenes])
    chips = []
    for row in np.flatnonzero(kept | held):
        number, box = boxes[row]
        name = f"scene{number + 1}_" * (len(scenes) > 1) + "r{:03}_c{:03}".format(*corners[row])
        chips.append(Chip(number, box, name, VAL if held[row] else TRAIN, footprints[row]))
    return chips


def _cells(numbers: NDArray[np.int64], corners: NDArray[np.int64], side: int) -> list[list[int]]:
    """The chips of each cell, in a shuffled order. Cells are as large as leaves enough of them."""
    cells: dict[tuple[int, ...], list[int]] = {}
    for row, key in enumerate(np.column_stack([numbers, corners // side]).tolist()):
        cells.setdefault(tuple(key), []).append(row)
    if len(cells) < _FEWEST_CELLS and side > 1:
        return _cells(numbers, corners, side // 2)
    return random.Random(0).sample(list(cells.values()), len(cells))
