"""Reads the layers of vector files as tables: all of them, or only what is near some ground."""

import math
import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
import shapely
from geopandas import GeoDataFrame, GeoSeries
from rasterio.crs import CRS

from ..errors import InputError, OptionError, RsganWarning
from ..files import Name
from ..raster.arguments import frame_of
from ..raster.gdal import GDAL_ERRORS
from ..raster.vectors import FrameLayer, Layer, layers_of, names_of, reading_vectors
from .features import Bounds, frame, is_finite, projected
from .grids import LONGITUDE_LATITUDE, MOST_UNASKED_PIXELS, RESOLUTION, check_size, in_units
from .kinds import Purpose
from .overture import NESTED_FIELDS, with_tags
from .table import PACKED_FIELDS, Origin, Table, plain

_QUICK_BYTES = 5 << 20
_VAST_METRES = 500_000
_EARTH_RADIUS = 6_378_137
# With Geofabrik's "_a" for areas.
_THEME = re.compile(
    "(?<![a-z])(?:(?:road|street|building|railway|waterway|line|(?:multi)?polygon|place|point|poi"
    "|segment|division)s?|land[ _-]?(?:use|cover)|land|water|natural|traffic|transport|pofw"
    "|infrastructure)(?:_a)?(?![a-z])"
)

Place = tuple[shapely.Geometry, CRS]
type VectorSource = Name | GeoDataFrame | GeoSeries
type Sources = Mapping[Path, GeoDataFrame | None]
"""Files, and frames by the names that they have in messages."""


@dataclass(frozen=True)
class Query:
    """``layers`` and ``near`` narrow what is read. A layer with no CRS is taken to be in ``crs``.

    What lies within ``margin`` metres of those places is read too.
    A file that would make too large a map at ``resolution`` is refused before it is read.
    """

    layers: Sequence[str] = ()
    near: Sequence[Place] = ()
    crs: CRS | None = None
    resolution: float = RESOLUTION
    purpose: Purpose = "map"
    margin: float = 0

    def window(self, crs: CRS) -> Bounds | None:
        """The box to read in ``crs``. None means everything."""
        if not self.near:
            return None
        bounds = shapely.total_bounds([projected(shape, own, crs) for shape, own in self.near])
        if not np.isfinite(bounds).all():
            return None
        across = down = in_units(self.margin, crs)
        if crs.is_geographic:
            across /= max(0.01, math.cos(math.radians(np.abs(bounds[1::2]).max())))
        elif crs.to_dict().get("proj") == "merc":
            across = down = down * math.cosh(np.abs(bounds[1::2]).max() / _EARTH_RADIUS)
        left, bottom, right, top = bounds + np.array([-across, -down, across, down])
        return float(left), float(bottom), float(right), float(top)


def named(sources: VectorSource | Sequence[VectorSource]) -> Sources:
    """In the order given. A file that is given twice has its later place."""
    is_one = isinstance(sources, str | PathLike | GeoDataFrame | GeoSeries)
    listed: list[Any] = [sources] if is_one else list(sources)  # type: ignore[arg-type]
    if not listed:
        raise OptionError("Give at least one vector file.")
    found: dict[Path, GeoDataFrame | None] = {}
    for number, source in enumerate(listed, 1):
        if (held := frame_of(source)) is not None:
            source = held
        if isinstance(source, str | PathLike):
            found.pop(Path(source), None)
            found[Path(source)] = None
        else:
            rows = GeoDataFrame(geometry=source) if isinstance(source, GeoSeries) else source
            found[Path(f"GeoDataFrame {number}" if listed[1:] else "GeoDataFrame")] = rows
    return found


def heights(paths: Sequence[Path]) -> dict[Path, int]:
    """Each source's place in a stack. Files whose names differ only in a theme share one."""
    names = [(path.parent, _THEME.sub("*", path.name.lower())) for path in paths]
    return {path: names.index(name) for path, name in zip(paths, names, strict=True)}


def layers_in(sources: Sources, names: Sequence[str]) -> list[Origin]:
    """The layers with these names or, with none, all that may hold lines or polygons."""
    layers: dict[Path, Sequence[Layer]] = {
        path: _layers_of(path) if rows is None else [FrameLayer(path.name, path.name, "", rows)]
        for path, rows in sources.items()
    }
    found = [Origin(path, layer, len(own) == 1) for path, own in layers.items() for layer in own]
    for name in names:
        if plain(name) not in {plain(each.layer.name) for each in found}:
            known = names_of([each.layer for each in found])
            raise OptionError(f"There is no layer {name}. Give --layer one of: {known}.")
    if names:
        return [each for each in found if plain(each.layer.name) in map(plain, names)]
    return [each for each in found if "Point" not in each.layer.geometry_type]


def read_table(origin: Origin, query: Query, keys: Collection[str]) -> Table:
    path, layer, _ = origin
    stated = stated_crs(origin) if query.near and layer.is_indexed else None
    rows = layer.read(
        stated and query.window(stated), {*map(plain, keys), *PACKED_FIELDS, *NESTED_FIELDS}
    )
    shapes = rows.geometry.to_numpy()
    is_sound = is_finite(shapes)
    if broken := np.count_nonzero(~is_sound):
        message = (
            f"{broken:,} of the {len(rows):,} features in {origin.title} have no geometry, or a "
            "malformed one, so they are left out."
        )
        warnings.warn(message, RsganWarning, stacklevel=2)
    rows = rows[is_sound & ~shapely.is_empty(shapes)]
    crs = _usable(rows.crs)
    if crs and crs.is_geographic and (np.abs(rows.total_bounds) > [361, 91] * 2).any():
        crs, problem = None, "has coordinates that cannot be the degrees that its CRS says"
    else:
        problem = "has no CRS"
    if crs is None and len(rows):
        if query.crs is None:
            raise InputError(
                f"{path} {problem}. Give the CRS that it is in with --crs, such as EPSG:4326 for "
                "longitude and latitude, or export it again with its CRS."
            )
        message = f"{path} {problem}, so it was taken to be in {query.crs}."
        warnings.warn(message, RsganWarning, stacklevel=2)
    crs = crs or query.crs or LONGITUDE_LATITUDE
    if window := query.window(crs):
        rows = _within(rows, frame(window), in_units(_VAST_METRES, crs))
    return Table(with_tags(rows, f"{path.name} {layer.name}"), crs, origin, keys)


def stated_crs(origin: Origin) -> CRS | None:
    with reading_vectors(origin.path):
        return _usable(origin.layer.crs())


def declared_box(origin: Origin, query: Query) -> shapely.Polygon | None:
    """The box in degrees that an OpenStreetMap extract was cut to, if its header has one."""
    path, bounds = origin.path, origin.layer.box
    if bounds is None:
        return None
    if not query.near and path.stat().st_size > _QUICK_BYTES:
        left, bottom, right, top = np.divide(bounds, in_units(query.resolution, None))
        width = (right - left) * math.cos(math.radians((bounds[1] + bounds[3]) / 2))
        check_size(top - bottom, width, query.resolution, MOST_UNASKED_PIXELS)
    return frame(bounds)


def _within(rows: GeoDataFrame, window: shapely.Polygon, vast: float) -> GeoDataFrame:
    """The far side of an ocean or a country may have no place in the map's CRS, so it is cut."""
    shapes = rows.geometry.to_numpy().copy()
    near = shapely.intersects(window.envelope, shapely.envelope(shapes))
    cut = near & (shapely.length(shapes) > vast)
    pieces = shapely.intersection(shapely.make_valid(shapes[cut]), window)
    shapes[cut] = shapely.segmentize(pieces, window.length / 128)
    return rows.set_geometry(shapes, crs=rows.crs)[near]


def _usable(crs: pyproj.CRS | str | None) -> CRS | None:
    """A GeoPackage marks an unknown CRS with one whose name begins "Undefined"."""
    if crs is None or pyproj.CRS(crs).name.startswith("Undefined"):
        return None
    return CRS.from_user_input(pyproj.CRS(crs).to_2d().srs)


def _layers_of(path: Path) -> list[Layer]:
    try:
        return layers_of(path)
    except InputError as error:
        with suppress(*GDAL_ERRORS), rasterio.open(path):
            raise InputError(
                f"{path} is a raster, not vector data. Translate it as it is."
            ) from error
        raise
