"""Turns what a Python caller holds into the names and numbers that a command line would give."""

import os
import sys
from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import rasterio.shutil
from rasterio.crs import CRS
from rasterio.io import BufferedDatasetWriter, DatasetReader, DatasetWriter, MemoryFile
from rasterio.vrt import WarpedVRT

from ..errors import InputError, OptionError
from ..files import Name
from .gdal import files_named_in

if TYPE_CHECKING:
    from geopandas import GeoDataFrame, GeoSeries
    from shapely import Geometry

    from ..geo.area import Area

type RasterSource = Name | DatasetReader
type Source = RasterSource | GeoDataFrame | GeoSeries
type Polygons = Name | Area | GeoDataFrame | GeoSeries | Geometry | tuple[Geometry, Any]

_DATASETS = DatasetReader, DatasetWriter, BufferedDatasetWriter, WarpedVRT
_AREAS = "aoi", "region"


class HeldName(str):
    """The name of something in memory, which lives as long as the name does.

    ``files`` are those that it was made from, which no output may replace.
    """

    value: Any
    files: Collection[Path]

    def __new__(cls, name: str, value: Any = None, files: Collection[Path] = ()) -> Self:
        self = super().__new__(cls, name)
        self.value, self.files = value, files
        return self


def frame_of(name: Name) -> "GeoDataFrame | GeoSeries | None":
    return name.value if isinstance(name, HeldName) and _is_frame(name.value) else None


def takes_objects[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Let a public function take datasets, frames, geometries, CRS objects and numpy numbers."""

    @wraps(function)
    def converting(*values: Any, **keywords: Any) -> Result:
        plain: dict[str, Any] = {
            key: _as_area(value, key) if key in _AREAS else _plain(value)
            for key, value in keywords.items()
        }
        return function(*map(_plain, values), **plain)

    return converting


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim < 2):
        return value.tolist()
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, _DATASETS):
        return _name_of(value)
    if _is_frame(value):
        return HeldName(type(value).__name__, value)
    if isinstance(value, CRS) or _is(value, "pyproj", "CRS"):
        code = value.to_authority(100) if isinstance(value, CRS) else value.to_authority(None, 100)
        return ":".join(code) if code else value.to_wkt()
    return value


def _name_of(dataset: Any) -> str:
    """A name that opens as ``dataset`` reads now. The dataset is left open."""
    if dataset.closed:
        raise InputError(f"The dataset {dataset.name} is closed. Give it while open, or its name.")
    if type(dataset) is DatasetReader and not dataset.options:
        return str(dataset.name)
    # A view needs only describing. What a writer holds may not have reached its file yet.
    is_view = isinstance(dataset, DatasetReader | WarpedVRT)
    copy = MemoryFile(filename="dataset.vrt" if is_view else "dataset.tif")
    form = {"driver": "VRT"} if is_view else {"driver": "GTiff", "tiled": True, "compress": "zstd"}
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        rasterio.shutil.copy(dataset, copy.name, **form)
    return HeldName(copy.name, copy, files_named_in(dataset.files))


def _as_area(value: Any, keyword: str) -> Name | None:
    if value is None or isinstance(value, str | os.PathLike):
        return value
    import shapely

    from ..geo.area import Area, merged_polygons, parse_crs

    match value:
        case Area():
            return HeldName("FILE", value, value.files)
        case shapely.Geometry():
            shapes, crs = value, int(shapely.get_srid(value)) or None
        case (shapely.Geometry() as shapes, crs):
            pass
        case _ if _is_frame(value):
            shapes, crs = value.geometry.to_numpy(), value.crs
        case _:
            raise OptionError(
                f"{keyword} takes a file, a GeoDataFrame, a shapely geometry, or a geometry and "
                f"its CRS as a pair, not a {type(value).__name__}."
            )
    if (polygons := merged_polygons(shapely.force_2d(shapes))).is_empty:
        raise InputError(f"{keyword} has no polygons. Buffer points or lines.")
    return HeldName("FILE", Area(polygons, parse_crs(crs)))


def _is_frame(value: object) -> bool:
    return _is(value, "geopandas", "GeoDataFrame") or _is(value, "geopandas", "GeoSeries")


def _is(value: object, module: str, name: str) -> bool:
    """``isinstance``, without importing a library that the caller has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
