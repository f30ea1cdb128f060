"""The rasters that pairs are made of, as far as their headers tell."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ..cartography.canvas import DrawnMap
from ..errors import InputError
from ..geo.area import Area
from ..geo.datasets import open_dataset
from ..geo.grid import Grid
from ..geo.listing import rasters_in


@dataclass(frozen=True, eq=False)
class View:
    """A raster, the grid on which its pixels lie, and the name by which it is matched."""

    path: str
    key: str
    grid: Grid
    dtypes: tuple[str, ...]

    @classmethod
    def of(cls, path: str, key: str) -> Self:
        with open_dataset(path) as dataset:
            return cls(path, key, Grid.of(dataset), dataset.dtypes)


@dataclass(frozen=True, eq=False)
class Pair:
    """Two rasters, or vectors and a raster, to be read on ``grid`` and within ``area``."""

    name: str
    source: View | DrawnMap
    target: View
    grid: Grid
    area: Area | None = field(default=None, repr=False)


def views_in(name: str | Path, *, subfolders: bool = True) -> list[View]:
    """One raster, or every raster in a folder."""
    folder = Path(name)
    if not folder.is_dir():
        return [View.of(str(name), folder.stem)]
    paths = [path for path in rasters_in(folder) if subfolders or path.parent == folder]
    if not paths:
        raise InputError(f"{folder} holds no pairs: it has no raster, such as a .tif or a .jpg.")
    return [
        View.of(str(path), path.relative_to(folder).with_suffix("").as_posix()) for path in paths
    ]
