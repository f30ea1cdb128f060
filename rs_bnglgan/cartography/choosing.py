"""Decides how each table is drawn: by a mapping, by OpenStreetMap's tags, or by a stated guess."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from ..errors import RsganWarning
from . import openstreetmap
from .advice import as_toml, described, in_words
from .drawn import Purpose
from .features import Features
from .guessing import coloured, guess, palette
from .mapping import Mapping
from .rules import Choices, Rule
from .shapes import Geometries
from .table import Table


class Chooser:
    """Keeps what the user should hear about, until all tables have been seen.

    On a map for training, classes that the style has no kind for get colours of their own. ``keys``
    are the fields that rules look at, and ``tagged`` the files that came from OpenStreetMap.
    """

    def __init__(self, mapping: Mapping | None, purpose: Purpose) -> None:
        self._given, self._for_kinds = mapping, purpose == "kinds"
        self._colours = palette() if purpose == "training map" else None
        self._rules = dict(enumerate(mapping.rules if mapping else (), 1))
        self._unused = set(self._rules)
        self._unknown = {name for rule in self._rules.values() for name in rule.fields}
        self.keys = self._unknown | openstreetmap.KEYS
        self.tagged: set[Path] = set()
        self._drawn: set[Path] = set()
        self._undrawn: list[Table] = []
        self._guessed: list[Rule] = []
        self._guesses: list[str] = []

    @property
    def mapping(self) -> Mapping | None:
        """Rules that draw such data in the same way again. None if the tags did it all."""
        if not self._guessed:
            return self._given
        return Mapping.parse(f"openstreetmap = true\n{as_toml(self._guessed)}\n", "the guess")

    def features(self, table: Table) -> tuple[Features, Geometries]:
        """What to draw of ``table``, and its coastlines."""
        choices, coast = Choices(table, for_kinds=self._for_kinds), table.geometries[:0]
        for number, rule in self._rules.items():
            self._unused -= {number} if choices.apply([rule]).any() else set()
        self._unknown -= {name for name in self._unknown if table.has(name)}
        if self._given is None or self._given.openstreetmap:
            coast = openstreetmap.coastlines(table)
            openstreetmap.choose(choices)
        if openstreetmap.is_from_openstreetmap(choices):
            self.tagged.add(table.path)
        elif not self._given:
            self._guess(choices)
        features = choices.features()
        if len(features) + len(coast):
            self._drawn.add(table.path)
        elif len(table):
            self._undrawn.append(table)
        return features, coast

    def why_nothing(self, paths: Sequence[Path], *, narrowed: bool) -> str:
        names = ", ".join(map(str, paths))
        if not self._undrawn:
            where = " near the ground that was asked for" if narrowed else ""
            return f"There are no lines or polygons in {names}{where}, so there is nothing to draw."
        if self._given:
            cause = f"No rule of {self._given.name} draws anything in {names}."
        else:
            cause = f"Nothing in {names} has an OpenStreetMap tag that says how to draw it."
        return f"{cause}\n{described(self._undrawn)}"

    def warn(self, paths: Sequence[Path], *, narrowed: bool) -> None:
        """``narrowed`` says that only a part was read, so a rule may rightly have had no use."""
        messages = []
        if self._guesses:
            messages.append(
                "With no OpenStreetMap tags to go by, the kinds were guessed from names. To choose "
                "them, give --mapping FILE.\n  " + "\n  ".join(self._guesses)
            )
        missed = [
            table
            for table in self._undrawn
            if table.path not in self._drawn or not (self._given or table.path in self.tagged)
        ]
        if missed:
            messages.append(f"No rule fits some layers, so they are left out.\n{described(missed)}")
        empty = set(paths) - self._drawn - {table.path for table in missed}
        if empty and not narrowed:
            messages.append(f"There are no lines or polygons in {', '.join(map(str, empty))}.")
        if self._given and self._unknown:
            names = ", ".join(sorted(self._unknown))
            messages.append(f"No layer has these fields of {self._given.name}: {names}.")
        elif self._given and self._given.path and self._unused and not narrowed:
            numbers = ", ".join(map(str, sorted(self._unused)))
            messages.append(
                f"These rules of {self._given.name} fit no feature: {numbers}. Check their layers "
                "and values, and the rules above them."
            )
        for message in messages:
            warnings.warn(message, RsganWarning, stacklevel=3)

    def _guess(self, choices: Choices) -> None:
        table = choices.table
        by_tags = choices.drawn.sum()
        rules = guess(table, choices.open, choices.hidden)
        choices.apply(rules)
        if self._colours:
            rules += coloured(table, choices.open, self._colours)
            choices.apply(rules)
        left = choices.open.sum()
        if rules or (by_tags and left):
            parts = [f"{by_tags:,} shapes by their tags"] * bool(by_tags) + in_words(rules, table)
            rest = f" The other {left:,} shapes are left out." if left else ""
            self._guesses.append(f"{table.title}: {'; '.join(parts)}.{rest}")
            self._guessed += rules
