"""The files that one scene becomes."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..errors import OptionError
from ..explanation.sheets import check_preview
from ..geo.grid import Grid
from ..models.bands import RGB, Bands
from ..raster.folders import Found, looks_like_raster
from ..raster.formats import Format
from ..raster.outputs import OutputFile, check_distinct
from ..raster.writer import Layout
from .deviation import deviation_layout
from .request import Keywords, Request


@dataclass(frozen=True)
class Targets:
    """``samples`` are the versions that are kept. With none, the output is the overlay."""

    samples: tuple[Path, ...]
    std: Path | None
    gradcam: Path | None
    heat: Path | None
    preview: Path | None

    @classmethod
    def _of(cls, out: Path, kept: int, extras: Iterable[Path | None]) -> Self:
        std, gradcam, heat, preview = extras
        samples, overlay = (_numbered(out, kept), gradcam) if kept else ((), out)
        return cls(samples, std, overlay, heat, preview)

    @classmethod
    def named(cls, out: Path, kept: int, given: Keywords) -> Self:
        """As the user named them, for one scene."""
        targets = cls._of(out, kept, _extras(given))
        if targets.preview:
            check_preview(targets.preview)
        check_distinct(targets.paths)
        return targets

    @classmethod
    def within(cls, found: Found, out: Path, suffix: str, kept: int, given: Keywords) -> Self:
        """For one scene of several, where the user named folders."""
        extras = zip(_extras(given), (".tif", ".tif", ".tif", ".png"), strict=True)
        return cls._of(
            found.output(out.absolute(), suffix),
            kept,
            (folder and found.output(folder.absolute(), ending) for folder, ending in extras),
        )

    @property
    def rasters(self) -> list[Path]:
        return [*self.samples, *filter(None, [self.std, self.gradcam, self.heat])]

    @property
    def paths(self) -> list[Path]:
        return [*self.rasters, *filter(None, [self.preview])]

    def outputs(
        self, request: Request, side: Bands, grid: Grid, *, masked: bool
    ) -> list[OutputFile]:
        """One for each of ``rasters``. Of the format's options, the extras take only --cog."""
        layout = Layout(grid, side.names, side.dtype, masked, side.palette, side.scales)
        outputs = [OutputFile(path, layout, request.format_of(path)) for path in self.samples]
        extras = {
            self.std: deviation_layout(grid, side, masked),
            self.gradcam: Layout(grid, RGB, "uint8", masked),
            self.heat: Layout(grid, ("heat",), "float32", masked),
        }
        for path, layout in extras.items():
            if path is not None:
                cog = request.cog and path.suffix.lower() in (".tif", ".tiff")
                outputs.append(OutputFile(path, layout, Format.choose(path, {}, None, cog=cog)))
        return outputs


def output_folders(out: Path, given: Keywords) -> list[Path]:
    """With several scenes, each kind of output is named by a folder."""
    folders = [out, *filter(None, _extras(given))]
    for folder in folders:
        if not folder.is_dir() and (folder.exists() or looks_like_raster(folder)):
            raise OptionError(
                f"Each scene gets its own outputs, so give a folder in place of the file {folder}."
            )
    check_distinct(folders)
    return folders


def _extras(given: Keywords) -> list[Path | None]:
    names = given.get("std"), given.get("gradcam"), given.get("heat"), given.get("preview")
    return [None if name is None else Path(name) for name in names]


def _numbered(out: Path, count: int) -> tuple[Path, ...]:
    digits = len(str(count))
    others = (out.with_stem(f"{out.stem}_sample{n:0{digits}}") for n in range(2, count + 1))
    return out, *others
