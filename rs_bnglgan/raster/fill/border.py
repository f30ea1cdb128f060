"""A raster's edges, which show whether black there begins a collar, or is a drawn frame.

All of this works on *levels*: bytes that say how far each pixel is from the fill.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...geo.box import Box
from ..interface import Mask

Levels = NDArray[np.uint8]
ReadLevels = Callable[[Box], Levels]
Beside = Callable[[Box], Mask]
"""For a side of a sheet, the pixels that touch the collar of another."""

PURE = 1  # JPEG may round black up by a level.
FAINT, _DIM = 8, 48
SOLID = 6
"""Pixels across. Black that is thinner is a stroke."""

_PROBES_A_SIDE, _PROBE_LENGTH = 16, 256
_SHORT_RUN, _LONG_RUN = 24, 128


def edge_probes(whole: Box) -> list[Box]:
    """All that is read of a raster with no collar, from top to bottom."""
    probes = []
    for side in sides_of(whole):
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


def is_framed(whole: Box, read: ReadLevels) -> bool:
    """Whether a black line of one width runs right round the edge, as a map's neatline does."""
    if min(whole.shape) < _SHORT_RUN:
        return False
    widths = set[int]()
    for probe in edge_probes(whole):
        dark = read(probe.grown(SOLID).clipped(whole)) <= _DIM
        axis, place = (1, probe.top) if probe.shape[0] == 1 else (0, probe.left)
        shares = dark.mean(axis=axis)[:: -1 if place else 1]  # From the edge inwards.
        width = int(np.argmax(shares < 0.9))
        if not 0 < width < SOLID or shares[width] > 0.3:
            return False
        widths.add(width)
    return max(widths) - min(widths) <= 1


class _Run(NamedTuple):
    side: int
    start: int
    stop: int


class Border:
    """The levels along the top, bottom, left and right edges, and which of them begin a collar."""

    def __init__(self, whole: Box, beside: Beside | None = None) -> None:
        self._sides = sides_of(whole)
        self._beside = [beside(side).ravel() for side in self._sides] if beside else None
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
        """Whether black runs far along a side, round a corner, or along another sheet's collar.

        Shorter runs then count too.
        """
        pure = [levels <= PURE for levels in self._levels]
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
            joined = self._beside and self._beside[run.side][run.start : run.stop].any()
            if joined or run.stop - run.start >= max(_SHORT_RUN, min(_LONG_RUN, side.area / 2)):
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
                    black = np.mean(run <= PURE) >= 0.2 and np.median(run) <= FAINT
                    if black or (not sure and np.median(run) <= 2 * FAINT):
                        yield _Run(side, start, stop)

    def _within[Value: np.generic](
        self, box: Box, lines: Iterable[NDArray[Value]]
    ) -> Iterator[tuple[NDArray[Value], Box]]:
        for side, line in zip(self._sides, lines, strict=True):
            if min((shared := box.clipped(side)).shape) > 0:
                yield line.reshape(side.shape)[shared.inside(side)], shared


def sides_of(whole: Box) -> list[Box]:
    height, width = whole.shape
    rows = Box(0, 0, 1, width), Box(height - 1, 0, height, width)
    return [*rows, Box(0, 0, height, 1), Box(0, width - 1, height, width)]


def _spans(line: Mask) -> list[list[int]]:
    """Where each run starts and stops."""
    spans: list[list[int]] = np.flatnonzero(np.diff(np.pad(line, 1))).reshape(-1, 2).tolist()
    return spans
