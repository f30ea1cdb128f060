"""A pair, and the raster files that it is made of, as far as their headers tell."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Self

from ..cartography.canvas import DrawnMap
from ..errors import InputError
from ..geo.area import Area
from ..geo.box import Box
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..raster.datasets.names import band_names
from ..raster.datasets.products import (
    as_one_stack,
    in_band_order,
    stacks_among,
    stem_of,
    warn_of_unused,
)
from ..raster.datasets.scales import Scale, declared_scales
from ..raster.datasets.stack import Stack
from ..raster.folders import rasters_in
from ..raster.gdal import open_dataset
from ..redaction import redact

RUN_CURVES, RUN_SAMPLES = "losses.png", "dry-run.png"
"""Pictures that a training run draws. They and its previews are no pairs, wherever they lie."""


@dataclass(frozen=True, eq=False)
class RasterFile:
    """A raster, the grid on which its pixels lie, and the name by which it is matched."""

    path: str
    key: str
    grid: Grid
    dtypes: tuple[str, ...]
    scales: tuple[Scale, ...]
    names: tuple[str | None, ...]

    @classmethod
    def of(cls, path: str, key: str) -> Self:
        with open_dataset(path) as dataset:
            scales, names = declared_scales(dataset), band_names(dataset)
            return cls(path, key, Grid.of(dataset), dataset.dtypes, scales, names)


@dataclass(frozen=True)
class LatticeWindow:
    """The part of its source's lattice that a resampled pair covers.

    ``corner`` is the place by which the pair is known in a fingerprint.
    """

    lattice: Lattice
    box: Box
    corner: tuple[int, int]

    def under(self, box: Box) -> Box:
        """The source's own pixels under a box of the pair's grid."""
        return self.lattice.under(box.moved(*self.box[:2]))


@dataclass(frozen=True, eq=False)
class Pair:
    """Two rasters, or vectors and a raster, to be read on ``grid`` and within ``area``.

    Attributes:
        overlap: The source's own pixels that the target covers, if ``grid`` was made from them.
        window: Where ``grid`` lies on the lattice, if the pair is resampled.
    """

    name: str
    source: RasterFile | DrawnMap
    target: RasterFile
    grid: Grid
    area: Area | None = field(default=None, repr=False)
    overlap: Grid | None = field(default=None, repr=False)
    window: LatticeWindow | None = field(default=None, repr=False)

    @property
    def corner(self) -> tuple[int, int]:
        return self.window.corner if self.window else self.grid.world_origin()


@dataclass(frozen=True)
class TargetShift:
    """How far targets lie from their sources, in pixels. ``pixel`` is their size in metres."""

    down: float
    across: float
    pixel: tuple[float, float] | None = None

    def on(self, grid: Grid) -> tuple[int, int]:
        """In whole pixels of a pair's grid, which may have another pixel size."""
        ours, theirs = self.pixel, grid.ground_size()
        down, across = (ours[0] / theirs[0], ours[1] / theirs[1]) if ours and theirs else (1, 1)
        return round(self.down * down), round(self.across * across)

    def __str__(self) -> str:
        ways = (self.down, "down", "up"), (self.across, "right", "left")
        words = (f"{abs(n):g} px {on if n > 0 else back}" for n, on, back in ways if n)
        return " and ".join(words) or "0 px"


def find_rasters(
    name: str | Path, other_side: Iterable[str] = (), *, subfolders: bool = True
) -> list[RasterFile]:
    """One raster, or those in a folder, but for a run's pictures and what is the other side's."""
    folder = Path(name)
    if not folder.is_dir():
        return [
            RasterFile.of(str(name), (folder if folder.exists() else Path(redact(str(name)))).stem)
        ]
    root, others = folder.resolve(), (Path(other).resolve() for other in other_side)
    inner = [folder / other.relative_to(root) for other in others if root in other.parents]
    paths = [
        path
        for path in rasters_in(folder)
        if (subfolders or path.parent == folder)
        and not (_is_run_picture(path) or any(map(path.is_relative_to, inner)))
    ]
    if not paths:
        remedy = "Vectors are given file by file."
        if not subfolders:
            remedy = "For subfolders not named train, or A and B, give --source and --target."
        raise InputError(
            f"{folder} holds no pairs: it has no raster, such as a .tif or a .jpg. {remedy}"
        )
    return [
        RasterFile.of(str(path), path.relative_to(folder).with_suffix("").as_posix())
        for path in paths
    ]


def stacked(
    files: Sequence[RasterFile], *, listed: bool = False, asked: bool = False
) -> list[RasterFile]:
    """With the band files of each product as one raster.

    Files that were ``listed`` one by one keep their order, and need no sensor's names.
    """
    by_path = {file.path: file for file in files}
    paths = list(by_path) if listed else in_band_order(by_path)
    whole = as_one_stack(paths, singles=not asked) if listed else None
    # Among a sensor's bands, what has no band's name is a mask or a preview.
    loosely = (
        asked or listed or any(isinstance(n, Stack) for n in stacks_among(paths, loosely=False))
    )
    names = [whole] if whole else stacks_among(paths, loosely=loosely, joining=asked)
    if not any(isinstance(name, Stack) for name in names):
        return list(files)
    warn_of_unused(paths, names)

    def opened(name: str) -> RasterFile:
        if not isinstance(name, Stack):
            return by_path[name]
        key = stem_of([PurePosixPath(by_path[path].key) for path in name.files]).as_posix()
        return RasterFile.of(
            name, key if key != "." else Path(redact(name.files[0])).absolute().parent.name
        )

    return sorted(map(opened, names), key=lambda file: file.key)


def is_run_preview(path: Path) -> bool:
    return path.parent.name == "previews" and bool(re.fullmatch(r"step-\d{7,}\.png", path.name))


def _is_run_picture(path: Path) -> bool:
    return path.name in (RUN_CURVES, RUN_SAMPLES) or is_run_preview(path)
