"""The part of a scene that one output covers: all of it, an area, a sheet, or both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from ..errors import OptionError
from ..files import Name
from ..geo.box import Box
from ..geo.grid import Grid
from .interface import Mask, Raster
from .mosaic import Mosaic

if TYPE_CHECKING:
    from ..geo.area import Area


class Stencil(Protocol):
    """The part of a raster to work on. ``mask`` takes any box within ``box``."""

    @property
    def box(self) -> Box: ...

    def mask(self, box: Box) -> Mask: ...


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

    def padded(self, box: Box) -> Self:
        """Grown to ``box`` of the scene with invalid pixels."""

        def inside(asked: Box) -> Mask:
            valid, shared = np.zeros(asked.shape, bool), asked.clipped(self.box)
            if min(shared.shape) > 0:
                valid[shared.inside(asked)] = self.mask(shared)
            return valid

        grid = self.grid.cropped(box.moved(-self.box.top, -self.box.left))
        return replace(self, grid=grid, box=box, masked=True, _masks=(inside,))

    def mask(self, box: Box) -> Mask:
        valid = np.ones(box.shape, bool)
        for mask in self._masks:
            valid &= mask(box)
        return valid


def choose_area(
    aoi: "Name | Area | None",
    aoi_layer: str | None = None,
    bounds: Sequence[float] | None = None,
    bounds_crs: Any = None,
) -> "Area | None":
    """The area that a command's options ask for, if any."""
    if aoi is not None and bounds is not None:
        raise OptionError("Give --aoi or --bounds, not both.")
    if aoi_layer is not None and aoi is None:
        raise OptionError("--aoi-layer names a layer of --aoi, which is not given.")
    if bounds_crs is not None and bounds is None:
        raise OptionError("--bounds-crs gives the CRS of --bounds, which is not given.")
    if aoi is None and bounds is None:
        return None
    from ..geo.area import Area  # Most runs have no area, and need none of the vector libraries.

    if bounds is not None:
        return Area.from_bounds(bounds, bounds_crs)
    if aoi is None or isinstance(aoi, Area):
        return aoi
    from .vectors import read_area

    return read_area(aoi, aoi_layer)
