"""``rs_bnglgan.dataset``: chips with their labels, for training other models."""

import time
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ...errors import InputError, NoOverlapError, OptionError, RsganWarning
from ...files import Name
from ...geo.box import Box
from ...geo.grid import Grid
from ...inference.options import Options, RunKeywords
from ...inference.painter import check_samples
from ...models import DEFAULT_MODEL
from ...models.archive import Model
from ...progress import Progress, silent
from ...raster.arguments import HeldName, Polygons, RasterSource, Source, takes_objects
from ...raster.folders import find_scenes, is_glob, is_vector
from ...raster.gdal import gdal_session
from ...raster.interface import Raster
from ...raster.parts import Part
from ...raster.tiles.reader import names_tiles
from ...raster.writer import writing
from ..request import as_model, read_options
from ..sources import area_to_cut, names_of, open_scene, open_source
from ..tags import PREFIX, SOFTWARE, command_tags, leaf
from .chips import SPLITS, Chip, CutScene, split_by_ground
from .classes import NO_LABEL, Classes, ClassesGiven, check_has_kinds
from .folder import COCO, Row, building, check_folder, describe
from .instances import open_coco
from .painting import ChipForm, ChipPainter, Sample
from .variety import MOST_VARIETY

_SIZES = 32, 2048
_MOST_NAMED = 8
_NOTICE = "Synthetic pictures from a GAN, with their labels. They are no observation."

_Opener = Callable[[], AbstractContextManager[Raster]]


class DatasetKeywords(RunKeywords, total=False):
    """Those that ``dataset`` shares with ``translate``."""

    aoi: Polygons | None
    aoi_layer: str | None
    bounds: Sequence[float] | None
    bounds_crs: str | None
    mapping: Name | None
    layer: str | Sequence[str] | None
    crs: str | None
    like: RasterSource | None
    pixel_size: float | None
    stack: bool


@dataclass(frozen=True)
class DatasetReport:
    """What ``dataset`` wrote. ``train`` and ``val`` count pictures, and ``classes`` are by number.

    ``left_out`` is the share of the valid ground that is in no chip.
    """

    output: Path
    train: int
    val: int
    buildings: int
    classes: dict[int, str]
    left_out: float
    credit: str
    seconds: float


@takes_objects
def dataset(
    source: Source | Sequence[Source],
    out: Name,
    *,
    model: Name | Model = DEFAULT_MODEL,
    size: int = 256,
    val: float = 0.2,
    classes: ClassesGiven | None = None,
    samples: int = 1,
    variety: float = 1,
    format: str = "tif",
    mosaic: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Unpack[DatasetKeywords],
) -> DatasetReport:
    """Write square chips with their labels and buildings, split by ground into train and val.

    Args:
        source: Vector files to draw as one map, or street maps: files, folders and globs.
        out: A new or empty folder. The data set appears in it whole or not at all.
        model: A model of kinds: a starter's name, a file, or the result of ``load_model``.
        size: The side of a chip, in pixels.
        val: The share of the chips to set apart for validation.
        classes: A TOML file that merges kinds into classes, or what its table would hold.
        samples: How many pictures to make of each chip, with this seed and those after it.
        variety: How much colours, exposure, haze and sharpness vary, from 0 to 2. At 0 the sun
            stays on its side too, and the chips are cut from what ``translate`` makes.
        format: ``tif``, or ``png``, which has no georeferencing.
        mosaic: The street maps are adjoining sheets. Cut them as one scene.
        overwrite: Replace an earlier data set.
        progress: Called as the work goes on.
        options: Those of ``translate`` that say how to read the source, which area and grid to
            take, and how to run the model.

    Raises:
        RsganError: With the cause. ``out`` is then as it was.
    """
    started, given, folder, model = time.monotonic(), names_of(source), Path(out), as_model(model)
    check_has_kinds(model.card, "A data set")
    _check(out, size, val, variety, format := format.lower().lstrip("."))
    check_samples(samples)
    settled = read_options(
        model, options, DatasetKeywords, progress, samples=samples, mosaic=mosaic
    )
    form = ChipForm(size, Classes.read(classes, options.get("mapping")), variety, f".{format}")
    words = [f"--size={size}", f"--val={val:g}", f"--variety={variety:g}", f"--format={format}"]
    words += [f"--samples={samples}", *["--classes=FILE"] * (classes is not None)]
    inputs = {path for each in settled.file_options.values() for path in each.files}
    inputs |= {path for name in given if isinstance(name, HeldName) for path in name.files}
    with gdal_session(), ExitStack() as stack:
        scenes = _scenes(given, folder, model, settled)
        with writing(folder):
            check_folder(folder, inputs, overwrite=overwrite)
        new = stack.enter_context(building(folder, inputs, overwrite=overwrite))
        openers: list[_Opener] = [
            partial(open_source, names, model.card, settled, progress) for names in scenes
        ]
        if len(scenes) == 1:  # Vectors are slow to read again.
            only = stack.enter_context(openers[0]())
            openers = [lambda: nullcontext(only)]
        recipe = command_tags(model, settled, given, words, "dataset")
        job = _DatasetJob(model, settled, form, new, scenes, openers, recipe, progress)
        chips, left_out = job.cut(val, inputs)
        check_folder(folder, inputs, overwrite=overwrite)
        facts = job.write(chips)
    counts = [facts["pictures"][split] for split in SPLITS]
    seconds, built = round(time.monotonic() - started, 3), sum(facts["buildings"].values())
    return DatasetReport(
        folder, counts[0], counts[1], built, form.classes.names, left_out, facts["credit"], seconds
    )


@dataclass(frozen=True)
class _DatasetJob:
    """Fills ``folder``. Each of the ``scenes`` is some names, and has one of the ``openers``."""

    model: Model
    options: Options
    form: ChipForm
    folder: Path
    scenes: Sequence[Sequence[str]]
    openers: Sequence[_Opener]
    recipe: dict[str, str]
    progress: Progress
    credits: dict[str, None] = field(default_factory=dict)

    def cut(self, val: float, inputs: set[Path]) -> tuple[list[Chip], float]:
        """The chips, and the share of the ground that they leave out. It adds to ``inputs``."""
        size, cuts = self.form.size, list[CutScene]()
        for names, opener in zip(self.scenes, self.openers, strict=True):
            self.progress(len(cuts) / len(self.scenes), "Cutting into chips")
            try:
                with opener() as raster:
                    inputs.update(raster.files)
                    part = Part.whole(raster).within(area_to_cut(self.options, names))
                    ready = raster.opened(size, self.folder.parent) if raster.masked else None
                    with ready or nullcontext(raster) as readable:
                        cuts.append(CutScene.of(readable, part, size))
            except NoOverlapError:
                if len(self.scenes) == 1:
                    raise
                cuts.append(CutScene(Grid(0, 0), Box(0, 0, 0, 0), [], 0))
        pairs = zip(self.scenes, cuts, strict=True)
        if empty := [names[0] for names, cut in pairs if not cut.boxes]:
            where, rest = " in the area" * bool(self.options.aoi), len(empty) - _MOST_NAMED
            named = ", ".join(empty[:_MOST_NAMED]) + f" and {rest:,} more" * (rest > 0)
            cause = f"No chip of {size} px fits on the valid ground{where} of {named}"
            if len(empty) == len(cuts):
                raise InputError(f"{cause}. Give a smaller --size, or more ground.")
            warnings.warn(f"{cause}, so that is left out.", RsganWarning, stacklevel=4)
        chips = split_by_ground(cuts, size, val)
        if val and len({chip.split for chip in chips}) < len(SPLITS):
            raise InputError(
                f"There is too little ground for both training and validation in chips of {size} "
                "px. Give a smaller --size, or --val 0."
            )
        return chips, round(1 - len(chips) * size**2 / sum(cut.valid for cut in cuts), 4)

    def write(self, chips: Sequence[Chip]) -> dict[str, Any]:
        """Returns the description."""
        form, rows, info = self.form, list[Row](), {"description": _NOTICE}
        pixels = {split: np.zeros(NO_LABEL + 1, np.int64) for split in SPLITS}
        with ExitStack() as stack:
            coco = {s: stack.enter_context(open_coco(self.folder / s / COCO, info)) for s in SPLITS}
            for sample in stack.enter_context(closing(self._samples(chips))):
                coco[sample.chip.split].add(sample.file, form.size, sample.buildings)
                pixels[sample.chip.split] += sample.pixels
                rows.append(self._row(sample))
                self.progress(len(rows) / len(chips) / self.options.samples, "Painting chips")
            # Where one scene's credit extends another's, it stands for both.
            longest = [a for a in self.credits if sum(a in b for b in self.credits) == 1]
            info["contributor"] = credit = ". ".join(longest)
        facts = {
            "description": _NOTICE,
            "credit": credit,
            "software": SOFTWARE,
            "command": self.recipe[f"{PREFIX}COMMAND"],
            "model_sha256": self.model.sha256,
            "size": form.size,
            "pictures": {split: coco[split].images for split in SPLITS},
            "buildings": {split: coco[split].annotations for split in SPLITS},
            "no_label": NO_LABEL,
            "classes": [
                each._asdict() | {"pixels": {s: int(pixels[s][each.number]) for s in SPLITS}}
                for each in form.classes.listed
            ],
        }
        describe(self.folder, facts, rows)
        return facts

    def _samples(self, chips: Sequence[Chip]) -> Generator[Sample]:
        for number, own in groupby(chips, attrgetter("scene")):
            with (
                self.openers[number]() as raster,
                open_scene(
                    raster, self.model, self.options, self.progress, self.folder.parent
                ) as scene,
            ):
                painter = ChipPainter(scene, self.form, self.folder, self.recipe)
                self.credits[painter.tags(self.options.seed).get(f"{PREFIX}CREDIT", "")] = None
                with closing(painter.write(list(own))) as blocks:
                    yield from chain.from_iterable(blocks)

    def _row(self, sample: Sample) -> Row:
        chip, camera = sample.chip, sample.camera
        return {
            "split": chip.split,
            "file": sample.file,
            "source": leaf(self.scenes[chip.scene][0]).encode(errors="backslashreplace").decode(),
            "seed": str(sample.seed),  # It may exceed a GeoPackage's integers.
            "sun": sample.sun,
            **{key: round(getattr(camera, key), 3) for key in ("exposure", "haze", "sharpness")},
            "buildings": len(sample.buildings),
            "geometry": chip.footprint,
        }


def _check(out: Name, size: int, val: float, variety: float, format: str) -> None:
    if out == "":
        raise OptionError("--out is empty. Give a folder.")
    if not (isinstance(size, int) and _SIZES[0] <= size <= _SIZES[1]):
        raise OptionError(f"--size must be from {_SIZES[0]} to {_SIZES[1]} px, not {size}.")
    if not 0 <= val < 1:
        raise OptionError(f"--val must be a share from 0 to under 1, such as 0.2, not {val:g}.")
    if not 0 <= variety <= MOST_VARIETY:
        raise OptionError(f"--variety must be from 0 to {MOST_VARIETY}, not {variety:g}.")
    if format not in ("tif", "png"):
        raise OptionError(f"--format must be tif or png, which keep every label, not {format}.")


def _scenes(given: list[str], out: Path, model: Model, options: Options) -> list[list[str]]:
    """The names that make up each scene. Vectors are drawn together."""
    if not any(map(is_glob, given)):
        is_one = not given[1:] and (names_tiles(given[0]) or not Path(given[0]).is_dir())
        if is_one or all(map(is_vector, given)):
            return [given]
    found = options.stacked(find_scenes(given, [out]), given, model.card.source)
    names = [each.name for each in found]
    return [names] if options.mosaic or any(map(is_vector, names)) else [[name] for name in names]
