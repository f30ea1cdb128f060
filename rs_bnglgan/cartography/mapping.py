"""A mapping file: rules in TOML for drawing data that has a schema of its own."""

import difflib
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date, time
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StrictBool,
    ValidationError,
    model_validator,
)

from ..errors import OptionError
from .kinds import NO_COLOUR, NUMBERS
from .rules import HIGHEST_LEVEL, NOTHING, WIDEST_METRES, Rule, Shape
from .style import STYLE, Style, own_pen
from .table import plain
from .values import UNITS, metres, named_colour

_COLOUR, _ANY_COLOUR = re.compile("#[0-9a-f]{6}"), "#rrggbb"
_REMEDIES = {
    "rule": "it has no rules. Start each with a line [[rule]]",
    "": "start it with a line [[rule]]",
    "openstreetmap": "openstreetmap must be true or false",
    "draw": 'draw is missing. Add a line such as draw = "street"',
    "where": 'where must be like { TYPE = "road" } or { TYPE = ["a", "b"] }',
    "unless": 'unless must be like { TYPE = "road" } or { TYPE = ["a", "b"] }',
}


@dataclass(frozen=True)
class Mapping:
    """With ``openstreetmap``, the default rules take the rows that the file's own leave."""

    rules: tuple[Rule, ...]
    openstreetmap: bool
    text: str
    name: str
    path: Path | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            text = path.read_text("utf-8-sig")
        except OSError as error:
            raise OptionError(f"Cannot read the mapping {path}: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise OptionError(f"The mapping {path} is not UTF-8. Save it as that.") from error
        return replace(cls.parse(text, str(path)), path=path)

    @classmethod
    def parse(cls, text: str, name: str) -> Self:
        try:
            content = _MappingFile.model_validate(tomllib.loads(text))
        except ValueError as error:
            cause = _explained(error) if isinstance(error, ValidationError) else error
            raise OptionError(f"Cannot use {name} as a mapping: {cause}.") from error
        rules = tuple(Rule(**dict(table)) for table in content.rule)
        return cls(rules, content.openstreetmap, text, name)

    @property
    def style(self) -> Style:
        colours = dict.fromkeys(rule.draw for rule in self.rules if _COLOUR.fullmatch(rule.draw))
        return {**STYLE, **{colour: own_pen(colour, n) for n, colour in enumerate(colours)}}


def _unknown(what: str, name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(plain(name), known, 1)
    hint = f"Write {close[0]}, or another of" if close else "Choose from"
    return f"there is no {what} {name}. {hint}: {', '.join(known)}"


def _among(what: str, known: Collection[str]) -> BeforeValidator:
    def checked(value: object) -> str:
        name = plain(value)
        if _COLOUR.sub(_ANY_COLOUR, name) in known and name != _ANY_COLOUR:
            return name
        raise ValueError(_unknown(what, name, known))

    return BeforeValidator(checked)


def _colour(value: object) -> str:
    if named_colour(plain(value)) == NO_COLOUR:
        raise ValueError(f'colour must be like "#a05a46" or "grey", not {value}')
    return plain(value)


def _plain_values(values: object) -> frozenset[str]:
    return frozenset(map(plain, values if isinstance(values, list) else [values]))


_Value = str | bool | int | float | date | time
_Conditions = dict[str, Annotated[_Value | list[_Value], AfterValidator(_plain_values)]]


class _RuleTable(BaseModel, extra="forbid", coerce_numbers_to_str=True, defer_build=True):
    draw: Annotated[str, _among("kind", [*NUMBERS, NOTHING, _ANY_COLOUR])]
    where: _Conditions = {}
    unless: _Conditions = {}
    layer: Annotated[str | None, BeforeValidator(plain)] = None
    shape: Annotated[str | None, _among("shape", get_args(Shape))] = None
    width: Any = None
    unit: Annotated[str, _among("unit", UNITS)] = "m"
    lanes: str | None = None
    level: Annotated[int, _among("level", [*map(str, range(HIGHEST_LEVEL + 1))])] = 0
    colour: Annotated[str | None, BeforeValidator(_colour)] = None

    @model_validator(mode="after")
    def _in_metres(self) -> Self:
        is_field = isinstance(self.width, str) and re.match(r"\s*[^\W\d]", self.width)
        if self.width is not None and not is_field:
            self.width, self.unit = metres(plain(self.width), self.unit), "m"
            if not self.width <= WIDEST_METRES:
                raise ValueError(f"width must be a field, or above 0 and up to {WIDEST_METRES} m")
        return self


class _MappingFile(BaseModel, extra="forbid", defer_build=True):
    rule: list[_RuleTable] = Field(min_length=1)
    openstreetmap: StrictBool = False
    classes: Any = None  # Only labels use them.


def _explained(error: ValidationError) -> str:
    """The first fault. An unknown key comes before the missing one that it may stand for."""
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    top, *within = fault["loc"]
    place = f"in rule {int(within[0]) + 1}, " if within else ""
    key = str(within[1]) if within[1:] else "" if within else str(top)
    if fault["type"] == "extra_forbidden":
        return place + _unknown("key", key, (_RuleTable if within else _MappingFile).model_fields)
    if fault["type"] == "value_error":
        return place + str(fault["ctx"]["error"])
    return place + _REMEDIES.get(key, f"{key}: {fault['msg']}")
