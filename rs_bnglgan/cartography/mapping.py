"""A mapping file: rules in TOML for drawing data that has a schema of its own."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from ..errors import OptionError
from .kinds import NO_COLOUR, NUMBERS
from .rules import HIGHEST_LEVEL, NOTHING, WIDEST_METRES, Conditions, Rule
from .style import STYLE, Style, own_pen
from .table import plain
from .values import UNITS, metres, named_colour

_COLOUR = re.compile("#[0-9a-f]{6}")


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
            content = tomllib.loads(text)
            _check_among("key", content, ("rule", "openstreetmap"))
            tables, defaults = content.get("rule"), content.get("openstreetmap", False)
            if not (tables and isinstance(tables, list)):
                raise ValueError("it has no rules. Start each with a line [[rule]]")
            if not isinstance(defaults, bool):
                raise ValueError("openstreetmap must be true or false")
            rules = tuple(_numbered_rule(*each) for each in enumerate(tables, 1))
        except ValueError as error:
            raise OptionError(f"Cannot use {name} as a mapping: {error}.") from error
        return cls(rules, defaults, text, name)

    @property
    def style(self) -> Style:
        colours = dict.fromkeys(rule.draw for rule in self.rules if _COLOUR.fullmatch(rule.draw))
        return {**STYLE, **{colour: own_pen(colour, n) for n, colour in enumerate(colours)}}


def _numbered_rule(number: int, table: object) -> Rule:
    try:
        if not isinstance(table, dict):
            raise ValueError("start it with a line [[rule]]")
        return _rule(table)
    except ValueError as error:
        raise ValueError(f"in rule {number}, {error}") from error


def _rule(table: dict[str, Any]) -> Rule:
    _check_among("key", table, [each.name for each in fields(Rule)])
    if "draw" not in table:
        raise ValueError('draw is missing. Add a line such as draw = "street"')
    texts = "draw", "layer", "shape", "unit", "colour"
    words: dict[str, Any] = {key: plain(table[key]) for key in texts if key in table}
    if "colour" in words and named_colour(words["colour"]) == NO_COLOUR:
        raise ValueError(f'colour must be like "#a05a46" or "grey", not {table["colour"]}')
    if not _COLOUR.fullmatch(words["draw"]):
        _check_among("kind", [words["draw"]], [*NUMBERS, NOTHING, "#rrggbb"])
    _check_among("shape", [words.get("shape", "line")], ("line", "polygon"))
    _check_among("unit", [words.get("unit", "m")], list(UNITS))
    level = plain(table.get("level", 0))
    _check_among("level", [level], [str(each) for each in range(HIGHEST_LEVEL + 1)])
    width = table.get("width")
    if width is not None and not (isinstance(width, str) and re.match(r"\s*[^\W\d]", width)):
        unit = words.pop("unit", "m")
        if not (width := metres(plain(width), unit)) <= WIDEST_METRES:
            raise ValueError(f"width must be a field, or above 0 and up to {WIDEST_METRES} m")
    return Rule(
        **words,
        where=_conditions("where", table),
        unless=_conditions("unless", table),
        width=width,
        lanes=str(table["lanes"]) if "lanes" in table else None,
        level=int(level),
    )


def _conditions(key: str, table: dict[str, Any]) -> Conditions:
    given = table.get(key, {})
    if not isinstance(given, dict) or any(isinstance(each, dict) for each in given.values()):
        raise ValueError(f'{key} must be like {{ TYPE = "road" }} or {{ TYPE = ["a", "b"] }}')
    return {
        name: frozenset(map(plain, values if isinstance(values, list) else [values]))
        for name, values in given.items()
    }


def _check_among(what: str, given: Iterable[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(plain(name), known, 1)
            hint = f"Write {close[0]}, or another of" if close else "Choose from"
            raise ValueError(f"there is no {what} {name}. {hint}: {', '.join(known)}")
