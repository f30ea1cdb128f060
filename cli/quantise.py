"""``rsgan quantise``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import rs_bnglgan

from . import console
from .options import Json, Overwrite, Quiet, Verbose, option, with_groups
from .pair_options import ModelPairGroup


@with_groups
def quantise(
    model: Annotated[
        str, typer.Argument(help="A starter model or a .rsgan file.", metavar="MODEL")
    ],
    *,
    out: Annotated[Path, option("FILE", "The .rsgan file to write.", "--out", "-o")],
    pairs: ModelPairGroup,
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Copy a model, adding an int8 generator that is faster on a CPU."""
    with console.reporting(verbose=verbose), console.progress_display(quiet=quiet) as progress:
        result = rs_bnglgan.quantise(
            model,
            out,
            overwrite=overwrite,
            progress=progress,
            **pairs(),
        )
    if as_json:
        console.print_json(asdict(result))
        return
    typer.echo(
        f"int8 is {result.difference} grey levels from float32 ({result.psnr} dB), "
        f"on {result.crops} crops."
    )
    typer.echo(result.output)
