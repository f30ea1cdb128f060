"""A town's plan while it is invented, and the random shapes that it is made of.

Lengths are in metres. A point is the complex number x + yj, so that multiplying turns it.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

Shape = Any
"""A shapely geometry."""

Points = NDArray[np.complex128]
Town = Mapping[str, NDArray[Any]]
"""The lines, polygons or points of each kind."""


class Dice:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def chance(self, probability: float) -> bool:
        return bool(self.random.random() < probability)

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def count(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def pick(self, **weights: float) -> str:
        shares = np.array(list(weights.values()))
        return str(self.random.choice(list(weights), p=shares / shares.sum()))

    def heading(self) -> complex:
        return complex(np.exp(2j * np.pi * self.random.random()))


class Plan(Dice):
    def __init__(self, seed: int, side: float) -> None:
        super().__init__(seed)
        self.side = side
        self.frame = shapely.box(-40, -40, side + 40, side + 40)
        self.shapes: defaultdict[str, list[Shape]] = defaultdict(list)

    def add(self, kind: str, shapes: Shape) -> None:
        parts = shapely.get_parts(shapely.get_parts(shapes))
        self.shapes[kind].extend(parts[~shapely.is_empty(parts)])

    def add_areas(self, kind: str, shapes: Shape) -> None:
        self.add(kind, polygons(shapes, 4))

    def spots(self, area: Shape, count: float) -> Points:
        """About ``count`` points over the bounds of ``area``, less those outside it."""
        if area.is_empty:
            return np.empty(0, complex)
        left, top, right, bottom = area.bounds
        x, y = self.random.uniform((left, top), (right, bottom), (self.random.poisson(count), 2)).T
        return np.asarray((x + 1j * y)[shapely.contains_xy(area, x, y)])

    def crossing(self, bend: float, area: Shape = None) -> Shape:
        """A line right across ``area``, or the town, that winds by about ``bend`` of its length."""
        left, top, right, bottom = (area or self.frame).bounds
        length = np.hypot(right - left, bottom - top)
        along = np.linspace(-1, 1, 60)
        waves = [np.sin(along * n + self.between(0, 7)) * bend / n for n in (2, 4.3, 7.7)]
        aside = np.sum(waves, axis=0)
        middle = complex(self.between(left, right), self.between(top, bottom))
        return line(middle + (along + 1j * (aside - aside[30])) * length * self.heading())

    def blob(self, middle: complex, radius: float) -> Shape:
        turn = np.linspace(0, 2 * np.pi, 40, endpoint=False)
        swell = sum(np.sin(turn * n + self.between(0, 7)) * 0.5 / n for n in (2, 3, 5, 7))
        ring = radius * np.exp(1j * turn + swell)
        ring = ring.real + 1j * ring.imag * self.between(0.4, 1)
        return shapely.Polygon(pairs(middle + ring * self.heading()))

    def divide(self, area: Shape, size: float, skew: float) -> tuple[list[Shape], list[Shape]]:
        """Halve ``area`` across its length down to about ``size`` m². Gives pieces and cuts."""
        pieces, cuts, waiting = [], [], list(polygons(area, 30))
        while waiting:
            piece = waiting.pop()
            corner, along, across = oriented_frame(piece)
            if piece.area < size * self.between(0.7, 1.5):
                pieces.append(piece)
                continue
            if abs(along) < 2 * abs(across) and self.chance(0.4):
                along, across = across, along
            middle = corner + along * (0.5 + self.between(-1, 1) * min(0.2, 2 * skew)) + across / 2
            reach = across * 3 * np.exp(1j * self.random.normal(0, skew))
            cut = line(middle + reach * np.array([-1, 1]))
            half = cut.buffer(3 * abs(along), single_sided=True)
            cuts.append(cut & piece)
            waiting += [*polygons(piece & half, 30), *polygons(piece - half, 30)]
        return pieces, cuts


def pairs(points: Points) -> NDArray[np.float64]:
    return np.stack([points.real, points.imag], axis=-1)


def points_of(shape: Shape) -> Points:
    return np.asarray(shapely.get_coordinates(shape) @ [1, 1j])


def line(points: Points) -> Shape:
    return shapely.LineString(pairs(points))


def polygons(shapes: Shape, least_area: float) -> NDArray[Any]:
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return np.asarray(parts[shapely.area(parts) > least_area])


def inset(area: Shape, distance: float) -> Shape:
    return area.buffer(-distance, join_style="mitre")


def oriented_frame(area: Shape) -> tuple[complex, complex, complex]:
    """A corner of the smallest rectangle around ``area``, its long side and its short side."""
    corners = points_of(shapely.oriented_envelope(area))
    along, across = sorted(corners[[1, 3]] - corners[0], key=abs, reverse=True)
    return corners[0], along, across
