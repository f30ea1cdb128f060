"""One layer of features: what every format's reader gives, and those of GDAL and of frames."""

import os
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pyogrio
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError
from pyogrio.util import vsi_path
from pyproj.exceptions import CRSError
from shapely.errors import ShapelyError

from ...errors import InputError, RsganError
from ...files import Name

Bounds = tuple[float, float, float, float]
DEGREES = "EPSG:4326"

# These find a box without parsing all the rest, and state a CRS that can be trusted.
_INDEXED = (".gpkg", ".shp", ".shz", ".fgb", ".gdb", ".gdbtable")
# Heights, measures and unclosed rings change nothing here, and a field may mix lists and words.
_HARMLESS = (
    "Measured|Non closed ring|Several features with id|organizePolygons|Could not parse column"
    "|Error parsing datetimes|Mixed time|invalid value encountered in from_wk"
    "|Unsupported geometry type"
)


@dataclass(frozen=True, eq=False)
class Layer:
    """``file`` is as the user named it. ``geometry_type`` is Unknown for a mixture."""

    file: str
    name: str
    geometry_type: str

    @property
    def is_indexed(self) -> bool:
        """Whether a window makes reading quicker."""
        return False

    @property
    def box(self) -> Bounds | None:
        """The degrees that an extract was cut to, if its header has them."""
        return None

    def stated_bounds(self) -> Bounds | None:
        """Of all its features, in its CRS, if they are known without reading those."""
        return self.box

    def crs(self) -> Any:
        raise NotImplementedError

    def read(self, window: Bounds | None = None, keys: Collection[str] = ()) -> GeoDataFrame:
        """The features, with curves as short lines. A malformed geometry is None.

        Those outside ``window`` may be left out. So may tags and nested fields other than ``keys``.
        """
        with reading_vectors(self.file):
            return self._read(window, keys)

    def _read(self, window: Bounds | None, keys: Collection[str]) -> GeoDataFrame:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class GdalLayer(Layer):
    """``source`` is GDAL's name for the file."""

    source: str

    @property
    def is_indexed(self) -> bool:
        return self.source.lower().endswith(_INDEXED)

    def stated_bounds(self) -> Bounds | None:
        with reading_vectors(self.file):
            facts = pyogrio.read_info(self.source, layer=self.name, force_total_bounds=True)
        bounds: Bounds | None = facts["total_bounds"]
        return bounds

    def crs(self) -> Any:
        with reading_vectors(self.file):
            return pyogrio.read_info(self.source, layer=self.name)["crs"]

    def _read(self, window: Bounds | None, keys: Collection[str]) -> GeoDataFrame:
        return pyogrio.read_dataframe(
            self.source, layer=self.name, bbox=window, force_2d=True, on_invalid="fix"
        )


@dataclass(frozen=True, eq=False)
class FrameLayer(Layer):
    """Features that are in memory. They are read as they would be from a file of the frame."""

    frame: GeoDataFrame

    def crs(self) -> Any:
        return self.read().crs

    def _read(self, window: Bounds | None, keys: Collection[str]) -> GeoDataFrame:
        if self.frame.active_geometry_name not in self.frame.columns:
            raise InputError(f"{self.file} has no geometry. Choose its column with set_geometry.")
        features = self.frame.copy(deep=False)
        for name in set(features.index.names) - {None, *features.columns}:
            features[name] = features.index.get_level_values(name)
        return features.loc[:, ~features.columns.duplicated()].reset_index(drop=True)


def gdal_name(path: Name) -> str:
    """A local file's name for pyogrio, which takes any with ``!`` or ``;`` in it for an address."""
    name = os.fspath(path)
    if vsi_path(name) == name:
        return name
    return f"/vsicached?file={quote(str(Path(name).absolute()))}"


def degrees_if_plausible(shapes: NDArray[np.object_]) -> str | None:
    """The CRS of a format that states none. No shape in metres has sides of under a unit."""
    shapes = shapes[shapely.length(shapes) > 0]
    if not len(shapes) or (np.abs(shapely.total_bounds(shapes)) > [180, 90] * 2).any():
        return None
    sides = shapely.length(shapes) / shapely.get_num_coordinates(shapes)
    return DEGREES if np.median(sides) < 1 else None


def damaged(path: Name, cause: object) -> InputError:
    return InputError(
        f"{os.fspath(path)} is damaged, cut short or not vector data ({cause}). Download or "
        "export it again."
    )


@contextmanager
def reading_vectors(path: Name, *faults: type[Exception]) -> Iterator[None]:
    """Report a failure of the vector libraries, or one of ``faults``, as a fault of the file."""
    usual = DataSourceError, DataLayerError, CRSError, ShapelyError, zipfile.BadZipFile, EOFError
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", _HARMLESS)
            yield
    except RsganError:
        raise
    except UnicodeDecodeError as error:
        shapefile = os.fspath(path).lower().endswith(".shp")
        remedy = "Name its encoding in its .cpg file" if shapefile else "Save it as UTF-8"
        raise InputError(
            f"{os.fspath(path)} has text that is not in the encoding {error.encoding.upper()}. "
            f"{remedy}."
        ) from error
    except PermissionError as error:
        raise InputError(f"Cannot read {os.fspath(path)}: {error.strerror}.") from error
    except (*usual, *faults) as error:
        raise damaged(path, str(error).split(";")[0].rstrip(".")) from error
