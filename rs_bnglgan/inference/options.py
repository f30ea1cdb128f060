"""``Options``: one frozen value of all that changes pixels. It can be sent to another machine.

``translation.tags`` derives the recorded command, the tags and the resume hash from its fields, and
``translation.request`` fills them from keywords of the same names. So a new option is a field here
and a keyword beside it.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from rasterio.io import DatasetReader

from ..errors import OptionError, check_seed
from ..files import Name
from ..geo.grid import Grid
from ..geo.scaling import check_pixel_size
from ..models.bands import Bands
from ..progress import Progress, silent
from ..raster.arguments import Polygons, RasterSource
from ..raster.datasets.products import for_model
from ..raster.folders import Found
from ..raster.reader import RasterReader
from ..raster.tiles.formats import parse_zooms
from .preprocessing import reader_for
from .resolution import check_resolution
from .runtimes import check_device, check_precision
from .style import ReferenceStyle

if TYPE_CHECKING:
    from ..geo.area import Area

MIN_CHIP, MAX_CHIP = 64, 8192
MAX_OVERLAP = 1024
LAST = "last"


class RunKeywords(TypedDict, total=False):
    """The options that every way of translating takes. ``translate`` describes each."""

    seed: int
    chip: int | None
    overlap: int
    device: str
    precision: str
    bands: Sequence[int] | None
    src_nodata: float | None
    resolution: str | float
    style: RasterSource | None


class FileKeywords(RunKeywords, total=False):
    """With those that need files: for ``translate``, ``translate_scenes`` and ``explain``."""

    aoi: Polygons | None
    aoi_layer: str | None
    bounds: Sequence[float] | None
    bounds_crs: str | None
    mapping: Name | None
    crs: str | None
    like: RasterSource | None
    pixel_size: float | None
    stack: bool
    cog: bool


@dataclass(frozen=True)
class FileOption[Value]:
    """An option that names a file, once that has been read.

    Attributes:
        name: What the recorded command calls it, if it was named.
        content: What tells it from another file. The resume hash takes its ``repr``.
        files: Those that were read, which no output may replace.
    """

    name: str | None
    value: Value
    content: object = None
    files: Collection[Path] = ()


@dataclass(frozen=True)
class Focus:
    """What a Grad-CAM explains, and through which ``layer``.

    The score is the PatchGAN's, unless ``score_band`` (from 1) or ``score_class`` names another. It
    is averaged over the valid pixels, or over those of them that lie in ``region``.
    """

    layer: str = field(default=LAST, metadata={"always": True})
    score_band: int | None = None
    score_class: int | None = None
    region: "FileOption[Area] | None" = None
    region_layer: str | None = None


@dataclass(frozen=True)
class Options:
    """Checked as it is made. ``translate`` describes the fields.

    A field is recorded as the flag of its name, unless it has its default. Keep their order, which
    the hashes in finished folders rest on. A field's ``metadata`` may give another ``flag``, a
    ``format`` for its number, or, for one that vectors refuse, what it is ``of_rasters``.

    Attributes:
        focus: That of ``explain``.
        aoi: The area that ``--aoi`` or ``--bounds`` gives.
        pyramid: The container of tiles that ``--out`` names. Like ``--out``, it is not recorded.
        scenes: How many the job has, which share the device.
    """

    seed: int = 0
    samples: int = 1
    precision: str = "auto"
    mosaic: bool = False
    bands: Sequence[int] | None = field(default=None, metadata={"of_rasters": "bands"})
    src_nodata: float | None = field(default=None, metadata={"of_rasters": "nodata value"})
    bounds: Sequence[float] | None = None
    resolution: str | float = field(default="auto", metadata={"format": ""})
    bounds_crs: str | None = None
    aoi_layer: str | None = None
    crs: str | None = None
    layer: Sequence[str] = ()
    nodata: float | None = None
    creation_options: Mapping[str, object] | None = field(default=None, metadata={"flag": "co"})
    cog: bool = False
    focus: Focus | None = None
    aoi: "FileOption[Area] | None" = None
    style: FileOption[ReferenceStyle] | None = None
    mapping: FileOption[str] | None = None
    like: FileOption[Grid] | None = None
    into: FileOption[str] | None = None
    into_bands: Sequence[int] | None = None
    pixel_size: float | None = None
    web_optimised: bool = False
    zooms: str | None = None
    tile_format: str | None = field(default=None, metadata={"flag": "format"})
    stack: bool = field(default=False, metadata={"of_rasters": "bands"})
    pyramid: str | None = field(default=None, compare=False)

    # These change only speed and memory, so they are neither compared nor recorded.
    chip: int | None = field(default=None, compare=False)
    overlap: int = field(default=0, compare=False)
    device: str = field(default="auto", compare=False)
    scenes: int = field(default=1, compare=False)

    def __post_init__(self) -> None:
        check_seed(self.seed)
        check_device(self.device)
        check_precision(self.precision, self.device)
        check_pixel_size(self.pixel_size, self.like)
        normalised = {
            "resolution": check_resolution(self.resolution),
            "zooms": None if self.zooms is None else "{}-{}".format(*parse_zooms(self.zooms)),
            "cog": self.cog or self.web_optimised,
            "bands": None if self.bands is None else tuple(self.bands),
            "into_bands": None if self.into_bands is None else tuple(self.into_bands),
            "bounds": None if self.bounds is None else tuple(self.bounds),
            "layer": (self.layer,) if isinstance(self.layer, str) else tuple(self.layer or ()),
            "creation_options": dict(self.creation_options or {}) or None,
        }
        for name, value in normalised.items():
            object.__setattr__(self, name, value)
        if self.chip is not None and not MIN_CHIP <= self.chip <= MAX_CHIP:
            raise OptionError(f"--chip must be from {MIN_CHIP} to {MAX_CHIP} px, not {self.chip}.")
        if not 0 <= self.overlap <= MAX_OVERLAP:
            raise OptionError(f"--overlap must be from 0 to {MAX_OVERLAP} px, not {self.overlap}.")

    @property
    def on_tiles(self) -> bool:
        """Whether the output lies on the grid of Web Mercator tiles."""
        return self.web_optimised or self.pyramid is not None

    @property
    def file_options(self) -> dict[str, FileOption[Any]]:
        given = [*chosen(self), *(chosen(self.focus) if self.focus else ())]
        return {each.name: value for each, value in given if isinstance(value, FileOption)}

    def stacked(self, found: Sequence[Found], given: Sequence[str], side: Bands) -> list[Found]:
        """The scenes that ``given`` names, with a product's band files as one."""
        if self.bands and not self.stack and len(set(self.bands)) == 1:
            return list(found)
        wanted = None if self.bands else side.taken_from or side.names
        return for_model(found, given, wanted, asked=self.stack, picture=side.is_picture)

    def reader(
        self, dataset: DatasetReader, side: Bands, progress: Progress = silent
    ) -> RasterReader:
        """Reads a source that is open: a file, a sheet of a mosaic, or an array."""
        return reader_for(dataset, side, self.bands, progress, nodata=self.src_nodata)


def chosen(options: Options | Focus) -> Iterator[tuple[Field[Any], Any]]:
    """Each field that changes pixels and does not have its default, with its value."""
    for each in fields(options):
        value = getattr(options, each.name)
        if each.compare and (value != each.default or each.metadata.get("always")):
            yield each, value


def flag_of(option: Field[Any]) -> str:
    return f"--{option.metadata.get('flag', option.name.replace('_', '-'))}"
