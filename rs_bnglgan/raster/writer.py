"""The one writer: streams patches into a mosaic, and leaves a whole file or none."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import Resampling
from rasterio.io import DatasetWriter, MemoryFile

from ..errors import OptionError, OutputError
from ..geo.box import Box
from ..geo.grid import Grid
from ..parallel import usable_cores
from ..progress import Progress
from .bands import RGB
from .formats import DEFAULT_OPTIONS, Format
from .gdal import GDAL_ERRORS, check_copy, check_tiff, gdal_warnings, root_cause
from .interface import Patch, Values
from .legend import write_legend

BLOCK = 256
_OVERVIEWS_FROM = 4096
_SMALLEST_OVERVIEW = 512
# Generated imagery deflates to about 0.7 of its raw size, and open water to less.
_LEAST_COMPRESSED_SHARE = 0.4
_NEARLY_FULL = 1 << 20


@dataclass(frozen=True)
class Layout:
    """What an output holds. Unless ``masked``, every pixel is valid.

    One with a ``palette`` holds classes, which may have ``class_names``. ``scales`` are each
    band's scale and offset. A copy of another raster has ``create``, which opens the file from a
    path, a grid, options and whether to add alpha. Its values are stored exactly as they come.
    """

    grid: Grid
    band_names: tuple[str, ...]
    dtype: str
    masked: bool
    palette: Mapping[int, tuple[int, int, int]] = field(default_factory=dict)
    scales: tuple[tuple[float, float], ...] = ()
    class_names: Mapping[int, str] = field(default_factory=dict)
    create: Callable[[str, Grid, Mapping[str, str], bool], DatasetWriter] | None = None


class Writer:
    """Writes one output in ``scratch``. It refuses a format that cannot work as it is made."""

    def __init__(self, layout: Layout, form: Format, scratch: Path) -> None:
        self._layout, self._format, self._scratch = layout, form, scratch
        needs_mask = layout.masked and form.nodata is None
        self._alpha = needs_mask and form.driver == "PNG"
        self._mask = needs_mask and not self._alpha
        # GDAL's compressing threads mix up the tags of a mask and of bands beyond grey or colour.
        racy = self._mask and len(layout.band_names) > 1 and layout.band_names != RGB
        self._threads = "1" if racy else str(usable_cores())
        form.check_holds(layout.grid.box.shape, len(layout.band_names), layout.dtype)
        if layout.palette and form.is_lossy:
            raise OptionError("Lossy compression would turn classes into others. Write a .tif.")
        if layout.palette and form.nodata in layout.palette:
            raise OptionError(f"--nodata {form.nodata:g} is one of the classes. Choose another.")
        if form.options:
            self._try_options()

    def least_bytes(self) -> float:
        """A low estimate of the disk space that a wholly valid scene takes."""
        layout = self._layout
        raw = layout.grid.box.area * len(layout.band_names) * np.dtype(layout.dtype).itemsize
        return _LEAST_COMPRESSED_SHARE * raw * (4 / 3 if self._overviews() else 1)

    @contextmanager
    def started(self, tags: Mapping[str, str]) -> Iterator[None]:
        """Within this, ``put`` patches that cover the grid, and then ``finish``."""
        point = {"AREA_OR_POINT": "Point"} if self._layout.grid.pixel_is_point else {}
        name = "output.partial" if self._format.is_plain else "mosaic.partial"
        self._tags = tags
        with self._create(str(self._scratch / name), self._layout) as self._dataset:
            self._dataset.update_tags(**tags, **point)
            yield

    def put(self, box: Box, patch: Patch) -> None:
        values, valid = patch
        if self._layout.palette and self._format.nodata is not None:  # No class has that value.
            values = np.where(valid, values, values.dtype.type(self._format.nodata))
        elif (self._layout.masked and not self._layout.create) or self._format.nodata is not None:
            values = marked(patch, self._format.nodata)
        if self._alpha:
            opacity = valid.astype(values.dtype) * np.iinfo(values.dtype).max
            values = np.concatenate([values, opacity[None]])
        self._dataset.write(values, window=box.ranges)
        if self._mask:
            self._dataset.write_mask(valid, window=box.ranges)

    def finish(self, progress: Progress) -> Path:
        """Close the file, prove it whole, and return it."""
        form, factors, mosaic = self._format, self._overviews(), Path(self._dataset.name)
        if factors:
            method = "mode" if self._layout.palette else "average"
            progress(1, "Building overviews")
            with rasterio.Env(
                GDAL_NUM_THREADS=self._threads,
                ZLEVEL_OVERVIEW=1,
                GDAL_TIFF_OVR_BLOCKSIZE=BLOCK,
            ):
                self._dataset.build_overviews(factors, Resampling[method])
        self._dataset.close()
        check_tiff(mosaic, masked=self._mask, overviews=len(factors))
        finished = mosaic if form.is_plain else self._converted(mosaic, progress)
        if self._layout.class_names:
            write_legend(finished, self._layout.class_names, self._layout.palette)
        return finished

    def _converted(self, mosaic: Path, progress: Progress) -> Path:
        form = self._format
        progress(1, f"Converting to {form.driver}")
        finished, sparse = self._scratch / "output.partial", "SPARSE_OK" in form.options
        options = form.creation_options(classes=bool(self._layout.palette))
        rasterio.shutil.copy(mosaic, finished, form.driver, **options)
        check_copy(finished, self._tags, masked=self._layout.masked, sparse=sparse)
        return finished

    def _overviews(self) -> list[int]:
        side = max(self._layout.grid.box.shape)
        if self._format.driver != "GTiff" or side < _OVERVIEWS_FROM:
            return []
        return [2**level for level in range(1, 32) if side > _SMALLEST_OVERVIEW << (level - 1)]

    def _create(self, path: str, layout: Layout) -> DatasetWriter:
        options = DEFAULT_OPTIONS["GTiff"] | {"NUM_THREADS": self._threads}
        if layout.create:
            return layout.create(path, layout.grid, options, self._alpha)
        names = layout.band_names
        colour = names == RGB
        dataset = rasterio.open(
            path,
            "w",
            driver="GTiff",
            count=len(names) + self._alpha,
            dtype=layout.dtype,
            nodata=self._format.nodata,
            PHOTOMETRIC="RGB" if colour else "MINISBLACK",
            **({"ALPHA": "YES"} if self._alpha else {}),
            **options,
            **layout.grid.profile(),
        )
        for band, name in enumerate(() if colour else names, 1):
            dataset.set_band_description(band, name)
        if layout.scales and not self._alpha:
            dataset.scales, dataset.offsets = zip(*layout.scales, strict=True)
        if layout.palette and layout.dtype in ("uint8", "uint16") and not self._alpha:
            dataset.write_colormap(1, layout.palette)
        return dataset

    def _try_options(self) -> None:
        """Convert a tiny raster, so that a wrong option fails now and not after the work."""
        form = replace(self._format, web=False)  # The sample has no place on Earth.
        with MemoryFile() as sample, MemoryFile() as copy, gdal_warnings() as complaints:
            self._create(sample.name, replace(self._layout, grid=Grid(16, 16))).close()
            try:
                rasterio.shutil.copy(sample.name, copy.name, form.driver, **form.creation_options())
            except GDAL_ERRORS as error:
                complaints.append(root_cause(error))
        if complaints:
            raise OptionError(f"GDAL refuses --co for {form.driver}: {complaints[0]}")


def marked(patch: Patch, nodata: float | None) -> Values:
    """The values, with ``nodata`` at the invalid pixels and no other. With None, 0 at those."""
    values = patch.values if nodata is None else _avoiding(patch.values, nodata)
    return np.where(patch.valid, values, values.dtype.type(nodata or 0))


def _avoiding(values: Values, nodata: float) -> Values:
    """Move valid values that equal ``nodata`` by the smallest step, so that they stay valid."""
    value = values.dtype.type(nodata)
    if values.dtype.kind == "f":
        neighbour = value + np.float32(1e-5) * max(abs(value), 1e-30) * (-1 if value > 0 else 1)
    else:
        neighbour = value - 1 if value > 0 else value + 1
    return np.where(values == value, neighbour, values)


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Report a failure of the disk or of GDAL as a failure to write ``target``."""
    try:
        yield
    except (OSError, *GDAL_ERRORS) as error:
        full = shutil.disk_usage(target.parent).free < _NEARLY_FULL
        cause = "its disk is full" if full else root_cause(error)
        raise OutputError(f"Cannot write {target}: {cause}.") from error
