"""Where an output goes: what may be replaced, and replacing it with its sidecars."""

import glob
import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from ..errors import OutputError
from ..files import publish

_BY_NAME = (".aux.xml", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".aux")
_BY_STEM = (".wld", ".prj", ".aux", ".rrd", ".rpb", ".RPB")


@dataclass(frozen=True)
class Destination:
    """``inputs`` are the files that must survive, whatever ``overwrite`` says."""

    path: Path
    overwrite: bool
    inputs: Collection[Path] = ()

    def check(self) -> None:
        self._check_replaceable(self.path)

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
        moves = {
            sidecar: self.path.with_name(self.path.name + sidecar.name.removeprefix(finished.name))
            if sidecar.name.startswith(finished.name)
            else self.path.with_suffix(sidecar.suffix)
            for sidecar in finished.parent.glob(f"{finished.stem}.*")
            if sidecar != finished
        }
        self.check()
        stale = [path for path in self._sidecars() if not self._is_input(path)]
        for target in set(moves.values()).difference(stale):
            self._check_replaceable(target)
        publish(finished, self.path)
        for path in stale:
            path.unlink()
        for sidecar, target in moves.items():
            publish(sidecar, target)

    def _check_replaceable(self, path: Path) -> None:
        if path.is_dir():
            raise OutputError(f"{path} is a folder. Give --out a file name.")
        if self._is_input(path):
            raise OutputError(f"{path} is an input of this run. Choose another output name.")
        if not self.overwrite and (path.exists() or path.is_symlink()):
            raise OutputError(f"{path} exists. Add --overwrite to replace it.")

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(path.samefile(each) for each in self.inputs)

    def _sidecars(self) -> list[Path]:
        """Existing files that a GIS would take as describing the output."""
        path, suffix = self.path, self.path.suffix
        found = {path.with_name(path.name + ending) for ending in _BY_NAME}
        if path.exists():
            found |= {path.with_suffix(f"{end}w") for end in (suffix, suffix[:2] + suffix[-1])}
            # Those named by the stem alone may be a neighbour's, as sat.prj is sat.shp's.
            shared = {path.with_suffix(ending) for ending in _BY_STEM}
            namesakes = filter(Path.is_file, path.parent.glob(f"{glob.escape(path.stem)}.*"))
            if {path, *found, *shared}.issuperset(namesakes):
                found |= shared
        return [each for each in found if each.is_file()]
