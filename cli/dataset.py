"""``rsgan dataset``."""

from dataclasses import asdict
from typing import Annotated

import typer

import rs_bnglgan
from rs_bnglgan.models import DEFAULT_MODEL

from . import console
from .options import (
    AreaGroup,
    ClassesFile,
    Crs,
    Device,
    Json,
    Layers,
    Like,
    MappingFile,
    ModelName,
    Mosaic,
    Overwrite,
    PixelSize,
    Precision,
    Quiet,
    ReadingGroup,
    Seed,
    Sources,
    Style,
    Verbose,
    option,
    with_groups,
)


@with_groups
def dataset(
    sources: Sources,
    *,
    out: Annotated[str, option("FOLDER", "A new or empty folder.", "--out", "-o")],
    classes: ClassesFile = None,
    size: Annotated[int, option("PX", "The side of a chip.")] = 256,
    val: Annotated[float, option("SHARE", "The part of the ground for validation.")] = 0.2,
    samples: Annotated[int, option("N", "Make this many pictures of each chip.")] = 1,
    variety: Annotated[
        float, option("0..2", "How much colours, light, haze and sharpness vary.")
    ] = 1,
    form: Annotated[str, option("tif|png", "The format of the chips.", "--format")] = "tif",
    model: ModelName = DEFAULT_MODEL,
    seed: Seed = 0,
    area: AreaGroup,
    mosaic: Mosaic = False,
    style: Style = None,
    reading: ReadingGroup,
    mapping: MappingFile = None,
    layer: Layers = None,
    crs: Crs = None,
    like: Like = None,
    pixel_size: PixelSize = None,
    device: Device = "auto",
    precision: Precision = "auto",
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Write chips with their labels and buildings, for training other models."""
    with console.reporting(verbose=verbose), console.progress_display(quiet=quiet) as progress:
        report = rs_bnglgan.dataset(
            sources,
            out,
            classes=classes,
            size=size,
            val=val,
            samples=samples,
            variety=variety,
            format=form,
            model=model,
            seed=seed,
            **area(),
            mosaic=mosaic,
            style=style,
            **reading(),
            mapping=mapping,
            layer=layer,
            crs=crs,
            like=like,
            pixel_size=pixel_size,
            device=device,
            precision=precision,
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        console.print_json(asdict(report))
        return
    rest = f"; {report.left_out:.1%} of the ground is in no chip" if report.left_out else ""
    typer.echo(
        f"{report.output}: {report.train:,} train and {report.val:,} val pictures, "
        f"{report.buildings:,} buildings{rest}"
    )
