"""Reads the layers of vector files as tables: all of them, or only what is near some ground."""

import math
import tempfile
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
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
from .features import Bounds, frame, projected
from .grids import LONGITUDE_LATITUDE, MOST_UNASKED_PIXELS, RESOLUTION, check_size, in_units
from .kinds import Purpose
from .table import Origin, Table, plain

_QUICK_BYTES = 5 << 20
# Enough to hold the coast that puts a grid at sea.
_NEAR_METRES = 2000
_VAST_METRES = 500_000

Place = tuple[shapely.Geometry, CRS]
type VectorSource = Name | GeoDataFrame | GeoSeries
type Sources = Mapping[Path, GeoDataFrame | None]
"""Files, and frames by the names that they have in messages."""

_OSM_LAYERS = ("lines", "multipolygons")

# GDAL's own list, so that a file and its export to a GeoPackage give one map.
_AREA_KEYS = (
    "aeroway,amenity,boundary,building,craft,geological,historic,landuse,leisure,military,natural,"
    "office,place,shop,sport,tourism,highway=platform,public_transport=platform"
)


@dataclass(frozen=True)
class Query:
    """``layers`` and ``near`` narrow what is read. A layer with no CRS is taken to be in ``crs``.

    A file that would make too large a map at ``resolution`` is refused before it is read.
    """

    layers: Sequence[str] = ()
    near: Sequence[Place] = ()
    crs: CRS | None = None
    resolution: float = RESOLUTION
    purpose: Purpose = "map"

    def window(self, crs: CRS) -> Bounds | None:
        """The box to read in ``crs``. None means everything."""
        if not self.near:
            return None
        bounds = shapely.total_bounds([projected(shape, own, crs) for shape, own in self.near])
        if not np.isfinite(bounds).all():
            return None
        left, bottom, right, top = bounds + in_units(_NEAR_METRES, crs) * np.array([-1, -1, 1, 1])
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
    return [each for each in found if _may_draw(each.path, each.layer)]


def read_table(origin: Origin, query: Query, keys: Collection[str]) -> Table:
    path, layer, _ = origin
    with _osm_options(path, map(plain, keys)) as options, warnings.catch_warnings():
        # Rings that an extract's edge cut short are mended, and a field may mix words and numbers.
        warnings.filterwarnings("ignore", "organizePolygons|Could not parse column")
        # GeoJSON is parsed whole anyway, and may not be in the degrees that it claims.
        if query.near and "json" not in path.suffix.lower() and (stated := stated_crs(origin)):
            options["bbox"] = query.window(stated)
        rows = layer.read(**options)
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
    return Table(rows, crs, origin, keys)


def stated_crs(origin: Origin) -> CRS | None:
    with reading_vectors(origin.path):
        return _usable(origin.layer.crs())


def declared_box(path: Path, query: Query) -> shapely.Polygon | None:
    """The box in degrees that an OpenStreetMap extract was cut to, if its header has one."""
    if not _is_extract(path):
        return None
    with reading_vectors(path):
        bounds = pyogrio.read_info(path, layer="lines")["total_bounds"]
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


def _may_draw(path: Path, layer: Layer) -> bool:
    return layer.name in _OSM_LAYERS if _is_extract(path) else "Point" not in layer.geometry_type


def _is_extract(path: Path) -> bool:
    return path.suffix.lower() in (".pbf", ".osm")


@contextmanager
def _osm_options(path: Path, keys: Iterable[str]) -> Iterator[dict[str, object]]:
    """GDAL's options that give the tags ``keys`` as fields, and no others. None for other files."""
    if not _is_extract(path):
        yield {}
        return
    lines = [f"closed_ways_are_polygons={_AREA_KEYS}", "attribute_name_laundering=no"]
    fields = ",".join(sorted({key for key in keys if key.isprintable()}))
    for layer in _OSM_LAYERS:
        lines += [f"[{layer}]", "osm_id=no", "other_tags=no", f"attributes={fields}"]
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "osmconf.ini")
        settings.write_text("\n".join(lines) + "\n", "utf-8")
        # GDAL's fast index needs nodes in order, which editors and Overpass do not keep in XML.
        in_order = "YES" if path.suffix.lower() == ".pbf" else "NO"
        yield {"CONFIG_FILE": str(settings), "USE_CUSTOM_INDEXING": in_order}
