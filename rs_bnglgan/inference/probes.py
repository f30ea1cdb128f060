"""A sample of a scene's valid pixels, from places that depend on the scene alone."""

import math
from typing import NamedTuple

import numpy as np

from ..geo.box import Box
from ..raster.interface import Raster, Values

_PROBES_A_SIDE, _PROBE_SIZE = 5, 96
_ENOUGH = 4 * _PROBE_SIZE**2
_SEARCH_SIZE = 1024
_GOLDEN = (math.sqrt(5) - 1) / 2


class Sample(NamedTuple):
    """Bands by pixels. ``neighbours`` holds the pixel diagonally below each of ``values``."""

    values: Values
    neighbours: Values


def sample_boxes(whole: Box) -> list[Box]:
    """All of a raster that ``take_sample`` reads, unless it searches."""
    return list(whole.samples(_PROBES_A_SIDE, _PROBE_SIZE))


def take_sample(source: Raster, whole: Box, *, search: bool) -> Sample:
    """With ``search``, a raster whose probes are mostly nodata is read until it shows enough."""
    parts = [_valid_in(source, box) for box in sample_boxes(whole)]
    found = sum(part.values.shape[1] for part in parts)
    if search and source.masked and found < _ENOUGH:
        chips = list(whole.chips(_SEARCH_SIZE, _SEARCH_SIZE))
        for index in np.argsort(np.arange(len(chips)) * _GOLDEN % 1):
            parts.append(_valid_in(source, chips[index]))
            if (found := found + parts[-1].values.shape[1]) >= _ENOUGH:
                break
    return Sample(*(np.concatenate(each, axis=1) for each in zip(*parts, strict=True)))


def _valid_in(source: Raster, box: Box) -> Sample:
    values, valid = source.read(box)
    down, across = (int(side > 1) for side in box.shape)
    here = np.s_[: box.shape[0] - down, : box.shape[1] - across]
    places = np.flatnonzero(valid[here] & valid[down:, across:])
    places = places[:: 1 + len(places) // _ENOUGH]
    both = values[:, *here], values[:, down:, across:]
    # Indexing would interleave the bands, which makes all that follows several times as slow.
    return Sample(*(each.reshape(len(values), -1).take(places, axis=1) for each in both))
