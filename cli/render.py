"""``rsgan render``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import rs_bnglgan

from . import console
from .options import (
    Aoi,
    AoiLayer,
    Bounds,
    BoundsCrs,
    Cog,
    CreationOptions,
    Crs,
    Json,
    Layers,
    Like,
    MappingFile,
    Overwrite,
    PixelSize,
    Quiet,
    Verbose,
    parse_bounds,
    parse_creation_options,
)


def render(
    sources: Annotated[
        list[str],
        typer.Argument(help="OpenStreetMap, GeoPackage, GeoJSON or Shapefiles.", metavar="SRC..."),
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", help="A .tif, .png or .jpg to write.", metavar="DST")
    ],
    mapping: MappingFile = None,
    layer: Layers = None,
    crs: Crs = None,
    like: Like = None,
    pixel_size: PixelSize = None,
    resolution: Annotated[
        float | None,
        typer.Option(help="The same as --pixel-size.  [default: 0.9]", metavar="METRES"),
    ] = None,
    aoi: Aoi = None,
    aoi_layer: AoiLayer = None,
    bounds: Bounds = None,
    bounds_crs: BoundsCrs = None,
    cog: Cog = False,
    co: CreationOptions = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Draw vector data as a street map in the style that map2sat knows."""
    with console.reporting(verbose=verbose), console.progress_display(quiet=quiet) as progress:
        result = rs_bnglgan.render(
            [name for source in sources for name in _matches(source)],
            out,
            mapping=mapping,
            layer=layer,
            crs=crs,
            like=like,
            pixel_size=pixel_size,
            resolution=resolution,
            aoi=aoi,
            aoi_layer=aoi_layer,
            bounds=parse_bounds(bounds),
            bounds_crs=bounds_crs,
            cog=cog,
            creation_options=parse_creation_options(co),
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        console.print_json(asdict(result))
    else:
        typer.echo(result.output)


def _matches(source: str) -> list[str]:
    """A Windows shell leaves a glob for the program to expand."""
    from rs_bnglgan.raster.folders import find_scenes, is_glob

    return [found.name for found in find_scenes([source])] if is_glob(source) else [source]
