"""``rsgan render``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import rs_bnglgan

from . import console
from .options import Json, Overwrite, Quiet, Verbose
from .translate import _key_and_value
from .vector_options import Crs, Layers, Like, MappingFile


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
    resolution: Annotated[
        float | None,
        typer.Option(help="A pixel's size on the ground.  [default: 0.9]", metavar="METRES"),
    ] = None,
    aoi: Annotated[
        Path | None, typer.Option(help="Draw only the box around these polygons.", metavar="FILE")
    ] = None,
    bounds: Annotated[
        str | None, typer.Option(help="Draw only this box.", metavar="L,B,R,T")
    ] = None,
    cog: Annotated[bool, typer.Option("--cog", help="Write a Cloud Optimized GeoTIFF.")] = False,
    co: Annotated[
        list[str] | None, typer.Option(help="A GDAL creation option. Repeatable.", metavar="K=V")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Draw vector data as a street map in the style that map2sat knows."""
    with console.reporting(verbose=verbose), console.progress_display(quiet=quiet) as progress:
        result = rs_bnglgan.render(
            sources,
            out,
            mapping=mapping,
            layer=layer,
            crs=crs,
            like=like,
            resolution=resolution,
            aoi=aoi,
            bounds=None if bounds is None else [float(edge) for edge in bounds.split(",")],
            cog=cog,
            creation_options=dict(map(_key_and_value, co or ())),
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        console.print_json(asdict(result))
    else:
        typer.echo(result.output)
