"""Opens vector files, their layers and areas, or says why not. Import it only when one is given."""

import os
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

import pyogrio
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import CRSError
from shapely.errors import ShapelyError

from ..errors import InputError, OptionError, RsganWarning
from ..geo.area import Area, merged_polygons

_ZIPPED = (".shp", ".gpkg", ".geojson", ".kml", ".fgb", ".gml", ".tab", ".gdb")
_LISTED = 20


@dataclass(frozen=True)
class Layer:
    """``source`` is GDAL's name for the file. ``geometry_type`` is Unknown for a mixture."""

    source: str
    name: str
    geometry_type: str

    def read(self, **options: Any) -> GeoDataFrame:
        """The features that have a geometry, in two dimensions, with curves as short lines."""
        options = {"force_2d": True, "on_invalid": "fix"} | options
        with reading_vectors(self.source):
            features = pyogrio.read_dataframe(self.source, layer=self.name, **options)
        return features[~(features.geometry.isna() | features.geometry.is_empty)]

    def crs(self) -> Any:
        with reading_vectors(self.source):
            return pyogrio.read_info(self.source, layer=self.name)["crs"]


@dataclass(frozen=True)
class FrameLayer(Layer):
    """Features that are in memory. They are read as they would be from a file of the frame."""

    frame: GeoDataFrame = field(compare=False)

    def read(self, **options: Any) -> GeoDataFrame:
        if self.frame.active_geometry_name not in self.frame.columns:
            raise InputError(f"{self.source} has no geometry. Choose its column with set_geometry.")
        features = self.frame.copy(deep=False)
        for name in set(features.index.names) - {None, *features.columns}:
            features[name] = features.index.get_level_values(name)
        features = features.loc[:, ~features.columns.duplicated()].reset_index(drop=True)
        return features[~(features.geometry.isna() | features.geometry.is_empty)]

    def crs(self) -> Any:
        return self.read().crs


def layers_of(path: str | PathLike[str]) -> list[Layer]:
    """Every layer that has geometry. A zip is searched to any depth."""
    name = os.fspath(path)
    if not name.startswith("/vsi") and not Path(name).exists():
        raise InputError(f"There is no file {name}.")
    with reading_vectors(name):
        return [
            Layer(source, layer, kind)
            for source in _sources(name)
            for layer, kind in pyogrio.list_layers(source)
            if kind is not None
        ]


def choose_layers(
    path: str | PathLike[str], name: str | None, option: str = "--layer"
) -> list[Layer]:
    """The layer of that name, in any letter case, or with no name all of them."""
    layers = layers_of(path)
    if name is None:
        return layers
    exact = [layer for layer in layers if layer.name == name]
    if chosen := exact or [layer for layer in layers if layer.name.casefold() == name.casefold()]:
        return chosen
    raise OptionError(
        f"{os.fspath(path)} has no layer {name}. Give {option} one of: {names_of(layers)}."
    )


def read_area(path: str | PathLike[str], layer: str | None = None) -> Area:
    """All polygons of a layer. It need not be named if only one has polygons."""
    name, found = os.fspath(path), {}
    for each in choose_layers(name, layer, "--aoi-layer"):
        if "Point" not in each.geometry_type and "LineString" not in each.geometry_type:
            features = each.read(columns=[])
            if not (polygons := merged_polygons(features.geometry.to_numpy())).is_empty:
                found[each] = polygons, features.crs
    if not found:
        raise InputError(
            f"{name if layer is None else f'Layer {layer} of {name}'} has no polygons, or "
            "only malformed ones. Export them again, buffer points or lines, or give --bounds."
        )
    if len(found) > 1:
        raise OptionError(
            f"{name} has polygons in several layers. Choose with --aoi-layer: "
            f"{names_of(list(found))}."
        )
    ((geometry, crs),) = found.values()
    # GDAL takes any GeoJSON that names no CRS to be in degrees.
    if crs is None or (crs.is_geographic and max(map(abs, geometry.bounds)) > 400):
        warnings.warn(
            f"{name} does not say what its coordinates are, so they were taken as the "
            "raster's. If they are not, save it with its CRS.",
            RsganWarning,
            stacklevel=2,
        )
        crs = None
    return Area(geometry, crs, name, (Path(name),) if Path(name).is_file() else ())


@contextmanager
def reading_vectors(path: str | PathLike[str]) -> Iterator[None]:
    """Report a failure of the vector libraries as a fault of the file."""
    try:
        with warnings.catch_warnings():
            # Heights, measures and unclosed rings change nothing here.
            warnings.filterwarnings("ignore", "Measured|Non closed ring|Several features with id")
            yield
    except (DataSourceError, DataLayerError, CRSError, ShapelyError, zipfile.BadZipFile) as error:
        cause = str(error).split(";")[0].rstrip(".")
        raise InputError(
            f"{os.fspath(path)} is damaged, incomplete or not vector data ({cause}). Export it "
            "again, as a GeoPackage or GeoJSON."
        ) from error


def names_of(layers: Sequence[Layer]) -> str:
    names = ", ".join(layer.name for layer in layers[:_LISTED])
    return names + (f" and {len(layers) - _LISTED} more" if len(layers) > _LISTED else "")


def _sources(name: str) -> list[str]:
    """GDAL looks only at the top of a zip, and people zip the folder."""
    if name.startswith("/vsi") or not name.lower().endswith((".zip", ".kmz")):
        return [name]
    with zipfile.ZipFile(name) as archive:
        members = map(PurePosixPath, archive.namelist())
        paths = {path for member in members for path in (member, *member.parents)}
    return [
        f"/vsizip/{{{Path(name).resolve()}}}/{path}"
        for path in sorted(paths)
        if path.suffix.lower() in _ZIPPED and not path.name.startswith(".")
    ]
