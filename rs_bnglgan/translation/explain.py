"""``rs_bnglgan.explain``: a pass whose main output is the Grad-CAM overlay."""

import json
import math
import os
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from ..errors import OptionError, RsganWarning
from ..explanation.band_shares import listed
from ..explanation.gradcam import SHARES_TAG, check_gradcam
from ..explanation.sheets import Panel, file_thumbnail, sheet, thumbnail
from ..files import Name, write_whole
from ..inference.options import LAST, FileKeywords, Focus, Options
from ..models import DEFAULT_MODEL
from ..models.archive import Model
from ..progress import Progress, silent
from ..raster.arguments import Polygons, Source, takes_objects
from ..raster.folders import is_vector, wants_folder
from ..raster.gdal import gdal_session, open_dataset
from ..raster.interface import Values
from ..raster.outputs import Destination
from .folders import suffix_of, write_scenes
from .outputs import Heat, OutputPlan, Overlay, Preview
from .reports import SceneReport, ScenesReport, Translation
from .request import area_option, as_model, read_options
from .sources import names_of, open_source
from .tags import prefixed
from .translate import write_scene

SHEET_NAME = "rsgan_sheet.png"

_SIZE = 200
_USUAL_PANELS, _MOST_PANELS = 30, 120


class ExplainKeywords(FileKeywords, total=False):
    """The options of ``explain`` that it shares with ``translate``, and ``heat``."""

    heat: Name | None
    preview: Name | None
    mosaic: bool
    overwrite: bool


@dataclass(frozen=True)
class ExplainedScenes(ScenesReport):
    """``sheet`` shows scenes of each subfolder. There is none if no scene was finished.

    ``band_shares`` is the mean of the finished scenes', those of earlier runs among them.
    """

    sheet: Path | None
    band_shares: dict[str, float]


@takes_objects
def explain(
    source: Source | Sequence[Source],
    out: Name,
    *,
    model: Name | Model = DEFAULT_MODEL,
    layer: str = LAST,
    score_band: int | None = None,
    score_class: int | None = None,
    region: Polygons | None = None,
    region_layer: str | None = None,
    vector_layer: str | Sequence[str] | None = None,
    format: str | None = None,
    progress: Progress = silent,
    **options: Unpack[ExplainKeywords],
) -> Translation | ExplainedScenes:
    """Write a Grad-CAM overlay on the input's grid, or one for each scene of a folder.

    The result's ``band_shares`` says how much each source band counted.

    Args:
        source: What ``translate`` or ``translate_scenes`` takes.
        out: A ``.tif``, ``.png`` or ``.jpg`` file; or a folder, which also gets a labelled sheet.
        model: A starter's name, a model file, or the result of ``load_model``.
        layer: ``last``, ``decoder1`` to ``decoder4``, or ``encoder1`` to ``encoder4``.
        score_band: Explain this band of the output, counted from 1, and not its realism.
        score_class: Explain this class of the output, and not its realism.
        region: A file of polygons. The score is taken within them.
        region_layer: The layer of that file.
        vector_layer: The layers of vector sources to draw: ``layer`` of ``translate``.
        format: For a folder: ``tif`` (the default), ``png`` or ``jpg``.
        progress: Called as the work goes on.
        options: ``heat`` names a file, or folder, for the heat as floats. The rest are
            ``translate``'s: ``preview``, ``seed``, ``style``, ``aoi``, ``overwrite`` and so on.

    Raises:
        RsganError: With the cause. A scene of a folder that fails is in the report's ``failed``.
    """
    started, names, model = time.monotonic(), names_of(source), as_model(model)
    with _renaming("--aoi", "--region"):
        within = area_option(region, region_layer)
    focus = Focus(layer, score_band, score_class, within, region_layer)
    many = wants_folder(os.fspath(out), names)
    if format and not many:
        raise OptionError(f"--format is for a folder. The name {out} gives a file's format.")
    suffix = suffix_of(format or "tif")
    check_gradcam(model.card, focus)
    settled = read_options(
        model, options, ExplainKeywords, progress, focus=focus, layer=vector_layer
    )
    plan = OutputPlan(
        out,
        main=[Overlay()],
        extras={Heat(): options.get("heat"), Preview(): options.get("preview")},
        overwrite=options.get("overwrite", False),
    )
    with _renaming("--layer", "--vector-layer"):
        if not many:
            result = write_scene(names, model, settled, plan, progress)
            return replace(result, seconds=round(time.monotonic() - started, 3))
        report = write_scenes(names, model, settled, plan, suffix, progress)
    shares = _mean_shares(report)
    path = _sheet(report, shares, model, settled, plan.overwrite)
    return ExplainedScenes(**vars(report), sheet=path, band_shares=shares)


@contextmanager
def _renaming(usual: str, own: str) -> Iterator[None]:
    """Let an error name this command's flag, where it names that of ``translate``."""
    try:
        yield
    except OptionError as error:
        error.args = (str(error).replace(usual, own),)
        raise


def _mean_shares(report: ScenesReport) -> dict[str, float]:
    """A scene that an earlier run finished has its shares in its overlay's tags."""
    (tag,), found = prefixed({SHARES_TAG: ""}), list[dict[str, float]]()
    with gdal_session():
        for scene in report.scenes:
            if scene.translation:
                found.append(scene.translation.band_shares)
            elif scene.is_finished:
                with open_dataset(str(scene.output)) as overlay:
                    found.append(json.loads(overlay.tags().get(tag, "{}")))
    found = [shares for shares in found if any(shares.values())]
    names = found[0] if found else ()
    return {name: round(sum(each[name] for each in found) / len(found), 4) for name in names}


def _sheet(
    report: ScenesReport, shares: dict[str, float], model: Model, options: Options, overwrite: bool
) -> Path | None:
    """One picture of the folder: the first scenes of each subfolder, under its name.

    Like the overlays, a sheet that is already there stays unless ``overwrite`` is given.
    """
    path, classes = report.output / SHEET_NAME, dict[Path, list[tuple[SceneReport, Path]]]()
    for scene in report.scenes:
        if scene.output is not None:
            folder = scene.output.parent.relative_to(report.output.absolute())
            classes.setdefault(folder, []).append((scene, scene.output))
    if not classes:
        return None
    if path.exists() and not overwrite:
        if report.counts["done"]:
            message = f"{path} is from an earlier run. Delete it and run this again to renew it."
            warnings.warn(message, RsganWarning, stacklevel=3)
        return path
    files = [Path(name) for each in report.scenes for name in (each.source, each.output) if name]
    Destination(path, overwrite, list(filter(Path.exists, files))).check()

    panels: list[Panel] = []
    for folder, scenes in list(classes.items())[:_MOST_PANELS]:
        shown = scenes[: max(1, _USUAL_PANELS // len(classes))]
        for scene, overlay in shown:
            name = folder if folder.name and len(shown) == 1 else folder / overlay.stem
            panels.append((name.as_posix(), _pictures(scene.source, overlay, model, options)))
    count = sum(map(len, classes.values()))
    footer = f"Input and Grad-CAM of {len(panels)} of {count} scenes. Each has its own scale."
    footer += f"\nShare of each input: {listed(shares)}." * bool(shares)
    columns = math.ceil(math.sqrt(len(panels) / 2))
    write_whole(path, sheet(panels, columns, footer, colour_bar=True))
    return path


def _pictures(source: str, overlay: Path, model: Model, options: Options) -> list[Values]:
    """The input stands beside its overlay, unless it was drawn from vectors or cut to an area."""
    heat = file_thumbnail(overlay, size=_SIZE)
    if is_vector(source):
        return [heat]
    with (
        warnings.catch_warnings(action="ignore", category=RsganWarning),  # It has been read before.
        open_source(source, model.card, options) as raster,
        open_dataset(str(overlay)) as written,
    ):
        if written.shape != raster.grid.box.shape:
            return [heat]
        return [thumbnail(raster, raster.grid.box, model.card.source, _SIZE), heat]
