"""Options that several commands share, each declared once, and their parsers."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from rs_bnglgan.errors import OptionError

Group = Callable[[], dict[str, Any]]
"""Parses a group of options, and gives them as the library's keywords."""


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


# Every command.
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress.")]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Log details, and the traceback of an error.")
]
Seed = Annotated[int, option("N", "The same seed gives the same result.")]

# The part of a scene to work on.
Aoi = Annotated[
    Path | None, option("FILE", "Work only within these polygons, in any CRS.", "--aoi")
]
AoiLayer = Annotated[
    str | None, option("NAME", "The layer of --aoi, if it has several.", "--aoi-layer")
]
Bounds = Annotated[str | None, option("L,B,R,T", "Work only within this box.", "--bounds")]
BoundsCrs = Annotated[
    str | None, option("CRS", "The CRS of --bounds, if not the source's.", "--bounds-crs")
]
BandNumbers = Annotated[str | None, option("3,2,1", "The source bands to use, from 1.", "--bands")]
Stack = Annotated[
    bool, typer.Option("--stack", help="Files of one footprint are the bands of one scene.")
]

# Vector sources.
MappingFile = Annotated[
    Path | None, option("FILE", "TOML rules for vectors without OpenStreetMap tags.", "--mapping")
]
Layers = Annotated[
    list[str] | None, option("NAME", "A vector layer to draw, if not all. Repeatable.", "--layer")
]
Crs = Annotated[
    str | None, option("CRS", "The CRS to draw vectors in, and of any with none.", "--crs")
]

# The output's grid.
Like = Annotated[str | None, option("RASTER", "Put the output on this raster's grid.", "--like")]
PixelSize = Annotated[
    float | None, option("METRES", "The size of an output pixel on the ground.", "--pixel-size")
]

# The output's format.
Cog = Annotated[bool, typer.Option("--cog", help="Write a Cloud Optimized GeoTIFF.")]
CreationOptions = Annotated[
    list[str] | None, option("K=V", "A GDAL creation option. Repeatable.", "--co")
]
FolderFormat = Annotated[
    str | None,
    option(
        "FORMAT", "Of a folder's outputs: tif, png or jpg. Of tiles: jpg, webp or png.", "--format"
    ),
]
WebOptimised = Annotated[
    bool,
    typer.Option("--web-optimised", "--web-optimized", help="Write a --cog of Web Mercator tiles."),
]
Zooms = Annotated[str | None, option("12-18", "The zooms of a pyramid of tiles.", "--zooms")]

# Running a model.
Sources = Annotated[
    list[str], typer.Argument(help="Rasters, folders, globs or vector files.", metavar="SRC...")
]
Out = Annotated[str, option("DST", "A .tif, .png or .jpg, or a folder.", "--out", "-o")]
ModelName = Annotated[str, option("NAME|FILE", "A starter model or a .rsgan file.")]
Mosaic = Annotated[bool, typer.Option("--mosaic", help="Join all the sources into one scene.")]
Style = Annotated[
    str | None, option("IMAGE", "Take the style from a picture or an earlier output.")
]
Preview = Annotated[
    Path | None, option("FILE.png", "Write input, output and overlay side by side.")
]
ClassesFile = Annotated[
    Path | None, option("FILE", "TOML that merges kinds into your own classes.", "--classes")
]
Device = Annotated[str, option("D", "auto, cpu, torch-cpu, cuda, cuda:N or mps.")]
Precision = Annotated[
    str, option("auto|int8|float32", "auto is int8, which is faster, if the model has it on a CPU.")
]
Chip = Annotated[
    int | None, option("PX", "Pixels a side made at once. Changes speed and memory only.")
]


def _area(
    aoi: Aoi = None, aoi_layer: AoiLayer = None, bounds: Bounds = None, bounds_crs: BoundsCrs = None
) -> dict[str, Any]:
    return locals() | {"bounds": parse_bounds(bounds)}


def _reading(
    bands: BandNumbers = None,
    stack: Stack = False,
    src_nodata: Annotated[
        float | None, option("V", "The source's nodata value, in place of its own.")
    ] = None,
    resolution: Annotated[
        str, option("auto|native|METRES", "The size of a source pixel on the ground.")
    ] = "auto",
) -> dict[str, Any]:
    return locals() | {"bands": band_numbers(bands)}


AreaGroup = Annotated[Group, _area]
ReadingGroup = Annotated[Group, _reading]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of each of its ``Group`` parameters, in that parameter's place."""
    parameters, groups = list[inspect.Parameter](), {}
    for name, parameter in inspect.signature(command).parameters.items():
        if getattr(parameter.annotation, "__origin__", None) == Group:
            (parse,) = parameter.annotation.__metadata__
            members = inspect.signature(parse).parameters
            groups[name] = parse, list(members)
            parameters += [each.replace(kind=each.KEYWORD_ONLY) for each in members.values()]
        else:
            parameters.append(parameter)

    @wraps(command)
    def expanded(**values: Any) -> None:
        for name, (parse, members) in groups.items():
            values[name] = partial(parse, **{member: values.pop(member) for member in members})
        command(**values)

    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {each.name: each.annotation for each in parameters}
    return expanded


def band_numbers(text: str | None, option: str = "--bands") -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError:
        raise OptionError(f"{option} takes band numbers, such as 3,2,1, not {text}.") from None


def parse_bounds(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        return [float(edge) for edge in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        raise OptionError(
            f"--bounds takes four numbers, left,bottom,right,top, not {text}."
        ) from None


def parse_creation_options(texts: list[str] | None) -> dict[str, str]:
    options = {}
    for text in texts or ():
        key, _, value = (part.strip() for part in text.partition("="))
        if not (key and value):
            raise OptionError(f"--co takes KEY=VALUE, such as COMPRESS=ZSTD, not {text}.")
        options[key] = value
    return options
