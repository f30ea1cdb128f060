"""Mends the collars that a map's sheets found by themselves, where only the map can tell."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from ...geo.box import Box
from ..interface import Mask
from .border import Beside, Levels, is_framed, sides_of
from .collar import Collar
from .morphology import dilated

_Placed = Sequence[tuple[Box, Collar]]


def mended_collars(
    whole: Box,
    boxes: Sequence[Box],
    collars: Sequence[Collar | None],
    search: Callable[[int, Beside], Collar | None],
) -> Mapping[int, Collar | None]:
    """The collars that change, by the sheet's number. ``search`` seeks that of a sheet again.

    A collar's tip, which is too small to tell by itself, is found by the collar across the edge.
    A piece of the whole map's frame is no collar.
    """
    placed = [(box, each) for box, each in zip(boxes, collars, strict=True) if each]
    if not placed:
        return {}
    if is_framed(whole, partial(_levels, placed)):
        return {
            n: None for n, box in enumerate(boxes) if box.grown(1).clipped(whole) != box.grown(1)
        }
    tops, lefts, bottoms, rights = np.array([box for box, _ in placed]).T
    mended: dict[int, Collar | None] = {}
    for number, (box, own) in enumerate(zip(boxes, collars, strict=True)):
        down = np.minimum(bottoms, box.bottom) - np.maximum(tops, box.top)
        across = np.minimum(rights, box.right) - np.maximum(lefts, box.left)
        if abutting := [placed[each] for each in np.flatnonzero(np.minimum(down, across) == 0)]:
            beside = partial(_beside, abutting, box, own)
            touched = any(beside(side).any() for side in sides_of(Box(0, 0, *box.shape)))
            if touched and (found := search(number, beside)):
                mended[number] = found
    return mended


def _beside(others: _Placed, sheet: Box, own: Collar | None, side: Box) -> Mask:
    """The pixels of ``side`` that touch the collars of ``others``, and are not in its ``own``."""
    touching = dilated(_mask(others, side.moved(sheet.top, sheet.left).grown(1)), 1)[1:-1, 1:-1]
    return touching & ~own.mask(side) if own else touching


def _mask(placed: _Placed, box: Box) -> Mask:
    mask = np.zeros(box.shape, bool)
    for place, collar in placed:
        if min((shared := box.clipped(place)).shape) > 0:
            mask[shared.inside(box)] |= collar.mask(shared.moved(-place.top, -place.left))
    return mask


def _levels(placed: _Placed, box: Box) -> Levels:
    return np.where(_mask(placed, box), np.uint8(0), np.uint8(255))
