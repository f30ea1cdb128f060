"""``rsgan translate``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import rs_bnglgan
from rs_bnglgan.errors import OptionError

from . import console
from .options import Json, Overwrite, Quiet, Seed, Verbose


def translate(
    source: Annotated[str, typer.Argument(help="A raster that GDAL opens.", metavar="SRC")],
    out: Annotated[
        Path, typer.Option("--out", "-o", help="A .tif, .png or .jpg to write.", metavar="DST")
    ],
    model: Annotated[
        str, typer.Option(help="A starter model or a .rsgan file.", metavar="NAME|FILE")
    ] = "map2sat",
    seed: Seed = 0,
    chip: Annotated[
        int | None,
        typer.Option(
            help="Pixels a side made at once. Changes speed and memory only.", metavar="PX"
        ),
    ] = None,
    overlap: Annotated[
        int,
        typer.Option(help="Context around a chip, if more than the model's halo.", metavar="PX"),
    ] = 0,
    device: Annotated[
        str, typer.Option(help="auto, cpu, torch-cpu, cuda, cuda:N or mps.", metavar="D")
    ] = "auto",
    bands: Annotated[
        str | None, typer.Option(help="The source bands to use, from 1.", metavar="3,2,1")
    ] = None,
    resolution: Annotated[
        str,
        typer.Option(
            help="The size of a source pixel on the ground.", metavar="auto|native|METRES"
        ),
    ] = "auto",
    cog: Annotated[bool, typer.Option("--cog", help="Write a Cloud Optimized GeoTIFF.")] = False,
    co: Annotated[
        list[str] | None, typer.Option(help="A GDAL creation option. Repeatable.", metavar="K=V")
    ] = None,
    nodata: Annotated[
        float | None, typer.Option(help="Mark invalid pixels by value, not by mask.", metavar="V")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Translate a raster, and write the result on its grid."""
    with console.reporting(verbose=verbose), console.progress_display(quiet=quiet) as progress:
        result = rs_bnglgan.translate(
            source,
            out,
            model=model,
            seed=seed,
            chip=chip,
            overlap=overlap,
            device=device,
            bands=None if bands is None else _band_numbers(bands),
            resolution=resolution,
            cog=cog,
            creation_options=dict(map(_key_and_value, co or ())),
            nodata=nodata,
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        console.print_json(asdict(result))
    else:
        typer.echo(result.output)


def _band_numbers(text: str) -> list[int]:
    try:
        return [int(number) for number in text.split(",")]
    except ValueError:
        raise OptionError(f"--bands takes band numbers, such as 3,2,1, not {text}.") from None


def _key_and_value(text: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not (key and value):
        raise OptionError(f"--co takes KEY=VALUE, such as COMPRESS=ZSTD, not {text}.")
    return key, value
