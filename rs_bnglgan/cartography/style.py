"""What each kind of feature looks like. Colours and sizes are measured from the training maps.

Those maps have no sand, squares or fields. Such kinds take the colour that map2sat turns into the
most alike ground. Lengths are in metres on the ground, so they suit any pixel size.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

GROUND = "#e8e5de"


class Coat(NamedTuple):
    """One colour over a feature's shape, grown on every side and shifted right and down.

    On one level, a coat covers all coats of a lower ``height``.
    """

    colour: str
    height: float
    grow: float = 0
    shift: tuple[float, float] = (0, 0)


class Pen(NamedTuple):
    """``width`` is that of a line which gives none. At 0, the kind is an area and has no lines.

    A pen with a ``shore`` turns towards that colour near its edge.
    """

    coats: tuple[Coat, ...]
    width: float = 0
    shore: str | None = None


Style = Mapping[str, Pen]
"""The pen for each kind. A feature of any other kind is not drawn."""


def _area(colour: str, height: float, width: float = 0) -> Pen:
    return Pen((Coat(colour, height),), width)


def _road(colour: str, casing: str, height: float, width: float) -> Pen:
    """All casings lie under all roads, so that junctions are open."""
    return Pen((Coat(casing, 30 + height, 0.68), Coat(colour, 40 + height)), width)


STYLE: Style = {
    "airport": _area("#dfdad4", 1),
    "campus": _area("#e8ddbd", 2),
    "hospital": _area("#ebd2cf", 3),
    "cemetery": _area("#dfdad4", 4),
    "park": _area("#cbdfac", 5),
    "wood": _area("#cbdfac", 5),
    "sand": _area("#dccfb4", 6),
    "paved": _area("#d3cabd", 7, 5),
    "parking": _area("#e3e3e3", 8),
    "grass": _area("#c2da9e", 9),
    "pitch": _area("#c2da9e", 9),
    "water": Pen((Coat("#b2d1ff", 11),), 4, shore="#88b2fb"),
    "pier": _area(GROUND, 12, 3),
    "runway": _area("#d3cabd", 13, 30),
    "path": Pen((Coat("#babaa6", 20, 0.9), Coat("#d6d6c2", 21)), 1.35),
    "tram": _area("#b4b0ac", 22, 0.65),
    "service": _road("#fffffe", "#d7d4cd", 0, 5),
    "street": _road("#fffffe", "#d7d4cd", 0, 9.45),
    "avenue": _road("#fffffe", "#d7d4cd", 0, 12.6),
    "ramp": _road("#ffe19a", "#e6cd96", 1, 8),
    "highway": _road("#ffde64", "#dcc878", 2, 11.5),
    "motorway": _road("#fb9e25", "#dc9028", 3, 11.5),
    "rail": _area("#b4b0ac", 50, 0.65),
    "building": Pen(
        (
            Coat("#d2cfc9", 60, shift=(0.18, 0.81)),
            Coat("#dddad3", 61, 0.22),
            Coat("#f3f0e9", 62, -0.22),
        )
    ),
}


def own_pen(colour: str, place: int) -> Pen:
    """A mapping's own colour. It lies under the built-in areas, and under earlier rules'."""
    return _area(colour, -place, STYLE["service"].width)


ERASER = _area(GROUND, -math.inf)
"""For an area that a map does not show, where it covers an earlier source."""


def channels(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return red, green, blue


OPENSTREETMAP = "Map data © OpenStreetMap contributors (ODbL)"
