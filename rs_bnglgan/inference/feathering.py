"""Blends overlapping tiles, for a generator whose pixels depend on all of its input.

The tiles are fixed on the lattice, so the blend is still the same whichever box is asked for.
"""

from collections.abc import Callable

import numpy as np

from ..geo.box import Box
from ..geo.lattice import Pixels

STEP, _RIM = 224, 32

FEATHERED_REACH = STEP + 2 * _RIM
"""The most that a tile reaches beyond the box that it is painted for."""


def feathered(paint: Callable[[Box], Pixels], box: Box) -> Pixels:
    """``box``, from tiles that ``paint`` makes. Their weights sum to 1 at every pixel."""
    rising = np.minimum((np.arange(STEP + 2 * _RIM, dtype=np.float32) + 0.5) / (2 * _RIM), 1)
    ramp = np.minimum(rising, rising[::-1])
    weights, blend = np.outer(ramp, ramp), None
    for core in box.grown(_RIM).snapped(STEP).chips(STEP, STEP):
        tile = core.grown(_RIM)
        pixels, shared = paint(tile) * weights, tile.clipped(box)
        if blend is None:
            blend = np.zeros((*pixels.shape[:-2], *box.shape), np.float32)
        blend[..., *shared.inside(box)] += pixels[..., *shared.inside(tile)]
    assert blend is not None
    return blend
