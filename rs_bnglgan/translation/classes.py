"""The classes of a label raster: the kinds themselves, or a user's classes that merge them."""

import difflib
import json
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, StrictInt, ValidationError

from ..cartography.kinds import KINDS, NO_COLOUR, NUMBERS, kin
from ..cartography.style import channels
from ..errors import OptionError
from ..files import Name
from ..models.card import Card

NO_LABEL = 255
"""The nodata value of labels."""

ClassesGiven = Name | Mapping[str, str | Sequence[str]]
"""A TOML file, or the kinds of each class by its name."""

# Unlike the kinds' colours from the air, these are easy to tell apart.
_LEGEND = """
    ground e6e2d6  residential d8ccc0  campus f0e0b0  hospital f4c8cc  industrial c4b4d4
    commercial e4b4cc  railyard a898b4  airport ccd0e4  farmland e8d060  meadow c4dc70
    grass 98d878  park 60c070  cemetery 80b09c  allotments b0b858  orchard 78a830  heath b8a878
    wetland 70c0b8  scrub 588c48  wood 206830  bare b08860  sand f8ecb0  pitch 30d8a8
    water 3070d0  pool 60d8f8  paved b4b4bc  parking 9098a8  pier 8cacc4  apron 7c88b8
    runway 505c98  track 8c6430  path c89c7c  pavement f8f8f8  tram c060d8  rail 782898
    service 787878  street 484848  ramp f8b830  avenue 202020  highway c87800  motorway 784000
    shed f89870  house e84838  building b01830  hall e83890
""".split()  # noqa: SIM905
_COLOURS = dict(zip(_LEGEND[::2], _LEGEND[1::2], strict=True))
_REMEDIES = {
    "class": "start each class with a line [[class]]",
    "name": 'give it a name, such as name = "roads"',
    "number": f"number must be a whole number from 0 to {NO_LABEL}",
    "kinds": 'kinds must be like ["house", "shed"]',
    "colour": 'colour must be like "#a05a46" or "grey"',
}


class LabelClass(NamedTuple):
    number: int
    name: str
    colour: str
    kinds: tuple[str, ...]


class _ClassTable(BaseModel, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True):
    name: str = Field(min_length=1)
    number: StrictInt | None = Field(None, ge=0, le=NO_LABEL)
    kinds: list[str] | str | None = None
    colour: str | None = None


class _ClassesFile(BaseModel, extra="forbid"):
    tables: list[_ClassTable] = Field(alias="class", min_length=1)


@dataclass(frozen=True)
class Classes:
    """Every kind is in exactly one of ``listed``. That may be numbered ``NO_LABEL``."""

    listed: tuple[LabelClass, ...]

    @classmethod
    def of_kinds(cls) -> Self:
        return cls(
            tuple(LabelClass(n, name, _colour(name), (name,)) for name, n in NUMBERS.items())
        )

    @classmethod
    def read(cls, given: ClassesGiven | None) -> Self:
        if given is None:
            return cls.of_kinds()
        try:
            return cls(_listed(_ClassesFile.model_validate(_content(given)).tables))
        except ValueError as error:
            cause = _explained(error) if isinstance(error, ValidationError) else error
            what = "these" if isinstance(given, Mapping) else f"{given} as"
            raise OptionError(f"Cannot use {what} classes: {cause}.") from error

    @property
    def table(self) -> NDArray[np.uint8]:
        """The number of each of ``KINDS``."""
        numbers = {kind: each.number for each in self.listed for kind in each.kinds}
        return np.array([numbers[kind.name] for kind in KINDS], np.uint8)

    @property
    def labelled(self) -> list[LabelClass]:
        return [each for each in self.listed if each.number != NO_LABEL]

    @property
    def names(self) -> dict[int, str]:
        return {each.number: each.name for each in self.labelled}

    @property
    def palette(self) -> dict[int, tuple[int, int, int]]:
        return {each.number: channels(each.colour) for each in self.labelled}

    @property
    def text(self) -> str:
        """As JSON, for a file's tags."""
        return json.dumps([each._asdict() for each in self.listed], separators=(",", ":"))


def check_has_kinds(card: Card, job: str) -> None:
    if card.palette is None:
        raise OptionError(
            f"{job} needs a model that paints from kinds, such as osm2sat. {card.name} paints from "
            "its source's pixels, so it has no labels."
        )


def _content(given: ClassesGiven) -> Mapping[str, Any]:
    if isinstance(given, Mapping):
        return {"class": [{"name": name, "kinds": kinds} for name, kinds in given.items()]}
    try:
        return tomllib.loads(Path(given).read_text("utf-8-sig"))
    except OSError as error:
        raise ValueError(error.strerror) from error
    except UnicodeDecodeError as error:
        raise ValueError("it is not UTF-8. Save it as that") from error


def _listed(tables: Sequence[_ClassTable]) -> tuple[LabelClass, ...]:
    """A class with no kinds takes all that are left. Without one, ``other`` is added as 0."""
    stated = {kind for table in tables for kind in _kinds(table)}
    rest = tuple(name for name in NUMBERS if name not in stated)
    takers = [table for table in tables if table.kinds is None]
    if takers[1:]:
        raise ValueError(
            f"{takers[0].name} and {takers[1].name} both lack kinds, and only one can take the rest"
        )
    if rest and not takers:
        if any(table.number == 0 or table.name == "other" for table in tables):
            raise ValueError(
                "some kinds are in no class, and the number 0 or the name other is not free for "
                f"them. Add a class with no kinds to take them: {', '.join(rest)}"
            )
        tables = [_ClassTable(name="other", number=0), *tables]
    taken = {table.number for table in tables}
    free = (number for number in range(1, NO_LABEL) if number not in taken)
    listed = []
    for table in tables:
        is_rest, number = table.kinds is None, table.number
        if number is None:
            number = 0 if is_rest and 0 not in taken else next(free, NO_LABEL)
        kinds = rest if is_rest else _kinds(table)
        listed.append(LabelClass(number, table.name, _class_colour(table, kinds), kinds))
    for what, values in (
        ("kind", [kind for each in listed for kind in each.kinds]),
        ("number", [str(each.number) for each in listed]),
        ("name", [each.name for each in listed]),
    ):
        if twice := [value for value, count in Counter(values).items() if count > 1]:
            raise ValueError(f"two classes have the {what} {twice[0]}")
    if not all(each.name.isprintable() for each in listed):
        raise ValueError("a name has a line break or another character that cannot be shown")
    if all(each.number == NO_LABEL for each in listed):
        raise ValueError(f"{NO_LABEL} means no label, so add a class with another number")
    return tuple(sorted(listed))


def _kinds(table: _ClassTable) -> tuple[str, ...]:
    given = [table.kinds] if isinstance(table.kinds, str) else table.kinds or []
    for name in (kinds := tuple(dict.fromkeys(map(str.casefold, given)))):
        if name not in NUMBERS:
            close = difflib.get_close_matches(name, NUMBERS, 1)
            hint = f"Write {close[0]}, or another of" if close else "Choose from"
            raise ValueError(
                f"in {table.name}, there is no kind {name}. {hint}: {', '.join(NUMBERS)}"
            )
    return kinds


def _class_colour(table: _ClassTable, kinds: Sequence[str]) -> str:
    if table.colour is None:
        return _colour(kinds[0] if kinds else "ground")
    from ..cartography.values import named_colour

    if (colour := named_colour(table.colour)) == NO_COLOUR:
        raise ValueError(f"in {table.name}, {_REMEDIES['colour']}, not {table.colour}")
    return f"#{colour:06x}"


def _colour(kind: str) -> str:
    return "#" + next(_COLOURS[name] for name in kin(kind) if name in _COLOURS)


def _explained(error: ValidationError) -> str:
    """The first fault. An unknown key comes before the missing one that it may stand for."""
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    top, *within = fault["loc"]
    place = f"in class {int(within[0]) + 1}, " if within else ""
    key = str(within[1] if within[1:] else top)
    if fault["type"] != "extra_forbidden":
        return place + _REMEDIES[key]
    known = f"Choose from: {', '.join(_ClassTable.model_fields)}"
    return f"{place}there is no key {key}. {known if within else _REMEDIES['class'].capitalize()}"
