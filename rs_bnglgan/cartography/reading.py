"""From vector files to features: by a mapping, by OpenStreetMap's tags, or by a stated guess."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from ..errors import InputError, RsganWarning
from ..progress import Progress, silent
from . import openstreetmap
from .extent import extent_of, with_sea
from .features import Features, projected
from .guessing import described, guess, in_words
from .mapping import Mapping
from .rules import Choices
from .sources import Selection, declared_box, layers_in, read_table
from .style import STYLE
from .table import Table

_EVERYTHING = Selection()


def read_features(
    sources: Sequence[str | PathLike[str]],
    mapping: str | PathLike[str] | None = None,
    selection: Selection = _EVERYTHING,
    progress: Progress = silent,
) -> Features:
    """All that there is to draw in some files, in the CRS of the first. There is always some."""
    paths = list(dict.fromkeys(map(Path, sources)))
    chooser = _Chooser(None if mapping is None else Mapping.read(Path(mapping)))
    layers = layers_in(paths, selection.layers)
    boxes = {path: declared_box(path, selection) for path in paths}
    groups, coasts, tagged = [], [], set()
    for number, (path, layer) in enumerate(layers):
        progress(number / len(layers), f"Reading {path.name}")
        table = read_table(path, layer, selection)
        features, coast = chooser.features(table)
        if len(features) + len(coast):
            groups.append((path, features))
            coasts.append(projected(coast, table.crs, groups[0][1].crs))
            tagged |= {path} if openstreetmap.is_openstreetmap(table) else set()
    if not groups:
        raise InputError(chooser.why_nothing(paths, selection))
    chooser.warn(paths, narrowed=bool(selection.near or selection.layers))

    features = Features.joined([group for _, group in groups])
    coast = np.concatenate(coasts)
    features = replace(features, extent=extent_of(groups, coast, boxes, tagged))
    if len(coast):
        features = with_sea(features, coast, selection.window(features.crs))
    files = {path.resolve() for path in [*paths, *([] if mapping is None else [Path(mapping)])]}
    style = chooser.mapping.style if chooser.mapping else STYLE
    return replace(features, style=style, files=frozenset(files))


class _Chooser:
    """Applies the rules to each table, and keeps what the user should hear about."""

    def __init__(self, mapping: Mapping | None) -> None:
        self.mapping = mapping
        self._used: set[int] = set()
        self._found: set[tuple[int, str]] = set()
        self._drawn: set[Path] = set()
        self._undrawn: list[Table] = []
        self._guesses: list[str] = []

    def features(self, table: Table) -> tuple[Features, np.ndarray]:
        """What to draw of ``table``, and its coastlines."""
        choices, coast = Choices(table), table.geometries[:0]
        for number, rule in enumerate(self.mapping.rules if self.mapping else (), 1):
            if choices.apply([rule]).any():
                self._used.add(number)
            self._found |= {(number, name) for name in rule.fields if table.has(name)}
        if self.mapping is None or self.mapping.openstreetmap:
            coast = openstreetmap.coastlines(table)
            openstreetmap.choose(choices)
        guessable = self.mapping is None and not openstreetmap.is_openstreetmap(table)
        if guessable and not len(coast) and (rules := guess(table, choices.open)):
            choices.apply(rules)
            rest = (
                f" The other {left:,} shapes are left out." if (left := choices.open.sum()) else ""
            )
            self._guesses.append(f"{table.title}: {in_words(rules, table)}.{rest}")
        features = choices.features()
        if len(features) + len(coast):
            self._drawn.add(table.path)
        elif len(table):
            self._undrawn.append(table)
        return features, coast

    def why_nothing(self, paths: Sequence[Path], selection: Selection) -> str:
        names = ", ".join(map(str, paths))
        if not self._undrawn:
            where = " near the ground that was asked for" if selection.near else ""
            return f"There are no lines or polygons in {names}{where}, so there is nothing to draw."
        rules = f"a rule of {self.mapping.path}" if self.mapping else "an OpenStreetMap tag"
        return f"Nothing in {names} has {rules} that says how to draw it.\n" + described(
            self._undrawn
        )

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
            if table.path not in self._drawn
            or not (self.mapping or openstreetmap.is_openstreetmap(table))
        ]
        if missed:
            messages.append(f"No rule fits some layers, so they are left out.\n{described(missed)}")
        empty = set(paths) - self._drawn - {table.path for table in missed}
        if empty and not narrowed:
            messages.append(f"There are no lines or polygons in {', '.join(map(str, empty))}.")
        for number, rule in enumerate(self.mapping.rules if self.mapping else (), 1):
            if unknown := [name for name in rule.fields if (number, name) not in self._found]:
                messages.append(f"Rule {number} names a field, {unknown[0]}, that no layer has.")
            elif number not in self._used and not narrowed:
                messages.append(f"Rule {number} fits no feature. Check its layer and its values.")
        for message in messages:
            warnings.warn(message, RsganWarning, stacklevel=3)
