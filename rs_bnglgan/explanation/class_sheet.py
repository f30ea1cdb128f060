"""One picture of an explained folder: the first scenes of each subfolder, under its name."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path

from ..errors import RsganWarning
from ..files import write_whole
from ..inference.options import Options
from ..models.archive import Model
from ..raster.folders import is_vector
from ..raster.gdal import open_dataset
from ..raster.interface import Values
from ..raster.outputs import Destination
from ..translation.reports import SceneReport, ScenesReport
from ..translation.sources import open_input
from .sheets import Panel, file_thumbnail, sheet, thumbnail

SHEET_NAME = "rsgan_sheet.png"

_SIZE = 200
_USUAL_PANELS, _MOST_PANELS = 30, 120


def write_sheet(
    report: ScenesReport, model: Model, bands: Sequence[int] | None, overwrite: bool
) -> Path | None:
    """Like the overlays, a sheet that is already there stays unless ``overwrite`` is given."""
    path, classes = report.output / SHEET_NAME, dict[Path, list[tuple[SceneReport, Path]]]()
    for scene in report.scenes:
        if scene.output is not None:
            folder = scene.output.parent.relative_to(report.output.absolute())
            classes.setdefault(folder, []).append((scene, scene.output))
    if not classes:
        return None
    if path.exists() and not overwrite:
        if report.counts["done"]:
            message = f"{path} is from an earlier run. Delete it and run this again to renew it."
            warnings.warn(message, RsganWarning, stacklevel=3)
        return path
    files = [Path(name) for each in report.scenes for name in (each.source, each.output) if name]
    Destination(path, overwrite, list(filter(Path.exists, files))).check()

    options = Options(bands=None if bands is None else tuple(bands))
    panels: list[Panel] = []
    for folder, scenes in list(classes.items())[:_MOST_PANELS]:
        shown = scenes[: max(1, _USUAL_PANELS // len(classes))]
        for scene, overlay in shown:
            name = folder if folder.name and len(shown) == 1 else folder / overlay.stem
            panels.append((name.as_posix(), _pictures(scene.source, overlay, model, options)))
    count = sum(map(len, classes.values()))
    footer = f"Input and Grad-CAM of {len(panels)} of {count} scenes. Red is high, blue is low."
    write_whole(path, sheet(panels, math.ceil(math.sqrt(len(panels) / 2)), footer))
    return path


def _pictures(source: str, overlay: Path, model: Model, options: Options) -> list[Values]:
    """The input stands beside its overlay, unless it was drawn from vectors or cut to an area."""
    heat = file_thumbnail(overlay, size=_SIZE)
    if is_vector(source):
        return [heat]
    with (
        warnings.catch_warnings(action="ignore", category=RsganWarning),  # It has been read before.
        open_input(source, model.card.source, options) as raster,
        open_dataset(str(overlay)) as written,
    ):
        if written.shape != raster.grid.box.shape:
            return [heat]
        return [thumbnail(raster, raster.grid.box, model.card.source, _SIZE), heat]
