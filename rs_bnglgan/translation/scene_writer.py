"""The one way from an opened source to finished files, for a file, a folder's scene or a sheet."""

import os
import time
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import OptionError, RsganWarning
from ..explanation.gradcam import GradCam
from ..files import scratch_beside
from ..geo.box import Box
from ..geo.grid import Grid
from ..inference.options import Options
from ..inference.scene import Scene, SceneConstants, map_reader_sha256
from ..models.archive import Model
from ..progress import Progress
from ..raster.arguments import HeldName
from ..raster.interface import Raster
from ..raster.outputs import Destination, OutputFile, open_outputs
from ..raster.parts import Part
from ..raster.tiles.writer import output_file
from ..raster.writer import writing
from .outputs import (
    Deviation,
    Heat,
    Labels,
    Output,
    Overlay,
    Picture,
    Preview,
    RasterOutput,
    Targets,
    main_path,
    rasters_of,
)
from .pipeline import Pipeline
from .reports import Translation
from .resume import Neighbourhood, is_finished
from .sources import open_scene
from .tags import command_tags, prefixed, resume_tags, scene_tags

if TYPE_CHECKING:
    from distributed import Client

    from .cluster import Cluster

Opened = tuple[Scene, GradCam | None]
"""All that is scene-wide."""


@dataclass(frozen=True)
class SceneWriter:
    """``sources`` name the raster in tags. With its ``digest``, a rerun can tell what is finished.

    ``files`` must survive, if the caller has already seen to the rest of the raster's. ``listed``
    says that a folder's index has these outputs. A sheet gets the last two from its map.
    """

    model: Model
    options: Options
    raster: Raster
    sources: Sequence[str]
    overwrite: bool
    cluster: "Cluster | None" = None
    digest: str | None = None
    files: Collection[Path] | None = None
    listed: bool = False
    constants: SceneConstants | None = None
    neighbourhood: Neighbourhood | None = None

    def is_finished(self, targets: Targets) -> bool:
        """Whether every target is there as this would make it."""
        return sum(self._existing(targets).values()) == len(targets)

    @contextmanager
    def opened(
        self, targets: Targets, scratch: Path, progress: Progress, sheet: Box | None = None
    ) -> Iterator[Opened]:
        here = replace(self.options, device="cpu") if self.cluster else self.options
        with open_scene(self.raster, self.model, here, progress, scratch, self.constants) as scene:
            needs_heat = any(each.from_heat for each in rasters_of(targets))
            yield scene, GradCam(scene, here.focus, progress, sheet) if needs_heat else None

    def write(
        self, part: Part, targets: Targets, progress: Progress, opened: Opened | None = None
    ) -> Translation:
        """Write ``part``. The sheets of a mosaic share one scene, which is ``opened`` already."""
        started, options, ours = time.monotonic(), self.options, self._existing(targets)
        named = (path for each in options.file_options.values() for path in each.files)
        held = (path for name in self.sources if isinstance(name, HeldName) for path in name.files)
        inputs = {*(self.files or self.raster.files), *map(Path.resolve, named), *held}
        planned = {
            output: replace(file, overwrite=self.overwrite or output in ours)
            for output, file in planned_files(
                self.model, options, targets, part.grid, masked=part.masked
            ).items()
        }
        preview = None
        if path := targets.get(Preview()):
            preview = Destination(path, self.overwrite or Preview() in ours, inputs)
            preview.check()
        share = self.raster.valid_share if options.aoi is None else partial(_valid_share, part)
        sheet = part.box if self.neighbourhood else None
        with (
            open_outputs(planned, inputs, share) as files,
            scratch_beside(preview.path) if preview else nullcontext(files.scratch) as beside,
            nullcontext(opened)
            if opened
            else self.opened(targets, files.scratch, progress, sheet) as (scene, cam),
        ):
            pipeline = (
                self.cluster.pipeline(scene, options, list(planned), part, progress)
                if self.cluster
                else Pipeline(scene, planned.keys(), part, cam)
            )
            tags = {output: self._tags(output, targets, scene, cam) for output in planned}
            activity = "Explaining" if options.focus else "Translating"
            finished = files.build(pipeline.patches(), tags, progress, activity)
            if preview:
                recipe, png = self._recipe(Preview(), targets), beside / "preview.png"
                content = Preview().draw(scene, part.box, finished, recipe, cam)
                with writing(preview.path):
                    png.write_bytes(content)
                    preview.receive(png)
            files.publish(finished)
        if not pipeline.painted:
            where = " in the area" if options.aoi else ""
            warnings.warn(
                f"The input has no valid pixel{where}, so {main_path(targets)} has none.",
                RsganWarning,
                stacklevel=4,
            )
        return Translation(
            output=main_path(targets),
            width=part.grid.width,
            height=part.grid.height,
            model=self.model.card.name,
            seed=options.seed,
            device=options.device if self.cluster else scene.device,
            scale=scene.lattice.scale,
            chips=pipeline.painted,
            seconds=round(time.monotonic() - started, 3),
            samples=tuple(path for each, path in targets.items() if isinstance(each, Picture)),
            std=targets.get(Deviation()),
            gradcam=targets.get(Overlay()),
            preview=targets.get(Preview()),
            heat=targets.get(Heat()),
            precision=scene.precision,
            labels=next((path for each, path in targets.items() if isinstance(each, Labels)), None),
            band_shares=cam.band_shares if cam else {},
        )

    def _recipe(self, output: Output, targets: Targets) -> dict[str, str]:
        """The tags that are known before the work."""
        model, options = self.model, output.options(self.options)
        words = output.words(options, targets)
        tags = command_tags(model, options, self.sources, words) | prefixed(output.facts)
        if self.digest:
            reader = map_reader_sha256(model.card, self.raster)
            tags |= resume_tags(
                model, options, self.digest, reader, [*words, *output.facts.values()]
            )
        return tags | self.neighbourhood.tags if self.neighbourhood else tags

    def _tags(
        self, output: RasterOutput, targets: Targets, scene: Scene, cam: GradCam | None
    ) -> dict[str, str]:
        options = output.options(self.options)
        tags = scene_tags(self.model, options, scene.lattice, scene.constants, self.raster.credit)
        tags |= self._recipe(output, targets)
        return tags | prefixed(cam.facts) if cam and output.from_heat else tags

    def _existing(self, targets: Targets) -> dict[Output, bool]:
        """The outputs that are there and may be replaced, and whether each is finished."""
        judged = partial(is_finished, overwrite=self.overwrite, listed=self.listed)
        return {
            output: judged(path, self._recipe(output, targets))
            for output, path in targets.items()
            if self.digest and os.path.lexists(path)
        }


def planned_files(
    model: Model, options: Options, targets: Targets, grid: Grid, *, masked: bool
) -> dict[RasterOutput, OutputFile]:
    target = model.card.target
    return {
        output: output_file(path, output.layout(grid, target, masked), output.form(options, path))
        for output, path in rasters_of(targets).items()
    }


def cluster_at(
    scheduler: "str | Client | None", model: Model, *, gradcam: bool
) -> AbstractContextManager["Cluster | None"]:
    """``gradcam`` says that one scene, spread over the workers, would need a Grad-CAM."""
    if scheduler is None:
        return nullcontext()
    if gradcam:
        raise OptionError(
            "The Grad-CAM of one scene or mosaic is made on one machine. Leave --gradcam out, and "
            "run rsgan explain as well."
        )
    from .cluster import connected

    return connected(scheduler, model)


def _valid_share(part: Part) -> float:
    shares = [float(part.mask(box).mean()) for box in part.box.samples(8, 16)]
    return sum(shares) / len(shares)
