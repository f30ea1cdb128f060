"""One layer's shapes and their fields, with OpenStreetMap's packed tags as fields too."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import geopandas
import numpy as np
import pandas
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from ..raster.vectors import Layer
from .features import POLYGON, simple_parts

Mask = NDArray[np.bool_]

PACKED_FIELDS = ("other_tags", "all_tags", "tags", "source_tags")
# A pair as GDAL packs it ("key"=>"value"), as JSON does, or as Python prints a dict or a tuple.
_TAG = r"""["']({})["']\s*(?:=>|:|(?<=')\s*,(?=\s*'[^']*'\)))\s*(["'])((?:\\.|(?!\2).)*)\2"""
# The last are how pandas, R and databases write a missing value as text.
_NO = frozenset(("", "no", "false", "f", "n", "0", "none", "nan", "<na>", "na", "null", "\\n"))
# A list as Python, numpy or JSON prints it, or as GDAL does: (2:a,b).
_LIST = re.compile(r"\[([^][{}]*)\]|\(\d+:(.*)\)", re.S)
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,][^,]*)""")


def plain(value: object) -> str:
    """A name or value as it is compared: without case or spare spaces, and 3.0 as 3."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def _text(value: object) -> str:
    """A list, which OSMnx makes of the tags of merged ways, becomes OpenStreetMap's own "a;b"."""
    if isinstance(value, list | tuple | set | np.ndarray):
        return ";".join(sorted(set(map(_text, value))))
    if not isinstance(value, str):
        return plain(value)
    if listed := _LIST.fullmatch(value.strip()):
        return _text(
            ["".join(item).strip() for item in _ITEM.findall(listed[1] or listed[2] or "")]
        )
    return value


def _is_among(text: str, values: frozenset[str]) -> bool:
    """One of several values is enough, but a tunnel for only a part of a road is no tunnel."""
    parts = {part.strip() for part in text.split(";")}
    return text in values or bool(parts & values) or ("*" in values and not parts & _NO)


class Origin(NamedTuple):
    """``alone`` says that the file has no other layer."""

    path: Path
    layer: Layer
    alone: bool

    @property
    def title(self) -> str:
        return self.path.name if self.alone else f"{self.path.name} (layer {self.layer.name})"


class Table:
    """Has a row for each single line or polygon, so a feature of several parts has several.

    Of packed tags only ``keys`` are unpacked, since a city's names and addresses are large.
    """

    def __init__(
        self, frame: geopandas.GeoDataFrame, crs: CRS, origin: Origin, keys: Iterable[str]
    ) -> None:
        self._keys = {spelling for key in keys for spelling in (key, plain(key))}
        self.crs, self.path, self.layer = crs, origin.path, origin.layer.name
        self.alone, self.title = origin.alone, origin.title
        self.geometries, self._rows = simple_parts(frame.geometry.to_numpy())
        self.is_polygon: Mask = shapely.get_type_id(self.geometries) == POLYGON
        self.is_closed: Mask = shapely.is_closed(self.geometries) & (
            shapely.get_num_points(self.geometries) > 3
        )
        self._frame = frame.drop(columns=frame.geometry.name).rename(columns=str)
        self.fields = {plain(name): str(name) for name in self._frame.columns}
        self._coded: dict[str, tuple[NDArray[np.intp], list[str]]] = {}

    def __len__(self) -> int:
        return len(self.geometries)

    @cached_property
    def names(self) -> set[str]:
        """What a mapping may call this layer."""
        stem = self.path.name.partition(".")[0]
        return set(map(plain, (self.layer, self.path.name, self.path.stem, stem)))

    def outline(self, rows: Mask) -> None:
        """Take these polygons as the closed lines that they were before an export."""
        rows = rows & self.is_polygon
        points, owners = shapely.get_coordinates(
            shapely.get_exterior_ring(self.geometries[rows]), return_index=True
        )
        if len(points):
            self.geometries[rows] = shapely.linestrings(points, indices=owners)
            self.is_polygon[rows], self.is_closed[rows] = False, True

    def has(self, field: str) -> bool:
        return plain(field) in self.fields or plain(field) in self._tags

    def each(self, field: str, read: Callable[[str], Any]) -> NDArray[Any]:
        """``read`` of every row's plain value, which is "" where there is none."""
        codes, values = self._code(plain(field))
        return np.array([read(plain(value)) for value in values])[codes]

    def holds(self, field: str, wanted: Iterable[str]) -> Mask:
        """Where ``field`` has one of the plain values. "*" is any but an empty one or a no."""
        return self.each(field, partial(_is_among, values=frozenset(wanted)))

    def counts(self, field: str, among: Mask) -> dict[str, int]:
        """The values as they are spelt, commonest first, with the rows of ``among`` for each."""
        codes, values = self._code(plain(field))
        counts = np.bincount(codes[among], minlength=len(values))
        order = np.argsort(-counts, kind="stable")
        return {values[i]: int(counts[i]) for i in order if counts[i] and values[i].strip()}

    def _code(self, field: str) -> tuple[NDArray[np.intp], list[str]]:
        """Each row's place in a list of the field's values, so that each is looked at once."""
        if field not in self.fields and field not in self._tags:
            return np.zeros(len(self), np.intp), [""]
        if field not in self._coded:
            absent = np.full(len(self._frame), np.nan)
            codes, found = pandas.factorize(self._column(field) if field in self.fields else absent)
            values = list(map(_text, found))
            if tagged := self._tags.get(field):
                tag_codes, found = pandas.factorize(np.array(list(tagged.values()), object))
                codes[list(tagged)] = len(values) + tag_codes
                values += list(found)
            self._coded[field] = codes[self._rows] % (len(values) + 1), [*values, ""]
        return self._coded[field]

    def _column(self, field: str) -> pandas.Series:
        """Lists and objects, which GeoJSON and Parquet may hold, are taken as their text."""
        column = self._frame[self.fields[field]]
        return column.map(_text, na_action="ignore") if column.dtype == object else column

    @cached_property
    def _tags(self) -> dict[str, dict[int, str]]:
        tags: dict[str, dict[int, str]] = defaultdict(dict)
        find = re.compile(_TAG.format("|".join(map(re.escape, self._keys)))).findall
        for field in self.fields.keys() & PACKED_FIELDS:
            for row, packed in enumerate(self._frame[self.fields[field]].to_numpy(object)):
                if isinstance(packed, str):
                    for key, _, value in find(packed):
                        tags[key.casefold()][row] = value.replace('\\"', '"')
                elif isinstance(packed, dict | list | np.ndarray):  # Parquet's maps are lists.
                    for pair in packed.items() if isinstance(packed, dict) else packed:
                        if (
                            isinstance(pair, tuple | list)
                            and len(pair) == 2
                            and pair[1] is not None
                        ):
                            tags[str(pair[0]).casefold()][row] = _text(pair[1])
        return tags
