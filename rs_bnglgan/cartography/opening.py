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
    for_training: bool


def draw(request: Request, progress: Progress) -> DrawnMap:
    crs = None if request.crs is None else parse_crs(request.crs)
    grids, resolution = list(request.grids), request.resolution or RESOLUTION
    for grid in grids:
        pixel_metres(grid)  # Refuses one that is not on the ground, before the slow reading.
    own = grids[0].crs if grids else crs
    near: list[Place] = [(footprint(grid, grid.box), grid.crs) for grid in grids]
    place = None if request.area is None else _place_of(request.area, own, request)
    near = [place] if place else near
    selection = Selection(request.layers, near, crs or own, resolution, request.for_training)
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


def _place_of(area: Area, crs: CRS | None, request: Request) -> Place:
    """An area with no CRS is in that of the map if one was chosen, or else in that of the data."""
    shape = area.geometry.segmentize(area.geometry.length / 256)
    if crs := area.crs or crs:
        return shape, CRS.from_user_input(crs)
    layers = layers_in(request.paths, request.layers)
    stated = stated_crs(layers[0]) if layers else None
    if not stated or (stated.is_geographic and not frame((-180, -90, 180, 90)).covers(shape)):
        data = "degrees" if stated else "an unknown CRS"
        raise OptionError(f"The data is in {data}. Name the CRS of the bounds with --crs.")
    return shape, stated
