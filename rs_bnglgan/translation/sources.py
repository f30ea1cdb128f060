"""Opens what a user names as a source (a raster, sheets to join, vectors to draw) as a scene."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rasterio.crs import CRS

from ..errors import InputError, OptionError, RsganError
from ..files import Name
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..geo.scaling import drawing_size
from ..inference.options import Options, chosen, flag_of
from ..inference.resolution import lattice_of, output_resolution
from ..inference.runtimes import chip_side
from ..inference.scene import Scene, SceneConstants, chip_shape, context
from ..models.archive import Model
from ..models.card import Card
from ..progress import Progress, silent
from ..raster.folders import is_vector
from ..raster.gdal import gdal_session, open_dataset
from ..raster.interface import Raster
from ..raster.mosaic import Mosaic, describe_sheet
from ..raster.tiles.reader import TiledMap, tiles_named
from .output_grid import at_model_scale, on_output_grid

if TYPE_CHECKING:
    from ..cartography.canvas import DrawnMap
    from ..geo.area import Area

_MOST_BYTES_READ_WHOLE = 20_000_000


@contextmanager
def open_source(
    source: Name | Sequence[Name], card: Card, options: Options, progress: Progress = silent
) -> Iterator[Raster]:
    """Several names are one scene. Of rasters it reads only the headers, so it is quick."""
    names = names_of(source)
    vectors = [name for name in names if is_vector(name)]
    with gdal_session():
        if vectors:
            if len(vectors) < len(names):
                raise InputError(
                    f"{vectors[0]} is vector data, which cannot be joined with rasters. Draw it "
                    "first, with rsgan render."
                )
            yield at_model_scale(_drawn(names, card, options, progress), card, options)
            return
        check_not_drawn(options, names[0])
        make_reader = partial(options.reader, side=card.source, progress=progress)
        if len(names) > 1:
            mosaic = Mosaic([describe_sheet(name, make_reader) for name in names], make_reader)
            yield on_output_grid(mosaic, card, options, names[0])
            return
        if tiles := tiles_named(names[0]):
            if not card.source.is_picture:
                takes = ", ".join(card.source.names)
                raise InputError(f"{names[0]} holds map tiles, and the model takes {takes}.")
            tiled = TiledMap(tiles, options.bands, options.src_nodata)
            tiled.warn_of_lost_ground()
            yield on_output_grid(tiled, card, options, names[0])
            return
        with open_dataset(names[0]) as dataset:
            yield on_output_grid(make_reader(dataset), card, options, names[0])


@contextmanager
def open_scene(
    source: Name | Raster,
    model: Model,
    options: Options,
    progress: Progress = silent,
    scratch: Path | None = None,
    constants: SceneConstants | None = None,
) -> Iterator[Scene]:
    """Settle all that is scene-wide. A source that needs a working copy gets it in ``scratch``."""
    card = model.card
    with ExitStack() as stack:
        if not isinstance(source, Raster):
            source = stack.enter_context(open_source(source, card, options, progress))
        lattice = lattice_of(source, card, options.resolution, on_tiles=options.on_tiles)
        options = replace(options, resolution=output_resolution(source, options.resolution))
        rows = chip_shape(card, options, lattice, chip_side(options.device))[0]
        rows += 2 * context(card, options, lattice, masked=source.masked)
        ready = stack.enter_context(source.opened(rows, scratch))
        try:
            yield Scene(model, options, ready, lattice, constants)
        except MemoryError as error:
            raise RsganError("The device ran out of memory. Give a smaller --chip.") from error


def names_of(source: Name | Sequence[Name]) -> list[str]:
    several = isinstance(source, Iterable) and not (
        isinstance(source, str) or hasattr(source, "shape")
    )
    names: list[Any] = list(source) if several else [source]  # type: ignore[arg-type]
    if not names:
        raise OptionError("Give at least one source.")
    for name in names:
        if not isinstance(name, str | PathLike):
            raise OptionError(
                "A source is a file, an open rasterio dataset or a GeoDataFrame, not a value of "
                f"the type {type(name).__name__}. For pixels in memory, call translate_array."
            )
    return [os.fspath(name) for name in names]


def area_to_cut(options: Options, names: Sequence[str]) -> "Area | None":
    """The area to cut from that source. Vectors may be drawn in another CRS than their own."""
    area = options.aoi.value if options.aoi else None
    if area is None or area.crs or options.crs or options.like or not is_vector(names[0]):
        return area
    from ..cartography.reading import data_crs

    return replace(area, crs=data_crs(area, names, options.layer))


def check_not_drawn(options: Options, name: str) -> None:
    for option in "mapping", "crs", "layer":
        if getattr(options, option):
            hint = " For a layer of --aoi, give --aoi-layer." if option == "layer" else ""
            raise OptionError(f"--{option} is for vector sources, and {name} is not one.{hint}")


def _drawn(names: Sequence[str], card: Card, options: Options, progress: Progress) -> "DrawnMap":
    if not card.source.is_picture:
        raise InputError(
            f"{names[0]} is vector data, which is drawn as a colour map, and the model takes "
            f"{', '.join(card.source.names)}. Rasterise it as its training data was."
        )
    for option, _ in chosen(options):
        if lacked := option.metadata.get("of_rasters"):
            raise OptionError(
                f"{names[0]} is vector data, which has no {lacked}. Leave {flag_of(option)} out."
            )
    from ..cartography.grids import around
    from ..cartography.reading import open_drawn, stated_grid

    size = drawing_size(options.pixel_size, options.resolution) or card.pixel_size
    draw = partial(
        open_drawn,
        names,
        mapping=options.mapping.value if options.mapping else None,
        carried=card.mapping,
        crs=options.crs,
        like=options.like.value if options.like else None,
        resolution=None if options.like else size,
        layer=options.layer,
        purpose="kinds" if card.palette else "map",
        stacked=options.into is not None,
        progress=progress,
    )
    if options.like or (area := area_to_cut(options, names)) is None:
        return draw()
    files = (path for each in map(Path, names) for path in (each, *each.glob("*")))
    if sum(path.stat().st_size for path in files if path.is_file()) <= _MOST_BYTES_READ_WHOLE:
        with suppress(InputError):  # It may cover too much ground. Any other fault comes again.
            whole = draw()
            return whole.on(around(whole.grid, area))
    # Only the features near the area are read, but onto the grid that the whole would have.
    if (grid := stated_grid(names, options.layer, options.crs, size)) is None:
        part = draw(area=area)
        halo = context(card, options, Lattice(part.grid), masked=False)
        return part.on(part.grid.cropped(part.grid.box.grown(halo)))
    part = draw(area=_with_style_photo(area, options, grid), crs=grid.crs)
    if part.features.extent is None:
        grid = stated_grid(names, options.layer, grid.crs, size, tagged=False) or grid
    return part.on(around(grid, area))


def _with_style_photo(area: "Area", options: Options, grid: Grid) -> "Area":
    """With the ground on which a style photo's colours are measured, kind by kind."""
    from ..cartography.features import projected
    from ..cartography.grids import footprint

    photo = options.style and options.style.value.photo
    if not photo or (shared := photo.box_on(grid)) is None:
        return area
    crs = CRS.from_user_input(area.crs or grid.crs)
    under = projected(footprint(grid, shared), grid.crs, crs)
    return replace(area, geometry=area.geometry.envelope | under.envelope, crs=crs)
