"""Data of unknown schema: rules guessed from its names and values, and advice on a mapping."""

import colorsys
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from .kinds import UNMAPPED
from .rules import NOTHING, Rule, Shape
from .table import PACKED_FIELDS, Mask, Table, plain

_MOST_CLASSES = 80
_CLASS_FIELD = re.compile(
    "class|typ|kind|use$|^use|^cat|cover|func|zon|code|desc|label|feature|^layer"
)
_FRACTION = re.compile(r"-?\d+\.\d+")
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
    "industrial": "industrial treatment",
    "commercial": "business office commercial",
    "residential": "residential housing",
    "parking": "parking",
    "water": f"{_WATER} lake pond reservoir sea ocean",
    "cemetery": "cemetery",
    "pitch": "pitch",
    "wood": "wood woodland forest",
    "park": "park parkland garden golf greenspace",
    "grass": "grass",
    "meadow": "grassland meadow pasture",
    "farmland": "farmland",
    "sand": "beach sand",
    "street": "road roadbed carriageway",
}
_WORDS = {"line": _LINE_WORDS, "polygon": _AREA_WORDS}

_SHOWN_FIELDS, _SHOWN_VALUES, _SHOWN_LETTERS, _SHOWN_TABLES = 6, 8, 40, 8


def guess(table: Table, among: Mask, hidden: Collection[str]) -> list[Rule]:
    """Rules for the rows ``among``, but for ``hidden`` kinds. None if no word gives a hint."""
    # A file's name says nothing of one layer among several.
    name, rules = f"{table.layer} {table.path.stem if table.alone else ''}", []
    for shape, rows in _by_shape(table, among):
        whole = _kind(name, _WORDS[shape])
        whole = NOTHING if whole in hidden else whole
        if shape == "line":
            whole = whole or _kind(name, {"street": "centerline centreline"})
        if whole in ((None, "street") if shape == "line" else (None, NOTHING, *UNMAPPED)):
            rules += [rule for rule in _by_value(table, rows, shape) if rule.draw not in hidden]
        if whole and whole != NOTHING:
            rules.append(Rule(whole, layer=plain(table.layer), shape=shape))
    return rules if any(rule.draw != NOTHING for rule in rules) else []


def coloured(table: Table, among: Mask, colours: Iterator[str]) -> list[Rule]:
    """Rules that give each class of the rows ``among`` the next of ``colours``."""
    rules = []
    for shape, rows in _by_shape(table, among):
        fields = class_fields(table, rows)
        for field in [field for field in fields if _CLASS_FIELD.search(field)][:1]:
            values = sorted(set(map(plain, fields[field])))
            rules += [Rule(next(colours), {field: frozenset([v])}, shape=shape) for v in values]
        if not any(rule.shape == shape for rule in rules):
            rules.append(Rule(next(colours), layer=plain(table.layer), shape=shape))
    return rules


def palette() -> Iterator[str]:
    """Colours far from those just before them."""
    for number in itertools.count():
        shade = colorsys.hls_to_rgb(number * 0.618034, (0.72, 0.55, 0.4)[number % 3], 0.55)
        yield "#" + bytes(round(255 * part) for part in shade).hex()


def class_fields(table: Table, among: Mask) -> dict[str, dict[str, int]]:
    """The fields with few values, and their counts. The likeliest classes come first."""
    fields = [field for field in table.fields if "name" not in field and field not in PACKED_FIELDS]
    counts = {field: table.counts(field, among) for field in fields}
    few = [field for field in fields if 0 < len(counts[field]) <= _MOST_CLASSES]
    few = [field for field in few if not all(map(_FRACTION.fullmatch, counts[field]))]
    few.sort(key=lambda field: (not _CLASS_FIELD.search(field), len(field)))
    return {field: counts[field] for field in few}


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


def _by_shape(table: Table, among: Mask) -> list[tuple[Shape, Mask]]:
    groups: dict[Shape, Mask] = {"line": ~table.is_polygon, "polygon": table.is_polygon}
    return [(shape, among & rows) for shape, rows in groups.items() if (among & rows).any()]


def _by_value(table: Table, among: Mask, shape: Shape) -> list[Rule]:
    """Rules on the field whose values tell the most rows."""
    best: list[Rule] = []
    most = 0
    for field, counts in class_fields(table, among).items():
        if not _CLASS_FIELD.search(field):
            continue
        found, told = defaultdict(set), 0
        for value, count in counts.items():
            if kind := _kind(value, _WORDS[shape]):
                found[kind].add(plain(value))
                told += count
        if told > most:
            most = told
            best = [
                Rule(kind, {field: frozenset(values)}, shape=shape)
                for kind, values in found.items()
            ]
    return best


def _kind(text: str, words: dict[str, str]) -> str | None:
    found = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)}
    found |= {word.removesuffix(ending) for word in found for ending in ("s", "es")}
    return next((kind for kind, known in words.items() if found & set(known.split())), None)


def _listed(values: Sequence[str]) -> str:
    shown = ", ".join(_quoted(value[:_SHOWN_LETTERS]) for value in values[:_SHOWN_VALUES])
    return shown + (f" and {more} more" if (more := len(values) - _SHOWN_VALUES) > 0 else "")


def _quoted(text: str) -> str:
    """JSON's strings are TOML's too, but for one character."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
