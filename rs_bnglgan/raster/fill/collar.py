"""Finds a collar: the black, or zeros, that clipping or warping left around a raster's data.

A collar is solid, and joined to a long stretch of the raster's edge. Lettering, lines and shadows
are not. It is found once, in tiles that depend on the raster alone, so no read changes it.
"""

import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ...geo.box import Box
from ..interface import Mask
from .border import (
    FAINT,
    PURE,
    SOLID,
    Beside,
    Border,
    Levels,
    ReadLevels,
    edge_probes,
    is_framed,
    sides_of,
)
from .morphology import dilated, flooded, opened, run_starts, summed

TILE = 512

Scan = Callable[[], Iterable[Box]]
"""Gives the raster's chips of ``TILE`` pixels a side, in the order that reads fastest."""

_MOST_FRINGE = 72
_NECK, _HOLE = 4, 128
_FEW_LEVELS, _LEAST_DATA = 8, 0.2
_FRINGE = 18  # A JPEG block, and the colour that spreads from it.
_MARGIN, _MOST_ROUNDS = 48, 12
_LEAST_CELL, _MOST_CELLS = 4, 4_000_000
_STROKE, _MOST_STROKES = 12, 0.1
_LEAST_INK, _LEAST_RIM, _LEAST_STEP, _MOST_PIECES = 0.02, 14, 32, 1.5


@dataclass(frozen=True)
class Collar:
    """``tiles`` has the compressed bits of each tile that it reaches, so memory stays small."""

    whole: Box
    tiles: Mapping[Box, bytes]

    def mask(self, box: Box) -> Mask:
        """True in the collar."""
        mask = np.zeros(box.shape, bool)
        for tile in box.snapped(TILE).clipped(self.whole).chips(TILE, TILE):
            if packed := self.tiles.get(tile):
                bits = np.frombuffer(zlib.decompress(packed), np.uint8)
                plane = np.unpackbits(bits, count=tile.area).view(bool).reshape(tile.shape)
                shared = box.clipped(tile)
                mask[shared.inside(box)] = plane[shared.inside(tile)]
        return mask


def find_collar(
    whole: Box,
    read: ReadLevels,
    scan: Scan,
    *,
    doubtful: bool = False,
    beside: Beside | None = None,
) -> Collar | None:
    """If ``doubtful``, zero may well be a value, as it is among the heights of buildings. Then the
    data must lie in one plain piece, with a step down to the collar. A few flat colours, such as
    labels on black, must be in one piece too, and a large one.
    """
    border = Border(whole, beside)
    for box in sides_of(whole) if beside else edge_probes(whole):
        border.put(box, read(box))
    if not border.is_collared() or is_framed(whole, read):
        return None
    cell = _LEAST_CELL
    while whole.area > _MOST_CELLS * cell**2:
        cell *= 2
    black, seen = np.zeros(_in_cells(whole, cell).shape, bool), np.zeros(256, bool)
    for tile in scan():
        border.put(tile, levels := read(tile))
        black[_in_cells(tile, cell).inside(whole)] = _whole_cells(levels <= PURE, cell)
        seen[levels] = True
    if black.all():  # A tile from the collar of a larger raster.
        filled = {tile: _packed(np.ones(tile.shape, bool)) for tile in whole.chips(TILE, TILE)}
        return Collar(whole, filled) if seen[0] and not doubtful else None
    border.is_collared()
    cells = _joined(black, border, cell)
    if not border.has_a_black_side and _is_ink(black, cells):
        return None
    flat = seen.sum() <= _FEW_LEVELS and not beside
    if (doubtful or flat) and not _is_one_piece(~cells):
        return None
    if flat and cells.mean() > 1 - _LEAST_DATA and not _spans_the_raster(~cells):
        return None
    tracer = _Tracer(whole, read, border, cells, cell)
    for tile in scan():
        tracer.trace(tile)
    return tracer.collar(_LEAST_STEP if doubtful else 0)


class _Tracer:
    """Follows the collar to the pixel, both as a clean one and as one that was compressed.

    Which it is shows only at the end, by the pixels that lie along it.
    """

    def __init__(self, whole: Box, read: ReadLevels, border: Border, cells: Mask, cell: int):
        self._whole, self._read, self._border = whole, read, border
        self._cells, self._cell = cells, cell
        self._tiles: tuple[dict[Box, bytes], ...] = ({}, {})
        self._rims = np.zeros((2, 256), np.int64)
        self._area, self._strokes = 0, np.zeros(2, np.int64)

    def trace(self, tile: Box) -> None:
        cell, whole = self._cell, self._whole
        around = tile.grown(_MARGIN + 2 * cell).snapped(cell).clipped(whole)
        cells, edge = self._cells[_in_cells(around, cell).inside(whole)], self._border.seeds(around)
        if cells.all():
            for tiles in self._tiles:
                tiles[tile] = _packed(np.ones(tile.shape, bool))
            self._area += tile.area
        elif cells.any() or edge.any():
            levels, (height, width) = self._read(around), around.shape
            seeds = cells.repeat(cell, 0).repeat(cell, 1)[:height, :width] | edge
            clean = _solid(levels <= PURE, seeds)
            both = clean, _with_fringe(clean, edge, levels)
            inner = tile.inside(around)
            for way, mask in enumerate(both):
                beside = (dilated(mask, 1) & ~mask)[inner]
                self._rims[way] += np.bincount(levels[inner][beside], minlength=256)
                strokes = ~mask & ~opened(~mask, _STROKE, beyond=True)
                self._strokes[way] += np.count_nonzero(strokes[inner])
                self._tiles[way][tile] = _packed(mask[inner])
            self._area += int(np.count_nonzero(both[1][inner]))

    def collar(self, least_step: int) -> Collar | None:
        """Black is no collar if it fades into the picture, as deep water does, or is drawn on."""
        ragged = int(self._rims[0, : FAINT + 1].sum() > self._rims[0].sum() / 4)
        least, rim = max(least_step, _LEAST_RIM * ragged), self._rims[0 if least_step else ragged]
        fades = rim[:least].sum() > rim.sum() / 2
        drawn_on = self._strokes[ragged] > _MOST_STROKES * self._area
        return None if fades or drawn_on else Collar(self._whole, self._tiles[ragged])


def _solid(black: Mask, seeds: Mask) -> Mask:
    """The solid black at the seeds, and its tapering tips. Strokes that touch it are left."""
    solid = flooded(seeds, opened(black, SOLID, beyond=True))
    rest = black & ~solid
    if not (touching := rest & dilated(solid, 1)).any():
        return solid
    necks = touching & opened(black, _NECK)
    beyond_specks, beyond_tips = (rest & ~dilated(solid, far) for far in (2, _MARGIN - SOLID))
    specks = flooded(touching, rest) & ~flooded(beyond_specks, rest)
    return solid | specks | flooded(necks, rest) & ~flooded(beyond_tips, rest)


def _with_fringe(clean: Mask, edge: Mask, levels: Levels) -> Mask:
    """With the black beside the picture, which compression has rippled."""
    lit = levels > 2 * FAINT
    picture = summed(levels * lit, _FRINGE) // summed(lit, _FRINGE).clip(1)
    # Ripples grow with the picture's level, and in a dark picture shadows look like them.
    rippled, mask = levels <= (picture**2 // 400).clip(FAINT, _MOST_FRINGE), clean
    for _ in range(_MOST_ROUNDS):  # Those after the first follow a narrow inlet.
        near = dilated(mask & (levels <= PURE) | edge, _FRINGE)
        dark = mask | near & rippled
        dark |= near & ~opened(~dark, 2, beyond=True)  # A lone bright ripple.
        more = flooded(mask | edge, opened(dark, _NECK, beyond=True)) & ~mask
        mask = mask | more
        if not (more & (levels <= PURE)).any():
            break
    return mask | dark & dilated(mask, 1)


def _joined(black: Mask, border: Border, cell: int) -> Mask:
    """The cells that are joined to the edge, and those of any wide hole in the data."""
    holes = opened(black, max(2, _HOLE // cell))
    return flooded(border.seed_cells(black.shape, cell) | holes, black)


def _is_ink(black: Mask, collar: Mask) -> bool:
    """Whether black is one of the picture's own fills, as in a figure-ground plan."""
    within = np.mean(black & ~collar)
    return bool(within > _LEAST_INK and (within > collar.mean() or not _is_one_piece(~collar)))


def _is_one_piece(data: Mask) -> bool:
    return bool(data.any()) and all(
        run_starts(each).sum() <= _MOST_PIECES * each.any(axis=1).sum() for each in (data, data.T)
    )


def _spans_the_raster(data: Mask) -> bool:
    return bool(data.any(axis=0).all() or data.any(axis=1).all())


def _in_cells(box: Box, cell: int) -> Box:
    return Box(*(edge // cell for edge in box.snapped(cell)))


def _whole_cells(mask: Mask, cell: int) -> Mask:
    mask = np.pad(mask, [(0, -side % cell) for side in mask.shape], "edge")
    rows = mask.reshape(-1, cell, mask.shape[1]).all(axis=1)
    return np.asarray(rows.T.reshape(-1, cell, len(rows)).all(axis=1).T)


def _packed(mask: Mask) -> bytes:
    return zlib.compress(np.packbits(mask).tobytes(), 1)
