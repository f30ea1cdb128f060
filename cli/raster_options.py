"""Options for the part of a scene to work on and for the output's format, with their parsers."""

from pathlib import Path
from typing import Annotated

import typer

from rs_bnglgan.errors import OptionError

Aoi = Annotated[
    Path | None,
    typer.Option("--aoi", help="Work only within these polygons, in any CRS.", metavar="FILE"),
]
AoiLayer = Annotated[
    str | None,
    typer.Option("--aoi-layer", help="The layer of --aoi, if it has several.", metavar="NAME"),
]
Bounds = Annotated[
    str | None, typer.Option("--bounds", help="Work only within this box.", metavar="L,B,R,T")
]
BoundsCrs = Annotated[
    str | None,
    typer.Option("--bounds-crs", help="The CRS of --bounds, if not the source's.", metavar="CRS"),
]
BandNumbers = Annotated[
    str | None, typer.Option("--bands", help="The source bands to use, from 1.", metavar="3,2,1")
]
Cog = Annotated[bool, typer.Option("--cog", help="Write a Cloud Optimized GeoTIFF.")]
CreationOptions = Annotated[
    list[str] | None,
    typer.Option("--co", help="A GDAL creation option. Repeatable.", metavar="K=V"),
]


def parse_bounds(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        return [float(edge) for edge in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        raise OptionError(
            f"--bounds takes four numbers, left,bottom,right,top, not {text}."
        ) from None


def parse_creation_options(texts: list[str] | None) -> dict[str, str]:
    options = {}
    for text in texts or ():
        key, _, value = (part.strip() for part in text.partition("="))
        if not (key and value):
            raise OptionError(f"--co takes KEY=VALUE, such as COMPRESS=ZSTD, not {text}.")
        options[key] = value
    return options
