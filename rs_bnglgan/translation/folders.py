"""``rs_bnglgan.translate_scenes``."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ..errors import NoOverlapError, OptionError, OutputError
from ..files import sweep_beside, write_whole
from ..geo.grid import Grid
from ..inference.runtimes import workers_for
from ..inference.scene import runtime_for
from ..models import DEFAULT_MODEL
from ..models.archive import Model, load_model
from ..progress import Progress, silent
from ..raster.folders import INDEX_NAME, MARK_NAME, Found, files_among, find_scenes, is_vector
from ..raster.gdal import files_named_in, gdal_session
from ..raster.outputs import check_distinct
from ..raster.writer import Writer
from .batch import Attempt, warn_once_each
from .index import check_index, write_index
from .outputs import Targets, output_folders
from .reports import Outcome, SceneReport, ScenesReport
from .request import Keywords, Request
from .resume import is_generated
from .routes import Batch
from .sources import Name, check_not_drawn, names_of
from .translate import cluster_at

if TYPE_CHECKING:
    from distributed import Client

_FORMATS = ("tif", "png", "jpg")


def translate_scenes(
    sources: Name | Sequence[Name],
    out: Name,
    *,
    model: Name | Model = DEFAULT_MODEL,
    mosaic: bool = False,
    format: str = "tif",
    scheduler: "str | Client | None" = None,
    progress: Progress = silent,
    **options: Unpack[Keywords],
) -> ScenesReport:
    """Translate each scene in folders, globs or files into a folder that mirrors them.

    A scene that fails does not stop the others, and raises nothing: look at the report's
    ``failed``. A scene whose outputs are there, from the same input, model and options, is skipped.

    Args:
        sources: Folders, which are searched to any depth, globs and files.
        out: The folder for the outputs and their index.
        model: A starter's name, a model file, or the result of ``load_model``.
        mosaic: The scenes are adjoining sheets. Translate them as one, so that no edge shows.
        format: ``tif``, ``png`` or ``jpg``.
        scheduler: The address of a Dask scheduler, or a client. Its workers take whole scenes, and
            must see the same files at the same paths. With ``mosaic`` they take blocks.
        progress: Called as the work goes on.
        options: As for ``translate``, but ``std``, ``gradcam`` and ``preview`` name folders.

    Raises:
        RsganError: For a fault that is not one scene's own.
    """
    started, given, folder = time.monotonic(), names_of(sources), Path(out)
    if (suffix := format.lower().lstrip(".")) not in _FORMATS:
        raise OptionError(f"--format must be one of {', '.join(_FORMATS)}, not {format}.")
    model = model if isinstance(model, Model) else load_model(model)
    request = Request.of(model, options, progress)
    with gdal_session():
        found = find_scenes(given, folders := output_folders(folder, options))
        plans = [
            Targets.within(each, folder, f".{suffix}", request.kept, options) for each in found
        ]
        _check(model, request, given, found, plans)
    check_index(folder / INDEX_NAME, overwrite=request.overwrite)
    if scheduler is None and (device := request.options.device) not in ("auto", "cpu"):
        runtime_for(model, device, workers_for(device), "float32")  # If it fails, it does for all.

    with cluster_at(scheduler, model, gradcam=mosaic and plans[0].gradcam is not None) as cluster:
        for extra in folders[1:]:
            among = any(extra.resolve().is_relative_to(Path(name).resolve()) for name in given)
            if among and not extra.exists():  # Or a later run would take its files for scenes.
                write_whole(extra / MARK_NAME, b"")
        batch = Batch(model, request, [each.name for each in found], plans, folder, cluster)
        attempts = batch.as_mosaic(given, progress) if mosaic else batch.one_by_one(progress)
    scenes = tuple(map(_report, found, plans, attempts))
    if all(scene.status == "outside" for scene in scenes):
        raise NoOverlapError(f"No scene is in the area. Take {found[0].name}: {scenes[0].message}")
    finished = (plan for plan, scene in zip(plans, scenes, strict=True) if scene.is_finished)
    sweep_beside([folder / INDEX_NAME, *(path for plan in finished for path in plan.paths)])
    write_index(folder / INDEX_NAME, scenes)
    warn_once_each(batch.names, attempts)
    return ScenesReport(folder, folder / INDEX_NAME, scenes, round(time.monotonic() - started, 3))


def _check(
    model: Model,
    request: Request,
    given: Sequence[str],
    found: Sequence[Found],
    plans: Sequence[Targets],
) -> None:
    """Refuse once what would be wrong for every scene, or let one scene harm another."""
    for output in plans[0].outputs(request, model.card.target, Grid(16, 16), masked=False):
        Writer(output.layout, output.form, Path())
    if not any(is_vector(each.name) for each in found):
        check_not_drawn(request.drawing, found[0].name)
    paths = [path for plan in plans for path in plan.paths]
    check_distinct(paths)
    if existing := {_identity(path): path for path in paths if os.path.exists(path)}:  # noqa: PTH110
        for each in found:
            for source in files_named_in([each.name]):
                if clash := existing.get(_identity(source)):
                    raise OutputError(f"{clash} is an input of this run. Choose another --out.")
        for source in filter(Path.exists, files_among(given)):
            if (clash := existing.get(_identity(source))) and not is_generated(clash):
                raise OutputError(
                    f"{clash} lies among the sources, and has no tags to show that rsgan made it, "
                    "so it is never replaced. Move it, or choose another output folder."
                )


def _identity(path: Path) -> tuple[int, int]:
    facts = path.stat()
    return facts.st_dev, facts.st_ino


def _report(found: Found, plan: Targets, attempt: Attempt[Outcome]) -> SceneReport:
    outcome = attempt.result or Outcome("failed", attempt.error)
    report = SceneReport(
        found.name,
        plan.rasters[0],
        outcome.status,
        outcome.message,
        attempt.warnings,
        outcome.translation,
        outcome.footprint,
    )
    return report if report.is_finished else replace(report, output=None)
