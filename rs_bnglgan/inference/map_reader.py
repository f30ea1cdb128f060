"""Runs a graph of the map reader over any box of a street map, on the CPU. No torch."""

import math
import threading
from collections import deque
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..cartography.map_classes import BLOCK, HALO, STRIDE
from ..geo.box import Box
from ..raster.interface import Values, to_type
from .preprocessing import PixelInput

if TYPE_CHECKING:
    from importlib.resources.abc import Traversable

    from onnxruntime import InferenceSession

Bytes = NDArray[np.uint8]

REACH = HALO + STRIDE
"""The most lattice pixels that are read beyond a side of a box."""

GRAPHS = files("rs_bnglgan.models")

_LARGEST_SIDE = 1792
_BOTTOMS_KEPT, _SIDES_KEPT = 64, 8
_opening = threading.Lock()


class PictureInput(PixelInput):
    """The map in its own levels, not standardised."""

    def _scaled(self, values: Values) -> Values:
        return values if self._lattice.is_native else values.astype(np.float32)


class MapReader:
    """A graph on ``threads`` threads for each caller, which is told ``hints`` about the map."""

    def __init__(self, graph: str, picture: PictureInput, hints: Bytes, threads: int) -> None:
        self._graph, self._picture, self._hints = GRAPHS / graph, picture, hints
        self._threads = threads

    def run(self, chip: Box) -> list[Bytes]:
        """The graph's outputs for a box whose edges lie on the stride."""
        picture: Values = self._picture.read(chip.grown(HALO))
        picture = picture if picture.dtype == np.uint8 else to_type(picture, "uint8")
        with _opening:
            session = _session(self._graph, self._threads)
        try:
            outputs = session.run(None, {"blocks": _as_blocks(picture, self._hints)[None]})
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            if "alloc" in str(error):
                raise MemoryError(str(error)) from error
            raise
        return [output[0] for output in outputs]


class EdgeCache:
    """Any box of the ``bands`` that ``compute`` gives for boxes on the stride.

    The halos of chips overlap, so the last ``edge`` rows and columns of a box are kept for its
    neighbours.
    """

    def __init__(self, compute: Callable[[Box], Bytes], bands: int, edge: int) -> None:
        self._compute, self._bands, self._edge = compute, bands, edge
        self._bottoms = deque[tuple[Box, Bytes]](maxlen=_BOTTOMS_KEPT)
        self._sides = deque[tuple[Box, Bytes]](maxlen=_SIDES_KEPT)

    def read(self, box: Box) -> Bytes:
        whole = box.snapped(STRIDE)
        pixels = np.empty((self._bands, *whole.shape), np.uint8)
        if rest := self._from_edges(whole, pixels):
            counts = (math.ceil(side / _LARGEST_SIDE) for side in rest.shape)
            even = (
                math.ceil(side / STRIDE / n) for side, n in zip(rest.shape, counts, strict=True)
            )
            for chip in rest.chips(*(STRIDE * cells for cells in even)):
                pixels[:, *chip.inside(whole)] = self._compute(chip)
            self._keep(whole, pixels)
        return pixels[:, *box.inside(whole)]

    def _from_edges(self, box: Box, pixels: Bytes) -> Box | None:
        """Fill in what is known. Returns the box around the rest, if there is any."""
        missing = np.ones((box.shape[0] // STRIDE, box.shape[1] // STRIDE), bool)
        for edge, kept in (*self._bottoms.copy(), *self._sides.copy()):
            known = box.clipped(edge)
            if min(known.shape) > 0:
                pixels[:, *known.inside(box)] = kept[:, *known.inside(edge)]
                top, left, bottom, right = known.moved(-box.top, -box.left)
                missing[top // STRIDE : bottom // STRIDE, left // STRIDE : right // STRIDE] = False
        if not missing.any():
            return None
        return Box(*(STRIDE * side for side in Box.around(*missing.nonzero()))).moved(*box[:2])

    def _keep(self, box: Box, pixels: Bytes) -> None:
        if max(box.shape) <= _LARGEST_SIDE:
            bottom = box._replace(top=box.bottom - self._edge)
            side = box._replace(left=box.right - self._edge)
            for kept, edge in (self._bottoms, bottom), (self._sides, side):
                edge = edge.snapped(STRIDE).clipped(box)
                kept.append((edge, pixels[:, *edge.inside(box)].copy()))


def _as_blocks(picture: Bytes, hints: Bytes) -> Bytes:
    """Rows, columns and channels of blocks. A row of a block moves as one word."""
    words = np.ascontiguousarray(picture).view(np.uint32)
    bands, height, columns = words.shape
    planes = np.empty((height // BLOCK, bands * BLOCK + 1, columns), np.uint32)
    for band, rows in enumerate(words):
        planes[:, band * BLOCK : (band + 1) * BLOCK] = rows.reshape(-1, BLOCK, columns)
    planes[:, -1] = hints.view(np.uint32)
    return np.ascontiguousarray(planes.swapaxes(1, 2)).view(np.uint8)


@cache
def _session(graph: "Traversable", threads: int) -> "InferenceSession":
    from .onnx_runtime import open_session

    return open_session(graph.read_bytes(), threads)
