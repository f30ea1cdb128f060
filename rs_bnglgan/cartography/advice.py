"""Words for a user whose data has a schema of its own: what it holds, and rules for it."""

import json
from collections.abc import Iterable, Sequence

import numpy as np

from .guessing import class_fields
from .rules import Rule
from .table import Table

_SHOWN_FIELDS, _SHOWN_VALUES, _SHOWN_LETTERS, _SHOWN_TABLES = 6, 8, 40, 8


def in_words(rules: Sequence[Rule], table: Table) -> list[str]:
    """What guessed rules do, for a warning."""
    parts: list[str] = []
    for rule in rules:
        rows = f"{'other' if parts else 'all'} {rule.shape}s"
        for field, values in rule.where.items():
            rows = f"{table.fields[field]} = {_listed(sorted(values))}"
        if not rule.draw.startswith("#"):
            parts.append(f"{rows} as {rule.draw}")
    if own := len(rules) - len(parts):
        parts.append(f"{own} classes in colours of their own")
    return parts


def as_toml(rules: Iterable[Rule]) -> str:
    """Guessed rules as a mapping file has them."""
    lines = []
    for rule in rules:
        lines += ["", "[[rule]]"]
        for field, values in rule.where.items():
            wanted = ", ".join(map(_quoted, sorted(values)))
            lines.append(f"where = {{ {_quoted(field)} = [{wanted}] }}")
        words = {"layer": rule.layer, "shape": rule.shape, "draw": rule.draw}
        lines += [f"{key} = {_quoted(word)}" for key, word in words.items() if word]
    return "\n".join(lines)


def described(tables: Sequence[Table]) -> str:
    """The fields and values of some layers, and a mapping to start from."""
    lines, rules = [], []
    for table in tables[:_SHOWN_TABLES]:
        polygons = int(table.is_polygon.sum())
        lines.append(
            f"{table.title} has {len(table) - polygons:,} lines and {polygons:,} polygons."
        )
        classes = class_fields(table, np.ones(len(table), bool))
        for field, counts in list(classes.items())[:_SHOWN_FIELDS]:
            lines.append(f"  {table.fields[field]}: {_listed(list(counts))}")
        shown = list(classes)[:_SHOWN_FIELDS]
        if others := [name for field, name in table.fields.items() if field not in shown]:
            lines.append(f"  Other fields: {_listed(others)}")
        where = {table.fields[field]: frozenset(list(classes[field])[:2]) for field in shown[:1]}
        kind = "building" if 2 * polygons > len(table) else "street"
        rules.append(Rule(kind, where, layer=table.layer))
    if rest := [table.layer for table in tables[_SHOWN_TABLES:]]:
        lines.append(f"Other layers: {_listed(rest)}")
    advice = "Save rules like these in a file, and give it as --mapping:"
    return "\n".join([*lines, advice, as_toml(rules)])


def _listed(values: Sequence[str]) -> str:
    shown = ", ".join(_quoted(value[:_SHOWN_LETTERS]) for value in values[:_SHOWN_VALUES])
    return shown + (f" and {more} more" if (more := len(values) - _SHOWN_VALUES) > 0 else "")


def _quoted(text: str) -> str:
    """JSON's strings are TOML's too, but for one character."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
