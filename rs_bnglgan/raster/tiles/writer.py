"""A pyramid as one of the files that a pass writes."""

import sqlite3
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import OptionError
from ...geo.box import Box
from ...geo.web_mercator import TILE, WebTile, place_of, tiles_over, zoomed_out
from ...parallel import usable_cores
from ...progress import Progress
from ..formats import Format
from ..interface import Patch
from ..outputs import Destination, OutputFile
from ..writer import Layout
from .archives import MBTilesStore, PMTilesStore
from .folder import FolderStore, TileFolder
from .formats import FOLDER, MBTILES, PMTILES, PyramidFormat
from .metadata import TileMetadata

if TYPE_CHECKING:
    from PIL import Image

_STORES: dict[str, type[MBTilesStore | FolderStore]] = {
    MBTILES: MBTilesStore,
    PMTILES: PMTilesStore,
    FOLDER: FolderStore,
}
_MOST_ENCODING = 32
_LEAST_BYTES_A_PIXEL = {"PNG": 1.2, "JPEG": 0.1, "WEBP": 0.05}


class PyramidFile(OutputFile):
    """Its grid is cut from that of its last zoom, and its ``form`` is a ``PyramidFormat``."""

    def destination(self, inputs: Collection[Path]) -> Destination:
        return destination_for(self.path, self.form, self.overwrite, inputs)

    def writer(self, scratch: Path) -> "PyramidWriter":
        assert isinstance(self.form, PyramidFormat)
        name = self.path.name if self.form.driver == FOLDER else self.path.stem
        return PyramidWriter(self.layout, self.form, scratch, name)


def output_file(path: Path, layout: Layout, form: Format) -> OutputFile:
    return (PyramidFile if isinstance(form, PyramidFormat) else OutputFile)(path, layout, form)


def destination_for(
    path: Path, form: Format, overwrite: bool, inputs: Collection[Path] = ()
) -> Destination:
    return (TileFolder if form.driver == FOLDER else Destination)(path, overwrite, inputs)


class PyramidWriter:
    """As ``Writer``. Tiles are encoded on other threads, and stored in the order they are cut."""

    def __init__(self, layout: Layout, form: PyramidFormat, scratch: Path, name: str) -> None:
        from .pyramid import Pyramid  # It loads Pillow.

        bands = len(layout.band_names)
        if layout.dtype != "uint8" or bands not in (1, 3) or layout.palette:
            held = "classes" if layout.palette else f"{bands} bands of {layout.dtype}"
            raise OptionError(f"Tiles hold grey or colour pictures, and not {held}. Write a .tif.")
        self._format, self._scratch = form, scratch
        self._name = name.encode(errors="replace").decode()
        last, self._extent = place_of(layout.grid)
        spare = ((max(self._extent.shape) - 1) // TILE).bit_length()
        first = max(0, last - spare) if form.first_zoom is None else form.first_zoom
        self._zooms = range(first, last + 1)
        self._pyramid = Pyramid(self._extent, self._zooms, scratch)
        self._encoding = deque[tuple[WebTile, Future[bytes]]]()
        self._is_empty = True

    def least_bytes(self) -> float:
        copies = 1 + (self._format.driver == PMTILES)
        return copies * _LEAST_BYTES_A_PIXEL[self._format.codec] * self._extent.area

    @contextmanager
    def started(self, tags: Mapping[str, str]) -> Iterator[None]:
        form = self._format
        metadata = TileMetadata(self._name, form.extension, self._extent, self._zooms, tags)
        with _storing():
            self._store = _STORES[form.driver](self._scratch, metadata)
        with closing(self._store), ThreadPoolExecutor(usable_cores()) as self._pool:
            yield

    def put(self, box: Box, patch: Patch) -> None:
        for tile, picture in self._pyramid.add(box, patch):
            self._encode(tile, picture)

    def finish(self, progress: Progress) -> Path:
        if self._is_empty:  # Readers refuse an archive with no tile.
            from PIL import Image

            for zoom in self._zooms:
                corner = zoomed_out(
                    Box(0, 0, 1, 1).moved(*self._extent[:2]), self._zooms[-1] - zoom
                )
                self._encode(tiles_over(corner, zoom)[0], Image.new("RGBA", (TILE, TILE)))
        self._store_all_but(0)
        progress(1, "Finishing the tiles")
        with _storing():
            return self._store.finish()

    def _encode(self, tile: WebTile, picture: "Image.Image") -> None:
        self._is_empty = False
        self._encoding.append((tile, self._pool.submit(self._format.encode, picture)))
        self._store_all_but(_MOST_ENCODING)

    def _store_all_but(self, count: int) -> None:
        with _storing():
            while len(self._encoding) > count:
                tile, content = self._encoding.popleft()
                self._store.put(tile, content.result())


@contextmanager
def _storing() -> Iterator[None]:
    """SQLite has errors of its own for a disk that is full."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise OSError(str(error)) from None
