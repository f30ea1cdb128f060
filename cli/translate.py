"""``rsgan translate``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rs_bnglgan
from rs_bnglgan.models import DEFAULT_MODEL

from . import console
from .options import (
    AreaGroup,
    Chip,
    ClassesFile,
    Cog,
    CreationOptions,
    Crs,
    Device,
    FolderFormat,
    Json,
    Layers,
    Like,
    MappingFile,
    ModelName,
    Mosaic,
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
    WebOptimised,
    Zooms,
    band_numbers,
    option,
    parse_creation_options,
    with_groups,
)
from .results import print_result


@with_groups
def translate(
    sources: Sources,
    *,
    out: Annotated[
        str,
        option(
            "DST",
            'A .tif, .png or .jpg; a folder; a .mbtiles, .pmtiles or "DIR/{z}/{x}/{y}.png".',
            "--out",
            "-o",
        ),
    ],
    model: ModelName = DEFAULT_MODEL,
    seed: Seed = 0,
    area: AreaGroup,
    into: Annotated[
        str | None, option("PHOTO", "Redraw only --aoi, --bounds or the gaps, inside this photo.")
    ] = None,
    into_bands: Annotated[
        str | None, option("1,2,3", "The bands of --into to redraw, if it does not tell them.")
    ] = None,
    mosaic: Mosaic = False,
    style: Style = None,
    samples: Annotated[int | None, option("N", "Make this many versions.")] = None,
    std: Annotated[
        Path | None, option("FILE", "Write the deviation of the versions (8), not all of them.")
    ] = None,
    keep_samples: Annotated[
        bool, typer.Option("--keep-samples", help="With --std, write every version too.")
    ] = False,
    labels: Annotated[Path | None, option("FILE", "Write the class of each pixel.")] = None,
    classes: ClassesFile = None,
    gradcam: Annotated[Path | None, option("FILE", "Write a Grad-CAM overlay.")] = None,
    preview: Preview = None,
    reading: ReadingGroup,
    mapping: MappingFile = None,
    layer: Layers = None,
    crs: Crs = None,
    like: Like = None,
    pixel_size: PixelSize = None,
    form: FolderFormat = None,
    zooms: Zooms = None,
    cog: Cog = False,
    web_optimised: WebOptimised = False,
    co: CreationOptions = None,
    nodata: Annotated[
        float | None, option("V", "Mark invalid pixels by value, not by mask.")
    ] = None,
    device: Device = "auto",
    precision: Precision = "auto",
    scheduler: Annotated[str | None, option("ADDRESS", "Run on this Dask cluster.")] = None,
    chip: Chip = None,
    overlap: Annotated[int, option("PX", "Context around a chip, if more than the halo.")] = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Translate a raster or a folder of them, and write each result on its input's grid."""
    with console.reporting(verbose=verbose), console.progress_display(quiet=quiet) as progress:
        options: dict[str, Any] = {
            "model": model,
            "mosaic": mosaic,
            "seed": seed,
            **area(),
            "style": style,
            "samples": samples,
            "std": std,
            "keep_samples": keep_samples,
            "labels": labels,
            "classes": classes,
            "gradcam": gradcam,
            "preview": preview,
            **reading(),
            "mapping": mapping,
            "layer": layer,
            "crs": crs,
            "like": like,
            "pixel_size": pixel_size,
            "zooms": zooms,
            "cog": cog,
            "web_optimised": web_optimised,
            "creation_options": parse_creation_options(co),
            "nodata": nodata,
            "device": device,
            "precision": precision,
            "chip": chip,
            "overlap": overlap,
            "overwrite": overwrite,
            "scheduler": scheduler,
            "progress": progress,
        }
        from rs_bnglgan.raster.folders import wants_folder

        result: rs_bnglgan.ScenesReport | rs_bnglgan.Translation
        edits = into is not None or into_bands is not None
        if edits:
            options |= {"into": into, "into_bands": band_numbers(into_bands, "--into-bands")}
        if not edits and wants_folder(out, sources):
            result = rs_bnglgan.translate_scenes(sources, out, format=form or "tif", **options)
        else:
            result = rs_bnglgan.translate(sources, out, format=form, **options)
    print_result(result, as_json=as_json)
