"""Settles what to read, and the grid to draw it on, from what the user gave."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rasterio.crs import CRS

from ..errors import InputError, OptionError
from ..geo.area import Area
from ..geo.grid import Grid
from ..progress import Progress
from .canvas import DrawnMap
from .drawn import Purpose
from .mapping import Mapping
from .placing import (
    RESOLUTION,
    check_size,
    choose_grid,
    footprint,
    grid_over,
    parse_crs,
    pixel_metres,
    suitable_crs,
)
from .reading import read_features
from .shapes import frame, projected
from .sources import Place, Selection, layers_in, stated_crs


@dataclass(frozen=True)
class Request:
    """The arguments of ``open_drawn``."""

    paths: Sequence[Path]
    mapping: Mapping | None
    crs: CRS | str | None
    grids: Sequence[Grid]
    resolution: float | None
    layers: Sequence[str]
    area: Area | None
    purpose: Purpose


def draw(request: Request, progress: Progress) -> DrawnMap:
    crs = None if request.crs is None else parse_crs(request.crs)
    grids, resolution = list(request.grids), request.resolution or RESOLUTION
    for grid in grids:
        pixel_metres(grid)  # Refuses one that is not on the ground, before the slow reading.
    own = grids[0].crs if grids else crs
    near: list[Place] = [(footprint(grid, grid.box), grid.crs) for grid in grids]
    place: Place | None = None
    if area := request.area:
        shape = area.geometry.segmentize(area.geometry.length / 256)
        stated = area.crs or own or data_crs(area, request.paths, request.layers)
        near = [place := (shape, CRS.from_user_input(stated))]
    selection = Selection(request.layers, near, crs or own, resolution, request.purpose)
    features = read_features(request.paths, request.mapping, selection, progress)

    if place and not grids:
        if not crs:
            shape = projected(*place, features.crs)
            crs = suitable_crs(shape, features.crs) if shape.is_valid else suitable_crs(*place)
        grids = [grid_over(projected(*place, crs).bounds, crs, resolution)]
        check_size(*grids[0].box.shape, resolution)
    grid = grids[0] if grids else choose_grid(features, crs, resolution)
    # With one grid, only the projected copy need stay in memory.
    drawn = DrawnMap(features if len(grids) > 1 else features.to_crs(grid.crs), grid)
    if drawn.is_blank and all(drawn.on(grid).is_blank for grid in grids[1:]):
        bounds = ", ".join(f"{each:.7g}" for each in features.bounds)
        raise InputError(
            f"No feature of {', '.join(map(str, request.paths))} lies on the ground that was "
            f"asked for. They are within {bounds} in {features.crs}. Check the CRS of both."
        )
    return drawn


def data_crs(area: Area, paths: Sequence[Path], names: Sequence[str]) -> CRS:
    """The CRS of an area that has none, on a map for which none was chosen."""
    layers, earth = layers_in(paths, names), frame((-180, -90, 180, 90))
    stated = stated_crs(layers[0]) if layers else None
    if not stated or (stated.is_geographic and not earth.covers(area.geometry)):
        data = "degrees" if stated else "an unknown CRS"
        raise OptionError(f"The data is in {data}. Name the CRS of the bounds with --crs.")
    return stated
