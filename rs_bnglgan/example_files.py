"""``rs_bnglgan.example``."""

import os
from importlib.resources import files
from pathlib import Path

from .errors import OutputError
from .files import write_whole
from .raster.outputs import claim

_NAMES = ("map.tif", "town.geojson")


def example(folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
    """Write an invented town as a street map and as vectors, and return the two files.

    Args:
        folder: Where ``map.tif`` and ``town.geojson`` go. It is made if it is missing.
        overwrite: Replace files of those names.
    """
    paths = [Path(folder, name) for name in _NAMES]
    if taken := next(filter(os.path.isdir, paths), None):
        raise OutputError(f"{taken} is a folder. Write the example somewhere else.")
    claim(paths, overwrite, [])
    for path in paths:
        write_whole(path, files("rs_bnglgan.examples").joinpath(path.name).read_bytes())
    return paths
