"""``rs_bnglgan.translate_scenes``: many scenes to a folder that mirrors them.

They run one by one or as a mosaic, here or on a cluster.
"""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ..errors import NoOverlapError, OptionError, OutputError, RsganError
from ..files import Name, scratch_beside, sweep_beside, write_whole
from ..geo.grid import Grid
from ..inference.options import Options
from ..inference.runtimes import runtime_for, workers_for
from ..models import DEFAULT_MODEL
from ..models.archive import Model
from ..progress import Progress, silent
from ..raster.arguments import takes_objects
from ..raster.datasets.stack import absolute_name
from ..raster.earlier_outputs import INDEX_NAME, MARK_NAME, OutputFolder
from ..raster.folders import Found, files_among, find_scenes, is_tile_folder, is_vector
from ..raster.gdal import files_named_in, gdal_session
from ..raster.mosaic import Mosaic, describe_sheet
from ..raster.outputs import check_distinct
from ..raster.parts import Part
from ..raster.writer import Writer, writing
from .batch import Attempt, attempt_each, warn_once_each
from .output_grid import on_output_grid, output_part, part_on
from .outputs import OutputPlan, Overlay, Targets, main_path
from .reports import (
    Footprint,
    SceneReport,
    ScenesReport,
    Status,
    Translation,
    check_index,
    write_index,
)
from .request import Keywords, as_model, read_request
from .resume import source_digest
from .scene_writer import Opened, SceneWriter, cluster_at, planned_files
from .sheets.plan import SheetPlan, SheetPlanner
from .sources import area_to_cut, check_not_drawn, names_of, open_source

if TYPE_CHECKING:
    from distributed import Client

    from ..geo.area import Area
    from .cluster import Cluster

_FORMATS = ("tif", "png", "jpg")
_LEAST_SENT, _MOST_SENT = 32, 512


@takes_objects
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
    Sheets that adjoin on one grid agree at their edges.

    Args:
        sources: Folders, which are searched to any depth, globs and files.
        out: The folder for the outputs and their index.
        model: A starter's name, a model file, or the result of ``load_model``.
        mosaic: Join all the scenes into one, in which the last gives any pixel that they share.
        format: ``tif``, ``png`` or ``jpg``.
        scheduler: The address of a Dask scheduler, or a client. Its workers take whole scenes, and
            must see the same files at the same paths. With ``mosaic`` they take blocks.
        progress: Called as the work goes on.
        options: As for ``translate``, but ``std``, ``gradcam`` and ``preview`` name folders.

    Raises:
        RsganError: For a fault that is not one scene's own.
    """
    started, given, suffix = time.monotonic(), names_of(sources), suffix_of(format)
    model = as_model(model)
    settled, plan = read_request(model, out, options, progress, mosaic=mosaic)
    report = write_scenes(given, model, settled, plan, suffix, progress, scheduler)
    return replace(report, seconds=round(time.monotonic() - started, 3))


def suffix_of(format: str) -> str:
    if (ending := format.lower().lstrip(".")) not in _FORMATS:
        raise OptionError(f"--format must be one of {', '.join(_FORMATS)}, not {format}.")
    return f".{ending}"


def write_scenes(
    given: Sequence[str],
    model: Model,
    options: Options,
    plan: OutputPlan,
    suffix: str,
    progress: Progress,
    scheduler: "str | Client | None" = None,
) -> ScenesReport:
    """Write the outputs of each scene that the ``given`` names hold, and the folder's index."""
    started, folder = time.monotonic(), Path(plan.out)
    index = folder / INDEX_NAME
    with gdal_session():
        found = find_scenes(given, folders := plan.folders())
        found = options.stacked(found, given, model.card.source)
        targets = [plan.files_of(each, suffix) for each in found]
        _check(model, options, given, found, targets, folders)
    check_index(index, overwrite=plan.overwrite)
    if scheduler is None and (device := options.device) not in ("auto", "cpu"):
        runtime_for(model, device, workers_for(device), "float32")  # If it fails, it does for all.

    names = [each.name for each in found]
    with cluster_at(
        scheduler, model, gradcam=options.mosaic and Overlay() in targets[0]
    ) as cluster:
        for extra in folders[1:]:
            among = any(extra.resolve().is_relative_to(Path(name).resolve()) for name in given)
            if among and not extra.exists():  # Or a later run would take its files for scenes.
                write_whole(extra / MARK_NAME, b"")
        earlier = OutputFolder(folder)
        run = _FolderRun(model, options, names, targets, plan.overwrite, index, cluster, earlier)
        joined = options.mosaic and not all(is_tile_folder(Path(name)) for name in names)
        attempts = run.as_mosaic(given, progress) if joined else run.one_by_one(progress)
    scenes = tuple(map(_report, found, targets, attempts))
    if all(scene.status == "outside" for scene in scenes):
        raise NoOverlapError(f"No scene is in the area. Take {names[0]}: {scenes[0].message}")
    finished = (own for own, scene in zip(targets, scenes, strict=True) if scene.is_finished)
    sweep_beside([index, *(path for own in finished for path in own.values())])
    write_index(index, scenes)
    warn_once_each(names, attempts)
    return ScenesReport(folder, index, scenes, round(time.monotonic() - started, 3))


@dataclass(frozen=True)
class _Outcome:
    """As much as whoever ran the scene knows."""

    status: Status
    message: str | None = None
    translation: Translation | None = None
    footprint: Footprint = ()


@dataclass(frozen=True)
class _FolderRun:
    """``targets`` are those of each of ``names``. Working files go beside the ``index``."""

    model: Model
    options: Options
    names: Sequence[str]
    targets: Sequence[Targets]
    overwrite: bool
    index: Path
    cluster: "Cluster | None"
    earlier: OutputFolder

    @property
    def _at_once(self) -> int:
        """One more than the network takes, to open and close files while the others paint."""
        return workers_for(self.options.device, self.options.precision) + 1

    def one_by_one(self, progress: Progress) -> list[Attempt[_Outcome]]:
        """Each scene is a job of its own. A sheet's has its neighbours to read a halo from."""
        options, cluster = replace(self.options, scenes=len(self.names)), self.cluster
        names = [absolute_name(name) if cluster else name for name in self.names]
        # An explanation's heat is scaled within its scene, so it has no edge to agree at.
        candidates = [] if options.focus else names
        here = replace(options, device="cpu") if cluster else options
        planner = SheetPlanner(candidates, self.model, here, progress)
        with scratch_beside(self.index.absolute()) as scratch:

            def work(number: int, report: Progress) -> _Outcome:
                name, targets = names[number], self.targets[number]
                plan = planner.plan(name, report)
                listed = self.earlier.lists(main_path(targets))
                task = _SceneJob(name, options, targets, self.overwrite, listed, plan)
                if cluster is None:
                    return task(self.model, report)
                return cluster.run(partial(_on_a_worker, scratch, task), partial(report, 0))

            sent = cluster and min(max(2 * cluster.threads, _LEAST_SENT), _MOST_SENT)
            return attempt_each(range(len(names)), work, sent or self._at_once, progress)

    def as_mosaic(self, given: Sequence[str], progress: Progress) -> list[Attempt[_Outcome]]:
        """A sheet that cannot be opened fails by itself, and leaves a gap."""
        if vector := next(filter(is_vector, self.names), None):
            raise OptionError(f"{vector} is vector data, not a sheet. Give --out a file.")
        model, options = self.model, self.options
        make_reader = partial(options.reader, side=model.card.source)
        found = attempt_each(
            self.names,
            lambda name, _: describe_sheet(name, make_reader),
            1,
            lambda done, _: progress(done, "Finding the sheets"),
        )
        attempts = [Attempt[_Outcome](None, each.error, each.warnings) for each in found]
        sheets = {number: each.result for number, each in enumerate(found) if each.result}
        if not sheets:
            return attempts
        with gdal_session(), ExitStack() as stack:
            mosaic, places = Mosaic(list(sheets.values()), make_reader), list(sheets)
            digest, area = source_digest(mosaic, progress), area_to_cut(options, self.names)
            raster = on_output_grid(mosaic, model.card, options, self.names[0])
            writer = SceneWriter(model, options, raster, given, self.overwrite, self.cluster)
            scratch = stack.enter_context(scratch_beside(self.index))
            stack.enter_context(writing(self.index))
            opened = stack.enter_context(writer.opened(self.targets[0], scratch, progress))

            def work(number: int, report: Progress) -> _Outcome:
                try:
                    part = part_on(raster, Part.sheet(mosaic, number))
                except NoOverlapError as error:
                    return _Outcome("outside", str(error))
                targets = self.targets[places[number]]
                own = replace(
                    writer,
                    digest=f"{digest}:{number}",
                    files=mosaic.sheets[number].files,
                    listed=self.earlier.lists(main_path(targets)),
                )
                return _write(own, part, area, targets, report, opened)

            written = attempt_each(range(len(places)), work, self._at_once, progress)
        for place, attempt in zip(places, written, strict=True):
            attempts[place] = replace(attempt, warnings=found[place].warnings + attempt.warnings)
        return attempts


@dataclass(frozen=True)
class _SceneJob:
    """One scene's work, which can be sent to a worker. With a ``plan`` it is a sheet of a map."""

    name: str
    options: Options
    targets: Targets
    overwrite: bool
    listed: bool
    plan: SheetPlan | None

    def __call__(self, model: Model, progress: Progress = silent) -> _Outcome:
        name, options, plan = self.name, self.options, self.plan
        with ExitStack() as stack:
            try:
                if plan:
                    raster, part = stack.enter_context(plan.opened(name, model, options, progress))
                else:
                    raster = stack.enter_context(open_source(name, model.card, options, progress))
                    part = Part.whole(raster)
                area = area_to_cut(options, [name])
                if options.on_tiles:
                    own = part if plan else None
                    raster, part = output_part(raster, area, model.card, options, own)
                    area = None
            except NoOverlapError as error:
                return _Outcome("outside", str(error))
            writer = SceneWriter(model, options, raster, [name], self.overwrite, listed=self.listed)
            if plan:
                writer = replace(
                    writer,
                    digest=plan.digest,
                    constants=plan.constants,
                    neighbourhood=plan.neighbourhood,
                )
            return _write(writer, part, area, self.targets, progress)


def _on_a_worker(marker: Path, task: Callable[[Model], _Outcome], model: Model) -> _Outcome:
    """A worker with a disk of its own would write outputs that nobody finds."""
    if not marker.is_dir():
        raise OutputError(
            f"A worker does not see {marker.parent}. Every worker needs the sources and the "
            "output folder at the same paths as here."
        )
    return task(model)


def _write(
    writer: SceneWriter,
    part: Part,
    area: "Area | None",
    targets: Targets,
    progress: Progress,
    opened: Opened | None = None,
) -> _Outcome:
    footprint = part.grid.footprint()
    try:
        part = part.within(area)
        writer = replace(writer, digest=writer.digest or source_digest(writer.raster, progress))
        if writer.is_finished(targets):
            return _Outcome("skipped", footprint=footprint)
        return _Outcome("done", None, writer.write(part, targets, progress, opened), footprint)
    except RsganError as error:
        status: Status = "outside" if isinstance(error, NoOverlapError) else "failed"
        return _Outcome(status, str(error), footprint=footprint)


def _check(
    model: Model,
    options: Options,
    given: Sequence[str],
    found: Sequence[Found],
    targets: Sequence[Targets],
    folders: Sequence[Path],
) -> None:
    """Refuse once what would be wrong for every scene, or let one scene harm another."""
    if options.pyramid or (options.web_optimised and options.mosaic):
        raise OptionError("Web tiles are made of one scene. Give --out a file.")
    for output in planned_files(model, options, targets[0], Grid(16, 16), masked=False).values():
        Writer(output.layout, output.form, Path())
    if not any(is_vector(each.name) for each in found):
        check_not_drawn(options, found[0].name)
    paths = [path for own in targets for path in own.values()]
    check_distinct(paths)
    if existing := {_identity(path): path for path in paths if os.path.exists(path)}:  # noqa: PTH110
        earlier = [OutputFolder(folder) for folder in folders]
        for source in filter(Path.exists, files_among(given)):
            clash = existing.get(_identity(source))
            if clash and not any(folder.is_output(clash) for folder in earlier):
                raise OutputError(
                    f"{clash} is an input of this run: it lies among the sources, and has no tags "
                    "to show that rsgan made it. Move it, or choose another output folder."
                )
        for each in found:
            for source in files_named_in([each.name]):
                if clash := existing.get(_identity(source)):
                    raise OutputError(f"{clash} is an input of this run. Choose another --out.")


def _identity(path: Path) -> tuple[int, int]:
    facts = path.stat()
    return facts.st_dev, facts.st_ino


def _report(found: Found, targets: Targets, attempt: Attempt[_Outcome]) -> SceneReport:
    outcome = attempt.result or _Outcome("failed", attempt.error)
    report = SceneReport(
        found.name,
        main_path(targets),
        outcome.status,
        outcome.message,
        attempt.warnings,
        outcome.translation,
        outcome.footprint,
    )
    return report if report.is_finished else replace(report, output=None)
