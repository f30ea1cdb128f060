"""``rs_bnglgan.explain``: a translation whose output is the Grad-CAM overlay."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ..errors import OptionError
from ..explanation.class_sheet import write_sheet
from ..explanation.focus import LAST, Focus
from ..inference.options import RunKeywords
from ..models import DEFAULT_MODEL
from ..models.archive import Model, load_model
from ..progress import Progress, silent
from ..raster.folders import wants_folder
from ..raster.parts import choose_area
from .folders import translate_scenes
from .reports import ScenesReport
from .request import AreaKeywords
from .sources import Name, names_of
from .translate import Translation, translate

if TYPE_CHECKING:
    from ..geo.area import Area


class ExplainKeywords(RunKeywords, AreaKeywords, total=False):
    """The options that ``explain`` passes on."""

    heat: Name | None
    preview: Name | None
    mosaic: bool
    mapping: Name | None
    crs: str | None
    like: Name | None
    cog: bool
    overwrite: bool


@dataclass(frozen=True)
class ExplainedScenes(ScenesReport):
    """``sheet`` shows scenes of each subfolder. There is none if no scene was finished."""

    sheet: Path | None


def explain(
    source: Name | Sequence[Name],
    out: Name,
    *,
    model: Name | Model = DEFAULT_MODEL,
    layer: str = LAST,
    score_band: int | None = None,
    score_class: int | None = None,
    region: "Name | Area | None" = None,
    region_layer: str | None = None,
    format: str | None = None,
    progress: Progress = silent,
    **options: Unpack[ExplainKeywords],
) -> Translation | ExplainedScenes:
    """Write a Grad-CAM overlay on the input's grid, or one for each scene of a folder.

    Args:
        source: What ``translate`` or ``translate_scenes`` takes.
        out: A ``.tif``, ``.png`` or ``.jpg`` file; or a folder, which also gets a labelled sheet.
        model: A starter's name, a model file, or the result of ``load_model``.
        layer: ``last``, ``decoder1`` to ``decoder4``, or ``encoder1`` to ``encoder4``.
        score_band: Explain this band of the output, counted from 1, and not its realism.
        score_class: Explain this class of the output, and not its realism.
        region, region_layer: A file of polygons, and its layer. The score is taken within them.
        format: For a folder: ``tif`` (the default), ``png`` or ``jpg``.
        progress: Called as the work goes on.
        options: ``heat`` names a file, or folder, for the heat as floats. The rest are
            ``translate``'s: ``preview``, ``seed``, ``style``, ``aoi``, ``overwrite`` and so on.

    Raises:
        RsganError: With the cause. A scene of a folder that fails is in the report's ``failed``.
    """
    if unknown := sorted(options.keys() - ExplainKeywords.__annotations__.keys()):
        raise TypeError(f"explain() got an unexpected keyword argument {unknown[0]!r}")
    names, model = names_of(source), model if isinstance(model, Model) else load_model(model)
    focus = Focus(layer, score_band, score_class, _region(region, region_layer))
    run: dict[str, Any] = {"model": model, "progress": progress, "focus": focus, **options}
    if not wants_folder(os.fspath(out), names):
        if format:
            raise OptionError(f"--format is for a folder. The name {out} gives a file's format.")
        return translate(names, out, **run)
    report = translate_scenes(names, out, format=format or "tif", **run)
    sheet = write_sheet(report, model, options.get("bands"), options.get("overwrite", False))
    return ExplainedScenes(**vars(report), sheet=sheet)


def _region(region: "Name | Area | None", layer: str | None) -> "Area | None":
    try:
        return choose_area(region, layer)
    except OptionError as error:
        raise OptionError(str(error).replace("--aoi", "--region")) from error
