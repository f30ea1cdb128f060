"""``rsgan train``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import rs_bnglgan

from . import console
from .options import Json, Overwrite, Quiet, Seed, Verbose


def train(
    data: Annotated[
        Path,
        typer.Option(help="A folder of side-by-side pairs, or one with train/.", metavar="DIR"),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The run folder.", metavar="RUN")],
    preset: Annotated[str, typer.Option(help="Settings to start from.", metavar="NAME")] = "maps",
    config: Annotated[
        Path | None, typer.Option(help="TOML whose keys replace the preset's.", metavar="FILE")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help="How long to train (default 20).", metavar="N")
    ] = None,
    epochs: Annotated[
        float | None, typer.Option(help="Or: how often to cover the pairs.", metavar="N")
    ] = None,
    variant: Annotated[
        Literal["baseline", "npil", "dgnrl", "full"],
        typer.Option(help="Which of the two code modules to use."),
    ] = "full",
    seed: Seed = 0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.", metavar="D")] = "auto",
    resume: Annotated[bool, typer.Option("--resume", help="Go on from RUN's checkpoint.")] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Train a model on pairs of pictures, and write RUN/model.rsgan."""
    with console.reporting(verbose=verbose), console.progress_display(quiet=quiet) as progress:
        model = rs_bnglgan.train(
            data,
            out,
            preset=preset,
            config=config,
            minutes=minutes,
            epochs=epochs,
            variant=variant,
            seed=seed,
            device=device,
            resume=resume,
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        console.print_json({"model": model.path, **model.card.training.model_dump()})
    else:
        typer.echo(model.path)
