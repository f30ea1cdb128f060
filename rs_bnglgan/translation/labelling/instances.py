"""The buildings of a chip as instances: a raster of their numbers, and COCO's polygons."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import rasterio.features
import shapely
from numpy.typing import NDArray

from ...cartography.kinds import KINDS, Tier

_IS_BUILDING = np.array([kind.tier == Tier.BUILDING for kind in KINDS])
CATEGORY = {"id": 1, "name": "building", "supercategory": "building"}

Annotation = dict[str, Any]


def find_buildings(
    kinds: NDArray[np.uint8], keys: NDArray[np.uint64], wanted: NDArray[np.bool_]
) -> tuple[NDArray[np.uint16], list[Annotation]]:
    """Each connected part of a building among the ``wanted`` pixels, numbered from 1.

    ``keys`` tell adjoining buildings apart. The polygons follow the pixels' edges.
    """
    numbers = np.zeros(kinds.shape, np.uint16)
    if not (built := _IS_BUILDING[kinds] & wanted).any():
        return numbers, []
    codes = np.zeros(kinds.shape, np.int32)
    codes[built] = np.unique(keys[built], return_inverse=True)[1] * len(KINDS) + kinds[built]
    found = list(rasterio.features.shapes(codes, built, connectivity=8))
    numbered = list(enumerate(found[: np.iinfo(numbers.dtype).max], 1))
    rasterio.features.rasterize([(shape, number) for number, (shape, _) in numbered], out=numbers)
    areas, annotations = np.bincount(numbers.ravel()), []
    for number, (shape, code) in numbered:
        polygon = shapely.geometry.shape(shape)
        left, top, right, bottom = map(int, polygon.bounds)
        annotation = {
            "category_id": CATEGORY["id"],
            "iscrowd": 0,
            "instance": number,
            "kind": KINDS[int(code) % len(KINDS)].name,
            "area": int(areas[number]),
            "bbox": [left, top, right - left, bottom - top],
            "segmentation": [_flat(part.exterior) for part in _without_holes(polygon)],
        }
        annotations.append(annotation)
    return numbers, annotations


def _without_holes(polygon: shapely.Polygon) -> list[shapely.Polygon]:
    """COCO has no holes, so a building is cut along the left edge of each courtyard."""
    if not polygon.interiors:
        return [polygon]
    left, top, right, bottom = polygon.bounds
    cuts = sorted({left, right, *(hole.bounds[0] for hole in polygon.interiors)})
    strips = [shapely.box(start, top, end, bottom) for start, end in pairwise(cuts)]
    whole = shapely.make_valid(polygon)
    parts = shapely.get_parts(shapely.intersection(whole, strips))
    # A ring that touched itself at a corner has become a hole.
    return [each for part in parts if part.area for each in _without_holes(part)]


def _flat(ring: shapely.LinearRing) -> list[int]:
    return list(shapely.get_coordinates(ring)[:-1].astype(int).ravel().tolist())


@dataclass
class CocoWriter:
    """Streams images and their annotations into one COCO file."""

    _file: IO[str]
    _waiting: IO[str]
    images: int = 0
    annotations: int = 0

    def add(self, file_name: str, size: int, annotations: Sequence[Annotation]) -> None:
        self.images += 1
        image = {"id": self.images, "file_name": file_name, "width": size, "height": size}
        self._file.write(_listed(self.images, image))
        for each in annotations:
            self.annotations += 1
            entry = {"id": self.annotations, "image_id": self.images, **each}
            self._waiting.write(_listed(self.annotations, entry))


@contextmanager
def open_coco(path: Path, info: Mapping[str, str]) -> Iterator[CocoWriter]:
    """``info`` is read last, so it may be filled as the images are made."""
    with (
        path.open("w", encoding="utf-8") as file,
        TemporaryFile("w+", encoding="utf-8", dir=path.parent) as waiting,
    ):
        file.write('{"images":[')
        yield CocoWriter(file, waiting)
        file.write('],"annotations":[')
        waiting.seek(0)
        shutil.copyfileobj(waiting, file)
        rest = json.dumps({"categories": [CATEGORY], "licenses": [], "info": info})
        file.write(f"],{rest[1:]}\n")


def _listed(number: int, entry: Mapping[str, object]) -> str:
    return "," * (number > 1) + "\n" + json.dumps(entry, separators=(",", ":"))
