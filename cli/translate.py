"""``rsgan translate``."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import rs_bnglgan
from rs_bnglgan.errors import OptionError

from . import console
from .options import Json, Overwrite, Quiet, Seed, Verbose, band_numbers
from .raster_options import (
    Aoi,
    AoiLayer,
    BandNumbers,
    Bounds,
    BoundsCrs,
    Cog,
    CreationOptions,
    parse_bounds,
    parse_creation_options,
)
from .vector_options import Crs, Layers, Like, MappingFile

if TYPE_CHECKING:
    from rs_bnglgan.inference.reports import ScenesReport
    from rs_bnglgan.inference.request import Keywords


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


def translate(
    sources: Annotated[
        list[str],
        typer.Argument(help="Rasters, folders, globs or vector files.", metavar="SRC..."),
    ],
    out: Annotated[str, _option("DST", "A .tif, .png or .jpg, or a folder.", "--out", "-o")],
    model: Annotated[str, _option("NAME|FILE", "A starter model or a .rsgan file.")] = "map2sat",
    seed: Seed = 0,
    aoi: Aoi = None,
    aoi_layer: AoiLayer = None,
    bounds: Bounds = None,
    bounds_crs: BoundsCrs = None,
    mosaic: Annotated[
        bool, typer.Option("--mosaic", help="Treat adjoining sheets as one scene.")
    ] = False,
    style: Annotated[
        str | None, _option("IMAGE", "Take the style from a picture or an earlier output.")
    ] = None,
    samples: Annotated[int | None, _option("N", "Make this many versions.")] = None,
    std: Annotated[
        Path | None, _option("FILE", "Write the deviation of the versions (8), not all of them.")
    ] = None,
    keep_samples: Annotated[
        bool, typer.Option("--keep-samples", help="With --std, write every version too.")
    ] = False,
    gradcam: Annotated[Path | None, _option("FILE", "Write a Grad-CAM overlay.")] = None,
    preview: Annotated[
        Path | None, _option("FILE.png", "Write input, output and overlay side by side.")
    ] = None,
    bands: BandNumbers = None,
    resolution: Annotated[
        str, _option("auto|native|METRES", "The size of a source pixel on the ground.")
    ] = "auto",
    mapping: MappingFile = None,
    layer: Layers = None,
    crs: Crs = None,
    like: Like = None,
    form: Annotated[
        str | None, _option("tif|png|jpg", "The format of a folder's outputs.", "--format")
    ] = None,
    cog: Cog = False,
    co: CreationOptions = None,
    nodata: Annotated[
        float | None, _option("V", "Mark invalid pixels by value, not by mask.")
    ] = None,
    device: Annotated[str, _option("D", "auto, cpu, torch-cpu, cuda, cuda:N or mps.")] = "auto",
    scheduler: Annotated[str | None, _option("ADDRESS", "Run on this Dask cluster.")] = None,
    chip: Annotated[
        int | None, _option("PX", "Pixels a side made at once. Changes speed and memory only.")
    ] = None,
    overlap: Annotated[int, _option("PX", "Context around a chip, if more than the halo.")] = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Translate a raster or a folder of them, and write each result on its input's grid."""
    with console.reporting(verbose=verbose), console.progress_display(quiet=quiet) as progress:
        options: Keywords = {
            "seed": seed,
            "aoi": aoi,
            "aoi_layer": aoi_layer,
            "bounds": parse_bounds(bounds),
            "bounds_crs": bounds_crs,
            "style": style,
            "samples": samples,
            "std": std,
            "keep_samples": keep_samples,
            "gradcam": gradcam,
            "preview": preview,
            "bands": band_numbers(bands),
            "resolution": resolution,
            "mapping": mapping,
            "layer": layer,
            "crs": crs,
            "like": like,
            "cog": cog,
            "creation_options": parse_creation_options(co),
            "nodata": nodata,
            "device": device,
            "chip": chip,
            "overlap": overlap,
            "overwrite": overwrite,
        }
        run: dict[str, Any] = {
            "model": model,
            "mosaic": mosaic,
            "scheduler": scheduler,
            "progress": progress,
            **options,
        }
        if _is_folder(out, sources):
            result: ScenesReport | rs_bnglgan.Translation = rs_bnglgan.translate_scenes(
                sources, out, format=form or "tif", **run
            )
        elif form:
            raise OptionError(f"--format is for a folder. The name {out} gives a file's format.")
        else:
            result = rs_bnglgan.translate(sources, out, **run)
    if not isinstance(result, rs_bnglgan.Translation):
        _print_scenes(result, as_json=as_json)
    elif as_json:
        console.print_json(asdict(result))
    else:
        for path in filter(None, [*result.samples, result.std, result.gradcam, result.preview]):
            typer.echo(path)


def _is_folder(out: str, sources: list[str]) -> bool:
    """A shell may expand a glob to one file, so the way that ``out`` is written counts first."""
    from rs_bnglgan.geo.folders import is_glob
    from rs_bnglgan.geo.listing import looks_like_raster

    if not out:
        raise OptionError("--out is empty. Give a file or a folder.")
    if looks_like_raster(Path(out)) and not out.endswith(("/", os.sep)):
        return False
    several = len(sources) > 1 or is_glob(sources[0]) or os.path.isdir(sources[0])  # noqa: PTH112
    return several or out.endswith(("/", os.sep)) or os.path.isdir(out)  # noqa: PTH112


def _print_scenes(report: "ScenesReport", *, as_json: bool) -> None:
    if as_json:
        facts = asdict(report)
        for scene in facts["scenes"]:
            del scene["footprint"]
        console.print_json(facts | {"counts": report.counts})
    else:
        counts = ", ".join(f"{count} {status}" for status, count in report.counts.items() if count)
        typer.echo(f"{report.output}: {counts}")
    for scene in report.failed:
        message = scene.message or ""
        console.tell(
            "error", message if message.startswith(scene.source) else f"{scene.source}: {message}"
        )
    if report.failed:
        raise typer.Exit(1)
