"""Opens vector files as a map: what to read, by which rules, and the grid to draw it on.

It loads the vector libraries, so import it only when a vector is given.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.crs import CRS

from ..errors import InputError, OptionError, RsganWarning
from ..files import Name
from ..geo.area import Area
from ..geo.grid import Grid
from ..progress import Progress, silent
from ..raster.vectors.completeness import files_of
from ..raster.vectors.osm import INCOMPLETE
from . import openstreetmap, overture
from .canvas import DrawnMap
from .extent import extent_of, has_land, with_sea
from .features import Feature, Features, Geometries, frame, projected
from .grids import (
    RESOLUTION,
    check_size,
    choose_grid,
    footprint,
    grid_over,
    parse_crs,
    pixel_metres,
    suitable_crs,
)
from .guessing import as_toml, coloured, described, guess, in_words, palette
from .kinds import LEVELS, UNMAPPED, Purpose
from .layers import (
    Place,
    Query,
    Sources,
    VectorSource,
    declared_box,
    heights,
    layers_in,
    named,
    read_table,
    stated_crs,
)
from .mapping import Mapping
from .rules import NOTHING, WIDEST_METRES, Choices, Rule
from .style import ERASER, OPENSTREETMAP
from .table import Table

# What is read around a grid: half of the widest line, and the halo of a network.
_MARGIN_METRES, _MARGIN_PIXELS = WIDEST_METRES / 2, 256
_COAST_METRES = 5000, 40_000
_NAMED = 5


def open_drawn(
    sources: VectorSource | Sequence[VectorSource],
    *,
    mapping: Name | None = None,
    crs: CRS | str | None = None,
    like: Grid | Sequence[Grid] | None = None,
    resolution: float | None = None,
    layer: str | Sequence[str] | None = None,
    area: Area | None = None,
    carried: str | None = None,
    purpose: Purpose = "map",
    stacked: bool = False,
    progress: Progress = silent,
) -> DrawnMap:
    """Read vector files, and place them on a grid. There is always something on it to draw.

    Args:
        sources: One or more vector files or GeoDataFrames, drawn together.
        mapping: A TOML file of rules. Without one, OpenStreetMap's tags decide.
        crs: The CRS to draw in, and that of any layer which has none.
        like: The grid to draw on. Of several, the first; ``DrawnMap.on`` gives the others.
        resolution: The pixel size in metres, where there is no ``like``.
        layer: The layers to read, if not all.
        area: Only the features near it are read. With no ``like``, the grid covers its bounds.
        carried: The text of a model's own mapping. It is used where no ``mapping`` is given.
        purpose: What the features are read for.
        stacked: Each source covers those before it, as a plan does a town. Files that are named
            as themes, such as roads.shp and landuse.shp, count as one.
        progress: Called as the files are read.
    """
    paths = named(sources)
    if resolution is not None and not 0 < resolution < math.inf:
        raise OptionError(f"--resolution must be metres above 0, such as 0.9, not {resolution}.")
    grids = [like] if isinstance(like, Grid) else list(like or ())
    layers = [layer] if isinstance(layer, str) else list(layer or ())
    rules = None if mapping is None else Mapping.read(Path(mapping))
    if carried and not rules:
        rules = Mapping.parse(carried, "the model's mapping")
    crs = None if crs is None else parse_crs(crs)
    resolution = resolution or RESOLUTION
    # This refuses a grid that is not on the ground, before the slow reading.
    pixel = max(resolution, *(size for grid in grids for size in pixel_metres(grid)), 0)
    own = grids[0].crs if grids else crs
    near: list[Place] = [(footprint(grid, grid.box), grid.crs) for grid in grids]
    place: Place | None = None
    if area:
        shape = area.geometry.segmentize(area.geometry.length / 256)
        stated = area.crs or own or _first_crs(area, paths, layers)
        near = [place := (shape, CRS.from_user_input(stated))]
    query = Query(
        layers, near, crs or own, resolution, purpose, _MARGIN_METRES + _MARGIN_PIXELS * pixel
    )
    features, mapped = _read_features(paths, rules, query, progress, stacked=stacked)

    if place and not grids:
        if not crs:
            shape = projected(*place, features.crs)
            crs = suitable_crs(shape, features.crs) if shape.is_valid else suitable_crs(*place)
        grids = [grid_over(projected(*place, crs).bounds, crs, resolution)]
        check_size(*grids[0].box.shape, resolution)
    grid = grids[0] if grids else choose_grid(mapped, crs, resolution)
    del mapped
    # With one grid, only the projected copy need stay in memory.
    drawn = DrawnMap(features if len(grids) > 1 else features.to_crs(grid.crs), grid)
    if drawn.is_blank and all(drawn.on(grid).is_blank for grid in grids[1:]):
        bounds = ", ".join(f"{each:.7g}" for each in features.bounds)
        raise InputError(
            f"No feature of {', '.join(map(str, paths))} lies on the ground that was "
            f"asked for. They are within {bounds} in {features.crs}. Check the CRS of both."
        )
    return drawn


def stated_grid(
    sources: VectorSource | Sequence[VectorSource],
    names: Sequence[str],
    crs: CRS | str | None,
    resolution: float | None,
    *,
    tagged: bool = True,
) -> Grid | None:
    """The grid that ``open_drawn`` would choose for all the data, by the files' headers alone.

    None if they do not tell, or if it is too much to draw. Data that is not ``tagged`` as
    OpenStreetMap's is gets a margin.
    """
    outlines = []
    for origin in layers_in(named(sources), names):
        if (bounds := origin.layer.stated_bounds()) and (own := stated_crs(origin)):
            outlines.append(Features.of([Feature("ground", frame(bounds))], own))
    if not any(map(len, outlines)):
        return None
    with suppress(InputError):
        whole = Features.joined(outlines)
        whole = replace(whole, extent=frame(whole.bounds)) if tagged else whole
        return choose_grid(whole, parse_crs(crs) if crs else None, resolution or RESOLUTION)
    return None


def data_crs(
    area: Area, sources: VectorSource | Sequence[VectorSource], names: Sequence[str]
) -> CRS:
    """The CRS of an area that has none, on a map for which none was chosen."""
    return _first_crs(area, named(sources), names)


def _first_crs(area: Area, sources: Sources, names: Sequence[str]) -> CRS:
    layers, earth = layers_in(sources, names), frame((-180, -90, 180, 90))
    stated = stated_crs(layers[0]) if layers else None
    if not stated or (stated.is_geographic and not earth.covers(area.geometry)):
        data = "degrees" if stated else "an unknown CRS"
        raise OptionError(f"The data is in {data}. Name the CRS of the bounds with --crs.")
    return stated


def _read_features(
    sources: Sources, mapping: Mapping | None, query: Query, progress: Progress, *, stacked: bool
) -> tuple[Features, Features]:
    """All that there is to draw in some files, in the CRS of the first. There is always some.

    The second also has the kinds that a street map leaves out, so a map gets a picture's grid.
    """
    paths = list(sources)
    layers = layers_in(sources, query.layers)
    boxes = {origin.path: declared_box(origin, query) for origin in layers}
    # Ground with no sign of land may be at sea, and only a coast further off can tell.
    for margin in query.margin, *(each for each in _COAST_METRES if each > query.margin):
        query, chooser = replace(query, margin=margin), _Chooser(mapping, query.purpose)
        groups, coasts = list[tuple[Path, Features]](), list[Geometries]()
        every_kind = (
            _Chooser(mapping, "kinds") if query.purpose == "map" and not query.near else None
        )
        with_unmapped = list[tuple[Path, Features]]()
        for number, origin in enumerate(layers):
            progress(number / len(layers), f"Reading {origin.path.name}")
            table = read_table(origin, query, chooser.keys)
            height = heights(paths)[origin.path] if stacked else 0
            features, coast = chooser.features(table, covers=height > 0)
            if len(features) + len(coast):
                groups.append(
                    (origin.path, replace(features, levels=features.levels + height * LEVELS))
                )
                coasts.append(projected(coast, table.crs, groups[0][1].crs))
            if every_kind and len(found := every_kind.features(table, covers=False)[0]):
                with_unmapped.append((origin.path, found))
            del table  # Or it would stay in memory while the next is read.
        is_settled = any(map(len, coasts)) or any(has_land(group) for _, group in groups)
        if is_settled or not query.near or (groups and not chooser.tagged):
            break
    if not groups:
        raise InputError(chooser.why_nothing(paths, narrowed=bool(query.near)))
    chooser.warn(paths, narrowed=bool(query.near or query.layers))
    if chooser.overture:  # Its themes are files of one place, and an ocean's tile is no guide.
        first = min(chooser.overture)
        groups, with_unmapped = (
            [(first if path in chooser.overture else path, each) for path, each in listed]
            for listed in (groups, with_unmapped)
        )

    features = Features.joined([group for _, group in groups])
    coast = np.concatenate(coasts)
    with_unmapped = [(path, each.to_crs(features.crs)) for path, each in with_unmapped]
    extent = extent_of(with_unmapped or groups, coast, boxes, chooser.tagged)
    mapped = Features.joined([each for _, each in with_unmapped]) if with_unmapped else features
    features, mapped = replace(features, extent=extent), replace(mapped, extent=extent)
    if len(coast):
        features = with_sea(features, coast, query.window(features.crs))
    files = [part for path in paths if sources[path] is None for part in files_of(path)]
    files += [mapping.path] if mapping and mapping.path else []
    if used := chooser.mapping:
        features = replace(features, style=used.style, mapping=used.text)
    if stacked and query.purpose != "kinds":
        erasers = dict.fromkeys(UNMAPPED - {"pavement"}, ERASER)
        features = replace(features, style={**features.style, **erasers})
    credit = overture.CREDIT if chooser.overture else OPENSTREETMAP if chooser.tagged else None
    resolved = frozenset(path.resolve() for path in files)
    return replace(features, credit=credit, files=resolved), features if len(coast) else mapped


class _Chooser:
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
        self.overture: set[Path] = set()
        self._incomplete: dict[Path, list[str]] = defaultdict(list)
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

    def features(self, table: Table, *, covers: bool) -> tuple[Features, Geometries]:
        """What to draw of ``table``, and its coastlines. If it ``covers``, every kind counts."""
        choices, coast = Choices(table, for_kinds=self._for_kinds or covers), table.geometries[:0]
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
        if table.has(overture.MARK):
            self.overture.add(table.path)
        if (lacking := choices.drawn & table.holds(INCOMPLETE, "*")).any():
            self._incomplete[table.path] += table.counts(INCOMPLETE, lacking)
            choices.kinds[lacking] = NOTHING
        features = choices.features()
        if len(features) + len(coast):
            self._drawn.add(table.path)
        elif len(table):
            self._undrawn.append(table)
        return features, coast

    def why_nothing(self, paths: Sequence[Path], *, narrowed: bool) -> str:
        names = ", ".join(map(str, paths))
        if self._incomplete:
            return " ".join(self._lacks())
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
        messages = list(self._lacks())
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

    def _lacks(self) -> Iterator[str]:
        for path, names in self._incomplete.items():
            more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
            yield (
                f"These features are incomplete in {path}, so they are left out: "
                f"{', '.join(names[:_NAMED])}{more}. Get them with all their nodes and members, "
                'as "osmium extract --strategy smart" or Overpass\'s "out geom;" does.'
            )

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
