"""``rsgan explain``."""

from pathlib import Path
from typing import Annotated

import typer

import rs_bnglgan
from rs_bnglgan.models import DEFAULT_MODEL

from . import console
from .options import (
    AreaGroup,
    Chip,
    Cog,
    Crs,
    Device,
    FolderFormat,
    Json,
    Like,
    MappingFile,
    ModelName,
    Mosaic,
    Out,
    Overwrite,
    PixelSize,
    Precision,
    Preview,
    Quiet,
    ReadingGroup,
    Seed,
    Sources,
    Style,
    Verbose,
    option,
    with_groups,
)
from .results import print_result


@with_groups
def explain(
    sources: Sources,
    *,
    out: Out,
    model: ModelName = DEFAULT_MODEL,
    heat: Annotated[Path | None, option("FILE", "Write the heat as floats too.")] = None,
    preview: Preview = None,
    layer: Annotated[
        str, option("NAME", "The feature map: last, decoder1 to 4, or encoder1 to 4.")
    ] = "last",
    score_band: Annotated[
        int | None, option("N", "Explain this band of the output, not its realism.")
    ] = None,
    score_class: Annotated[
        int | None, option("V", "Explain this class of the output, not its realism.")
    ] = None,
    region: Annotated[
        Path | None, option("FILE", "Explain the score within these polygons only.")
    ] = None,
    region_layer: Annotated[
        str | None, option("NAME", "The layer of --region, if it has several.")
    ] = None,
    seed: Seed = 0,
    style: Style = None,
    area: AreaGroup,
    mosaic: Mosaic = False,
    reading: ReadingGroup,
    mapping: MappingFile = None,
    vector_layer: Annotated[
        list[str] | None, option("NAME", "A vector layer to draw, if not all. Repeatable.")
    ] = None,
    crs: Crs = None,
    like: Like = None,
    pixel_size: PixelSize = None,
    form: FolderFormat = None,
    cog: Cog = False,
    device: Device = "auto",
    precision: Precision = "auto",
    chip: Chip = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Write a Grad-CAM overlay of a raster or a folder, and say how much each band counted."""
    with console.reporting(verbose=verbose), console.progress_display(quiet=quiet) as progress:
        result = rs_bnglgan.explain(
            sources,
            out,
            model=model,
            heat=heat,
            preview=preview,
            layer=layer,
            score_band=score_band,
            score_class=score_class,
            region=region,
            region_layer=region_layer,
            seed=seed,
            style=style,
            **area(),
            mosaic=mosaic,
            **reading(),
            mapping=mapping,
            vector_layer=vector_layer,
            crs=crs,
            like=like,
            pixel_size=pixel_size,
            format=form,
            cog=cog,
            device=device,
            precision=precision,
            chip=chip,
            overwrite=overwrite,
            progress=progress,
        )
    if not (as_json or quiet) and result.band_shares:
        from rs_bnglgan.explanation.band_shares import listed

        # Scripts read the standard output as a list of files.
        shares = f"Share of each input: {listed(result.band_shares, None)}"
        typer.echo(console.printable(shares), err=True)
    if not as_json and (sheet := getattr(result, "sheet", None)):
        typer.echo(sheet)
    print_result(result, as_json=as_json)
