"""Rules that say how to draw a layer's rows. The first rule that fits a row decides."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np
import shapely

from .features import Features, simple_parts
from .kinds import KINDS, LEVELS, NO_COLOUR, UNMAPPED
from .table import Mask, Table
from .values import VERGES, metres, named_colour, width_of_lanes

NOTHING = "nothing"
HIGHEST_LEVEL = LEVELS - 1
WIDEST_METRES = 1000
_AREAS = {kind.name for kind in KINDS if not kind.width}

Shape = Literal["line", "polygon"]
Conditions = Mapping[str, frozenset[str]]
"""The plain values that each field may have."""


@dataclass(frozen=True)
class Rule:
    """``draw`` is a kind, a colour or NOTHING. All of ``where`` must hold, and none of ``unless``.

    ``width`` is a length in ``unit``, or the field that holds one. ``lanes`` is a field.
    ``colour`` is the one that the feature has from the air.
    """

    draw: str
    where: Conditions = field(default_factory=dict)
    unless: Conditions = field(default_factory=dict)
    layer: str | None = None
    shape: Shape | None = None
    width: float | str | None = None
    unit: str = "m"
    lanes: str | None = None
    level: int = 0
    colour: str | None = None

    @property
    def fills(self) -> bool:
        """Whether it draws only areas. It then takes a closed line as one."""
        return self.shape == "polygon" or self.draw in _AREAS

    @property
    def fields(self) -> list[str]:
        measures = [name for name in (self.width, self.lanes) if isinstance(name, str)]
        return [*self.where, *self.unless, *measures]

    def fits(self, table: Table) -> Mask:
        possible = self.layer in (None, *table.names)
        rows = np.full(len(table), possible)
        if self.fills:
            rows &= table.is_polygon | table.is_closed
        elif self.shape == "line":
            rows &= ~table.is_polygon
        for name, values in self.where.items():
            rows &= table.holds(name, values)
        for name, values in self.unless.items():
            rows &= ~table.holds(name, values)
        return rows


class Choices:
    """What has been decided for each row of a table. A row with no kind yet is ``open``.

    Unless they are ``for_kinds``, the choices are for a street map, which shows fewer kinds.
    """

    def __init__(self, table: Table, *, for_kinds: bool = False) -> None:
        self.table = table
        self.hidden = frozenset[str]() if for_kinds else UNMAPPED
        self.colours = np.full(len(table), NO_COLOUR, np.int32)
        self._verges = np.zeros(len(table))
        self.kinds = np.full(len(table), NOTHING, object)
        self.widths = np.full(len(table), math.nan)
        self.levels = np.zeros(len(table), np.int64)
        self.open = np.ones(len(table), bool)
        self._filled = np.zeros(len(table), bool)

    @property
    def drawn(self) -> Mask:
        return np.asarray(self.kinds != NOTHING)

    def apply(self, rules: Iterable[Rule]) -> Mask:
        """Returns the rows that these rules decided."""
        table, before = self.table, self.open.copy()
        for rule in rules:
            if not (rows := self.open & rule.fits(table)).any():
                continue
            self.open &= ~rows
            self.kinds[rows] = NOTHING if rule.draw in self.hidden else rule.draw
            self.levels[rows] = rule.level
            if colour := rule.colour or (rule.draw.startswith("#") and rule.draw):
                self.colours[rows] = named_colour(colour)
            self._filled[rows] = rule.fills
            if isinstance(rule.width, float):
                self.widths[rows] = metres(f"{rule.width:f}", rule.unit)
            if rule.lanes:
                self.count_lanes(rows, rule.lanes)
            if isinstance(rule.width, str):
                self.measure(rows, table.each(rule.width, partial(metres, unit=rule.unit)))
        return before & ~self.open

    def measure(self, rows: Mask, widths: np.ndarray, verges: float = 0) -> None:
        """Give ``rows`` those of ``widths`` that are known and possible."""
        rows = rows & (widths <= WIDEST_METRES)
        self.widths[rows], self._verges[rows] = widths[rows], verges

    def count_lanes(self, rows: Mask, field: str) -> None:
        self.measure(rows, self.table.each(field, width_of_lanes), VERGES)

    def paint(self, rows: Mask, colours: np.ndarray) -> None:
        """Give ``colours`` to those of ``rows`` that have none yet."""
        rows = rows & (self.colours == NO_COLOUR)
        self.colours[rows] = colours[rows]

    def features(self) -> Features:
        table = self.table
        geometries, rows = table.geometries, np.arange(len(table))
        rings = self._filled & ~table.is_polygon
        if rings.any():
            points, owners = shapely.get_coordinates(geometries[rings], return_index=True)
            areas, owners = simple_parts(
                shapely.polygons(shapely.linearrings(points, indices=owners))
            )
            geometries = np.concatenate([geometries[~rings], areas])
            rows = np.concatenate([rows[~rings], rows[rings][owners]])
        drawn = self.drawn[rows]
        rows = rows[drawn]
        columns: list[np.ndarray] = [
            self.kinds,
            self.widths,
            self.levels,
            self.colours,
            self._verges,
        ]
        kinds, widths, levels, colours, verges = (column[rows] for column in columns)
        return Features(geometries[drawn], kinds, widths, levels, colours, verges, table.crs)
