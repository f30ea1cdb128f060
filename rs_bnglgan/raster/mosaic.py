"""Reads any number of sheets as one raster, with few of them open at a time."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader

from ..geo.chips import Box
from .datasets import open_dataset
from .gdal import gdal_session
from .reader import Patch, Reader, Source
from .scaling import Values
from .sheets import Sheet, has_gaps, lay_out
from .staging import windowed

# A sheet may hold four files open, and macOS allows a process 256.
MOST_OPEN = 40

MakeReader = Callable[[DatasetReader], Reader]


@dataclass
class _Open:
    source: Source
    stack: ExitStack
    users: int = 0


def describe_sheet(name: str, make_reader: MakeReader) -> Sheet:
    with closing(open_dataset(name)) as dataset:
        return Sheet.of(make_reader(dataset))


class Mosaic:
    """Where sheets overlap, the last with a valid pixel gives it. ``boxes`` are their places."""

    def __init__(self, sheets: Sequence[Sheet], make_reader: MakeReader) -> None:
        self.sheets, self._make_reader = sheets, make_reader
        self.grid, self.boxes, self.moved = lay_out(sheets)
        self.masked = any(sheet.masked for sheet in sheets) or has_gaps(self.boxes, self.grid.box)
        self.files = frozenset(path for sheet in sheets for path in sheet.files)
        self.credit = ". ".join(sorted({each.credit for each in sheets if each.credit})) or None
        self._edges = np.array(self.boxes).T
        self._open: OrderedDict[int, _Open] = OrderedDict()
        self._lock = threading.Lock()
        self._whites: dict[str | None, int | None] = {None: None}
        self._rows = 0
        self._scratch: Path | None = None

    def valid_share(self) -> float:
        """A low estimate, which opens no sheet."""
        covered = sum(box.area for box in self.boxes) / self.grid.box.area
        return min(1, covered) * (0.1 if any(sheet.masked for sheet in self.sheets) else 1)

    @contextmanager
    def opened(self, rows: int, scratch: Path | None) -> Iterator[Source]:
        """Reading needs this. Sheets of one depth get one white, as if they were one file."""
        self._rows, self._scratch = rows, scratch
        for sheet in self.sheets:
            if sheet.depth not in self._whites:
                with closing(open_dataset(sheet.name)) as dataset:
                    sample = partial(self._sample, sheet.depth)
                    self._whites[sheet.depth] = self._make_reader(dataset).settle_white(sample)
        try:
            with self._using(0) as first:
                self._corner = first.read(Box(0, 0, 1, 1)).values
            yield self
        finally:
            while self._open:
                self._open.popitem()[1].stack.close()

    def read(self, box: Box) -> Patch:
        tops, lefts, bottoms, rights = self._edges
        near = (tops < box.bottom) & (bottoms > box.top) & (lefts < box.right) & (rights > box.left)
        values = np.zeros((len(self._corner), *box.shape), self._corner.dtype)
        valid = np.zeros(box.shape, bool)
        for index in np.flatnonzero(near).tolist():
            shared = box.clipped(self.boxes[index])
            patch, place = self.read_sheet(index, shared), shared.inside(box)
            values = values.astype(np.result_type(values, patch.values), copy=False)
            np.copyto(values[:, *place], patch.values, where=patch.valid.all() or patch.valid)
            valid[place] |= patch.valid
        return Patch(values, valid)

    def read_sheet(self, index: int, box: Box) -> Patch:
        """``box`` of the mosaic, from one sheet alone."""
        place = self.boxes[index]
        with self._using(index) as source:
            return source.read(box.moved(-place.top, -place.left))

    def _sample(self, depth: str | None) -> Values:
        sheets = [sheet for sheet in self.sheets if sheet.depth == depth]
        area, parts = sum(sheet.grid.box.area for sheet in sheets), []
        for sheet in sheets:
            with closing(open_dataset(sheet.name)) as dataset:
                parts.append(self._make_reader(dataset).sample(area))
        return np.concatenate(parts)

    @contextmanager
    def _using(self, index: int) -> Iterator[Source]:
        with self._lock:
            if index not in self._open:
                idle = [key for key, each in self._open.items() if not each.users]
                for key in idle[: max(0, len(self._open) + 1 - MOST_OPEN)]:
                    self._open.pop(key).stack.close()
                self._open[index] = self._open_sheet(self.sheets[index])
            self._open.move_to_end(index)
            entry = self._open[index]
            entry.users += 1
        try:
            yield entry.source
        finally:
            with self._lock:
                entry.users -= 1

    def _open_sheet(self, sheet: Sheet) -> _Open:
        with gdal_session(), ExitStack() as stack:
            reader = self._make_reader(stack.enter_context(closing(open_dataset(sheet.name))))
            reader.white = self._whites[sheet.depth]
            source = stack.enter_context(windowed(reader, self._rows, self._scratch))
            return _Open(source, stack.pop_all())
