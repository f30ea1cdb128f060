"""The closed outlines of polygons and of stroked lines, as arrays of edges.

A point is the complex number x + yj, in metres along the map's columns and rows. Every outline
winds the same way round its inside, so that overlapping shapes add up to their union.
"""

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.complex128]

MITRE_LIMIT = 2
_HALF_CIRCLE = np.exp(1j * np.pi * np.linspace(-0.5, 0.5, 5))


class Edges(NamedTuple):
    starts: Points
    ends: Points


@dataclass(frozen=True)
class Segments:
    """The straight pieces of some lines or rings, in order. ``owners`` number their lines."""

    starts: Points
    ends: Points
    owners: NDArray[np.intp]

    @classmethod
    def between(cls, points: Points, owners: NDArray[np.intp]) -> Self:
        real = (owners[:-1] == owners[1:]) & (points[:-1] != points[1:])
        return cls(points[:-1][real], points[1:][real], owners[1:][real])

    def grown(self, distance: float) -> Edges:
        """Rings with the inside at a quarter turn (times 1j) from each edge, moved outwards."""
        corners = self.starts + distance * self._mitres if distance else self.starts
        return Edges(corners, corners[self._following])

    def stroked(self, radii: NDArray[np.float64], near: Edges, *, flat_ends: bool) -> Edges:
        """A round-ended bar along each segment that comes within its radius of the box ``near``."""
        seen = np.ones(len(radii), bool)
        for axis in map(attrgetter, ("real", "imag")):
            starts, ends = axis(self.starts), axis(self.ends)
            seen &= np.maximum(starts, ends) + radii >= axis(near.starts)
            seen &= np.minimum(starts, ends) - radii <= axis(near.ends)
        reach = (radii * self.headings)[seen, None]
        caps = []
        for points, is_tip, turn in ((self.ends, self._last, 1), (self.starts, self._first, -1)):
            cap = np.where(is_tip[seen, None] & flat_ends, 1j * _HALF_CIRCLE.imag, _HALF_CIRCLE)
            caps.append(points[seen, None] + turn * reach * cap)
        bars = np.hstack(caps)
        return Edges(bars.ravel(), np.roll(bars, -1, axis=1).ravel())

    @cached_property
    def headings(self) -> Points:
        steps = self.ends - self.starts
        return np.asarray(steps / np.abs(steps))

    @cached_property
    def _first(self) -> NDArray[np.bool_]:
        return np.asarray(np.diff(self.owners, prepend=-1) != 0)

    @cached_property
    def _last(self) -> NDArray[np.bool_]:
        return np.roll(self._first, -1)

    @cached_property
    def _following(self) -> NDArray[np.intp]:
        following = np.arange(1, len(self.owners) + 1)
        following[self._last] = np.flatnonzero(self._first)
        return following

    @cached_property
    def _mitres(self) -> Points:
        """Where each segment's start goes when all edges move out by 1. Spikes are blunted."""
        before = np.empty_like(self.headings)
        before[self._following] = self.headings
        halfway = (before + self.headings) / 2
        return np.asarray(-1j * halfway / np.maximum(np.abs(halfway) ** 2, MITRE_LIMIT**-2))
