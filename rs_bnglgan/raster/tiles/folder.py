"""Writes tiles as ``{z}/{x}/{y}`` files with a page that shows them, and puts those in place."""

import html
import json
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import Template

from ...errors import OutputError
from ...files import rename_all
from ...geo.web_mercator import MAX_ZOOM, WebTile
from ..earlier_outputs import MARK_NAME
from ..outputs import Destination
from .formats import MARK, TEMPLATE
from .metadata import TileMetadata

PAGE, TILEJSON = "index.html", "tiles.json"

_ENTRIES = (*map(str, range(MAX_ZOOM + 1)), PAGE, TILEJSON)
"""All that a pyramid may have at the top of its folder. The last says that it is whole."""

_TILE_FILE = re.compile(r"\d+/\d+/\d+\.(png|jpe?g|webp)", re.I)


class FolderStore:
    """As ``MBTilesStore``. It gives a folder."""

    def __init__(self, scratch: Path, metadata: TileMetadata) -> None:
        self._folder, self._metadata = scratch / "tiles", metadata
        self._folder.mkdir()

    def put(self, tile: WebTile, content: bytes) -> None:
        path = self._folder / f"{tile.z}/{tile.x}/{tile.y}.{self._metadata.extension}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def finish(self) -> Path:
        metadata = self._metadata
        fields = {"tilejson": "3.0.0", "tiles": [f"{TEMPLATE}.{metadata.extension}"]}
        text = json.dumps(fields | {"scheme": "xyz"} | metadata.fields(), indent=2)
        (self._folder / TILEJSON).write_text(text, "utf-8")
        (self._folder / PAGE).write_text(_page(metadata), "utf-8")
        return self._folder

    def close(self) -> None:
        return


@dataclass(frozen=True)
class TileFolder(Destination):
    """It may hold other files, which stay. Only those that bear rsgan's ``MARK`` are replaced."""

    @property
    def beside(self) -> Path:
        """The parent of a folder that is there may be on another disk, or closed to the user."""
        return self.path / "tiles" if self.path.is_dir() else self.path

    def check(self) -> None:
        folder = self.path
        try:
            if os.path.lexists(folder) and not folder.is_dir():
                raise OutputError(f"{folder} is a file. Give the tiles a folder of another name.")
            inputs = {each.resolve() for each in self.inputs}
            for path in filter(self._is_tile_or_page, self._files()):
                if path.resolve() in inputs:
                    raise OutputError(f"{path} is an input of this run. Choose another folder.")
                if path.is_symlink() or path.is_dir() or MARK.encode() not in path.read_bytes():
                    raise OutputError(
                        f"{path} was not written by rsgan, so it is never replaced. Move it, or "
                        "choose another folder."
                    )
                if not self.overwrite:
                    raise OutputError(f"{folder} holds tiles. Add --overwrite to replace them.")
        except OSError as error:
            raise OutputError(f"Cannot write in {folder}: {error.strerror}.") from error

    def receive(self, finished: Path) -> None:
        """A new folder appears in one step. In any other, each zoom does, or all are put back."""
        self.check()
        if not self.path.is_dir():
            (finished / MARK_NAME).touch()
            finished.rename(self.path)
            return
        files = list(self._files())
        replaced = {self._entry(path) for path in files if self._is_tile_or_page(path)}
        replaced |= {path.name for path in finished.iterdir()}
        for path in files:
            if self._entry(path) in replaced and not self._is_tile_or_page(path):
                _carry(path, finished / path.relative_to(self.path))
        (old := finished.with_name("replaced")).mkdir()
        names = [name for name in _ENTRIES if name in replaced]
        moves = [(self.path / name, old / name) for name in reversed(names)]
        rename_all([*moves, *((finished / name, self.path / name) for name in names)])

    def _files(self) -> Iterator[Path]:
        """Those at and under the names that a pyramid takes. An empty folder counts as one."""
        for entry in filter(os.path.lexists, (self.path / name for name in _ENTRIES)):
            if entry.is_symlink() or not entry.is_dir() or not entry.name.isdigit():
                yield entry
                continue
            for folder, folders, names in entry.walk():
                yield from (folder / name for name in names)
                if folder != entry and not (folders or names):
                    yield folder

    def _entry(self, path: Path) -> str:
        return path.relative_to(self.path).parts[0]

    def _is_tile_or_page(self, path: Path) -> bool:
        """Or else anything that stands where a zoom's or a column's folder would."""
        name = path.relative_to(self.path).as_posix()
        if re.fullmatch(r"\d+/\d+", name):
            return path.is_symlink() or not path.is_dir()
        return "/" not in name or bool(_TILE_FILE.fullmatch(name))


def _carry(path: Path, copy: Path) -> None:
    """Somebody's own file among the tiles is copied, so that it is in place at every moment."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() and not path.is_symlink():
        copy.mkdir(exist_ok=True)
    else:
        shutil.copy2(path, copy, follow_symlinks=False)


def _page(metadata: TileMetadata) -> str:
    settings = {
        "extension": metadata.extension,
        "first": metadata.zooms[0],
        "last": metadata.zooms[-1],
        "extent": metadata.extent._asdict(),
    }
    texts = {
        "name": metadata.name,
        "mark": MARK,
        "credit": metadata.credit,
        "settings": json.dumps(settings),
    }
    page = Template(Path(__file__).with_name("page.html").read_text("utf-8"))
    return page.substitute({key: html.escape(text) for key, text in texts.items()})
