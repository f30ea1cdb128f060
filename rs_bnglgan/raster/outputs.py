"""Output files: what they may replace, writing several in one pass, and putting them in place.

Each is checked before the work, and appears whole with its sidecars.
"""

import glob
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from ..errors import OptionError, OutputError
from ..files import check_replaceable, is_file, name_key, publish, remove, scratch_beside
from ..geo.box import Box
from ..progress import Progress
from .formats import Format
from .interface import Patch
from .writer import Layout, Writer, writing

_BY_NAME = (".aux.xml", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".aux")
_BY_STEM = (".wld", ".prj", ".aux", ".rrd", ".rpb", "_rpc.txt")
# Styles and notes. Any other file with the output's stem may own a sidecar named by that stem.
_NOT_DATA = (".qml", ".qmd", ".qlr", ".sld", ".lyr", ".lyrx", ".xml", ".txt", ".md", ".log")


@dataclass(frozen=True)
class OutputFile:
    """One raster to write."""

    path: Path
    layout: Layout
    form: Format
    overwrite: bool = False

    def destination(self, inputs: Collection[Path]) -> "Destination":
        return Destination(self.path, self.overwrite, inputs)

    def writer(self, scratch: Path) -> "PatchWriter":
        return Writer(self.layout, self.form, scratch)


class PatchWriter(Protocol):
    """``Writer``, or that of a pyramid of tiles."""

    def least_bytes(self) -> float: ...

    def started(self, tags: Mapping[str, str]) -> AbstractContextManager[None]: ...

    def put(self, box: Box, patch: Patch) -> None: ...

    def finish(self, progress: Progress) -> Path: ...


@dataclass(frozen=True)
class Destination:
    """``inputs`` are the files that must survive, whatever ``overwrite`` says."""

    path: Path
    overwrite: bool
    inputs: Collection[Path] = ()

    @property
    def beside(self) -> Path:
        """What the working files go beside."""
        return self.path

    def check(self) -> None:
        path = self.path
        try:
            if path.is_dir():
                raise OutputError(f"{path} is a folder. Give --out a file name.")
            if self._is_input(path):
                raise OutputError(f"{path} is an input of this run. Choose another output name.")
            if not self.overwrite and (path.exists() or path.is_symlink()):
                raise OutputError(f"{path} exists. Add --overwrite to replace it.")
            check_replaceable(path)
        except OSError as error:
            raise OutputError(f"Cannot write {path}: {error.strerror}.") from error

    def check_room(self, full_size: float, valid_share: Callable[[], float]) -> None:
        """Refuse a job that cannot fit. ``valid_share`` is asked for only when space is short."""
        free = shutil.disk_usage(self.beside.parent).free
        if full_size > free and (needed := full_size * valid_share()) > free:
            raise OutputError(
                f"{self.path} needs at least {needed / 1e6:,.0f} MB, and its disk has "
                f"{free / 1e6:,.0f} MB free. Free some space, or write to another disk."
            )

    def receive(self, finished: Path) -> None:
        """Move ``finished`` and the sidecars beside it into place, and drop the stale ones."""
        self.check()
        fresh = [path for path in finished.parent.glob(f"{finished.stem}*") if path != finished]
        moves = {path: self._place_of(path.name, finished) for path in fresh}
        stale = [path for path in self._sidecars() if not self._is_input(path)]
        if taken := [path for path in moves.values() if path.exists() and path not in stale]:
            raise OutputError(f"{taken[0]} is not this output's to replace. Choose another name.")
        publish(finished, self.path)
        for path in stale:
            remove(path)
        for sidecar, target in moves.items():
            publish(sidecar, target)

    def _place_of(self, sidecar: str, finished: Path) -> Path:
        if sidecar.startswith(finished.name):
            return self.path.with_name(self.path.name + sidecar.removeprefix(finished.name))
        ending = sidecar.removeprefix(finished.stem)
        if ending in (".wld", ".tfw"):
            ending = _world_file(self.path.suffix)
        return self.path.with_name(self.path.stem + ending)

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(path.samefile(each) for each in self.inputs)

    def _sidecars(self) -> list[Path]:
        """Existing files that a GIS would take as describing the output, and that no other owns."""
        path, suffix = self.path, self.path.suffix.lower()
        namesakes = {
            each: each.name[len(path.stem) :].lower()
            for each in path.parent.glob(f"{glob.escape(path.stem)}[._]*")
            if each != path and each.is_file()
        }
        own = [path.name + ending for ending in _BY_NAME]
        endings: list[str] = []
        if path.exists():
            world = [_world_file(suffix), f"{suffix}w"]
            rivals = {end for end in namesakes.values() if re.fullmatch(r"\.\w+", end)}
            rivals -= {*world, *_BY_STEM, *_NOT_DATA}
            endings += [] if rivals else _BY_STEM
            endings += [] if world[0] in map(_world_file, rivals) else world
        return [each for each, end in namesakes.items() if each.name in own or end in endings]


@dataclass(frozen=True)
class _PendingFile:
    output: OutputFile
    destination: Destination
    writer: PatchWriter


@dataclass(frozen=True)
class OutputFiles[Key]:
    """Rasters on one grid, by the caller's keys. ``scratch`` is a folder for working files."""

    _parts: Mapping[Key, _PendingFile]
    scratch: Path

    def build(
        self,
        patches: Generator[tuple[Box, Mapping[Key, Patch]]],
        tags: Mapping[Key, Mapping[str, str]],
        progress: Progress,
        activity: str,
    ) -> dict[Key, Path]:
        """Write each output with its ``tags``, and return the finished files, not yet in place.

        ``patches`` cover the grid. A box where nothing is valid needs none.
        """
        done, area = 0, next(iter(self._parts.values())).output.layout.grid.box.area
        with ExitStack() as stack:
            for key, part in self._parts.items():
                stack.enter_context(part.writer.started(tags[key]))
            for box, group in stack.enter_context(closing(patches)):
                for key, part in self._parts.items():
                    with writing(part.output.path):
                        part.writer.put(box, group[key] if group else _blank(part.output, box))
                done += box.area
                progress(done / area, activity)
            finished = {}
            for key, part in self._parts.items():
                with writing(part.output.path):
                    finished[key] = part.writer.finish(progress)
        return finished

    def publish(self, finished: Mapping[Key, Path]) -> None:
        for part in self._parts.values():
            part.destination.check()
        for key, part in self._parts.items():
            with writing(part.output.path):
                part.destination.receive(finished[key])


@contextmanager
def open_outputs[Key](
    outputs: Mapping[Key, OutputFile], inputs: Collection[Path], valid_share: Callable[[], float]
) -> Iterator[OutputFiles[Key]]:
    """Refuse all that can be foreseen. ``inputs`` are the files that must survive."""
    check_distinct([output.path for output in outputs.values()])
    places = {key: each.destination(inputs) for key, each in outputs.items()}
    for destination in places.values():
        destination.check()
    first = next(iter(outputs))
    with ExitStack() as stack:
        folders = {key: stack.enter_context(scratch_beside(places[key].beside)) for key in outputs}
        stack.enter_context(writing(outputs[first].path))
        parts, needed = {}, dict[int, float]()
        for key, output in outputs.items():
            writer = output.writer(folders[key])
            disk = folders[key].stat().st_dev
            needed[disk] = needed.get(disk, 0) + writer.least_bytes()
            places[key].check_room(needed[disk], valid_share)
            parts[key] = _PendingFile(output, places[key], writer)
        yield OutputFiles(parts, folders[first])


def claim(
    files: Sequence[Path], overwrite: bool, inputs: Iterable[str | os.PathLike[str] | None]
) -> None:
    """Refuse outputs that may not be replaced or cannot be written."""
    protected = [Path(name) for name in inputs if name is not None and is_file(os.fspath(name))]
    for file in files:
        Destination(file, overwrite, protected).check()
    for file in files[:1]:
        with scratch_beside(file):
            pass


def check_distinct(paths: Sequence[Path]) -> None:
    """Refuse two outputs of one name, in any letter case: many disks do not tell cases apart."""
    keys = [name_key(path) for path in paths]
    counts = Counter(keys)
    for path, key in zip(paths, keys, strict=True):
        if counts[key] > 1:
            raise OptionError(f"{path} is named for two outputs. Give each its own name.")


def _blank(output: OutputFile, box: Box) -> Patch:
    nothing = np.zeros((len(output.layout.band_names), *box.shape), output.layout.dtype)
    return Patch(nothing, np.zeros(box.shape, bool))


def _world_file(suffix: str) -> str:
    """.tfw for .tif and .tiff, .jgw for .jpg and .jpeg."""
    return f"{suffix[:2]}{suffix[-1]}w".lower()
