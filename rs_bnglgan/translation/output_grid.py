"""Puts a source on the output's grid: its own, that of an option, or that of web tiles."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from ..cartography.kinds import Drawn
from ..errors import InputError
from ..geo.grid import Grid
from ..geo.web_mercator import TILE, box_around, nearest_zoom, world
from ..inference.options import Options
from ..inference.resolution import lattice_of, warn_if_coarse
from ..models.card import Card
from ..raster.gdal import why_too_large
from ..raster.interface import Raster
from ..raster.parts import Part
from ..raster.regrid import SURROUNDINGS, Regridded, original
from ..raster.tiles.formats import parse_zooms

if TYPE_CHECKING:
    from ..cartography.canvas import DrawnMap
    from ..geo.area import Area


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
    lattice = lattice_of(drawn, card, options.resolution, on_tiles=options.on_tiles)
    if not (options.like or options.aoi) and not lattice.is_native:
        from ..cartography.grids import MOST_UNASKED_PIXELS, check_size

        metres = drawn.pixel_metres / max(lattice.scale)
        check_size(*lattice.extent.shape, float(f"{metres:.2g}"), MOST_UNASKED_PIXELS)
    if card.palette or lattice.is_native:
        return drawn
    fine = lattice.grid_of(lattice.extent.grown(SURROUNDINGS))
    return Regridded(drawn.on(fine), drawn.grid, centre=card.source.centre)


def output_part(
    raster: Raster, area: "Area | None", card: Card, options: Options, sheet: Part | None = None
) -> tuple[Raster, Part]:
    """The raster to translate and the part of it to write. For tiles, both are on their grid.

    ``sheet`` is the part of ``raster`` to keep to, if not all of it.
    """
    if not options.on_tiles:
        return raster, (sheet or Part.whole(raster)).within(area)
    usual, source, side = raster.grid, original(raster), card.source
    grid = _tile_grid(usual, options)
    if area and not area.crs:
        area = replace(area, crs=usual.crs)
    if isinstance(source, Drawn):  # They go on past their grid, so tiles are cut to that.
        from ..cartography.grids import footprint
        from ..geo.area import Area

        raster = at_model_scale(cast("DrawnMap", source).on(grid), card, options)
        part = Part.whole(raster).within(Area(footprint(usual, usual.box), usual.crs))
    else:
        placed = sheet and Regridded(raster, grid).part(sheet)
        raster = Regridded(source, grid, classes=bool(side.classes), centre=side.centre)
        part = placed or Part.whole(raster)
        if options.zooms and options.resolution != "native":
            warn_if_coarse(source.grid.ground_size() or (0, 0), card)
    part = part.within(area)
    if problem := why_too_large(*part.box.shape):
        raise InputError(f"The last zoom {problem} End --zooms earlier, or give --bounds.")
    return raster, part.padded(part.box.snapped(TILE)) if options.web_optimised else part


def _tile_grid(usual: Grid, options: Options) -> Grid:
    """The pixels of the last zoom over the ground of ``usual``. For a COG, whole tiles of them."""
    degrees, ground = np.array(usual.footprint()), usual.ground_size()
    if usual.transform is None or not usual.crs or not (degrees.size and ground):
        raise InputError(
            "The source lacks a geotransform or a CRS on Earth, so web tiles cannot place it. "
            "Georeference it, or warp it if it has control points (gdalwarp)."
        )
    degrees[:, 0] -= 360 * round(degrees[:, 0].mean() / 360)
    if abs(degrees[:, 0]).max() > 180.000001:
        raise InputError(
            "The source crosses the antimeridian, where web tiles end. Cut it in two there, or "
            "write a GeoTIFF."
        )
    zoom = nearest_zoom(math.sqrt(math.prod(ground)), float(degrees[:, 1].mean()))
    zoom = parse_zooms(options.zooms)[1] if options.zooms else zoom
    if min((box := box_around(degrees, zoom)).shape) <= 0:
        raise InputError(
            f"The source covers no pixel of zoom {zoom}: it is too small for that, or lies beyond "
            "the 85 degrees where web tiles end."
        )
    return world(zoom).cropped(box.snapped(TILE) if options.web_optimised else box)


def part_on(raster: Raster, part: Part) -> Part:
    """``part`` of a source's own pixels, on the grid that ``on_output_grid`` gave it."""
    return raster.part(part) if isinstance(raster, Regridded) else part


def _check_placed(grid: Grid, name: str) -> None:
    if not grid.crs or grid.transform is None or grid.transform.is_degenerate:
        raise InputError(
            f"{name} lacks a CRS or a geotransform, so the source cannot be placed on the "
            "output's grid. Georeference it, or warp it if it has control points (gdalwarp)."
        )
