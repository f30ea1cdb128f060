"""The options that name pairs of rasters: the fields of ``PairSpec``."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from .options import Group, MappingFile, Stack, band_numbers, option

_Kind = Literal["auto", "picture", "values", "classes"]
_NODATA = "The {}'s nodata value, in place of its own."
_FILES = ("data", "source", "target")


def _pairs(
    data: Annotated[
        Path | None, option("DIR", "Pairs side by side in each file, or in folders A and B.")
    ] = None,
    source: Annotated[
        list[str] | None, option("S", "Or: a raster, a folder of them, or vectors. Repeatable.")
    ] = None,
    target: Annotated[str | None, option("T", "A raster or a folder of them, on any grid.")] = None,
    source_side: Annotated[
        Literal["left", "right"] | None,
        typer.Option(help="Which half of --data is the source. Folder A is left."),
    ] = None,
    source_bands: Annotated[str | None, option("1,2,3", "The source bands to use, from 1.")] = None,
    target_bands: Annotated[str | None, option("4", "The target bands to use, from 1.")] = None,
    source_kind: Annotated[_Kind, typer.Option(help="How to take the source's pixels.")] = "auto",
    target_kind: Annotated[_Kind, typer.Option(help="How to take the target's pixels.")] = "auto",
    source_nodata: Annotated[
        float | None, option("V", _NODATA.format("source"), "--source-nodata", "--src-nodata")
    ] = None,
    target_nodata: Annotated[float | None, option("V", _NODATA.format("target"))] = None,
    stack: Stack = False,
    aoi: Annotated[Path | None, option("FILE", "Use only the ground in these polygons.")] = None,
    mapping: MappingFile = None,
    keep_shift: Annotated[
        bool, typer.Option("--keep-shift", help="Do not move shifted targets onto their sources.")
    ] = False,
) -> dict[str, Any]:
    return locals() | {
        "source_bands": band_numbers(source_bands, "--source-bands"),
        "target_bands": band_numbers(target_bands, "--target-bands"),
    }


def _only(wanted: Callable[[str], bool]) -> Callable[..., dict[str, Any]]:
    """A group of some of the options."""

    def parse(**values: Any) -> dict[str, Any]:
        return {name: value for name, value in _pairs(**values).items() if name in values}

    kept = [each for name, each in inspect.signature(_pairs).parameters.items() if wanted(name)]
    parse.__signature__ = inspect.Signature(kept)  # type: ignore[attr-defined]
    return parse


PairGroup = Annotated[Group, _pairs]
# A target of classes needs no segmenter.
SegmenterPairGroup = Annotated[Group, _only(lambda name: name != "target_kind")]
# A model knows the kinds of its two sides, and quantise compares nothing with a target.
ModelPairGroup = Annotated[Group, _only(lambda name: not name.endswith(("_kind", "_shift")))]
# evaluate lists them in two parts, and takes --target-kind for its --real pictures.
PairFilesGroup = Annotated[Group, _only(lambda name: name in _FILES)]
PairReadingGroup = Annotated[Group, _only(lambda name: name not in (*_FILES, "source_kind"))]
