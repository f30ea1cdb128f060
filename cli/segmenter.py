"""``rsgan segmenter``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import rs_bnglgan

from . import console
from .options import Json, Overwrite, Quiet, Seed, Verbose, with_groups
from .pair_options import SegmenterPairGroup
from .score_options import Device


@with_groups
def segmenter(
    *,
    out: Annotated[
        Path, typer.Option("--out", "-o", help="A .safetensors file to write.", metavar="FILE")
    ],
    pairs: SegmenterPairGroup,
    steps: Annotated[int, typer.Option(help="How many steps to train.", metavar="N")] = 1000,
    pretrained: Annotated[bool, typer.Option(help="Start from ImageNet's weights.")] = True,
    seed: Seed = 0,
    device: Device = "auto",
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Train the segmenter that evaluate measures mIoU with, on real pairs."""
    with console.reporting(verbose=verbose), console.progress_display(quiet=quiet) as progress:
        result = rs_bnglgan.segmenter(
            out=out,
            steps=steps,
            pretrained=pretrained,
            seed=seed,
            device=device,
            overwrite=overwrite,
            progress=progress,
            **pairs(),
        )
    if as_json:
        console.print_json(asdict(result))
        return
    scores = ", ".join(f"{name} {value:.3f}" for name, value in result.scores.items())
    typer.echo(f"Classes: {', '.join(result.classes)}")
    typer.echo(f"On {result.tiles} real validation tiles: {scores or 'no pixel of any class'}")
    typer.echo(result.path)
