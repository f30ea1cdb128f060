"""Options that ``translate`` and ``explain`` share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


Sources = Annotated[
    list[str], typer.Argument(help="Rasters, folders, globs or vector files.", metavar="SRC...")
]
Out = Annotated[str, option("DST", "A .tif, .png or .jpg, or a folder.", "--out", "-o")]
ModelName = Annotated[str, option("NAME|FILE", "A starter model or a .rsgan file.")]
Mosaic = Annotated[bool, typer.Option("--mosaic", help="Treat adjoining sheets as one scene.")]
Style = Annotated[
    str | None, option("IMAGE", "Take the style from a picture or an earlier output.")
]
Preview = Annotated[
    Path | None, option("FILE.png", "Write input, output and overlay side by side.")
]
Resolution = Annotated[
    str, option("auto|native|METRES", "The size of a source pixel on the ground.")
]
FolderFormat = Annotated[
    str | None, option("tif|png|jpg", "The format of a folder's outputs.", "--format")
]
Device = Annotated[str, option("D", "auto, cpu, torch-cpu, cuda, cuda:N or mps.")]
Precision = Annotated[
    str, option("auto|int8|float32", "auto is int8, which is faster, if the model has it on a CPU.")
]
Chip = Annotated[
    int | None, option("PX", "Pixels a side made at once. Changes speed and memory only.")
]
