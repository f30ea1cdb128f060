"""``Output``: each thing that one pass over a scene can write, and the files that they go to.

An output is a value that says what it holds and how it is made from what was ``Painted``. Paths,
patches and tags are all looked up by it. A new kind is a subclass, and a line in an ``OutputPlan``.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from ..errors import OptionError
from ..explanation.gradcam import GradCam, overlay
from ..explanation.sheets import file_thumbnail, side_by_side, thumbnail
from ..files import Name
from ..geo.box import Box
from ..geo.grid import Grid
from ..geo.lattice import Pixels
from ..inference.held_kinds import HeldKinds
from ..inference.options import Options
from ..inference.scene import Scene
from ..models.bands import RGB, Bands
from ..raster.folders import Found, looks_like_raster
from ..raster.formats import Format
from ..raster.interface import Values
from ..raster.outputs import check_distinct
from ..raster.tiles.formats import PyramidFormat
from ..raster.writer import Layout
from .labelling.classes import NO_LABEL, Classes

DEFAULT_SAMPLES = 8
"""The versions that a deviation is taken over, unless ``--samples`` says otherwise."""


class Painted(NamedTuple):
    """What was painted over one box: each version's standardised channels, and the heat.

    ``kinds`` are those that it was painted from, on the lattice.
    """

    versions: Sequence[Pixels]
    heat: Pixels | None = None
    kinds: HeldKinds | None = None


@dataclass(frozen=True)
class Output(ABC):
    """``suffix`` ends its files where the user names only their folder."""

    suffix: ClassVar[str] = ".tif"

    @abstractmethod
    def words(self, options: Options, outputs: Collection["Output"]) -> list[str]:
        """What the recorded command needs besides the options to make it, among ``outputs``."""

    def options(self, options: Options) -> Options:
        """The options that make it by itself."""
        return options

    def path(self, given: Path) -> Path:
        return given

    @property
    def facts(self) -> dict[str, str]:
        """Tags of its own. A rerun compares them too."""
        return {}


Targets = Mapping[Output, Path]
"""Where each output of one scene goes. The first is the one that ``--out`` names."""


@dataclass(frozen=True)
class RasterOutput(Output):
    """An output on the scene's grid. It is made from the heat, or else from the versions."""

    from_heat: ClassVar[bool] = False

    @abstractmethod
    def layout(self, grid: Grid, target: Bands, masked: bool) -> Layout: ...

    @abstractmethod
    def values(self, scene: Scene, planes: Painted, box: Box) -> Values:
        """What is stored for a box of the raster, from planes that lie on that box."""

    def form(self, options: Options, path: Path) -> Format:
        """Of the format's options, only pictures take more than ``--cog``."""
        cog = options.cog and path.suffix.lower() in (".tif", ".tiff")
        return Format.choose(path, {}, None, cog=cog)


@dataclass(frozen=True)
class Picture(RasterOutput):
    """What the model makes: the version with this ``index``, of ``count`` that are written."""

    index: int = 0
    count: int = 1

    def words(self, options: Options, outputs: Collection[Output]) -> list[str]:
        return []

    def options(self, options: Options) -> Options:
        return replace(options, seed=(options.seed + self.index) % 2**64)

    def path(self, given: Path) -> Path:
        number = f"{self.index + 1:0{len(str(self.count))}}"
        return given.with_stem(f"{given.stem}_sample{number}") if self.index else given

    def layout(self, grid: Grid, target: Bands, masked: bool) -> Layout:
        return Layout(grid, target.names, target.dtype, masked, target.palette, target.scales)

    def values(self, scene: Scene, planes: Painted, box: Box) -> Values:
        return scene.stored(planes.versions[self.index])

    def form(self, options: Options, path: Path) -> Format:
        chosen = options.creation_options or {}
        if options.pyramid:
            return PyramidFormat.of(options.pyramid, options.tile_format, options.zooms, chosen)
        return Format.choose(
            path, chosen, options.nodata, cog=options.cog, web=options.web_optimised
        )


@dataclass(frozen=True)
class Deviation(RasterOutput):
    """``--std``: how much the versions differ at each pixel."""

    def words(self, options: Options, outputs: Collection[Output]) -> list[str]:
        return [f"--samples={options.samples}", "--std=FILE"]

    def layout(self, grid: Grid, target: Bands, masked: bool) -> Layout:
        """One band for a picture or for classes. Measurements keep theirs, each in its own unit."""
        if target.classes:
            return Layout(grid, ("disagreement",), "float32", masked)
        if target.is_picture:
            return Layout(grid, ("deviation",), "float32", masked)
        names = tuple(f"deviation of {name}" for name in target.names)
        scales = tuple((abs(scale), 0.0) for scale, _ in target.scales)
        return Layout(grid, names, "float32", masked, scales=scales)

    def values(self, scene: Scene, planes: Painted, box: Box) -> Values:
        return deviation(scene.model.card.target, planes.versions)


@dataclass(frozen=True)
class Labels(RasterOutput):
    """``--labels``: the class of each pixel, from the very kinds that it was painted from."""

    classes: Classes

    def words(self, options: Options, outputs: Collection[Output]) -> list[str]:
        return ["--labels=FILE", *["--classes=FILE"] * (self.classes != Classes.of_kinds())]

    def path(self, given: Path) -> Path:
        if given.suffix.lower() not in (".tif", ".tiff", ".png"):
            raise OptionError(f"--labels must keep every number, so end {given} in .tif or .png.")
        return given

    @property
    def facts(self) -> dict[str, str]:
        return {"CLASSES": self.classes.text}

    def layout(self, grid: Grid, target: Bands, masked: bool) -> Layout:
        palette, names = self.classes.palette, self.classes.names
        return Layout(grid, ("class",), "uint8", masked, palette, class_names=names)

    def values(self, scene: Scene, planes: Painted, box: Box) -> Values:
        assert planes.kinds is not None
        table = self.classes.table
        objects = planes.kinds.objects_on(scene.lattice, box, table)
        return table[planes.kinds.patch.kinds].take(objects)[None]

    def form(self, options: Options, path: Path) -> Format:
        """A program that reads no mask would take an invalid pixel's 0 for a class."""
        return replace(super().form(options, path), nodata=NO_LABEL)


@dataclass(frozen=True)
class Overlay(RasterOutput):
    """The Grad-CAM in colour over the input: ``--gradcam``, and the ``--out`` of ``explain``."""

    from_heat = True

    def words(self, options: Options, outputs: Collection[Output]) -> list[str]:
        return [] if options.focus else ["--gradcam=FILE"]

    def layout(self, grid: Grid, target: Bands, masked: bool) -> Layout:
        return Layout(grid, RGB, "uint8", masked)

    def values(self, scene: Scene, planes: Painted, box: Box) -> Values:
        assert planes.heat is not None
        return overlay(scene, planes.heat, box)


@dataclass(frozen=True)
class Heat(RasterOutput):
    """``--heat`` of ``explain``: the Grad-CAM as numbers."""

    from_heat = True

    def words(self, options: Options, outputs: Collection[Output]) -> list[str]:
        return ["--heat=FILE"]

    def layout(self, grid: Grid, target: Bands, masked: bool) -> Layout:
        return Layout(grid, ("heat",), "float32", masked)

    def values(self, scene: Scene, planes: Painted, box: Box) -> Values:
        assert planes.heat is not None
        return planes.heat.clip(min=0)  # Resampling overshoots.


@dataclass(frozen=True)
class Preview(Output):
    """``--preview``: input, picture and overlay side by side, drawn once those are finished."""

    suffix = ".png"

    def words(self, options: Options, outputs: Collection[Output]) -> list[str]:
        shown = Overlay().words(options, outputs) if Overlay() in outputs else []
        return [*shown, "--preview=FILE"]

    def path(self, given: Path) -> Path:
        if given.suffix.lower() != self.suffix:
            raise OptionError(f"--preview writes a PNG, so {given} must end in .png.")
        return given

    def draw(
        self,
        scene: Scene,
        box: Box,
        finished: Mapping[RasterOutput, Path],
        tags: Mapping[str, str],
        cam: GradCam | None,
    ) -> bytes:
        card = scene.model.card
        first = next((path for each, path in finished.items() if isinstance(each, Picture)), None)
        pictures = {
            "Input": thumbnail(scene.source, box, card.source),
            "Output": file_thumbnail(first, card.target)
            if first and not scene.options.pyramid
            else thumbnail(scene.read, box, card.target, part=min(scene.chip_shape)),
        }
        if Overlay() in finished:
            pictures["Grad-CAM"] = file_thumbnail(finished[Overlay()])
        return side_by_side(pictures, tags, cam.caption if cam else "")


@dataclass(frozen=True)
class OutputPlan:
    """What a call asks for: the ``main`` outputs at ``out``, and each of the ``extras`` it names.

    The names are of files for one scene, and of folders for several.
    """

    out: Name
    main: Sequence[Output]
    extras: Mapping[Output, Name | None]
    overwrite: bool = False

    @property
    def _extras(self) -> dict[Output, Path]:
        return {output: Path(name) for output, name in self.extras.items() if name is not None}

    def files(self) -> Targets:
        given = dict.fromkeys(self.main, Path(self.out)) | self._extras
        targets = {output: output.path(path) for output, path in given.items()}
        check_distinct(list(targets.values()))
        return targets

    def folders(self) -> list[Path]:
        folders = [Path(self.out), *self._extras.values()]
        for folder in folders:
            if not folder.is_dir() and (folder.exists() or looks_like_raster(folder)):
                raise OptionError(
                    "Each scene gets its own outputs, so give a folder in place of the file "
                    f"{folder}."
                )
        check_distinct(folders)
        return folders

    def files_of(self, scene: Found, suffix: str) -> Targets:
        """For one scene of several. ``suffix`` ends the main outputs."""
        given = dict.fromkeys(self.main, scene.output(Path(self.out).absolute(), suffix))
        for output, folder in self._extras.items():
            given[output] = scene.output(folder.absolute(), output.suffix)
        return {output: output.path(path) for output, path in given.items()}


def rasters_of(targets: Targets) -> dict[RasterOutput, Path]:
    return {each: path for each, path in targets.items() if isinstance(each, RasterOutput)}


def main_path(targets: Targets) -> Path:
    return next(iter(targets.values()))


def deviation(target: Bands, versions: Iterable[Pixels]) -> Pixels:
    """The sample standard deviation of standardised versions, in stored values.

    For a picture it is the root mean square over the colours. For classes it is the share of
    versions outside the commonest class.
    """

    def restored(standardised: Pixels) -> Pixels:
        values = target.restore(standardised)
        if target.is_picture:
            values.clip(0, 255, out=values)
        elif target.classes:
            values = values == np.array(target.classes)[:, None, None]
        return values.astype(np.float32, copy=False)

    each = map(restored, versions)
    first, count = next(each), 1
    sums, squares = np.zeros((2, *first.shape), np.float32)
    for values in each:
        values -= first  # Sums of small differences keep their digits.
        sums += values
        squares += np.square(values, out=values)
        count += 1
    if target.classes:
        return np.asarray(1 - (first + sums / count).max(axis=0, keepdims=True))
    variance = (squares - np.square(sums) / count) / max(1, count - 1)
    if target.is_picture:
        variance = variance.mean(axis=0, keepdims=True)
    return np.asarray(np.sqrt(variance.clip(min=0)), np.float32)
