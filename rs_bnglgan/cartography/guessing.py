"""Rules for a layer of unknown schema, from the words in its name and in its values."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .rules import NOTHING, Rule
from .table import PACKED_FIELDS, Mask, Table, plain

_MOST_CLASSES = 80
_SHOWN_FIELDS, _SHOWN_VALUES, _SHOWN_LETTERS = 6, 8, 40
_CLASS_FIELD = re.compile("class|type|typ|kind|use|cat|cover|func|zon")
_WATER = "water waterway waterbody hydrography river stream creek canal"

# The first kind with one of the words wins.
_LINE_WORDS = {
    NOTHING: "tunnel proposed planned abandoned ferry boundary contour pipe pipeline sewer "
    "sidewalk crosswalk",
    "ramp": "ramp",
    "motorway": "motorway freeway expressway interstate",
    "rail": "rail railway railroad",
    "path": "path footpath footway walkway walk trail cycleway bikeway track step",
    "service": "alley service driveway private",
    "highway": "trunk",
    "avenue": "arterial primary secondary avenue boulevard",
    "street": "street road roadway highway residential local tertiary collector",
    "water": _WATER,
}
_AREA_WORDS = {
    "building": "building bldg footprint roof",
    NOTHING: "industrial business office commercial residential housing treatment",
    "paved": "parking",
    "water": f"{_WATER} lake pond reservoir sea ocean",
    "cemetery": "cemetery",
    "pitch": "pitch",
    "wood": "wood woodland forest",
    "park": "park parkland garden golf greenspace",
    "grass": "grass grassland meadow pasture farmland",
    "sand": "beach sand",
    "street": "road roadbed carriageway",
}


def guess(table: Table, among: Mask) -> list[Rule]:
    """Rules for the rows ``among``. There are none if no word gives a hint."""
    name = f"{table.layer} {table.path.stem}"
    rules = []
    if (lines := among & ~table.is_polygon).any():
        whole = _kind(name, _LINE_WORDS) or _kind(name, {"street": "centerline centreline"})
        if whole in (None, "street"):
            rules += _by_value(table, lines, _LINE_WORDS, line=True)
        rules += [Rule(whole, shape="line")] if whole not in (None, NOTHING) else []
    if (areas := among & table.is_polygon).any():
        if (whole := _kind(name, _AREA_WORDS)) in (None, NOTHING):
            rules += _by_value(table, areas, _AREA_WORDS, line=False)
        else:
            rules.append(Rule(whole, shape="polygon"))
    return rules if any(rule.draw != NOTHING for rule in rules) else []


def in_words(rules: Sequence[Rule], table: Table) -> str:
    """What guessed rules do, for a warning."""
    parts = []
    for rule in rules:
        rows = f"{'other' if parts else 'all'} {rule.shape}s"
        for field, values in rule.where.items():
            rows = f"{table.fields[field]} = {_listed(sorted(values))}"
        parts.append(f"{rows} as {rule.draw}")
    return "; ".join(parts)


def described(tables: Sequence[Table]) -> str:
    """The fields and values of some layers, and a mapping to start from."""
    lines, rules = [], []
    for table in tables:
        everything, polygons = np.ones(len(table), bool), int(table.is_polygon.sum())
        lines.append(
            f"{table.title} has {len(table) - polygons:,} lines and {polygons:,} polygons."
        )
        classes = _class_fields(table, everything)
        for field, counts in list(classes.items())[:_SHOWN_FIELDS]:
            lines.append(f"  {table.fields[field]}: {_listed(list(counts))}")
        if others := [name for field, name in table.fields.items() if field not in classes]:
            lines.append(f"  Fields of many values or none: {_listed(others[::-1])}")
        rules += ["", "[[rule]]", f"layer = {_quoted(table.layer)}"]
        for field, counts in list(classes.items())[:1]:
            values = ", ".join(map(_quoted, list(counts)[:2]))
            rules.append(f"where = {{ {_quoted(table.fields[field])} = [{values}] }}")
        rules.append(f'draw = "{"building" if 2 * polygons > len(table) else "street"}"')
    return "\n".join([*lines, "Save rules like these in a file, and give it as --mapping:", *rules])


def _by_value(table: Table, among: Mask, words: dict[str, str], *, line: bool) -> list[Rule]:
    """Rules on the field whose values tell the most rows."""
    best: list[Rule] = []
    most = 0
    for field, counts in _class_fields(table, among).items():
        found, told = defaultdict(set), 0
        for value, count in counts.items():
            if kind := _kind(value, words):
                found[kind].add(plain(value))
                told += count
        if told > most:
            most = told
            best = [
                Rule(kind, {field: frozenset(values)}, shape="line" if line else "polygon")
                for kind, values in found.items()
                if line or kind != NOTHING
            ]
    return best


def _class_fields(table: Table, among: Mask) -> dict[str, dict[str, int]]:
    """The fields with few values, and their counts. The likeliest classes come first."""
    fields = [field for field in table.fields if "name" not in field and field not in PACKED_FIELDS]
    counts = {field: table.counts(field, among) for field in fields}
    few = [field for field in fields if 0 < len(counts[field]) <= _MOST_CLASSES]
    few.sort(key=lambda field: (not _CLASS_FIELD.search(field), len(field)))
    return {field: counts[field] for field in few}


def _kind(text: str, words: dict[str, str]) -> str | None:
    found = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)}
    found |= {word.removesuffix(ending) for word in found for ending in ("s", "es")}
    return next((kind for kind, known in words.items() if found & set(known.split())), None)


def _listed(values: Sequence[str]) -> str:
    shown = ", ".join(_quoted(value[:_SHOWN_LETTERS]) for value in values[:_SHOWN_VALUES])
    return shown + (f" and {more} more" if (more := len(values) - _SHOWN_VALUES) > 0 else "")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
