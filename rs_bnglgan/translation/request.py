"""Turns a caller's keywords into ``Options`` and outputs, and reads the small files they name."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import OptionError
from ..explanation.gradcam import check_gradcam
from ..files import Name, is_file
from ..geo.grid import Grid
from ..inference.options import FileKeywords, FileOption, Focus, Options
from ..inference.painter import check_samples
from ..inference.runtimes import choose_precision
from ..inference.style import ReferenceStyle
from ..models.archive import Model, load_model
from ..progress import Progress
from ..raster.arguments import HeldName
from ..raster.gdal import files_behind, gdal_session, open_dataset
from ..raster.parts import choose_area
from ..raster.tiles.request import read_tiles_request
from .labelling.classes import Classes, ClassesGiven, check_has_kinds
from .outputs import DEFAULT_SAMPLES, Deviation, Labels, OutputPlan, Overlay, Picture, Preview
from .style_files import read_style
from .tags import leaf

if TYPE_CHECKING:
    from ..geo.area import Area


class Keywords(FileKeywords, total=False):
    """The options of ``translate`` and ``translate_scenes``. The former describes each."""

    layer: str | Sequence[str] | None
    samples: int | None
    keep_samples: bool
    std: Name | None
    labels: Name | None
    classes: ClassesGiven | None
    gradcam: Name | None
    preview: Name | None
    creation_options: Mapping[str, object] | None
    nodata: float | None
    zooms: str | int | Sequence[int] | None
    web_optimised: bool
    overwrite: bool


def as_model(model: Name | Model) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def read_request(
    model: Model,
    out: Name,
    given: Keywords,
    progress: Progress,
    *,
    mosaic: bool,
    format: str | None = None,
) -> tuple[Options, OutputPlan]:
    """What ``translate`` or ``translate_scenes`` is asked for. ``format`` is that of tiles."""
    out, tiles = read_tiles_request(out, format, given)
    samples, std, gradcam = given.get("samples"), given.get("std"), given.get("gradcam")
    has_std = std is not None
    samples = (DEFAULT_SAMPLES if has_std else 1) if samples is None else samples
    check_samples(samples, least=1 + has_std)
    if gradcam is not None:
        check_gradcam(model.card, Focus())
    if (labels := given.get("labels")) is not None:
        check_has_kinds(model.card, "--labels")
    elif given.get("classes") is not None:
        raise OptionError("--classes gives the classes of --labels, which is not given.")
    kept = samples if given.get("keep_samples") or not has_std else 1
    plan = OutputPlan(
        out,
        main=[Picture(index, kept) for index in range(kept)],
        extras={
            Labels(Classes.read(given.get("classes"), given.get("mapping"))): labels,
            Deviation(): std,
            Overlay(): gradcam,
            Preview(): given.get("preview"),
        },
        overwrite=given.get("overwrite", False),
    )
    return read_options(
        model, given, Keywords, progress, samples=samples, mosaic=mosaic, **tiles
    ), plan


def read_options(
    model: Model, given: Mapping[str, Any], known: type, progress: Progress, **fixed: Any
) -> Options:
    """``known`` is the ``TypedDict`` of the caller's keywords. It settles the ``fixed`` fields."""
    if unknown := sorted(given.keys() - known.__annotations__.keys()):
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    readers: dict[str, Callable[[Name], FileOption[Any]]] = {
        "style": partial(_style, model=model, progress=progress),
        "mapping": _mapping,
        "like": _like,
    }
    names = {each.name for each in fields(Options)} - {"aoi", *readers}
    options = Options(**{name: given[name] for name in given.keys() & names} | fixed)
    read = {key: each(given[key]) for key, each in readers.items() if given.get(key) is not None}
    return replace(
        options,
        precision=choose_precision(model, options.precision, options.device),
        aoi=area_option(given.get("aoi"), options.aoi_layer, options.bounds, options.bounds_crs),
        **read,  # type: ignore[arg-type]
    )


def area_option(
    polygons: Any,
    layer: str | None,
    bounds: Sequence[float] | None = None,
    bounds_crs: str | None = None,
) -> "FileOption[Area] | None":
    if (area := choose_area(polygons, layer, bounds, bounds_crs)) is None:
        return None
    name = None if polygons is None else "FILE"
    if isinstance(polygons, str | os.PathLike) and not isinstance(polygons, HeldName):
        name = leaf(polygons)
    return FileOption(name, area, area.sha256, area.files)


def _style(name: Name, model: Model, progress: Progress) -> FileOption[ReferenceStyle]:
    style = read_style(name, model, progress)
    return FileOption(leaf(name), style, style.content, style.files)


def _mapping(name: Name) -> FileOption[str]:
    path = Path(name).absolute()
    return FileOption(leaf(name), str(path), is_file(path) and path.read_bytes())


def _like(name: Name) -> FileOption[Grid]:
    with gdal_session(), open_dataset(os.fspath(name)) as dataset:
        grid = Grid.of(dataset)
        return FileOption(leaf(name), grid, grid.profile(), files_behind(dataset))
