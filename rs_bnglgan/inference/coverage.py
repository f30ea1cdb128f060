"""How much each pixel of a lattice counts in a scene-wide figure: nodata counts for nothing."""

from collections.abc import Callable

import numpy as np

from ..geo.box import Box
from ..geo.lattice import Lattice, Pixels
from ..models.bands import Bands
from ..raster.interface import Mask, Patch, Raster
from .preprocessing import PixelInput

_SHARE = Bands(names=("share",), dtype="uint8", centre=(0,), spread=(1,), classes=())


class Coverage:
    """``within`` gives a further mask for any box of the raster."""

    def __init__(
        self, source: Raster, lattice: Lattice, within: Callable[[Box], Mask] | None = None
    ) -> None:
        self._extent = lattice.extent
        partial = source.masked or within is not None
        self._feed = PixelInput(_MaskAsValues(source, within), lattice, _SHARE) if partial else None

    def read(self, box: Box) -> Pixels:
        """One plane from 0 to 1 over any box of the lattice. It is 0 beyond the scene."""
        shares, inner = np.zeros((1, *box.shape), np.float32), box.clipped(self._extent)
        if min(inner.shape) > 0:
            shares[:, *inner.inside(box)] = self._feed.read(inner).clip(0, 1) if self._feed else 1
        return shares


class _MaskAsValues(Raster):
    """A source's mask, as the values of another."""

    masked = False

    def __init__(self, source: Raster, within: Callable[[Box], Mask] | None) -> None:
        self._source, self._within, self.grid = source, within, source.grid

    def read(self, box: Box) -> Patch:
        everywhere = np.ones(box.shape, bool)
        valid = self._within(box) if self._within else everywhere
        if self._source.masked and valid.any():
            valid = valid & self._source.read(box).valid
        return Patch(valid[None].view(np.uint8), everywhere)
