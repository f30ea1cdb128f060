"""Opens what a user names as a source: a raster, sheets to join, or vectors to draw."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ..cartography.kinds import Purpose
from ..errors import InputError, OptionError
from ..geo.grid import Grid
from ..inference.options import Options
from ..inference.preprocessing import reader_for
from ..models.bands import Bands
from ..progress import Progress, silent
from ..raster.folders import is_vector
from ..raster.gdal import gdal_session, open_dataset
from ..raster.interface import Raster
from ..raster.mosaic import MakeReader, Mosaic, describe_sheet

if TYPE_CHECKING:
    from ..geo.area import Area

Name = str | PathLike[str]

_MOST_BYTES_READ_WHOLE = 20_000_000


@dataclass(frozen=True)
class Drawing:
    """How vector sources are drawn. ``open_drawn`` describes each."""

    mapping: str | None = None
    crs: str | None = None
    like: Grid | None = None
    layers: tuple[str, ...] = ()
    area: "Area | None" = None
    pixel_size: float | None = None
    carried: str | None = None
    purpose: Purpose = "map"


@contextmanager
def open_input(
    source: Name | Sequence[Name],
    side: Bands,
    options: Options,
    progress: Progress = silent,
    drawing: Drawing | None = None,
) -> Iterator[Raster]:
    """Several names are one scene. Of rasters it reads only the headers, so it is quick."""
    names, drawing = names_of(source), drawing or Drawing()
    vectors = [name for name in names if is_vector(name)]
    with gdal_session():
        if vectors:
            if len(vectors) < len(names):
                raise InputError(
                    f"{vectors[0]} is vector data, which cannot be joined with rasters. Draw it "
                    "first, with rsgan render."
                )
            yield _drawn(names, side, options, drawing, progress)
            return
        check_not_drawn(drawing, names[0])
        make_reader = readers(side, options, progress)
        if len(names) > 1:
            yield Mosaic([describe_sheet(name, make_reader) for name in names], make_reader)
            return
        with open_dataset(names[0]) as dataset:
            yield make_reader(dataset)


def names_of(source: Name | Sequence[Name]) -> list[str]:
    names = [source] if isinstance(source, str | PathLike) else source
    if not names:
        raise OptionError("Give at least one source.")
    return [os.fspath(name) for name in names]


def readers(side: Bands, options: Options, progress: Progress) -> MakeReader:
    return partial(reader_for, side=side, bands=options.bands, progress=progress)


def check_not_drawn(drawing: Drawing, name: str) -> None:
    given = {"--mapping": drawing.mapping, "--crs": drawing.crs, "--like": drawing.like}
    for option, value in (given | {"--layer": drawing.layers}).items():
        if value:
            hint = " For a layer of --aoi, give --aoi-layer." if option == "--layer" else ""
            raise OptionError(f"{option} is for vector sources, and {name} is not one.{hint}")


def _drawn(
    names: Sequence[str], side: Bands, options: Options, drawing: Drawing, progress: Progress
) -> Raster:
    if not side.is_picture:
        raise InputError(
            f"{names[0]} is vector data, which is drawn as a colour map, and the model takes "
            f"{', '.join(side.names)}. Rasterise it as its training data was."
        )
    if options.bands is not None:
        raise OptionError(f"{names[0]} is vector data, which has no bands. Leave --bands out.")
    from ..cartography.reading import open_drawn

    size = drawing.pixel_size if isinstance(options.resolution, str) else options.resolution
    draw = partial(
        open_drawn,
        names,
        mapping=drawing.mapping,
        carried=drawing.carried,
        crs=drawing.crs,
        like=drawing.like,
        resolution=None if drawing.like else size,
        layer=drawing.layers,
        purpose=drawing.purpose,
        progress=progress,
    )
    if drawing.area is None or drawing.like:
        return draw()
    # Only the whole scene gives an area the style and the surroundings of a full run.
    files = (path for each in map(Path, names) for path in (each, *each.glob("*")))
    if sum(path.stat().st_size for path in files if path.is_file()) <= _MOST_BYTES_READ_WHOLE:
        with suppress(InputError):  # It may cover too much ground. Any other fault comes again.
            return draw()
    return draw(area=drawing.area)
