"""A street map as a kind raster, by way of the map reader's scores."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..cartography.kinds import KindPatch
from ..cartography.map_classes import BLOCK, COVERS, HALO, PLANES, ROADS, SCORE_ZERO, STRIDE, hints
from ..geo.box import Box, read_mirrored
from ..geo.lattice import Lattice
from ..models.bands import Bands
from ..raster.interface import Raster
from .map_objects import CODES, MARGIN, OUTLINED, find_objects
from .map_reader import Bytes, EdgeCache, MapNetwork

REACH = MARGIN + HALO + STRIDE
"""The most lattice pixels that are read beyond a side of a box."""

_EDGE = 2 * MARGIN + 304
_COVER_CODES, _ROAD_CODES = (
    np.array([CODES[name] for name in names], np.uint8) for names in (COVERS, ROADS)
)

_CORNERS = tuple(product((0, 1), repeat=2))
_RAMPS = np.arange(1, 2 * BLOCK, 2)[::-1], np.arange(1, 2 * BLOCK, 2)
_BILINEAR = np.array(
    [*(256 * np.outer(_RAMPS[y], _RAMPS[x]).ravel() for y, x in _CORNERS), np.ones(BLOCK**2)], "f4"
)
"""From a class's four scores and its code to a whole number for each pixel, the code lowest."""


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
        reader = MapNetwork("reader.onnx", source, lattice, bands, threads)

        def codes(chip: Box) -> Bytes:
            blocks = _as_blocks(reader.picture(chip.grown(HALO)), told)
            return pixel_codes(*reader.run(blocks=blocks))[None]

        self._codes = EdgeCache(codes, 1, _EDGE)
        self._extent, self._pixel_metres = lattice.extent, pixel_metres

    def read(self, box: Box) -> KindPatch:
        (codes,) = read_mirrored(self._codes.read, self._extent, box.grown(MARGIN))
        return find_objects(codes, box, self._pixel_metres)


def pixel_codes(corners: Bytes, planes: Bytes) -> Bytes:
    """The reader's outputs as one of ``CODES`` for each pixel, or 0 on an object's outline."""
    found = dict(zip(PLANES, _as_pixels(planes) > SCORE_ZERO, strict=True))
    scores = np.ascontiguousarray(corners.swapaxes(1, 2))
    covers, roads, _ = np.split(scores, np.cumsum([len(COVERS), len(ROADS)]), axis=1)
    codes = _best(covers, _COVER_CODES, ~(found["building"] | found["water"] | found["road"]))
    for name in "water", "path", "rail":
        _lay(codes, np.uint8(CODES[name]), found[name])
    _lay(codes, _best(roads, _ROAD_CODES, found["road"]), found["road"])
    _lay(codes, np.uint8(CODES["building"]), found["building"])
    codes *= ~(found["outline"] & (codes >= OUTLINED))
    return codes


def _lay(codes: Bytes, over: Bytes | np.uint8, where: NDArray[np.bool_]) -> None:
    """As ``codes[where] = over``, with no branch for each pixel."""
    change = codes ^ over
    change *= where.view(np.uint8)
    codes ^= change


def _as_blocks(picture: Bytes, hints: Bytes) -> Bytes:
    """Rows, columns and channels of blocks. A row of a block moves as one word."""
    words = np.ascontiguousarray(picture).view(np.uint32)
    bands, height, columns = words.shape
    planes = np.empty((height // BLOCK, bands * BLOCK + 1, columns), np.uint32)
    for band, rows in enumerate(words):
        planes[:, band * BLOCK : (band + 1) * BLOCK] = rows.reshape(-1, BLOCK, columns)
    planes[:, -1] = hints.view(np.uint32)
    return np.ascontiguousarray(planes.swapaxes(1, 2)).view(np.uint8)


def _as_pixels(blocks: Bytes) -> Bytes:
    """Planes, rows and columns, from blocks that have each plane's pixels as channels."""
    rows, columns, _ = blocks.shape
    words = blocks.view(np.uint32).reshape(rows, columns, -1, BLOCK).transpose(2, 0, 3, 1)
    return np.ascontiguousarray(words).view(np.uint8).reshape(-1, BLOCK * rows, BLOCK * columns)


def _best(scores: Bytes, codes: Bytes, shown: NDArray[np.bool_]) -> Bytes:
    """The code of the best class of each pixel that is ``shown``.

    ``scores`` has the corners' rows, classes and columns. They are interpolated only in blocks
    whose corners disagree, and only for the corners' winners.
    """
    ranked = np.multiply(scores, 256, dtype=np.uint16)
    ranked |= np.arange(len(codes), dtype=np.uint16)[:, None]
    winners = ranked.max(axis=1).astype(np.uint8)
    height, width = (side - 1 for side in winners.shape)
    first, *others = (winners[y : y + height, x : x + width] for y, x in _CORNERS)
    words = (codes * np.uint32(0x01010101)).take(first)[:, None].repeat(BLOCK, axis=1)

    mixed = shown.view(np.uint32).reshape(words.shape).max(axis=1) > 0
    mixed &= np.logical_or.reduce([first != other for other in others])
    rows, columns = np.divmod(np.flatnonzero(mixed), width)
    rivals = np.array([winners[rows + y, columns + x] for y, x in _CORNERS], np.intp)
    places = (rows * len(codes) + rivals) * (width + 1) + columns
    flat, row = np.ascontiguousarray(scores).ravel(), scores[0].size
    terms = [flat[y * row + x :].take(places) for y, x in _CORNERS] + [codes.take(rivals)]
    pixels = (np.stack(terms, -1, dtype=np.float32) @ _BILINEAR).max(axis=0)
    words[rows, :, columns] = pixels.astype(np.int32).astype(np.uint8).view(np.uint32)
    return np.asarray(words.view(np.uint8).reshape(shown.shape))
