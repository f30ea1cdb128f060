"""``rsgan example``."""

from pathlib import Path
from typing import Annotated

import typer

import rs_bnglgan

from . import console
from .options import Json, Overwrite, Verbose


def example(
    folder: Annotated[Path, typer.Argument(help="Where the files go.", metavar="FOLDER")],
    overwrite: Overwrite = False,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Write an example to translate: map.tif, and the same town as town.geojson."""
    with console.reporting(verbose=verbose):
        paths = rs_bnglgan.example(folder, overwrite=overwrite)
    if as_json:
        console.print_json({"outputs": paths})
    else:
        typer.echo("\n".join(map(str, paths)))
