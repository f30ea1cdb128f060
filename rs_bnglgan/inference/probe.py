"""The invented source on which a model's codes are settled, so that no scene has a say in them.

It is a town of rectangles, and follows from the card alone.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..cartography.kinds import KINDS, NO_COLOUR, NUMBERS, KindPatch
from ..cartography.style import GROUND, STYLE, channels
from ..geo.box import Box
from ..geo.lattice import Pixels
from ..models.card import Card
from .codes import texture_noise
from .kind_planes import KindInput
from .preprocessing import GeneratorInput

PROBE = Box(0, 0, 128, 128)
"""The part of the town that is painted."""

_SIDE, _CORNER = 144, -8
_OBJECTS = (
    ("ground", Box(0, 0, _SIDE, _SIDE)),
    ("park", Box(0, 80, 64, 144)),
    ("water", Box(0, 112, 32, 144)),
    ("street", Box(64, 0, 76, 144)),
    ("street", Box(0, 68, 144, 80)),
    ("house", Box(14, 14, 30, 30)),
    ("house", Box(14, 42, 30, 58)),
    ("house", Box(42, 14, 56, 34)),
    ("house", Box(40, 44, 56, 58)),
    ("building", Box(86, 16, 106, 58)),
    ("house", Box(118, 30, 132, 50)),
    ("building", Box(86, 90, 124, 112)),
)
_GRAIN = 0.4
"""Of a source that is no map, in spreads."""


class Input(Protocol):
    """What a generator paints from: a scene, or the probe."""

    def read_each(self, box: Box, seeds: Sequence[int]) -> Iterator[GeneratorInput]: ...


def probe_input(card: Card) -> Input:
    """The town as the model takes its source."""
    if card.palette:
        return KindInput(_ProbeKinds(), card.palette, card.pixel_size or 1)
    return _ProbePixels(card)


class _ProbeKinds:
    def read(self, box: Box) -> KindPatch:
        count = len(_OBJECTS)
        return KindPatch(
            _objects_in(box),
            np.array([NUMBERS[name] for name, _ in _OBJECTS], np.uint8),
            np.arange(count, dtype=np.uint64),
            np.array([np.sign(each.shape[1] - each.shape[0]) for _, each in _OBJECTS], complex),
            np.full(count, NO_COLOUR, np.int32),
        )


class _ProbePixels:
    def __init__(self, card: Card) -> None:
        self._bands, self._is_map = card.source, card.street_map and card.source.is_picture

    def read_each(self, box: Box, seeds: Sequence[int]) -> Iterator[GeneratorInput]:
        return repeat(GeneratorInput(self._read(box)), len(seeds))

    def _read(self, box: Box) -> Pixels:
        bands, objects = self._bands, _objects_in(box)
        if bands.classes:
            classes = np.resize([bands.centre[0], *bands.classes], (1, len(_OBJECTS)))
            return bands.standardise(classes.take(objects, axis=1))
        if self._is_map:
            pens = (STYLE.get(KINDS[NUMBERS[name]].pen or "") for name, _ in _OBJECTS)
            colours = [channels(pen.coats[-1].colour if pen else GROUND) for pen in pens]
            return bands.standardise(np.array(colours).T.take(objects, axis=1))
        # The bands of a real picture rise and fall together.
        levels = _unit_noise(Box(0, 0, 1, len(_OBJECTS))).take(objects) + _GRAIN * _unit_noise(box)
        return np.repeat(levels[None], bands.channels, axis=0)


def _objects_in(box: Box) -> NDArray[np.intp]:
    """Rows of ``_OBJECTS``. The town repeats without end."""
    town = np.zeros((_SIDE, _SIDE), np.intp)
    for number, (_, place) in enumerate(_OBJECTS):
        town[place.inside(_OBJECTS[0][1])] = number
    rows, columns = ((np.arange(*span) - _CORNER) % _SIDE for span in box.ranges)
    return town.take(rows, axis=0).take(columns, axis=1)


def _unit_noise(box: Box) -> NDArray[np.float32]:
    """Rows and columns of even noise, with a deviation of about 1."""
    (levels,) = texture_noise(0, box.top, box.left, *box.shape, 1)
    return np.asarray((levels - 127.5) / 74, np.float32)
