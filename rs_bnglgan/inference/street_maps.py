"""Shows a model any light street map in the style that it was trained on. No torch."""

import math
import threading
from collections import deque
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np

from ..geo.box import Box
from ..geo.lattice import Lattice, Pixels
from ..models.bands import Bands
from ..raster.interface import Raster, Values, to_type
from .preprocessing import PixelInput

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

HALO, STRIDE = 63, 16
"""Those of ``networks.repainter``."""

REACH = HALO + STRIDE
"""The most lattice pixels that are read beyond a side of a repainted box."""

GRAPH = files("rs_bnglgan.models") / "repainter.onnx"

_LARGEST_SIDE = 1536
_EDGE, _BOTTOMS_KEPT, _SIDES_KEPT = 256, 64, 8
_opening = threading.Lock()


class RepaintedInput(PixelInput):
    """The network runs on the CPU, on ``threads`` threads for each caller.

    The halos of chips overlap, so the last rows and columns of a box are kept for its neighbours.
    """

    def __init__(self, source: Raster, lattice: Lattice, bands: Bands, threads: int = 1) -> None:
        super().__init__(source, lattice, bands)
        self._threads = threads
        self._bottoms = deque[tuple[Box, Values]](maxlen=_BOTTOMS_KEPT)
        self._sides = deque[tuple[Box, Values]](maxlen=_SIDES_KEPT)

    def read(self, box: Box) -> Pixels:
        picture = np.empty((3, *box.shape), np.uint8)
        rest = self._from_edges(box, picture)
        even = (math.ceil(side / math.ceil(side / _LARGEST_SIDE)) for side in rest.shape)
        for part in rest.chips(*even):
            chip = part.snapped(STRIDE)
            given = super().read(chip.grown(HALO))
            given = given if given.dtype == np.uint8 else to_type(given, "uint8")
            picture[:, *part.inside(box)] = self._repainted(given)[:, *part.inside(chip)]
        if min(box.shape) > 2 * _EDGE and max(box.shape) <= _LARGEST_SIDE:
            bottom, side = (
                box._replace(top=box.bottom - _EDGE),
                box._replace(left=box.right - _EDGE),
            )
            for kept, edge in (self._bottoms, bottom), (self._sides, side):
                kept.append((edge, picture[:, *edge.inside(box)].copy()))
        return self._bands.standardise(picture)

    def _from_edges(self, box: Box, picture: Values) -> Box:
        """Fill in the first rows and columns that are known. Returns the rest, never empty."""
        rest = box
        for edge, pixels in (*self._bottoms.copy(), *self._sides.copy()):
            known = rest.clipped(edge)
            if (
                known == rest._replace(bottom=known.bottom)
                and rest.top < known.bottom < rest.bottom
            ):
                rest = rest._replace(top=known.bottom)
            elif known == rest._replace(right=known.right) and rest.left < known.right < rest.right:
                rest = rest._replace(left=known.right)
            else:
                continue
            picture[:, *known.inside(box)] = pixels[:, *known.inside(edge)]
        return rest

    def _scaled(self, values: Values) -> Values:
        return values if self._lattice.is_native else values.astype(np.float32)

    def _repainted(self, picture: Values) -> Values:
        with _opening:
            session = _session(self._threads)
        try:
            repainted: Values = session.run(None, {"picture": picture[None]})[0][0]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            if "alloc" in str(error):
                raise MemoryError(str(error)) from error
            raise
        return repainted


@cache
def _session(threads: int) -> "InferenceSession":
    from .onnx_runtime import open_session

    return open_session(GRAPH.read_bytes(), threads)
