"""The kind raster as the generator takes it: 16 planes of bytes.

A pixel has its object's colour, direction and traits, the pixel size, and its distance from the
object's outline with the slope of that distance. The slope's faces are those of a hipped roof, and
its ridge is the middle of a road or a track.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..cartography.kinds import KINDS, NO_COLOUR, NUMBERS, KindPatch, KindRaster, Tier
from ..geo.box import Box
from ..models.card import Palette
from ..networks import BYTE_CENTRE, BYTE_SPREAD, KIND_PLANES
from .codes import hashed
from .preprocessing import GeneratorInput
from .style import Colours, Tint

Planes = NDArray[np.uint8]
"""Planes, rows, columns. The planes of a pixel lie together in memory."""

_FARTHEST = 20
MARGIN = _FARTHEST + 2
"""The pixels of the kind raster that are read beyond each side of a box."""

_DISTANCE_STEPS, _SLOPE_STEPS, _TRAIT_STEPS = 12, 4, 22
_STRIP_ROWS = 160

_VARIED = np.array([kind.varied for kind in KINDS])
_BUILT = np.array([kind.tier == Tier.BUILDING for kind in KINDS])
_PLAIN = np.array([kind.name in ("grass", "bare") for kind in KINDS])
# The long axis of a wood or a district says nothing of what is in it.
_DIRECTED = _VARIED | np.array([kind.tier in (Tier.PAVING, Tier.WAY) for kind in KINDS])
# Roads of all classes are one surface, so that junctions have no outline across them.
_SURFACES = np.array(
    [
        min(number, NUMBERS["service"]) if kind.tier == Tier.WAY else number
        for number, kind in enumerate(KINDS)
    ]
)


def object_colours(patch: KindPatch, palette: Palette, seed: int) -> Colours:
    """The stated colour of each object, or the one that the seed and its place choose."""
    tables = palette.colour_tables
    counts = np.array(list(map(len, tables)))
    draws = hashed(seed, patch.keys) % counts[patch.kinds].astype(np.uint64)
    rows = (counts.cumsum() - counts)[patch.kinds] + draws.astype(np.intp)
    colours: Colours = np.vstack(tables)[rows]
    stated = patch.colours != NO_COLOUR
    colours[stated] = patch.colours[stated, None] >> np.array([16, 8, 0]) & 255
    return colours


def is_coded(patch: KindPatch) -> NDArray[np.bool_]:
    """The objects that a mapping draws as a bare colour. In training it stands for their class."""
    return np.asarray(_PLAIN[patch.kinds] & (patch.colours != NO_COLOUR))


def _hues(colours: Colours) -> Colours:
    """Colours without their brightness."""
    return np.asarray(colours - colours.mean(axis=1, keepdims=True))


def roofs_moved(patch: KindPatch, offset: tuple[int, int]) -> KindPatch:
    """With each building moved against ``offset``, a pixel at most each way.

    That spoils the patch's outermost pixels, which lie too far out to change a plane.
    """
    if not (step := offset[0] * patch.objects.shape[1] + offset[1]):
        return patch
    flat, built = patch.objects.flatten(), _BUILT[patch.kinds]
    here, there = (flat[:-step], flat[step:]) if step > 0 else (flat[-step:], flat[:step])
    edges = np.flatnonzero(here != there)
    edges = edges[built[here[edges]] | built[there[edges]]]
    here[edges] = there[edges]
    return patch._replace(objects=flat.reshape(patch.objects.shape))


def outline_planes(patch: KindPatch) -> NDArray[np.uint32]:
    """Distance and slope as the last three bytes of a word, ``MARGIN`` within the patch."""
    own = len(KINDS) + np.unique(patch.keys, return_inverse=True)[1]
    parts = np.where(_VARIED[patch.kinds], own, _SURFACES[patch.kinds])
    parts = parts.astype(np.min_scalar_type(parts.max()))
    height, width = np.subtract(patch.objects.shape, 2 * MARGIN)
    words = np.empty((height, width), "<u4")
    for top in range(0, height, _STRIP_ROWS):  # A strip stays in the processor's cache.
        strip = parts.take(patch.objects[top : top + _STRIP_ROWS + 2 * MARGIN])
        distance = _distances(_outlines(strip))
        word = words[top : top + _STRIP_ROWS]
        word[:] = _slope(distance[2:, 1:-1], distance[:-2, 1:-1])
        for plane in _slope(distance[1:-1, 2:], distance[1:-1, :-2]), distance[1:-1, 1:-1]:
            word <<= 8
            word |= plane
        word <<= 8
    return words


def kind_planes(
    patch: KindPatch,
    outlines: NDArray[np.uint32],
    colours: Colours,
    palette: Palette,
    pixel_size: float,
) -> Planes:
    """The planes of what lies ``MARGIN`` within the patch."""
    rows = np.zeros((len(patch.kinds), len(KIND_PLANES)), np.uint8)
    rows[:, :3] = colours.round().clip(0, 255)
    directions = patch.directions * _DIRECTED[patch.kinds]
    rows[:, 3:5] = np.rint(BYTE_CENTRE + BYTE_SPREAD * directions[:, None].view(float))
    rows[:, 5:12] = BYTE_SPREAD + _TRAIT_STEPS * palette.trait_table[patch.kinds]
    rows[:, 12] = np.clip(BYTE_CENTRE + BYTE_SPREAD * (2 * math.log2(pixel_size) + 1), 0, 255)
    planes = rows.take(patch.objects[MARGIN:-MARGIN, MARGIN:-MARGIN], axis=0, mode="clip")
    planes.view("<u4")[..., -1] |= outlines
    return planes.transpose(2, 0, 1)


@dataclass(frozen=True)
class KindInput:
    """Any box of a kind raster, for a model that works at ``pixel_size``.

    The generator follows any brightness, but only hues like those that it has seen. So it is given
    a hue of its palette, and what a stated colour or a tint has beyond that is added to its
    picture. A model that ``knows_codes`` learnt from a mapping's bare colours, so it gets those.
    """

    kinds: KindRaster
    palette: Palette
    pixel_size: float
    tint: Tint | None = None
    knows_codes: bool = False

    def read_each(self, box: Box, seeds: Sequence[int]) -> Iterator[GeneratorInput]:
        """The planes for each seed in turn. Only their colours differ."""
        patch = self.kinds.read(box.grown(MARGIN))
        beyond, objects = self._beyond_palette(patch), patch.objects[MARGIN:-MARGIN, MARGIN:-MARGIN]
        patch = roofs_moved(patch, self.palette.roof_offset)
        outlines = outline_planes(patch)
        for seed in seeds:
            colours, hues = object_colours(patch, self.palette, seed), beyond
            if tint := self.tint:
                shifts = tint.shifts[patch.kinds]
                colours, hues = colours * tint.gain + shifts, beyond * tint.gain + _hues(shifts)
            planes = kind_planes(patch, outlines, colours - hues, self.palette, self.pixel_size)
            yield GeneratorInput(planes, hues if hues.any() else None, objects)

    def _beyond_palette(self, patch: KindPatch) -> Colours:
        """How far each stated colour's hue lies from the nearest in its kind's palette.

        Whatever is paved or built may also be grey.
        """
        stated = (patch.colours != NO_COLOUR) & ~(is_coded(patch) & self.knows_codes)
        beyond = np.zeros((len(stated), 3))
        if stated.any():
            wanted = _hues(object_colours(patch, self.palette, 0))
            for kind in np.unique(patch.kinds[stated]):
                rows = np.flatnonzero(stated & (patch.kinds == kind))
                known = _hues(self.palette.colour_tables[kind])
                if KINDS[kind].tier >= Tier.PAVING:
                    known = np.vstack([known, np.zeros(3)])
                gaps = wanted[rows, None] - known
                beyond[rows] = gaps[
                    np.arange(len(rows)), np.square(gaps).sum(axis=2).argmin(axis=1)
                ]
        return beyond


def _outlines(parts: NDArray[np.integer]) -> NDArray[np.bool_]:
    """The pixels with a neighbour of another part. One pixel is lost on each side."""
    down, across = parts[1:, 1:-1] != parts[:-1, 1:-1], parts[1:-1, 1:] != parts[1:-1, :-1]
    return np.asarray(down[1:] | down[:-1] | across[:, 1:] | across[:, :-1])


def _distances(outlines: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Euclidean, in steps, up to ``_FARTHEST`` pixels. That many are lost on each side."""
    upright = (~outlines).view(np.uint8) * np.uint8(_FARTHEST)
    for step in 1 << np.arange(_FARTHEST.bit_length(), dtype=np.uint8):
        farther = upright + step
        np.minimum(upright[step:], farther[: -int(step)], out=upright[step:])
        np.minimum(upright[: -int(step)], farther[step:], out=upright[: -int(step)])
    squares = np.square(upright[_FARTHEST:-_FARTHEST], dtype=np.uint16)
    # The odd numbers sum to the squares, so each pass reaches one pixel farther along the rows.
    flat, nearer = squares.ravel(), np.empty(squares.size - 2, np.uint16)
    for odd in range(1, 2 * _FARTHEST, 2):
        np.minimum(flat[:-2], flat[2:], out=nearer)
        nearer += odd
        np.minimum(flat[1:-1], nearer, out=flat[1:-1])
    distances = np.sqrt(squares[:, _FARTHEST:-_FARTHEST], dtype=np.float32)
    distances *= _DISTANCE_STEPS
    return np.asarray(distances, np.uint8)


def _slope(after: NDArray[np.uint8], before: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return (after - before) * np.uint8(_SLOPE_STEPS) + np.uint8(BYTE_CENTRE)
