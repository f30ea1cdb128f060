"""Options of the commands that take vector data."""

from pathlib import Path
from typing import Annotated

import typer

MappingFile = Annotated[
    Path | None,
    typer.Option(
        "--mapping", help="TOML rules for vectors without OpenStreetMap tags.", metavar="FILE"
    ),
]
Layers = Annotated[
    list[str] | None,
    typer.Option("--layer", help="A vector layer to draw, if not all. Repeatable.", metavar="NAME"),
]
Crs = Annotated[
    str | None,
    typer.Option("--crs", help="The CRS to draw vectors in, and of any with none.", metavar="CRS"),
]
Like = Annotated[
    str | None, typer.Option("--like", help="Draw vectors on this raster's grid.", metavar="RASTER")
]
