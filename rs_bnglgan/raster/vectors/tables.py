"""Tables with a column of geometry, which GDAL's wheels read badly or not at all: CSV, Parquet."""

import csv
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import shapely
from geopandas import GeoDataFrame

from ...errors import InputError, needs_extra
from .layer import Bounds, FrameLayer, Layer, damaged, degrees_if_plausible, reading_vectors

_SHAPE_TYPES = "(?:MULTI)?(?:LINESTRING|POLYGON)|GEOMETRYCOLLECTION"
# WKT, or the hexadecimal WKB that PostGIS copies out, of anything but a point.
_GEOMETRY = re.compile(
    rf"\s*(?:(?:SRID=\d+;)?(?:{_SHAPE_TYPES})[ ZM]*\([-+.,()\w\s]*\)"
    r"|01(?!01|04)[0-9A-F]{40,})\s*",
    re.I,
)
_STATED_CRS = re.compile(r"^SRID=(\d+);", re.I)
_NO_GEOMETRY = ("", "nan", "null", "none", "na", "\\n")
_SEARCHED_LINES = 1000
_LONGEST_CELL = 2**31 - 1


def csv_layer(path: Path) -> Layer:
    """The delimiter is the one that makes a cell of geometry. The CRS is as stated, or degrees."""
    csv.field_size_limit(_LONGEST_CELL)
    with (
        reading_vectors(path, csv.Error, OSError),
        path.open(encoding="utf-8-sig", newline="") as file,
    ):
        lines = file.readlines()
        delimiter, column, width = _layout(path, lines)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        numbered = [(reader.line_num, row) for row in reader if "".join(row).strip()]
        last = numbered[-1][1]
        if not lines[-1].endswith(("\n", "\r")) and (len(last) < width or not last[column]):
            raise damaged(path, "its last row is incomplete")
        # Titles may stand above the header. They have fewer cells.
        start = next(
            number
            for number, (_, row) in enumerate(numbered)
            if len(row) >= width and row[column].strip() and (width == 1 or _filled(row) > 1)
        )
        names = [name.strip() for name in numbered[start][1]]
        if _GEOMETRY.fullmatch(names[column]):
            names, start = [f"field_{number}" for number in range(1, width + 1)], start - 1
        cells, places = [], []
        for place, row in numbered[start + 1 :]:
            row = [*row, *[""] * len(names)][: len(names)]
            if row[column].strip().lower() not in (*_NO_GEOMETRY, names[column].lower()):
                cells.append(row)
                places.append(place)
        texts = [row[column].strip() for row in cells]
        shapes, crs = _parsed(texts)
        if (broken := np.flatnonzero(shapely.is_missing(shapes))).size:
            raise damaged(path, f"the geometry on line {places[broken[0]]} is incomplete or wrong")
        if (sidecar := path.with_suffix(".prj")).is_file():
            crs = crs or sidecar.read_text("utf-8-sig")
        fields = {
            name: [row[number] for row in cells]
            for number, name in enumerate(names)
            if name and number != column and name != "geometry"
        }
        frame = GeoDataFrame(fields, geometry=shapes, crs=crs or degrees_if_plausible(shapes))
    return FrameLayer(str(path), path.stem, "Unknown", frame)


def _filled(row: list[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _layout(path: Path, lines: list[str]) -> tuple[str, int, int]:
    """The delimiter, the number of the geometry's column, and how many columns there are."""
    for delimiter in ",;\t|":
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for row in islice(rows, _SEARCHED_LINES):
            for column, cell in enumerate(row):
                if _GEOMETRY.fullmatch(cell) and cell.count("(") == cell.count(")"):
                    return delimiter, column, len(row)
    raise InputError(
        f"{path} has no column of lines or polygons as WKT, or is cut short. Export it with its "
        "geometry as WKT."
    )


def _parsed(texts: list[str]) -> tuple[Any, str | None]:
    """Shapes, which are None where the text is broken, and any CRS that the text states."""
    if not texts[0].startswith("01"):
        stated = _STATED_CRS.match(texts[0])
        texts = [_STATED_CRS.sub("", text) for text in texts]
        shapes, code = shapely.from_wkt(texts, on_invalid="fix"), int(stated[1]) if stated else 0
    else:
        shapes = shapely.from_wkb(np.array(texts, object), on_invalid="fix")
        code = shapely.get_srid(shapes[0])
    return shapes, f"EPSG:{code}" if code > 0 else None


@dataclass(frozen=True, eq=False)
class ParquetLayer(Layer):
    """GeoParquet, or plain Parquet with WKB in a column named geometry."""

    @property
    def is_indexed(self) -> bool:
        return bool(self._geo)

    def stated_bounds(self) -> Bounds | None:
        box = self._geo["columns"][self._geo["primary_column"]].get("bbox") if self._geo else None
        return tuple(box) if box and len(box) == 4 else None

    def crs(self) -> Any:
        if not self._geo:
            return self.read().crs
        return self._geo["columns"][self._geo["primary_column"]].get("crs", "OGC:CRS84")

    @cached_property
    def _schema(self) -> Any:
        with needs_extra("Reading GeoParquet", "parquet"):
            import pyarrow.parquet
        with reading_vectors(self.file, OSError, ValueError), Path(self.file).open("rb") as file:
            return pyarrow.parquet.read_schema(file)

    @cached_property
    def _geo(self) -> Any:
        with reading_vectors(self.file, ValueError):
            return json.loads((self._schema.metadata or {}).get(b"geo", "{}"))

    def _read(self, window: Bounds | None, keys: Collection[str]) -> GeoDataFrame:
        shape = self._geo.get("primary_column", "geometry")
        if shape not in self._schema.names:
            raise InputError(f"{self.file} has no geometry. Export it as GeoParquet.")
        # Overture's names and sources take more memory than its shapes.
        wanted = {shape.casefold(), *keys}
        columns = [
            field.name
            for field in self._schema
            if not field.type.num_fields or field.name.casefold() in wanted
        ]
        with reading_vectors(self.file, OSError, ValueError), Path(self.file).open("rb") as file:
            if self._geo:
                is_covered = "covering" in self._geo["columns"][shape]
                rows = geopandas.read_parquet(file, columns, bbox=window if is_covered else None)
                return FrameLayer(self.file, self.name, "", rows).read()
            import pyarrow.parquet

            rows = pyarrow.parquet.read_table(file, columns=columns).to_pandas()
            shapes = shapely.from_wkb(rows.pop(shape).to_numpy(object), on_invalid="fix")
            return GeoDataFrame(rows, geometry=shapes, crs=degrees_if_plausible(shapes))
