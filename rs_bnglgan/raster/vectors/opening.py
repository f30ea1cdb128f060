"""Opens vector files as layers, and as areas of interest, or says why not."""

import os
import warnings
import zipfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path, PurePosixPath

import pyogrio

from ...errors import InputError, OptionError, RsganWarning
from ...geo.area import Area, merged_polygons
from ..arguments import HeldName
from ..vector_formats import SUFFIXES, reader_of
from .completeness import check_files, check_layer, files_of
from .layer import GdalLayer, Layer, gdal_name, reading_vectors
from .osm import INCOMPLETE, OsmFile
from .tables import ParquetLayer, csv_layer

_ZIPPED = {*SUFFIXES, ".gpkg", ".kml"}
_LISTED = 20


def layers_of(path: str | PathLike[str]) -> list[Layer]:
    """Every layer that has geometry. A zip is searched to any depth."""
    name, file = os.fspath(path), Path(path)
    if name.startswith("/vsi"):
        return [*_gdal_layers(name, name)]
    if not file.exists():
        raise InputError(f"There is no file {name}.")
    if file.is_dir() and (parts := [f for f in files_of(file) if reader_of(f) == "parquet"]):
        return [layer for part in parts for layer in layers_of(part)]
    match reader := reader_of(file):
        case "csv":
            return [csv_layer(file)]
        case "parquet":
            return [ParquetLayer(name, file.stem, "Unknown")]
        case "gdal":
            check_files(file)
            return [layer for source in _sources(file) for layer in _gdal_layers(name, source)]
        case _:
            return OsmFile(file, reader).layers()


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
    if isinstance(path, HeldName) and isinstance(path.value, Area):
        return path.value
    name, found = os.fspath(path), {}
    for each in choose_layers(name, layer, "--aoi-layer"):
        if "Point" not in each.geometry_type and "LineString" not in each.geometry_type:
            features = each.read()
            if INCOMPLETE in features and len(lacking := features[INCOMPLETE].dropna()):
                raise InputError(
                    f"{name} lacks a part of the outline of {lacking.iloc[0]}, so it cannot serve "
                    "as an area. Download it with all its members."
                )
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
    return Area(geometry, crs, name, tuple(files_of(Path(name))) if Path(name).is_file() else ())


def names_of(layers: Sequence[Layer]) -> str:
    names = ", ".join(layer.name for layer in layers[:_LISTED])
    return names + (f" and {len(layers) - _LISTED} more" if len(layers) > _LISTED else "")


def _gdal_layers(name: str, source: str) -> list[GdalLayer]:
    with reading_vectors(name):
        listed = pyogrio.list_layers(source)
    layers = [GdalLayer(name, layer, kind, source) for layer, kind in listed if kind is not None]
    for layer in layers:
        check_layer(layer)
    return layers


def _sources(path: Path) -> list[str]:
    """GDAL's names for what is in it. It looks only at a zip's top, and people zip folders."""
    if path.is_dir() and (parts := [f for f in files_of(path) if f.suffix.lower() == ".shp"]):
        return list(map(gdal_name, parts))
    if path.suffix.lower() not in (".zip", ".kmz"):
        return [gdal_name(path)]
    with reading_vectors(path), zipfile.ZipFile(path) as archive:
        members = map(PurePosixPath, archive.namelist())
        paths = {each for member in members for each in (member, *member.parents)}
    return [
        f"/vsizip/{{{path.resolve()}}}/{each}"
        for each in sorted(paths)
        if each.suffix.lower() in _ZIPPED and not each.name.startswith(".")
    ]
