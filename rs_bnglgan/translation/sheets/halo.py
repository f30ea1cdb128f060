"""One sheet on the grid of its whole map, with its neighbours' pixels around it."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...geo.box import Box
from ...geo.grid import Grid
from ...raster.fill.collar import Collar
from ...raster.gdal import open_dataset
from ...raster.interface import Mask, Patch, Raster
from ...raster.mosaic import MakeReader
from ...raster.parts import Part
from ...raster.reader import RasterReader
from ..batch import overheard

_PIECE_SHAPE = (256, 1024)
_MOST_BYTES_IN_MEMORY = 16 << 20

_log = logging.getLogger(__name__)


class Neighbour(NamedTuple):
    name: str
    box: Box


@dataclass(frozen=True)
class SheetPlace:
    """Where a sheet lies in its map. It can be sent to another machine.

    Attributes:
        grid: That of the whole map, on which the boxes lie.
        window: All that painting the sheet reads.
        masked: Whether any of the window may be invalid.
        whites: The map's white for each depth of its sheets.
        collars: By name, those of the window's sheets that only the map shows rightly.
    """

    grid: Grid
    box: Box
    window: Box
    masked: bool
    neighbours: Sequence[Neighbour]
    whites: Mapping[str | None, int | None]
    collars: Mapping[str, Collar | None]


class SheetWithHalo(Raster):
    """The sheet's valid pixels, and elsewhere in the window those of its neighbours.

    ``check`` is given the sheet by itself, once that is ready to be read.
    """

    def __init__(
        self,
        sheet: RasterReader,
        around: SheetPlace,
        make_reader: MakeReader,
        check: Callable[[Raster], object],
    ) -> None:
        self._around, self._make_reader, self._check = around, make_reader, check
        self._sheet: Raster = self._with_white(sheet)
        self.grid, self.masked, self.credit = around.grid, around.masked, sheet.credit
        self._pieces: list[tuple[Box, int]] = []
        self._lock = threading.Lock()

    @property
    def files(self) -> Collection[Path]:  # type: ignore[override]
        return self._sheet.files

    def valid_share(self) -> float:
        return self._sheet.valid_share()

    def fingerprint(self) -> list[str]:
        """The sheet's alone."""
        return self._sheet.fingerprint()

    def part(self) -> Part:
        """The sheet, with its own grid and mask."""
        masked = self._sheet.masked

        def valid(box: Box) -> Mask:
            return self._read_sheet(box).valid

        return Part(self._sheet.grid, self._around.box, masked, (valid,) * masked)

    @contextmanager
    def opened(self, rows: int, scratch: Path | None) -> Iterator[Raster]:
        """Copies the halo, so that each neighbour is decoded once and none stays open."""
        closed = self._sheet
        with (
            closed.opened(rows, scratch) as self._sheet,
            SpooledTemporaryFile(
                _MOST_BYTES_IN_MEMORY, dir=str(scratch) if scratch else None
            ) as self._halo,
        ):
            try:
                self._check(self._sheet)
                self._corner = self._sheet.read(Box(0, 0, 1, 1)).values
                for neighbour in self._around.neighbours:
                    try:
                        with overheard():  # Its warnings come under its own name.
                            self._pieces += self._copied(neighbour)
                    except InputError as error:  # It fails under its own name, and is a gap here.
                        _log.debug("A neighbour is left out: %s", error)
                yield self
            finally:
                self._sheet, self._pieces = closed, []

    def read(self, box: Box) -> Patch:
        inner = box.clipped(self._around.box)
        own = self._read_sheet(inner) if min(inner.shape) > 0 else None
        if own and inner == box and own.valid.all():
            return own
        values = np.zeros((len(self._corner), *box.shape), self._corner.dtype)
        valid = np.zeros(box.shape, bool)
        for shared, patch in [*self._halo_in(box), *([(inner, own)] if own else [])]:
            place = shared.inside(box)
            values = values.astype(np.result_type(values, patch.values), copy=False)
            np.copyto(values[:, *place], patch.values, where=patch.valid.all() or patch.valid)
            valid[place] |= patch.valid
        return Patch(values, valid)

    def _read_sheet(self, box: Box) -> Patch:
        return self._sheet.read(box.moved(-self._around.box.top, -self._around.box.left))

    def _with_white(self, reader: RasterReader) -> RasterReader:
        reader.white = self._around.whites.get(reader.depth)
        return reader

    def _copied(self, neighbour: Neighbour) -> list[tuple[Box, int]]:
        """Its pieces of the window, each with its place in the file of the halo."""
        pieces, (top, left, _, _) = [], neighbour.box
        with closing(open_dataset(neighbour.name)) as dataset:
            reader = self._with_white(self._make_reader(dataset))
            for box in neighbour.box.clipped(self._around.window).chips(*_PIECE_SHAPE):
                pieces.append((box, self._halo.tell()))
                for plane in reader.read(box.moved(-top, -left)):
                    np.save(self._halo, plane)
        return pieces

    def _halo_in(self, box: Box) -> Iterator[tuple[Box, Patch]]:
        for piece, start in self._pieces:
            if min((shared := box.clipped(piece)).shape) > 0:
                with self._lock:
                    self._halo.seek(start)
                    values, valid = np.load(self._halo), np.load(self._halo)
                yield shared, Patch(values[:, *shared.inside(piece)], valid[shared.inside(piece)])
