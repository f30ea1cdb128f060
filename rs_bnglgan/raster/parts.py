"""The part of a scene that one output covers: all of it, an area, a sheet, or both."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from ..geo.chips import Box
from ..geo.grid import Grid
from .masks import Mask
from .mosaic import Mosaic
from .reader import Raster

if TYPE_CHECKING:
    from ..geo.area import Area


@dataclass(frozen=True)
class Part:
    """A ``Stencil``. ``grid`` is the output's own, and ``box`` is its place in the scene."""

    grid: Grid
    box: Box
    masked: bool
    _masks: tuple[Callable[[Box], Mask], ...] = ()

    @classmethod
    def whole(cls, raster: Raster) -> Self:
        return cls(raster.grid, raster.grid.box, raster.masked)

    @classmethod
    def sheet(cls, mosaic: Mosaic, index: int) -> Self:
        """It is valid where the sheet is, whatever its neighbours hold under its collar."""
        sheet = mosaic.sheets[index]

        def valid(box: Box) -> Mask:
            return mosaic.read_sheet(index, box).valid

        return cls(sheet.grid, mosaic.boxes[index], sheet.masked, (valid,) * sheet.masked)

    def within(self, area: "Area | None") -> Self:
        """Cropped to ``area``, and invalid outside it."""
        if area is None:
            return self
        cutline, (top, left, _, _) = area.on(self.grid), self.box

        def inside(box: Box) -> Mask:
            return cutline.mask(box.moved(-top, -left))

        masks = self._masks if cutline.is_whole else (inside, *self._masks)
        return replace(
            self,
            grid=self.grid.cropped(cutline.box),
            box=cutline.box.moved(top, left),
            masked=self.masked or bool(masks),
            _masks=masks,
        )

    def mask(self, box: Box) -> Mask:
        valid = np.ones(box.shape, bool)
        for mask in self._masks:
            valid &= mask(box)
        return valid
