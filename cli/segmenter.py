"""``rsgan segmenter``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import rs_bnglgan

from . import console
from . import pair_options as pairs
from .options import Json, MappingFile, Overwrite, Quiet, Seed, Verbose, band_numbers
from .score_options import Device


def segmenter(
    out: Annotated[
        Path, typer.Option("--out", "-o", help="A .safetensors file to write.", metavar="FILE")
    ],
    data: pairs.Data = None,
    source: pairs.Source = None,
    target: pairs.Target = None,
    source_side: pairs.SourceSide = None,
    source_bands: pairs.SourceBands = None,
    target_bands: pairs.TargetBands = None,
    source_kind: pairs.SourceKind = "auto",
    aoi: pairs.Aoi = None,
    mapping: MappingFile = None,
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
            data,
            out=out,
            source=source,
            target=target,
            source_side=source_side,
            source_bands=band_numbers(source_bands, "--source-bands"),
            target_bands=band_numbers(target_bands, "--target-bands"),
            source_kind=source_kind,
            aoi=aoi,
            mapping=mapping,
            steps=steps,
            pretrained=pretrained,
            seed=seed,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        console.print_json(asdict(result))
        return
    scores = ", ".join(f"{name} {value:.3f}" for name, value in result.scores.items())
    typer.echo(f"Classes: {', '.join(result.classes)}")
    typer.echo(f"On {result.tiles} real validation tiles: {scores or 'no pixel of any class'}")
    typer.echo(result.path)
