"""Puts a source on the output's grid: its own, or that of ``--like`` or ``--pixel-size``."""

from typing import TYPE_CHECKING

from ..errors import InputError
from ..geo.grid import Grid
from ..inference.options import Options
from ..inference.resolution import lattice_of, warn_if_coarse
from ..models.card import Card
from ..raster.interface import Raster
from ..raster.parts import Part
from ..raster.regrid import SURROUNDINGS, Regridded

if TYPE_CHECKING:
    from ..cartography.canvas import DrawnMap


def on_output_grid(raster: Raster, card: Card, options: Options, name: str) -> Raster:
    """``raster`` itself, unless the options name another grid. ``name`` is for messages."""
    own, side = raster.grid, card.source
    stated = None if isinstance(options.resolution, str) else (options.resolution,) * 2
    if options.pixel_size is None and options.like is None:
        return raster
    if options.like and options.like.value.profile() == own.profile():
        return raster
    ground = stated or own.ground_size()
    if options.like:
        _check_placed(options.like.value, f"--like {options.like.name}")
        _check_placed(own, name)
        made = Regridded(raster, options.like.value, classes=bool(side.classes), centre=side.centre)
    elif options.pixel_size and ground:
        made = Regridded.at(
            raster, options.pixel_size, ground, classes=bool(side.classes), centre=side.centre
        )
    else:
        raise InputError(
            f"{name} has no CRS that gives its pixels a size, so --pixel-size has nothing to go "
            "by. State their size too, with --resolution METRES."
        )
    if ground and options.resolution != "native":
        warn_if_coarse(ground, card)
    return made


def at_model_scale(drawn: "DrawnMap", card: Card, options: Options) -> Raster:
    """A model of kinds has them drawn on its lattice. For any other, that is done here."""
    lattice = lattice_of(drawn, card, options.resolution)
    if not (options.like or options.aoi) and not lattice.is_native:
        from ..cartography.grids import MOST_UNASKED_PIXELS, check_size

        metres = drawn.pixel_metres / max(lattice.scale)
        check_size(*lattice.extent.shape, float(f"{metres:.2g}"), MOST_UNASKED_PIXELS)
    if card.palette or lattice.is_native:
        return drawn
    fine = lattice.grid_of(lattice.extent.grown(SURROUNDINGS))
    return Regridded(drawn.on(fine), drawn.grid, centre=card.source.centre)


def part_on(raster: Raster, part: Part) -> Part:
    """``part`` of a source's own pixels, on the grid that ``on_output_grid`` gave it."""
    return raster.part(part) if isinstance(raster, Regridded) else part


def _check_placed(grid: Grid, name: str) -> None:
    if not grid.crs or grid.transform is None or grid.transform.is_degenerate:
        raise InputError(
            f"{name} lacks a CRS or a geotransform, so the source cannot be placed on the "
            "output's grid. Georeference it, or warp it if it has control points (gdalwarp)."
        )
