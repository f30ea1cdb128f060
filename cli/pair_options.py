"""The options that name pairs of rasters."""

from pathlib import Path
from typing import Annotated, Literal

import typer

_Kind = Literal["auto", "picture", "values", "classes"]

Data = Annotated[
    Path | None,
    typer.Option(help="Pairs side by side in each file, or in folders A and B.", metavar="DIR"),
]
Source = Annotated[
    list[str] | None,
    typer.Option(help="Or: a raster, a folder of them, or vectors. Repeatable.", metavar="S"),
]
Target = Annotated[
    str | None, typer.Option(help="A raster or a folder of them, on any grid.", metavar="T")
]
SourceSide = Annotated[
    Literal["left", "right"] | None,
    typer.Option(help="Which half of --data is the source. Folder A is left."),
]
SourceBands = Annotated[
    str | None, typer.Option(help="The source bands to use, from 1.", metavar="1,2,3")
]
TargetBands = Annotated[
    str | None, typer.Option(help="The target bands to use, from 1.", metavar="4")
]
SourceKind = Annotated[_Kind, typer.Option(help="How to take the source's pixels.")]
TargetKind = Annotated[_Kind, typer.Option(help="How to take the target's pixels.")]
Aoi = Annotated[
    Path | None, typer.Option(help="Use only the ground in these polygons.", metavar="FILE")
]
