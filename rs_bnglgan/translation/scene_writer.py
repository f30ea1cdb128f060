"""The one way from an opened input to finished files, which every route takes."""

import hashlib
import os
import time
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import OutputError, RsganWarning
from ..explanation.focus import DEFAULT_FOCUS
from ..explanation.sheets import file_thumbnail, side_by_side, thumbnail
from ..files import scratch_beside
from ..inference.scene import Scene, open_scene
from ..models.archive import Model
from ..progress import Progress
from ..raster.interface import Raster, Values
from ..raster.outputs import Destination, open_outputs
from ..raster.parts import Part
from ..raster.writer import writing
from .blocks import RemotePipeline
from .outputs import Targets
from .pipeline import Pipeline
from .products import Products
from .request import Request
from .resume import difference
from .tags import PREFIX, command_line, provenance_tags

if TYPE_CHECKING:
    from .cluster import Cluster

Opening = Callable[[Path], AbstractContextManager[Products]]
"""Opens the scene, given a scratch folder."""


@dataclass(frozen=True)
class Translation:
    """What a finished translation did. ``scale`` is network pixels to a pixel, down and across.

    ``samples`` are all the versions that were written, ``output`` first.
    """

    output: Path
    width: int
    height: int
    model: str
    seed: int
    device: str
    scale: tuple[float, float]
    chips: int
    seconds: float
    samples: tuple[Path, ...] = ()
    std: Path | None = None
    gradcam: Path | None = None
    preview: Path | None = None
    heat: Path | None = None
    precision: str = "float32"


@dataclass(frozen=True)
class Job:
    """``sources`` name the input in tags. With its ``digest``, a rerun can tell what is finished.

    ``files`` must survive, if the caller has already seen to the rest of the raster's.
    """

    model: Model
    request: Request
    raster: Raster
    sources: Sequence[str]
    digest: str | None = None
    cluster: "Cluster | None" = None
    files: Collection[Path] | None = None

    def is_finished(self, targets: Targets) -> bool:
        """Whether every target is there as this job would make it."""
        return self._current(targets) == set(targets.paths)

    @contextmanager
    def opened(self, targets: Targets, scratch: Path, progress: Progress) -> Iterator[Products]:
        """Do all that is scene-wide."""
        options = self.request.options
        here = replace(options, device="cpu") if self.cluster else options
        with open_scene(self.raster, self.model, here, progress, scratch) as scene:
            cam = None
            if targets.gradcam:
                from ..explanation.gradcam import GradCam

                cam = GradCam(scene, self.request.focus or DEFAULT_FOCUS, progress)
            yield Products(scene, len(targets.samples), bool(targets.std), cam, bool(targets.heat))

    def write(
        self, part: Part, targets: Targets, progress: Progress, opening: Opening | None = None
    ) -> Translation:
        """Write ``part``. Jobs of several parts share one scene through ``opening``."""
        started, request, card = time.monotonic(), self.request, self.model.card
        opening = opening or (lambda scratch: self.opened(targets, scratch, progress))
        inputs, ours = {*(self.files or self.raster.files), *request.files}, self._current(targets)
        planned = [
            replace(output, overwrite=request.overwrite or output.path in ours)
            for output in targets.outputs(request, card.target, part.grid, masked=part.masked)
        ]
        preview = None
        if path := targets.preview:
            preview = Destination(path, request.overwrite or path in ours, inputs)
            preview.check()
        share = self.raster.valid_share if request.area is None else lambda: _share(part)
        with (
            open_outputs(planned, inputs, share) as outputs,
            scratch_beside(preview.path) if preview else nullcontext(outputs.scratch) as beside,
            opening(outputs.scratch) as products,
        ):
            scene = products.scene
            pipeline = (
                RemotePipeline(self.cluster, products, request.options, part, progress)
                if self.cluster
                else Pipeline(scene, products.paint, products.finish, part)
            )
            tags = self._tags(targets, products)
            activity = "Explaining" if request.focus else "Translating"
            finished = outputs.build(pipeline.patches(), tags, progress, activity)
            if preview:
                pictures, png = _pictures(scene, part, finished, targets), beside / "preview.png"
                with writing(preview.path):
                    png.write_bytes(side_by_side(pictures, self._recipes(targets)[-1]))
                    preview.receive(png)
            outputs.publish(finished)
        if not pipeline.painted:
            where = " in the area" if request.area else ""
            warnings.warn(
                f"The input has no valid pixel{where}, so {targets.rasters[0]} has none.",
                RsganWarning,
                stacklevel=3,
            )
        return Translation(
            targets.rasters[0],
            part.grid.width,
            part.grid.height,
            card.name,
            request.options.seed,
            request.options.device if self.cluster else scene.device,
            scene.lattice.scale,
            pipeline.painted,
            round(time.monotonic() - started, 3),
            targets.samples,
            targets.std,
            targets.gradcam,
            targets.preview,
            targets.heat,
            scene.precision,
        )

    def _recipes(self, targets: Targets) -> list[dict[str, str]]:
        """For each file, the tags that are known before the work."""
        request, first = self.request, self.request.options.seed
        kinds = [((first + index) % 2**64, list[str]()) for index in range(len(targets.samples))]
        kinds += [(first, [f"--samples={request.options.samples}", "--std=FILE"])] * bool(
            targets.std
        )
        kinds += [(first, [] if request.focus else ["--gradcam=FILE"])] * bool(targets.gradcam)
        kinds += [(first, ["--heat=FILE"])] * bool(targets.heat)
        shown = ["--gradcam=FILE"] if targets.gradcam and not request.focus else []
        kinds += [(first, [*shown, "--preview=FILE"])] * bool(targets.preview)
        verb = "explain" if request.focus else "translate"
        recipes = []
        for seed, words in kinds:
            command = command_line(self.sources, self.model, seed, [*request.words, *words], verb)
            facts = {"MODEL_SHA256": self.model.sha256, "SEED": str(seed), "COMMAND": command}
            facts["PRECISION"] = request.options.precision
            if self.digest:
                settings = hashlib.sha256(repr((request.sha256, words)).encode()).hexdigest()
                facts |= {"SOURCE_SHA256": self.digest, "SETTINGS_SHA256": settings}
            recipes.append({PREFIX + key: value for key, value in facts.items()})
        return recipes

    def _tags(self, targets: Targets, products: Products) -> list[dict[str, str]]:
        scene, tags = products.scene, []
        for index, recipe in enumerate(self._recipes(targets)[: len(targets.rasters)]):
            seed = scene.versions[index if index < products.kept else 0].seed
            facts = scene.lattice, scene.precision, scene.survey, self.raster.credit
            tags.append(provenance_tags(self.model, seed, *facts) | recipe)
        if products.cam:
            for own in tags[-1 - products.heat :]:
                own |= products.cam.tags
        return tags

    def _current(self, targets: Targets) -> set[Path]:
        """The files that are there as this job would make them. Others need --overwrite."""
        current = set()
        for path, recipe in zip(targets.paths, self._recipes(targets), strict=True):
            if self.digest and os.path.lexists(path):
                if (how := difference(path, recipe)) is None:
                    current.add(path)
                elif not self.request.overwrite:
                    raise OutputError(f"{path} exists, made {how}. Add --overwrite to replace it.")
        return current


def _share(part: Part) -> float:
    shares = [float(part.mask(box).mean()) for box in part.box.samples(8, 16)]
    return sum(shares) / len(shares)


def _pictures(
    scene: Scene, part: Part, finished: Sequence[Path], targets: Targets
) -> dict[str, Values]:
    card = scene.model.card
    pictures = {
        "Input": thumbnail(scene.source, part.box, card.source),
        "Output": file_thumbnail(finished[0], card.target)
        if targets.samples
        else thumbnail(scene.read, part.box, card.target, part=min(scene.chip_shape)),
    }
    if targets.gradcam:
        pictures["Grad-CAM"] = file_thumbnail(finished[targets.rasters.index(targets.gradcam)])
    return pictures
