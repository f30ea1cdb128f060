"""``rsgan ablate``."""

from pathlib import Path
from typing import Annotated

import typer

import rs_bnglgan

from . import console
from . import score_options as scores
from .options import Json, Overwrite, Quiet, Verbose, with_groups
from .pair_options import PairGroup


@with_groups
def ablate(
    *,
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The folder for runs and tables.", metavar="DIR")
    ],
    pairs: PairGroup,
    preset: Annotated[str | None, typer.Option(help="As for train.", metavar="NAME")] = None,
    config: Annotated[Path | None, typer.Option(help="As for train.", metavar="FILE")] = None,
    steps: Annotated[
        int | None, typer.Option(help="Steps of each run (default 5000).", metavar="N")
    ] = None,
    epochs: Annotated[float | None, typer.Option(help="Or: its epochs.", metavar="N")] = None,
    seeds: Annotated[int, typer.Option(help="Runs of each variant.", metavar="N")] = 2,
    metrics: scores.Metrics = None,
    tile: scores.Tile = 640,
    segmenter: scores.Segmenter = None,
    fid_weights: scores.FidWeights = None,
    jobs: Annotated[int, typer.Option(help="Runs at once, to fill a GPU.", metavar="N")] = 1,
    device: scores.Device = "auto",
    resume: Annotated[
        bool, typer.Option("--resume", help="Keep what is done in DIR, and do the rest.")
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Train and score the four variants on equal data, steps and seeds."""
    with console.reporting(verbose=verbose), console.progress_display(quiet=quiet) as progress:
        result = rs_bnglgan.ablate(
            out=out,
            preset=preset,
            config=config,
            steps=steps,
            epochs=epochs,
            seeds=seeds,
            metrics=metrics,
            tile=tile,
            segmenter=segmenter,
            fid_weights=fid_weights,
            jobs=jobs,
            device=device,
            resume=resume,
            overwrite=overwrite,
            progress=progress,
            **pairs(),
        )
    if as_json:
        console.print_json(result.model_dump(exclude_none=True))
    else:
        typer.echo(console.printable(f"{result.as_markdown()}\n{out / 'ablation.png'}"))
