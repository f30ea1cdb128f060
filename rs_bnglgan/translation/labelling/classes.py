"""The classes of a label raster: the kinds themselves, or a user's classes that merge them."""

import difflib
import json
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, StrictInt, ValidationError, model_validator

from ...cartography.kinds import KINDS, NO_COLOUR, NUMBERS, kin
from ...cartography.style import channels
from ...errors import OptionError
from ...files import Name
from ...models.card import Card

NO_LABEL = 255
"""The nodata value of labels."""

ClassesGiven = Name | Mapping[str, str | Sequence[str] | Mapping[str, Any]]
"""A TOML file, or what its ``[classes]`` table would hold."""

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
    "": 'write a line [classes], and then one for each, such as roofs = ["house", "shed"]',
    "number": f"number must be a whole number from 0 to {NO_LABEL}",
    "kinds": 'kinds must be like ["house", "shed"]',
    "colour": 'colour must be like "#a05a46" or "grey"',
}


class LabelClass(NamedTuple):
    number: int
    name: str
    colour: str
    kinds: tuple[str, ...]


class _ClassTable(BaseModel, extra="forbid", str_strip_whitespace=True):
    number: StrictInt | None = Field(default=None, ge=0, le=NO_LABEL)
    kinds: list[str] | str | None = None
    colour: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _of_kinds_alone(cls, value: object) -> object:
        return value if isinstance(value, Mapping) else {"kinds": value}


class _ClassesFile(BaseModel):
    """The rest of the file may be a mapping's rules."""

    classes: dict[str, _ClassTable] = Field(min_length=1)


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
    def read(cls, given: ClassesGiven | None, mapping: Name | None = None) -> Self:
        """With none given, those of the ``mapping`` if it has any, or else the kinds."""
        with suppress(ValueError):  # A mapping's faults are told when its rules are read.
            if given is None and mapping is not None and "classes" in _content(mapping):
                given = mapping
        if given is None:
            return cls.of_kinds()
        try:
            return cls(_listed(_ClassesFile.model_validate(_content(given)).classes))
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
        return {"classes": given}
    try:
        return tomllib.loads(Path(given).read_text("utf-8-sig"))
    except OSError as error:
        raise ValueError(error.strerror) from error
    except UnicodeDecodeError as error:
        raise ValueError("it is not UTF-8. Save it as that") from error


def _listed(tables: Mapping[str, _ClassTable]) -> tuple[LabelClass, ...]:
    """A class with no kinds takes all that are left. Without one, ``other`` is added as 0."""
    stated = {name: _kinds(name, table) for name, table in tables.items()}
    rest = tuple(kind for kind in NUMBERS if not any(kind in own for own in stated.values()))
    takers = [name for name, table in tables.items() if table.kinds is None]
    taken = {table.number for table in tables.values()}
    if takers[1:]:
        raise ValueError(f"{' and '.join(takers)} lack kinds, and only one can take the rest")
    if rest and not takers:
        if 0 in taken or "other" in tables:
            raise ValueError(
                "some kinds are in no class, and the number 0 or the name other is not free for "
                f"them. Add a line such as rest = {{}} to take them: {', '.join(rest)}"
            )
        tables = {"other": _ClassTable(), **tables}
    free = (number for number in range(1, NO_LABEL) if number not in taken)
    listed = []
    for name, table in tables.items():
        if not (name.strip() and name.isprintable()):
            raise ValueError(f"{name!r} cannot be shown as a name")
        is_rest, number = table.kinds is None, table.number
        if number is None:
            number = 0 if is_rest and 0 not in taken else next(free, NO_LABEL)
        kinds = rest if is_rest else stated[name]
        listed.append(LabelClass(number, name, _class_colour(name, table, kinds), kinds))
    numbers = [str(each.number) for each in listed]
    for what, values in ("kind", list(chain(*stated.values()))), ("number", numbers):
        if twice := [value for value, count in Counter(values).items() if count > 1]:
            raise ValueError(f"two classes have the {what} {twice[0]}")
    if numbers == [str(NO_LABEL)]:
        raise ValueError(f"{NO_LABEL} means no label, so add a class with another number")
    return tuple(sorted(listed))


def _kinds(name: str, table: _ClassTable) -> tuple[str, ...]:
    given = [table.kinds] if isinstance(table.kinds, str) else table.kinds or []
    for kind in (kinds := tuple(dict.fromkeys(map(str.casefold, given)))):
        if kind not in NUMBERS:
            close = difflib.get_close_matches(kind, NUMBERS, 1)
            hint = f"Write {close[0]}, or another of" if close else "Choose from"
            raise ValueError(f"in {name}, there is no kind {kind}. {hint}: {', '.join(NUMBERS)}")
    return kinds


def _class_colour(name: str, table: _ClassTable, kinds: Sequence[str]) -> str:
    if table.colour is None:
        return _colour(kinds[0] if kinds else "ground")
    from ...cartography.values import named_colour

    if (colour := named_colour(table.colour)) == NO_COLOUR:
        raise ValueError(f"in {name}, {_REMEDIES['colour']}, not {table.colour}")
    return f"#{colour:06x}"


def _colour(kind: str) -> str:
    return "#" + next(_COLOURS[name] for name in kin(kind) if name in _COLOURS)


def _explained(error: ValidationError) -> str:
    fault = error.errors()[0]
    match fault["loc"]:
        case _, name, str(key), *_ if fault["type"] == "extra_forbidden":
            return f"in {name}, there is no key {key}. Choose from: number, kinds, colour"
        case _, name, str(key), *_ if key in _REMEDIES:
            return f"in {name}, {_REMEDIES[key]}"
    return _REMEDIES[""]
