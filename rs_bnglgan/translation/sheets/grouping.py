"""Sorts the scenes of a folder into maps: sheets that adjoin on one grid, and are of one date."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...geo.grid import Grid
from ...raster.mosaic import MOST_DRIFT, same_crs

Pair = tuple[int, int]

_MOST_SHIFT = 0.1
"""Pixels by which two sheets of one grid may be out of line. World files round their numbers."""

_SAME_GROUND = 0.9
"""Scenes that share this much of the smaller are versions of one another, and not neighbours."""

_WORD = re.compile(r"\d+|[^\W\d_]+")


class _Label(NamedTuple):
    """What a scene's name says of the series that it is in."""

    folder: PurePath
    words: frozenset[object]

    @classmethod
    def of(cls, name: str) -> "_Label":
        words = _WORD.findall(name.casefold())
        return cls(PurePath(name).parent, frozenset([*words, *enumerate(words)]))

    def distance(self, other: "_Label") -> tuple[bool, int]:
        return self.folder != other.folder, len(self.words ^ other.words)


def group_sheets(names: Sequence[str], grids: Sequence[Grid]) -> list[list[int]]:
    """The scenes of each map that has several. Every grid must have a transform.

    No map holds two versions of one footprint. Where a neighbour has several, as in a series of
    dates, the one with the likest name is taken, or none if the names do not tell.
    """
    labels = list(map(_Label.of, names))
    maps = []
    for members in _by_pixel_size(grids):
        footprints = defaultdict(list)
        for number, edges in zip(members, _edges([grids[each] for each in members]), strict=True):
            footprints[tuple(edges.round(2))].append(number)
        adjoining, coinciding = _contacts(np.array(list(footprints)))
        maps += _joined(list(footprints.values()), adjoining, coinciding, labels)
    return sorted(maps)


def _by_pixel_size(grids: Sequence[Grid]) -> Iterator[list[int]]:
    """Sets of grids that have one CRS, pixel size and rotation."""
    sets: dict[tuple[float, ...], list[list[int]]] = defaultdict(list)
    for number, grid in enumerate(grids):
        assert grid.transform is not None
        a, b, _, d, e, _ = grid.transform[:6]
        size = float(f"{max(map(abs, (a, b, d, e))):.4g}")
        alike = sets[size, *(round(each / size, 3) for each in (a, b, d, e))]
        if fitting := next((each for each in alike if _fits(grid, grids[each[0]])), None):
            fitting.append(number)
        else:
            alike.append([number])
    return (each for alike in sets.values() for each in alike if each[1:])


def _fits(grid: Grid, first: Grid) -> bool:
    assert grid.transform is not None and first.transform is not None
    a, b, _, d, e, _ = (~first.transform @ grid.transform)[:6]
    drift = max(abs(a - 1), abs(d)) * grid.width + max(abs(b), abs(e - 1)) * grid.height
    return bool(drift <= MOST_DRIFT) and same_crs(grid, first)


def _edges(grids: Sequence[Grid]) -> NDArray[np.float64]:
    """Left, top, right and bottom of each, in the pixels of the first."""
    corners = np.array([grid.transform @ (0, 0) for grid in grids if grid.transform])
    starts = grids[0].to_pixels(corners)
    return np.hstack([starts, starts + np.array([(grid.width, grid.height) for grid in grids])])


def _contacts(edges: NDArray[np.float64]) -> tuple[list[Pair], list[Pair]]:
    """The pairs of footprints that touch with their pixels in line, and those that coincide."""
    import shapely  # Only a run over several georeferenced scenes needs it.

    boxes = shapely.box(*(edges + _MOST_SHIFT * np.array([-1, -1, 1, 1])).T)
    pairs = shapely.STRtree(boxes).query(boxes).T
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    one, other = edges[pairs[:, 0]], edges[pairs[:, 1]]
    shared = np.minimum(one[:, 2:], other[:, 2:]) - np.maximum(one[:, :2], other[:, :2])
    areas = (edges[:, 2:] - edges[:, :2]).prod(axis=1)
    coincide = shared.clip(0).prod(axis=1) >= _SAME_GROUND * areas[pairs].min(axis=1)
    shifts = one[:, :2] - other[:, :2]
    in_line = (abs(shifts - shifts.round()) <= _MOST_SHIFT).all(axis=1)
    return pairs[in_line & ~coincide].tolist(), pairs[coincide].tolist()


def _joined(
    versions: Sequence[Sequence[int]],
    adjoining: Sequence[Pair],
    coinciding: Sequence[Pair],
    labels: Sequence[_Label],
) -> list[list[int]]:
    """Kruskal's algorithm, the likest names first. ``versions`` are the scenes of a footprint."""
    barred = [{footprint} for footprint in range(len(versions))]
    for one, other in coinciding:
        barred[one].add(other)
        barred[other].add(one)
    maps = {
        scene: _Map([scene], {footprint}, set(barred[footprint]))
        for footprint, scenes in enumerate(versions)
        for scene in scenes
    }
    links = [
        link
        for one, other in adjoining
        for link in _matches(versions[one], versions[other], labels)
    ]
    for link in sorted(links, key=lambda pair: (labels[pair[0]].distance(labels[pair[1]]), pair)):
        small, large = sorted((maps[scene] for scene in link), key=lambda each: len(each.scenes))
        if small is not large and small.footprints.isdisjoint(large.barred):
            large.scenes.extend(small.scenes)
            large.footprints.update(small.footprints)
            large.barred.update(small.barred)
            maps.update(dict.fromkeys(small.scenes, large))
    distinct = {id(each): each.scenes for each in maps.values()}
    return [sorted(scenes) for scenes in distinct.values() if scenes[1:]]


class _Map(NamedTuple):
    """``barred`` are the footprints that it covers already."""

    scenes: list[int]
    footprints: set[int]
    barred: set[int]


def _matches(ones: Sequence[int], others: Sequence[int], labels: Sequence[_Label]) -> list[Pair]:
    """The pairs in which each is the other's likest, with no tie."""

    def likest(scene: int, candidates: Sequence[int]) -> int | None:
        distances = [labels[scene].distance(labels[each]) for each in candidates]
        least = min(distances)
        return candidates[distances.index(least)] if distances.count(least) == 1 else None

    chosen = ((one, likest(one, others)) for one in ones)
    return [(one, to) for one, to in chosen if to is not None and likest(to, ones) == one]
