"""Opens vector files as a map. Importing this module loads none of the vector libraries."""

import math
import sqlite3
import zipfile
from collections.abc import Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, runtime_checkable

from rasterio.crs import CRS

from ..errors import OptionError
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..progress import Progress, silent
from .kinds import KindRaster

if TYPE_CHECKING:
    from ..geo.area import Area
    from .canvas import DrawnMap

Name = str | PathLike[str]
Purpose = Literal["map", "training map", "kinds"]
"""A map leaves some kinds out. One for training gives a colour to each class that it lacks."""

OPENSTREETMAP = "Map data © OpenStreetMap contributors (ODbL)"

_VECTORS = {".pbf", ".osm", ".shp", ".geojson", ".json", ".geojsonl", ".geojsons", ".fgb"}
_VECTORS |= {".gml", ".tab", ".mif", ".dxf", ".shz", ".gdb", ".gdbtable"}
_RASTERS = {".tif", ".tiff", ".jp2", ".img", ".png", ".jpg", ".jpeg"}


@runtime_checkable
class Drawn(Protocol):
    """A source that knows its kinds, so that they need not be read from its pixels."""

    def kinds_on(self, lattice: Lattice) -> KindRaster: ...


def is_vector(name: Name) -> bool:
    """Whether ``name`` is vector data. A GeoPackage or an archive with a raster in it is not."""
    path = Path(name)
    suffix = path.suffix.lower()
    try:
        if suffix == ".gpkg":
            address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
            with closing(sqlite3.connect(address, uri=True)) as database:
                held = {kind for (kind,) in database.execute("SELECT data_type FROM gpkg_contents")}
            return "features" in held and not held & {"tiles", "2d-gridded-coverage"}
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                held = {Path(member).suffix.lower() for member in archive.namelist()}
            return bool(held & {*_VECTORS, ".gpkg"} - {".json"}) and not held & _RASTERS
    except (OSError, ValueError, sqlite3.Error, zipfile.BadZipFile):
        return False
    return suffix in _VECTORS


def open_drawn(
    sources: Name | Sequence[Name],
    *,
    mapping: Name | None = None,
    crs: CRS | str | None = None,
    like: Grid | Sequence[Grid] | None = None,
    resolution: float | None = None,
    layer: str | Sequence[str] | None = None,
    area: "Area | None" = None,
    carried: str | None = None,
    purpose: Purpose = "map",
    progress: Progress = silent,
) -> "DrawnMap":
    """Read vector files, and place them on a grid. There is always something on it to draw.

    Args:
        sources: One or more vector files, drawn together.
        mapping: A TOML file of rules. Without one, OpenStreetMap's tags decide.
        crs: The CRS to draw in, and that of any layer which has none.
        like: The grid to draw on. Of several, the first; ``DrawnMap.on`` gives the others.
        resolution: The pixel size in metres, where there is no ``like``.
        layer: The layers to read, if not all.
        area: Only the features near it are read. With no ``like``, the grid covers its bounds.
        carried: The text of a model's own mapping. It is used where no ``mapping`` is given.
        purpose: What the features are read for.
        progress: Called as the files are read.
    """
    from .mapping import Mapping
    from .opening import Request, draw

    names = [sources] if isinstance(sources, str | PathLike) else list(sources)
    if not names:
        raise OptionError("Give at least one vector file.")
    if resolution is not None and not 0 < resolution < math.inf:
        raise OptionError(f"--resolution must be metres above 0, such as 0.9, not {resolution}.")
    grids = [like] if isinstance(like, Grid) else list(like or ())
    layers = [layer] if isinstance(layer, str) else list(layer or ())
    rules = None if mapping is None else Mapping.read(Path(mapping))
    if carried and not rules:
        rules = Mapping.parse(carried, "the model's mapping")
    paths = list(map(Path, names))
    return draw(Request(paths, rules, crs, grids, resolution, layers, area, purpose), progress)
