"""Runs the scenes of a folder: one by one or as a mosaic, here or on a cluster."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import NoOverlapError, OptionError, OutputError, RsganError
from ..files import scratch_beside
from ..inference.runtimes import workers_for
from ..models.archive import Model
from ..progress import Progress, silent
from ..raster.folders import INDEX_NAME, is_vector
from ..raster.gdal import gdal_session
from ..raster.mosaic import Mosaic, describe_sheet
from ..raster.parts import Part
from ..raster.writer import writing
from .batch import Attempt, side_by_side
from .outputs import Targets
from .reports import Outcome, Status
from .request import Request
from .resume import source_digest
from .scene_writer import Job, Opening
from .sources import open_input, readers

if TYPE_CHECKING:
    from .cluster import Cluster

_LEAST_SENT, _MOST_SENT = 32, 512


@dataclass(frozen=True)
class Batch:
    """``plans`` hold the targets of each of ``names``."""

    model: Model
    request: Request
    names: Sequence[str]
    plans: Sequence[Targets]
    folder: Path
    cluster: "Cluster | None"

    @property
    def _at_once(self) -> int:
        """One more than the network takes, to open and close files while the others paint."""
        options = self.request.options
        return workers_for(options.device, options.precision) + 1

    def one_by_one(self, progress: Progress) -> list[Attempt[Outcome]]:
        options = replace(self.request.options, scenes=len(self.names))
        request, cluster = replace(self.request, options=options), self.cluster
        with scratch_beside(self.folder.absolute() / INDEX_NAME) as scratch:

            def work(index: int, report: Progress) -> Outcome:
                name, targets = self.names[index], self.plans[index]
                if cluster is None:
                    return _translate(request, name, targets, self.model, report)
                name = str(Path(name).absolute()) if os.path.lexists(name) else name
                task = partial(_translate_there, scratch, request, name, targets)
                return cluster.run(task, partial(report, 0))

            sent = cluster and min(max(2 * cluster.threads, _LEAST_SENT), _MOST_SENT)
            return side_by_side(range(len(self.names)), work, sent or self._at_once, progress)

    def as_mosaic(self, given: Sequence[str], progress: Progress) -> list[Attempt[Outcome]]:
        """A sheet that cannot be opened fails by itself, and leaves a gap."""
        if vector := next(filter(is_vector, self.names), None):
            raise OptionError(f"{vector} is vector data, not a sheet. Give --out a file.")
        request = replace(self.request, words=("--mosaic", *self.request.words))
        make_reader = readers(self.model.card.source, request.options, silent)
        found = side_by_side(
            self.names,
            lambda name, _: describe_sheet(name, make_reader),
            1,
            lambda done, _: progress(done, "Finding the sheets"),
        )
        attempts = [Attempt[Outcome](None, each.error, each.warnings) for each in found]
        sheets = {index: each.result for index, each in enumerate(found) if each.result}
        if not sheets:
            return attempts
        with gdal_session(), ExitStack() as stack:
            mosaic, places = Mosaic(list(sheets.values()), make_reader), list(sheets)
            digest = source_digest(mosaic, progress)
            job = Job(self.model, request, mosaic, given, digest, self.cluster)
            scratch = stack.enter_context(scratch_beside(self.folder / INDEX_NAME))
            stack.enter_context(writing(self.folder / INDEX_NAME))
            products = stack.enter_context(job.opened(self.plans[0], scratch, progress))

            def work(index: int, report: Progress) -> Outcome:
                part, targets = Part.sheet(mosaic, index), self.plans[places[index]]
                own = replace(job, digest=f"{digest}:{index}", files=mosaic.sheets[index].files)
                return _write(own, part, targets, report, lambda _: nullcontext(products))

            written = side_by_side(range(len(places)), work, self._at_once, progress)
        for place, attempt in zip(places, written, strict=True):
            attempts[place] = replace(attempt, warnings=found[place].warnings + attempt.warnings)
        return attempts


def _translate(
    request: Request, name: str, targets: Targets, model: Model, progress: Progress
) -> Outcome:
    with open_input(name, model.card.source, request.options, progress, request.drawing) as raster:
        request = replace(request, area=request.cutting([name]))
        return _write(Job(model, request, raster, [name]), Part.whole(raster), targets, progress)


def _translate_there(
    marker: Path, request: Request, name: str, targets: Targets, model: Model
) -> Outcome:
    """A worker with a disk of its own would write outputs that nobody finds."""
    if not marker.is_dir():
        raise OutputError(
            f"A worker does not see {marker.parent}. Every worker needs the sources and the "
            "output folder at the same paths as here."
        )
    return _translate(request, name, targets, model, silent)


def _write(
    job: Job, part: Part, targets: Targets, progress: Progress, opening: Opening | None = None
) -> Outcome:
    footprint = part.grid.footprint()
    try:
        part = part.within(job.request.area)
        job = replace(job, digest=job.digest or source_digest(job.raster, progress))
        if job.is_finished(targets):
            return Outcome("skipped", footprint=footprint)
        return Outcome("done", None, job.write(part, targets, progress, opening), footprint)
    except RsganError as error:
        status: Status = "outside" if isinstance(error, NoOverlapError) else "failed"
        return Outcome(status, str(error), footprint=footprint)
