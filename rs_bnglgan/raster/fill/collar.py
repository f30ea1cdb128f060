"""Finds a collar: the black, or zeros, that clipping or warping left around a raster's data.

A collar is solid, and joined to a long stretch of the raster's edge. Lettering, lines and shadows
are not. It is found once, in tiles that depend on the raster alone, so no read changes it.

All of this works on *levels*: bytes that say how far each pixel is from the fill.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...geo.box import Box
from ..interface import Mask
from .morphology import dilated, flooded, opened, run_starts, summed

TILE = 512

Levels = NDArray[np.uint8]
ReadLevels = Callable[[Box], Levels]
Scan = Callable[[], Iterable[Box]]
"""Gives the raster's chips of ``TILE`` pixels a side, in the order that reads fastest."""

_PURE = 1  # JPEG may round black up by a level.
_FAINT, _DIM, _MOST_FRINGE = 8, 48, 72
_PROBES_A_SIDE, _PROBE_LENGTH = 16, 256
_SHORT_RUN, _LONG_RUN = 24, 128
_SOLID, _NECK, _HOLE = 6, 4, 128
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


def edge_probes(whole: Box) -> list[Box]:
    """All that is read of a raster with no collar, from top to bottom."""
    probes = []
    for side in _sides(whole):
        if (length := side.area) <= _PROBES_A_SIDE * _PROBE_LENGTH:
            probes.append(side)
            continue
        for start in np.linspace(0, length - _PROBE_LENGTH, _PROBES_A_SIDE).astype(int).tolist():
            down, across = (0, start) if side.shape[0] == 1 else (start, 0)
            square = Box(0, 0, _PROBE_LENGTH, _PROBE_LENGTH).moved(
                side.top + down, side.left + across
            )
            probes.append(square.clipped(side))
    return sorted(probes)


def find_collar(
    whole: Box, read: ReadLevels, scan: Scan, *, doubtful: bool = False
) -> Collar | None:
    """If ``doubtful``, zero may well be a value, as it is among the heights of buildings. Then the
    data must lie in one plain piece, with a step down to the collar. Black and white line art must
    be in one piece too.
    """
    border = _Border(whole)
    for box in edge_probes(whole):
        border.put(box, read(box))
    if not border.is_collared():
        return None
    cell = _LEAST_CELL
    while whole.area > _MOST_CELLS * cell**2:
        cell *= 2
    black, two_tone = np.zeros(_in_cells(whole, cell).shape, bool), True
    has_zero = False
    for tile in scan():
        border.put(tile, levels := read(tile))
        black[_in_cells(tile, cell).inside(whole)] = _whole_cells(levels <= _PURE, cell)
        two_tone = two_tone and bool(((levels == 0) | (levels == 255)).all())
        has_zero = has_zero or not levels.all()
    if black.all() and not has_zero:
        return None
    border.is_collared()
    cells = _joined(black, border, cell)
    if not border.has_a_black_side and _is_ink(black, cells):
        return None
    if (doubtful or two_tone) and not _is_one_piece(~cells):
        return None
    tracer = _Tracer(whole, read, border, cells, cell)
    for tile in scan():
        tracer.trace(tile)
    return tracer.collar(_LEAST_STEP if doubtful else 0)


class _Run(NamedTuple):
    side: int
    start: int
    stop: int


class _Border:
    """The levels along the top, bottom, left and right edges, and which of them begin a collar."""

    def __init__(self, whole: Box) -> None:
        self._sides = _sides(whole)
        self._levels = [np.full(side.area, 255, np.uint8) for side in self._sides]
        self._seeds = [np.zeros(side.area, bool) for side in self._sides]

    @property
    def has_a_black_side(self) -> bool:
        return any(seeds.mean() > 0.9 for seeds in self._seeds)

    def put(self, box: Box, levels: Levels) -> None:
        for line, shared in self._within(box, self._levels):
            line[:] = levels[shared.inside(box)]

    def seeds(self, box: Box) -> Mask:
        plane = np.zeros(box.shape, bool)
        for line, shared in self._within(box, self._seeds):
            plane[shared.inside(box)] |= line
        return plane

    def seed_cells(self, shape: tuple[int, ...], cell: int) -> Mask:
        plane = np.zeros(shape, bool)
        lines = plane[0], plane[-1], plane[:, 0], plane[:, -1]
        for line, seeds in zip(lines, self._seeds, strict=True):
            line[np.flatnonzero(seeds) // cell] = True
        return plane

    def is_collared(self) -> bool:
        """Whether black runs far along a side, or round a corner. Shorter runs then count too."""
        pure = [levels <= _PURE for levels in self._levels]
        if not any(each.any() for each in pure):
            return False
        corners, found = dict[tuple[int, int], list[_Run]](), list[_Run]()
        runs = [_Run(side, *span) for side, each in enumerate(pure) for span in _spans(each)]
        for run in runs:
            side = self._sides[run.side]
            if run.start == 0:
                corners.setdefault((side.top, side.left), []).append(run)
            if run.stop == side.area:
                corners.setdefault((side.bottom - 1, side.right - 1), []).append(run)
            if run.stop - run.start >= max(_SHORT_RUN, min(_LONG_RUN, side.area / 2)):
                found.append(run)
        for meeting in corners.values():
            found += meeting if sum(run.stop - run.start for run in meeting) >= _SHORT_RUN else []
        if not (found or list(self._ragged_runs(sure=True))):
            return False
        found += self._ragged_runs(sure=False)
        found += [
            run for meeting in corners.values() for run in meeting if run.stop - run.start > 2
        ]
        for edge, start, stop in (*found, *(r for r in runs if r.stop - r.start >= _SHORT_RUN)):
            self._seeds[edge][start:stop] = True
        return True

    def _ragged_runs(self, *, sure: bool) -> Iterator[_Run]:
        """In a JPEG, a collar that is thinner than a block is nowhere pure for long."""
        for side, levels in enumerate(self._levels):
            for start, stop in _spans(levels <= _DIM):
                if stop - start >= max(_SHORT_RUN, min(_PROBE_LENGTH, len(levels) / 2)):
                    run = levels[start:stop]
                    black = np.mean(run <= _PURE) >= 0.2 and np.median(run) <= _FAINT
                    if black or (not sure and np.median(run) <= 2 * _FAINT):
                        yield _Run(side, start, stop)

    def _within[Value: np.generic](
        self, box: Box, lines: Iterable[NDArray[Value]]
    ) -> Iterator[tuple[NDArray[Value], Box]]:
        for side, line in zip(self._sides, lines, strict=True):
            if min((shared := box.clipped(side)).shape) > 0:
                yield line.reshape(side.shape)[shared.inside(side)], shared


class _Tracer:
    """Follows the collar to the pixel, both as a clean one and as one that was compressed.

    Which it is shows only at the end, by the pixels that lie along it.
    """

    def __init__(self, whole: Box, read: ReadLevels, border: _Border, cells: Mask, cell: int):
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
            clean = _solid(levels <= _PURE, seeds)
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
        ragged = int(self._rims[0, : _FAINT + 1].sum() > self._rims[0].sum() / 4)
        least, rim = max(least_step, _LEAST_RIM * ragged), self._rims[0 if least_step else ragged]
        fades = rim[:least].sum() > rim.sum() / 2
        drawn_on = self._strokes[ragged] > _MOST_STROKES * self._area
        return None if fades or drawn_on else Collar(self._whole, self._tiles[ragged])


def _solid(black: Mask, seeds: Mask) -> Mask:
    """The solid black at the seeds, and its tapering tips. Strokes that touch it are left."""
    solid = flooded(seeds, opened(black, _SOLID, beyond=True))
    rest = black & ~solid
    if not (touching := rest & dilated(solid, 1)).any():
        return solid
    necks = touching & opened(black, _NECK)
    beyond_specks, beyond_tips = (rest & ~dilated(solid, far) for far in (2, _MARGIN - _SOLID))
    specks = flooded(touching, rest) & ~flooded(beyond_specks, rest)
    return solid | specks | flooded(necks, rest) & ~flooded(beyond_tips, rest)


def _with_fringe(clean: Mask, edge: Mask, levels: Levels) -> Mask:
    """With the black beside the picture, which compression has rippled."""
    lit = levels > 2 * _FAINT
    picture = summed(levels * lit, _FRINGE) // summed(lit, _FRINGE).clip(1)
    # Ripples grow with the picture's level, and in a dark picture shadows look like them.
    rippled, mask = levels <= (picture**2 // 400).clip(_FAINT, _MOST_FRINGE), clean
    for _ in range(_MOST_ROUNDS):  # Those after the first follow a narrow inlet.
        near = dilated(mask & (levels <= _PURE) | edge, _FRINGE)
        dark = mask | near & rippled
        dark |= near & ~opened(~dark, 2, beyond=True)  # A lone bright ripple.
        more = flooded(mask | edge, opened(dark, _NECK, beyond=True)) & ~mask
        mask = mask | more
        if not (more & (levels <= _PURE)).any():
            break
    return mask | dark & dilated(mask, 1)


def _joined(black: Mask, border: _Border, cell: int) -> Mask:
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


def _sides(whole: Box) -> list[Box]:
    height, width = whole.shape
    rows = Box(0, 0, 1, width), Box(height - 1, 0, height, width)
    return [*rows, Box(0, 0, height, 1), Box(0, width - 1, height, width)]


def _spans(line: Mask) -> list[list[int]]:
    """Where each run starts and stops."""
    spans: list[list[int]] = np.flatnonzero(np.diff(np.pad(line, 1))).reshape(-1, 2).tolist()
    return spans


def _in_cells(box: Box, cell: int) -> Box:
    return Box(*(edge // cell for edge in box.snapped(cell)))


def _whole_cells(mask: Mask, cell: int) -> Mask:
    mask = np.pad(mask, [(0, -side % cell) for side in mask.shape], "edge")
    rows = mask.reshape(-1, cell, mask.shape[1]).all(axis=1)
    return np.asarray(rows.T.reshape(-1, cell, len(rows)).all(axis=1).T)


def _packed(mask: Mask) -> bytes:
    return zlib.compress(np.packbits(mask).tobytes(), 1)
