"""From vector files to features."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..progress import Progress, silent
from .choosing import Chooser
from .drawn import OPENSTREETMAP
from .extent import extent_of, with_sea
from .features import Features
from .mapping import Mapping
from .shapes import projected
from .sources import Selection, declared_box, layers_in, read_table

_EVERYTHING = Selection()
_COMPANIONS = {".shp": (".dbf", ".prj", ".cpg"), ".tab": (".dat", ".map"), ".mif": (".mid",)}


def read_features(
    sources: Sequence[str | PathLike[str]],
    mapping: Mapping | None = None,
    selection: Selection = _EVERYTHING,
    progress: Progress = silent,
) -> Features:
    """All that there is to draw in some files, in the CRS of the first. There is always some."""
    paths = list(dict.fromkeys(map(Path, sources)))
    chooser = Chooser(mapping, selection.purpose)
    layers = layers_in(paths, selection.layers)
    boxes = {path: declared_box(path, selection) for path in paths}
    groups, coasts = [], []
    for number, origin in enumerate(layers):
        path = origin.path
        progress(number / len(layers), f"Reading {path.name}")
        table = read_table(origin, selection, chooser.keys)
        features, coast = chooser.features(table)
        if len(features) + len(coast):
            groups.append((path, features))
            coasts.append(projected(coast, table.crs, groups[0][1].crs))
        del table  # Or it would stay in memory while the next is read.
    if not groups:
        raise InputError(chooser.why_nothing(paths, narrowed=bool(selection.near)))
    chooser.warn(paths, narrowed=bool(selection.near or selection.layers))

    features = Features.joined([group for _, group in groups])
    coast = np.concatenate(coasts)
    features = replace(features, extent=extent_of(groups, coast, boxes, chooser.tagged))
    if len(coast):
        features = with_sea(features, coast, selection.window(features.crs))
    files = [*paths, *(part for path in paths for part in _companions(path))]
    files += [mapping.path] if mapping and mapping.path else []
    if used := chooser.mapping:
        features = replace(features, style=used.style, mapping=used.text)
    credit = OPENSTREETMAP if chooser.tagged else None
    return replace(features, credit=credit, files=frozenset(path.resolve() for path in files))


def _companions(path: Path) -> list[Path]:
    """The other files that hold its shapes, fields or CRS."""
    endings = _COMPANIONS.get(path.suffix.lower(), ())
    named = (path.with_suffix(each) for ending in endings for each in (ending, ending.upper()))
    return list(filter(Path.is_file, named))
