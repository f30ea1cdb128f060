"""Finds the buildings, fields and pitches in the pixels of a map that has been read.

An object grows from its core: the connected pixels of one kind that lie within its outline. A core
of at most ``BOUND`` pixels a side is seen whole from any box that it touches, and its first pixel
is its key. Any box also sees that a larger one is larger, and those of a kind share a key.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..cartography.kinds import KINDS, NO_COLOUR, NUMBERS, KindPatch, building_kinds
from ..geo.box import Box

Indices = NDArray[np.intp]
Labels = NDArray[np.unsignedinteger]

BOUND = 160
_OWN_STEPS, _STEPS = 3, 6
"""Outlines and specks go to an object that is this near, or else to anything this near."""

MARGIN = BOUND + _STEPS
"""The pixels that are needed beyond each side of a box."""

_BY_CODE = ("ground", *(kind.name for kind in sorted(KINDS, key=lambda kind: kind.varied)))
CODES = {name: code for code, name in enumerate(_BY_CODE)}
"""A byte for each kind. 0 is an outline, and the codes from ``OUTLINED`` up form objects."""

OUTLINED = 1 + sum(not kind.varied for kind in KINDS)
_KINDS = np.array([NUMBERS[name] for name in _BY_CODE], np.uint8)

_LEAST_CORE = 5
"""In square metres."""

_INSET = 0.9
"""How many pixels a core lies within its object's edge."""


class Runs(NamedTuple):
    """Stretches of a row that have one code, as places in the flattened window."""

    starts: Indices
    ends: Indices
    codes: NDArray[np.uint8]

    @classmethod
    def of_cores(cls, window: NDArray[np.uint8]) -> Self:
        flat = (window * (window >= OUTLINED).view(np.uint8)).ravel()
        changes = np.empty(flat.size + 1, bool)
        np.not_equal(flat[1:], flat[:-1], out=changes[1:-1])
        changes[:: window.shape[1]] = True
        places = np.flatnonzero(changes)
        codes = flat.take(places[:-1])
        cores = np.flatnonzero(codes > 0)
        return cls(places.take(cores), places.take(cores + 1), codes.take(cores))

    def touching(self, width: int) -> tuple[Indices, Indices]:
        """Each pair of runs of one code that share a column in adjacent rows: upper and lower."""
        first = self.ends.searchsorted(self.starts - width, "right")
        counts = self.starts.searchsorted(self.ends - width) - first
        lower = np.arange(len(first)).repeat(counts)
        upper = np.arange(len(lower)) + (first + counts - counts.cumsum()).take(lower)
        alike = self.codes.take(upper) == self.codes.take(lower)
        return upper[alike], lower[alike]


def find_objects(window: NDArray[np.uint8], box: Box, pixel_metres: float) -> KindPatch:
    """The kind raster of ``box``, from the codes of the box and ``MARGIN`` around it."""
    width = window.shape[1]
    runs = Runs.of_cores(window)
    upper, lower = runs.touching(width)
    owners, firsts = components(len(runs.starts), upper, lower)
    rows = runs.starts // width
    lefts, lengths = runs.starts - rows * width, runs.ends - runs.starts

    # Places count from the core's first pixel, so that no sum depends on the box.
    down, across = rows - rows[firsts].take(owners), lefts - lefts[firsts].take(owners)
    bottom, left, right = np.zeros((3, len(firsts)), np.intp)
    np.maximum.at(bottom, owners, down + 1)
    np.minimum.at(left, owners, across)
    np.maximum.at(right, owners, across + lengths)
    large = np.maximum(bottom, right - left) > BOUND
    areas, directions = _moments(owners, down, across, lengths)
    shared = np.minimum(runs.ends.take(upper) + width, runs.ends.take(lower))
    shared -= np.maximum(runs.starts.take(upper) + width, runs.starts.take(lower))
    steps = np.bincount(owners) + areas - np.bincount(owners.take(lower), shared, len(firsts))
    outlines = (
        np.pi / 2 * steps
    )  # Over all angles, a staircase is 4 / pi times as long as its line.

    codes = runs.codes[firsts]
    own = np.flatnonzero(~large & (areas * pixel_metres**2 >= _LEAST_CORE))
    labels = np.where(large, codes, 0).astype(np.min_scalar_type(len(_KINDS) + len(own) + 255))
    labels[own] = len(_KINDS) + np.arange(len(own))
    sized = building_kinds(
        (areas + _INSET * outlines + 4 * _INSET**2) * pixel_metres**2,
        (outlines + 8 * _INSET) * pixel_metres,
    )
    kinds = np.where(codes == CODES["building"], sized, _KINDS[codes])
    keys = (rows[firsts] + box.top - MARGIN << 32) + lefts[firsts] + box.left - MARGIN
    painted = _painted(window, rows, lefts, lengths, labels.take(owners) - runs.codes)
    return KindPatch(
        _grown(painted)[_STEPS:-_STEPS, _STEPS:-_STEPS].astype(np.intp),
        np.concatenate([_KINDS, kinds[own]]),
        np.concatenate([np.arange(len(_KINDS)) + (1 << 62), keys[own]]).astype(np.uint64),
        np.concatenate([np.zeros(len(_KINDS)), directions[own]]),
        np.full(len(_KINDS) + len(own), NO_COLOUR, np.int32),
    )


def components(count: int, earlier: Indices, later: Indices) -> tuple[Indices, Indices]:
    """The component of each of ``count`` nodes that are linked in pairs, and each one's first node.

    Components are numbered in the order of their first nodes.
    """
    nodes = np.arange(count)
    if not len(earlier):
        return nodes, nodes
    parents = nodes.copy()
    parents[later] = earlier
    roots = np.flatnonzero(parents == nodes)
    while not np.array_equal(parents, grandparents := parents.take(parents)):
        parents = grandparents.take(grandparents)
    nodes[roots] = np.arange(len(roots))
    trees = nodes.take(parents)
    one, other = trees.take(earlier), trees.take(later)
    apart = np.flatnonzero(one != other)
    one, other = one[apart], other[apart]
    owners, firsts = components(len(roots), np.minimum(one, other), np.maximum(one, other))
    return owners.take(trees), roots[firsts]


def _moments(
    owners: Indices, rows: Indices, lefts: Indices, lengths: Indices
) -> tuple[NDArray[np.float64], NDArray[np.complex128]]:
    """Each core's area and long axis. For a rectangle, the axis is that of its polygon."""
    weights, y = lengths.astype(float), rows.astype(float)
    x = lefts + weights / 2
    wx, wy = weights * x, weights * y
    terms = (
        weights,
        wx,
        wy,
        wx * x + weights * weights * weights / 12,
        wy * y + weights / 12,
        wx * y,
    )
    areas, sx, sy, sxx, syy, sxy = (np.bincount(owners, term).astype(float) for term in terms)
    xx, yy, xy = sxx - sx * sx / areas, syy - sy * sy / areas, sxy - sx * sy / areas
    axes = (xx - yy + 2j * xy) / (xx + yy)
    return areas, axes / np.maximum(abs(axes), 0.5)


def _painted(
    window: NDArray[np.uint8], rows: Indices, lefts: Indices, lengths: Indices, changes: Labels
) -> Labels:
    """What lies ``BOUND`` within the window, with its change added along each run."""
    codes = window[BOUND:-BOUND, BOUND:-BOUND]
    height, width = codes.shape
    within = slice(*rows.searchsorted([BOUND, BOUND + height]))
    origins, lefts = (rows[within] - BOUND) * width, lefts[within] - BOUND
    places = np.empty(2 * len(origins) + 2, np.intp)
    places[0], places[-1] = 0, codes.size
    places[1:-1:2] = origins + lefts.clip(0, width)
    places[2:-1:2] = origins + (lefts + lengths[within]).clip(0, width)
    values = np.zeros(len(places) - 1, changes.dtype)
    values[1::2] = changes[within]
    labels = values.repeat(np.diff(places)).reshape(codes.shape)
    labels += codes
    return labels


def _grown(labels: Labels) -> Labels:
    """Gives each 0 the highest label beside it, again and again. Each step spoils a pixel of rim.

    Labels have the same order in every box, and those of objects are the highest.
    """
    flat, width = labels.ravel(), labels.shape[1]
    across = np.maximum(flat[:-2], flat[2:])
    np.maximum(across, flat[1:-1], out=across)
    highest = np.maximum(across[: -2 * width], across[2 * width :])
    np.maximum(highest, across[width:-width], out=highest)
    inner = flat[width + 1 : -width - 1]
    highest *= (inner == 0) & (highest >= OUTLINED)
    inner += highest

    places = np.flatnonzero(inner == 0) + width + 1
    around = np.add.outer([-width, 0, width], [-1, 0, 1]).reshape(-1, 1)
    for step in range(1, _STEPS):
        highest = flat.take(places + around).max(axis=0)
        if step < _OWN_STEPS:
            highest *= highest >= OUTLINED
        flat[places] = highest
        places = places[highest == 0]
    return labels
