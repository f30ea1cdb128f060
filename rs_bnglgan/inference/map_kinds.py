"""A street map as a kind raster, by way of the map reader's scores."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..cartography.kinds import KindPatch
from ..cartography.map_classes import BLOCK, COVERS, PLANES, ROADS, SCORE_ZERO, hints
from ..geo.box import Box, read_mirrored
from ..geo.lattice import Lattice
from ..models.bands import Bands
from ..raster.interface import Raster
from . import map_reader
from .map_objects import CODES, MARGIN, OUTLINED, find_objects
from .map_reader import Bytes, EdgeCache, MapReader, PictureInput

REACH = MARGIN + map_reader.REACH
"""The most lattice pixels that are read beyond a side of a box."""

_EDGE = 2 * MARGIN + 304
_COVER_CODES, _ROAD_CODES = (
    np.array([CODES[name] for name in names], np.uint8) for names in (COVERS, ROADS)
)

_CORNERS = tuple(product((0, 1), repeat=2))
_RAMPS = np.arange(1, 2 * BLOCK, 2)[::-1], np.arange(1, 2 * BLOCK, 2)
_BILINEAR = np.array([np.outer(_RAMPS[y], _RAMPS[x]).ravel() for y, x in _CORNERS], np.float32)
"""Each corner's weight at each pixel of a block. Whole numbers keep the sums exact."""


class MapKinds:
    """The ``KindRaster`` of a street map. ``own_style`` says that it is in the Maps style.

    Past the scene's edges the kinds are mirrored, so the network does not run there.
    """

    def __init__(
        self,
        source: Raster,
        lattice: Lattice,
        bands: Bands,
        threads: int,
        pixel_metres: float,
        *,
        own_style: bool,
    ) -> None:
        told = hints(pixel_metres, own_style=own_style)
        reader = MapReader("reader.onnx", PictureInput(source, lattice, bands), told, threads)
        self._codes = EdgeCache(lambda chip: pixel_codes(*reader.run(chip))[None], 1, _EDGE)
        self._extent, self._pixel_metres = lattice.extent, pixel_metres

    def read(self, box: Box) -> KindPatch:
        (codes,) = read_mirrored(self._codes.read, self._extent, box.grown(MARGIN))
        return find_objects(codes, box, self._pixel_metres)


def pixel_codes(corners: Bytes, planes: Bytes) -> Bytes:
    """The reader's outputs as one of ``CODES`` for each pixel, or 0 on an object's outline."""
    found = dict(zip(PLANES, _as_pixels(planes) > SCORE_ZERO, strict=True))
    scores = np.ascontiguousarray(corners.swapaxes(1, 2))
    codes = _best(scores[:, : len(COVERS)], _COVER_CODES)
    for name in "water", "path", "rail":
        _lay(codes, np.uint8(CODES[name]), found[name])
    _lay(codes, _best(scores[:, len(COVERS) :][:, : len(ROADS)], _ROAD_CODES), found["road"])
    _lay(codes, np.uint8(CODES["building"]), found["building"])
    codes *= ~(found["outline"] & (codes >= OUTLINED))
    return codes


def _lay(codes: Bytes, over: Bytes | np.uint8, where: NDArray[np.bool_]) -> None:
    """As ``codes[where] = over``, with no branch for each pixel."""
    change = codes ^ over
    change *= where.view(np.uint8)
    codes ^= change


def _as_pixels(blocks: Bytes) -> Bytes:
    """Planes, rows and columns, from blocks that have each plane's pixels as channels."""
    rows, columns, _ = blocks.shape
    words = blocks.view(np.uint32).reshape(rows, columns, -1, BLOCK).transpose(2, 0, 3, 1)
    return np.ascontiguousarray(words).view(np.uint8).reshape(-1, BLOCK * rows, BLOCK * columns)


def _best(scores: Bytes, codes: Bytes) -> Bytes:
    """The code of each pixel's best class, from the corners' rows, classes and columns.

    Scores are interpolated only in blocks whose corners disagree, and only for their winners.
    """
    ranked = scores.astype(np.uint16)
    ranked <<= 8
    ranked |= np.arange(len(codes), dtype=np.uint16)[:, None]
    winners = ranked.max(axis=1).astype(np.uint8)
    height, width = np.subtract(winners.shape, 1)
    first, *others = around = [winners[y : y + height, x : x + width] for y, x in _CORNERS]
    words = (codes * np.uint32(0x01010101)).take(first)[:, None].repeat(BLOCK, axis=1)

    mixed = np.flatnonzero(np.logical_or.reduce([first != other for other in others]))
    rows, columns = np.divmod(mixed, width)
    rivals = np.array([each[rows, columns] for each in around])
    at_corners = [scores[rows + y, rivals, columns + x] for y, x in _CORNERS]
    pixels = (np.stack(at_corners, -1, dtype=np.float32) @ (256 * _BILINEAR)).astype(np.int32)
    pixels |= codes[rivals][..., None]
    words[rows, :, columns] = pixels.max(axis=0).astype(np.uint8).view(np.uint32)
    return words.view(np.uint8).reshape(BLOCK * height, BLOCK * width)
