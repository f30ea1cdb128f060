"""Lays any number of sheets out on one grid, and reads them as one raster with few of them open."""

import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from rasterio.io import DatasetReader

from ..errors import InputError, RsganWarning
from ..geo.box import Box
from ..geo.grid import Grid
from .fill.border import Beside
from .fill.collar import Collar
from .fill.sheets import mended_collars
from .gdal import gdal_session, open_dataset, why_too_large
from .interface import Patch, Raster, Values
from .reader import RasterReader, pixel_digest

# A sheet may hold four files open, and macOS allows a process 256.
MOST_OPEN = 40
_NOTICEABLE_SHIFT = 0.05

MakeReader = Callable[[DatasetReader], RasterReader]

MOST_DRIFT = 0.25
"""Pixels by which a sheet may be larger or smaller than its place. World files round sizes."""


@dataclass(frozen=True)
class MosaicSheet:
    """What is known of a sheet while it is closed."""

    name: str
    grid: Grid
    masked: bool
    depth: str | None
    traits: str
    files: frozenset[Path]
    credit: str | None
    may_be_measured: bool = False
    collar: Collar | None = None

    @classmethod
    def of(cls, reader: RasterReader) -> Self:
        name, grid = reader.dataset.name, reader.grid
        if grid.transform is None or grid.transform.is_degenerate:
            raise InputError(
                f"{name} has no geotransform, so --mosaic cannot tell where it lies. Georeference "
                "it, or leave --mosaic out."
            )
        files = frozenset(reader.files)
        return cls(
            name,
            grid,
            reader.masked,
            reader.depth,
            reader.traits,
            files,
            reader.credit,
            reader.may_be_measured,
            reader.survey.collar,
        )


def describe_sheet(name: str, make_reader: MakeReader) -> MosaicSheet:
    with closing(open_dataset(name)) as dataset:
        return MosaicSheet.of(make_reader(dataset))


def with_collars(make_reader: MakeReader, collars: Mapping[str, Collar | None]) -> MakeReader:
    """Readers of the named sheets get these collars in place of their own."""
    return partial(_collared_reader, make_reader, collars) if collars else make_reader


def _collared_reader(
    make_reader: MakeReader, collars: Mapping[str, Collar | None], dataset: DatasetReader
) -> RasterReader:
    reader = make_reader(dataset)
    if dataset.name in collars:
        reader.use_collar(collars[dataset.name])
    return reader


def _collar_beside(
    sheets: Sequence[MosaicSheet], make_reader: MakeReader, index: int, beside: Beside
) -> Collar | None:
    try:
        with gdal_session(), closing(open_dataset(sheets[index].name)) as dataset:
            return make_reader(dataset).collar_beside(beside)
    except InputError:  # It fails by name when it is read.
        return None


@dataclass
class _OpenSheet:
    source: Raster
    stack: ExitStack
    users: int = 0


class Mosaic(Raster):
    """Where sheets overlap, the last with a valid pixel gives it. ``boxes`` are their places.

    ``collars`` are those that differ from what a sheet shows by itself, by its name.
    """

    def __init__(self, sheets: Sequence[MosaicSheet], make_reader: MakeReader) -> None:
        self.grid, self.boxes, self._moved = lay_out(sheets)
        search, own = partial(_collar_beside, sheets, make_reader), [each.collar for each in sheets]
        mended = mended_collars(self.grid.box, self.boxes, own, search)
        self.collars = {sheets[index].name: collar for index, collar in mended.items()}
        self.sheets = sheets = [
            replace(sheet, masked=True) if mended.get(index) else sheet
            for index, sheet in enumerate(sheets)
        ]
        self._make_reader = with_collars(make_reader, self.collars)
        self.masked = any(sheet.masked for sheet in sheets) or has_gaps(self.boxes, self.grid.box)
        self.files = frozenset(path for sheet in sheets for path in sheet.files)
        self.credit = ". ".join(sorted({each.credit for each in sheets if each.credit})) or None
        self.may_be_measured = any(sheet.may_be_measured for sheet in sheets)
        self._edges = np.array(self.boxes).T
        self._open: OrderedDict[int, _OpenSheet] = OrderedDict()
        self._lock = threading.Lock()
        self.whites: dict[str | None, int | None] = {None: None}
        self._rows = 0
        self._scratch: Path | None = None

    def valid_share(self) -> float:
        """A low estimate, which opens no sheet."""
        covered = sum(box.area for box in self.boxes) / self.grid.box.area
        return min(1, covered) * (0.1 if any(sheet.masked for sheet in self.sheets) else 1)

    def fingerprint(self) -> list[str]:
        return [sheet.traits + pixel_digest(sheet.name) for sheet in self.sheets]

    def check_output(self, box: Box) -> None:
        if problem := why_too_large(*box.shape):
            raise InputError(f"The mosaic {problem} Give --out a folder, for one output a sheet.")
        if self._moved > _NOTICEABLE_SHIFT:
            warnings.warn(
                "The sheets' pixels do not line up, so some were moved by up to "
                f"{self._moved:.2f} px. Give --out a folder to keep each on its own grid.",
                RsganWarning,
                stacklevel=3,
            )

    @contextmanager
    def opened(self, rows: int, scratch: Path | None) -> Iterator[Raster]:
        """Reading needs this. Sheets of one depth get one white, as if they were one file."""
        self._rows, self._scratch = rows, scratch
        for sheet in self.sheets:
            if sheet.depth not in self.whites:
                with closing(open_dataset(sheet.name)) as dataset:
                    sample = partial(self._sample, sheet.depth)
                    self.whites[sheet.depth] = self._make_reader(dataset).settle_white(sample)
        try:
            with self._using(0) as first:
                self._corner = first.read(Box(0, 0, 1, 1)).values
            yield self
        finally:
            while self._open:
                self._open.popitem()[1].stack.close()

    def read(self, box: Box) -> Patch:
        values = np.zeros((len(self._corner), *box.shape), self._corner.dtype)
        valid = np.zeros(box.shape, bool)
        for index in self.sheets_in(box):
            shared = box.clipped(self.boxes[index])
            patch, place = self.read_sheet(index, shared), shared.inside(box)
            values = values.astype(np.result_type(values, patch.values), copy=False)
            np.copyto(values[:, *place], patch.values, where=patch.valid.all() or patch.valid)
            valid[place] |= patch.valid
        return Patch(values, valid)

    def sheets_in(self, box: Box) -> list[int]:
        tops, lefts, bottoms, rights = self._edges
        near = (tops < box.bottom) & (bottoms > box.top) & (lefts < box.right) & (rights > box.left)
        return list(np.flatnonzero(near).tolist())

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
    def _using(self, index: int) -> Iterator[Raster]:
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

    def _open_sheet(self, sheet: MosaicSheet) -> _OpenSheet:
        with gdal_session(), ExitStack() as stack:
            reader = self._make_reader(stack.enter_context(closing(open_dataset(sheet.name))))
            reader.white = self.whites[sheet.depth]
            source = stack.enter_context(reader.opened(self._rows, self._scratch))
            return _OpenSheet(source, stack.pop_all())


def lay_out(sheets: Sequence[MosaicSheet]) -> tuple[Grid, list[Box], float]:
    """The grid around all sheets, their boxes on it, and the most pixels that any had to move."""
    first, boxes, moved = sheets[0], [], 0.0
    for sheet in sheets:
        grid = sheet.grid
        if not same_crs(grid, first.grid):
            raise _misfit(sheet, first, "CRS")
        own = np.array([(0, 0), (grid.width, 0), (0, grid.height)], float)
        shifts = first.grid.to_pixels(grid.to_world(own)) - own
        if np.ptp(shifts, axis=0).max() > MOST_DRIFT:
            raise _misfit(sheet, first, "pixel size or rotation")
        left, top = map(round, shifts[0].tolist())
        moved = max(moved, abs(shifts[0] - (left, top)).max())
        boxes.append(grid.box.moved(top, left))
    edges = np.array(boxes)
    around = Box(*edges[:, :2].min(axis=0).tolist(), *edges[:, 2:].max(axis=0).tolist())
    placed = [box.moved(-around.top, -around.left) for box in boxes]
    whole = Grid(*first.grid.box.shape, first.grid.crs, first.grid.transform)
    return whole.cropped(around), placed, float(moved)


def has_gaps(boxes: Sequence[Box], around: Box) -> bool:
    """Whether any pixel of ``around`` is in none of ``boxes``."""
    tops, lefts, bottoms, rights = np.array(sorted(boxes, key=lambda box: box.left)).T
    for row in {around.top, *bottoms.tolist()} - {around.bottom}:
        crossing = (tops <= row) & (row < bottoms)
        reached = np.maximum.accumulate([around.left, *rights[crossing]])
        if (np.append(lefts[crossing], around.right) > reached).any():
            return True
    return False


def same_crs(one: Grid, other: Grid) -> bool:
    """A .prj and a GeoTIFF's keys word one CRS differently."""
    if not (one.crs and other.crs):
        return not (one.crs or other.crs)
    if one.crs.wkt == other.crs.wkt or one.crs == other.crs:
        return True
    return (code := one.crs.to_epsg()) is not None and code == other.crs.to_epsg()


def _misfit(sheet: MosaicSheet, first: MosaicSheet, what: str) -> InputError:
    return InputError(
        f"{sheet.name} and {first.name} differ in {what}, so they cannot be joined. Warp the "
        "sheets to one grid (gdalwarp -t_srs CRS -tr X Y -tap), or leave --mosaic out."
    )
