"""One layer's shapes and their fields, with OpenStreetMap's packed tags as fields too."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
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

PACKED_FIELDS = ("other_tags", "all_tags", "tags")
# A pair as GDAL packs it ("key"=>"value"), or as JSON does.
_TAG = r'"({})"\s*(?:=>|:)\s*"([^"\\]*(?:\\.[^"\\]*)*)"'
_NO = frozenset(("", "no", "false", "f", "n", "0", "none"))


def plain(value: object) -> str:
    """A name or value as it is compared: without case or spare spaces, and 3.0 as 3."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def _text(value: object) -> str:
    return value if isinstance(value, str) else plain(value)


class Origin(NamedTuple):
    """``alone`` says that the file has no other layer."""

    path: Path
    layer: Layer
    alone: bool


class Table:
    """Has a row for each single line or polygon, so a feature of several parts has several.

    Of packed tags only ``keys`` are unpacked, since a city's names and addresses are large.
    """

    def __init__(
        self, frame: geopandas.GeoDataFrame, crs: CRS, origin: Origin, keys: Iterable[str]
    ) -> None:
        self._keys = {spelling for key in keys for spelling in (key, plain(key))}
        self.crs, self.path, self.layer, self.alone = (
            crs,
            origin.path,
            origin.layer.name,
            origin.alone,
        )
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

    @property
    def title(self) -> str:
        return self.path.name if self.alone else f"{self.path.name} (layer {self.layer})"

    @property
    def names(self) -> set[str]:
        """What a mapping may call this layer."""
        stem = self.path.name.partition(".")[0]
        return set(map(plain, (self.layer, self.path.name, self.path.stem, stem)))

    def has(self, field: str) -> bool:
        return plain(field) in self.fields or plain(field) in self._tags

    def each(self, field: str, read: Callable[[str], Any]) -> NDArray[Any]:
        """``read`` of every row's plain value, which is "" where there is none."""
        codes, values = self._code(plain(field))
        return np.array([read(plain(value)) for value in values])[codes]

    def holds(self, field: str, wanted: Iterable[str]) -> Mask:
        """Where ``field`` has one of the plain values. "*" is any but an empty one or a no."""
        values = frozenset(wanted)
        return self.each(field, lambda text: text in values or ("*" in values and text not in _NO))

    def counts(self, field: str, among: Mask) -> dict[str, int]:
        """The values as they are spelt, commonest first, with the rows of ``among`` for each."""
        codes, values = self._code(plain(field))
        counts = np.bincount(codes[among], minlength=len(values))
        order = np.argsort(-counts, kind="stable")
        return {values[i]: int(counts[i]) for i in order if counts[i] and values[i].strip()}

    def _code(self, field: str) -> tuple[NDArray[np.intp], list[str]]:
        """Each row's place in a list of the field's values, so that each is looked at once."""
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
        """Lists and objects, which GeoJSON may hold, are taken as their text."""
        column = self._frame[self.fields[field]]
        return column.map(_text, na_action="ignore") if column.dtype == object else column

    @cached_property
    def _tags(self) -> dict[str, dict[int, str]]:
        tags: dict[str, dict[int, str]] = defaultdict(dict)
        find = re.compile(_TAG.format("|".join(map(re.escape, self._keys)))).findall
        for field in self.fields.keys() & PACKED_FIELDS:
            for row, packed in enumerate(self._frame[self.fields[field]].to_numpy(object)):
                if isinstance(packed, dict):
                    pairs = [(key, str(value)) for key, value in packed.items()]
                else:
                    pairs = find(packed) if isinstance(packed, str) else []
                for key, value in pairs:
                    tags[key.casefold()][row] = value.replace('\\"', '"')
        return tags
