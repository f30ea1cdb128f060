"""Fills outlines in one sweep: as colours with anti-aliasing, or as the numbers of objects.

Each row of pixels is cut by a few scan lines. Only the places where the topmost layer changes
along a scan line are worked out, and one running sum turns them into pixels. So the cost follows
the length of the edges, and no colour bleeds between shapes that touch.

Corners are rounded once, and all that follows is in whole numbers or their differences. A pixel
therefore never depends on the box in which it is drawn.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..geo.box import Box
from .outlines import Edges

Integers = NDArray[np.int64]

# Steps across a pixel, and scan lines down it. A byte times both fits 16 bits, so the four
# channels of a colour are summed as one 64-bit number.
_STEPS, _LINES = 64, 4
_PITCH = _STEPS // _LINES
_LAYER_BITS = 24
_LAYERS_AT_ONCE = 52  # One bit each, in a number that a float holds exactly.


def fill(layers: Sequence[Edges], colours: NDArray[np.uint8], box: Box) -> NDArray[np.uint8]:
    """Paint ``layers``, in pixels and lowest first. Returns 4 channels, rows and columns.

    ``colours`` has four channels for the background, and then four for each layer.
    """
    height, width = box.shape
    span = (width + 2) * _STEPS
    assert height * _LINES * span < 2**31, "The box must be under 8 Mpx."
    packed = colours.astype(np.uint16).view(np.uint64).ravel()
    sums = np.zeros(height * (width + 2), np.uint64)
    if layers:
        places, tops = _topmost(*_borders(*_crossings(layers, box, span)), len(layers))
        changes = np.diff(packed[tops], prepend=packed[:1])
        real = changes != 0
        changes, (line, x) = changes[real], np.divmod(places[real], span)
        pixel = line // _LINES * (width + 2) + x // _STEPS
        missed = (x % _STEPS).astype(np.uint64)
        np.add.at(sums, pixel, changes * (_STEPS - missed))
        np.add.at(sums, pixel + 1, changes * missed)
    half = np.full(4, _STEPS * _LINES // 2, np.uint16).view(np.uint64)
    sums[:1] += packed[:1] * (_STEPS * _LINES) + half
    shades = np.cumsum(sums, out=sums).view(np.uint16).reshape(height, width + 2, 4)
    return (shades[:, :width].transpose(2, 0, 1) >> 8).astype(np.uint8, order="C")


def topmost(edges: Edges, ranks: NDArray[np.intp], box: Box) -> NDArray[np.intp]:
    """The highest rank among the outlines around each pixel's centre, or 0. Edges have a rank."""
    height, width = box.shape
    seen, counts, line, x, downwards = _cuts(edges, box, _STEPS)
    places = line * width + (x + _STEPS // 2 - 1) // _STEPS
    keys = np.sort((ranks[seen].repeat(counts) * (box.area + 1) + places) << 1 | downwards)
    inside = np.cumsum((keys & 1) * 2 - 1) != 0
    owners, places = np.divmod(keys[np.diff(inside, prepend=False)] >> 1, box.area + 1)
    # Between two neighbouring borders nothing changes, so each such run is painted as one cell.
    borders, runs = np.unique(np.append(places, [0, box.area]), return_inverse=True)
    firsts, lengths = runs[:-2:2], runs[1:-2:2] - runs[:-2:2]
    tops = np.zeros(len(borders) - 1, np.intp)
    np.maximum.at(tops, _ranges(firsts, lengths), owners[::2].repeat(lengths))
    return tops.repeat(np.diff(borders)).reshape(height, width)


def _ranges(firsts: Integers, counts: Integers) -> Integers:
    return np.arange(counts.sum()) + (firsts + counts - np.cumsum(counts)).repeat(counts)


def _cuts(
    edges: Edges, box: Box, pitch: int
) -> tuple[Integers, Integers, Integers, Integers, NDArray[np.bool_]]:
    """The edges that cross scan lines, and how often. Then each crossing's line, x and sense."""
    height, width = box.shape
    corner = np.array([box.left, box.top]) * _STEPS
    (x0, y0), (x1, y1) = (
        (np.rint(points.view(float).reshape(-1, 2) * _STEPS) - corner).T for points in edges
    )
    first, stop = (
        np.ceil(y / pitch - 0.5).clip(0, height * _STEPS // pitch).astype(np.int64)
        for y in (np.minimum(y0, y1), np.maximum(y0, y1))
    )
    seen = np.flatnonzero(stop > first)
    x0, y0, x1, y1, first, counts = (each[seen] for each in (x0, y0, x1, y1, first, stop - first))

    line = _ranges(first, counts)
    x = line * pitch + (pitch / 2 - y0).repeat(counts)
    x *= (x1 - x0).repeat(counts)
    x /= (y1 - y0).repeat(counts)
    x += 0.5
    x = np.floor(x, out=x) + x0.repeat(counts)
    return seen, counts, line, x.clip(0, width * _STEPS).astype(np.int64), (y1 > y0).repeat(counts)


def _crossings(layers: Sequence[Edges], box: Box, span: int) -> tuple[NDArray[np.uint32], Integers]:
    """Where edges cross scan lines, with the direction in the last bit, layer by sorted layer."""
    joined = Edges(*map(np.concatenate, zip(*layers, strict=True)))
    seen, counts, line, x, downwards = _cuts(joined, box, _PITCH)
    layer = np.repeat(np.arange(len(layers)), [len(edges.starts) for edges in layers])[seen]
    keys = (line * span + x).astype(np.uint32) << 1
    keys |= downwards
    sizes = np.bincount(layer, counts, len(layers)).astype(np.int64)
    for part in np.split(keys, np.cumsum(sizes)):
        part.sort()
    return keys, np.arange(len(layers)).repeat(sizes)


def _borders(crossings: NDArray[np.uint32], layers: Integers) -> tuple[Integers, Integers]:
    """The places where a scan line enters or leaves a layer, in order, and those layers."""
    inside = np.cumsum((crossings & 1).astype(np.int8) * 2 - 1, dtype=np.int32) != 0
    borders = np.flatnonzero(np.diff(inside, prepend=False))
    keys = (crossings[borders] >> 1).astype(np.int64) << _LAYER_BITS | layers[borders]
    keys.sort(kind="stable")  # It only has to merge the layers.
    return keys >> _LAYER_BITS, keys & (1 << _LAYER_BITS) - 1


def _topmost(places: Integers, layers: Integers, count: int) -> tuple[Integers, Integers]:
    """The layer that shows after each place, counted from 1. The background is 0."""
    tops = np.zeros(len(places), np.int64)
    for lowest in range(0, count, _LAYERS_AT_ONCE):
        bits = np.zeros(count, np.int64)
        group = bits[lowest : lowest + _LAYERS_AT_ONCE]
        group[:] = 1 << np.arange(len(group))
        _, highest = np.frexp(np.bitwise_xor.accumulate(bits[layers]))
        np.add(highest, lowest, out=tops, where=highest > 0)
    return places, tops
