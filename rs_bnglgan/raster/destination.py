"""Where an output goes: what may be replaced, and replacing it with its sidecars."""

import glob
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import OutputError
from ..files import is_file, publish, scratch_beside

_BY_NAME = (".aux.xml", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".aux")
_BY_STEM = (".wld", ".prj", ".aux", ".rrd", ".rpb", "_rpc.txt")
# Styles and notes. Any other file with the output's stem may own a sidecar named by that stem.
_NOT_DATA = (".qml", ".qmd", ".qlr", ".sld", ".lyr", ".lyrx", ".xml", ".txt", ".md", ".log")


@dataclass(frozen=True)
class Destination:
    """``inputs`` are the files that must survive, whatever ``overwrite`` says."""

    path: Path
    overwrite: bool
    inputs: Collection[Path] = ()

    def check(self) -> None:
        path = self.path
        try:
            if path.is_dir():
                raise OutputError(f"{path} is a folder. Give --out a file name.")
            if self._is_input(path):
                raise OutputError(f"{path} is an input of this run. Choose another output name.")
            if not self.overwrite and (path.exists() or path.is_symlink()):
                raise OutputError(f"{path} exists. Add --overwrite to replace it.")
        except OSError as error:
            raise OutputError(f"Cannot write {path}: {error.strerror}.") from error

    def check_room(self, full_size: float, valid_share: Callable[[], float]) -> None:
        """Refuse a job that cannot fit. ``valid_share`` is asked for only when space is short."""
        free = shutil.disk_usage(self.path.parent).free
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
            path.unlink()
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


def _world_file(suffix: str) -> str:
    """.tfw for .tif and .tiff, .jgw for .jpg and .jpeg."""
    return f"{suffix[:2]}{suffix[-1]}w".lower()
