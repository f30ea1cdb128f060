"""Runs the map reader or the repainter over any box of a street map, on the CPU. No torch."""

import math
import threading
from collections import deque
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .. import models
from ..cartography.map_classes import STRIDE
from ..geo.box import Box
from ..geo.lattice import Lattice, Pixels
from ..models.bands import Bands
from ..raster.interface import Raster, Values, to_type
from .preprocessing import PixelInput

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

Bytes = NDArray[np.uint8]

REPAINTER_HALO = 63
REACH = REPAINTER_HALO + STRIDE
"""The most lattice pixels that are read beyond a side of a repainted box."""

GRAPHS = Path(models.__file__).parent

_LARGEST_SIDE = 1792
_REPAINTED_EDGE, _BOTTOMS_KEPT, _SIDES_KEPT = 256, 64, 8
_opening = threading.Lock()


class MapNetwork(PixelInput):
    """One of the two graphs, on ``threads`` threads for each caller. It reads the map's bytes."""

    def __init__(
        self, graph: str, source: Raster, lattice: Lattice, bands: Bands, threads: int
    ) -> None:
        super().__init__(source, lattice, bands)
        self._graph, self._threads = GRAPHS / graph, threads

    def picture(self, box: Box) -> Bytes:
        picture: Values = self.read(box)
        return picture if picture.dtype == np.uint8 else to_type(picture, "uint8")

    def run(self, **inputs: Bytes) -> list[Bytes]:
        with _opening:
            session = _session(self._graph, self._threads)
        try:
            outputs = session.run(None, {name: each[None] for name, each in inputs.items()})
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            if "alloc" in str(error):
                raise MemoryError(str(error)) from error
            raise
        return [output[0] for output in outputs]

    def _scaled(self, values: Values) -> Values:
        return values if self._lattice.is_native else values.astype(np.float32)


class RepaintedInput(PixelInput):
    """Any light street map in rsgan's own style, for a model that knows only that one."""

    def __init__(self, source: Raster, lattice: Lattice, bands: Bands, threads: int = 1) -> None:
        super().__init__(source, lattice, bands)
        network = MapNetwork("repainter.onnx", source, lattice, bands, threads)

        def repainted(chip: Box) -> Bytes:
            return network.run(picture=network.picture(chip.grown(REPAINTER_HALO)))[0]

        self._repainted = EdgeCache(repainted, 3, _REPAINTED_EDGE)

    def read(self, box: Box) -> Pixels:
        return self._bands.standardise(self._repainted.read(box))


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


@cache
def _session(graph: Path, threads: int) -> "InferenceSession":
    from .onnx_runtime import open_session

    return open_session(graph.read_bytes(), threads)
