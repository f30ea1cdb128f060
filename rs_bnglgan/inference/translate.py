"""``rs_bnglgan.translate``."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from ..errors import RsganWarning
from ..geo.formats import Format
from ..geo.outputs import Output, open_outputs
from ..geo.writer import Layout
from ..models.archive import DEFAULT_MODEL, Model, load_model
from ..progress import Progress, silent
from .inputs import open_input
from .options import Options
from .pipeline import Pipeline
from .provenance import provenance_tags
from .scene import open_scene


@dataclass(frozen=True)
class Translation:
    """What a finished translation did. ``scale`` is network pixels to a pixel, down and across."""

    output: Path
    width: int
    height: int
    model: str
    seed: int
    device: str
    scale: tuple[float, float]
    chips: int
    seconds: float


def translate(
    source: str | PathLike[str],
    out: str | PathLike[str],
    *,
    model: str | PathLike[str] | Model = DEFAULT_MODEL,
    seed: int = 0,
    chip: int | None = None,
    overlap: int = 0,
    device: str = "auto",
    bands: Sequence[int] | None = None,
    resolution: str | float = "auto",
    cog: bool = False,
    creation_options: Mapping[str, object] | None = None,
    nodata: float | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Translation:
    """Translate a raster, and write the result on its grid.

    Args:
        source: Anything that GDAL opens as a raster.
        out: A ``.tif``, ``.png`` or ``.jpg`` file. It appears whole or not at all.
        model: A starter's name, a model file, or the result of ``load_model``.
        seed: Chooses the style and the texture.
        chip: Pixels a side that one network call makes. It changes speed and memory only.
        overlap: The least context around a chip. The model's halo is always read.
        device: ``auto``, ``cpu`` (ONNX Runtime), ``torch-cpu``, ``cuda``, ``cuda:N`` or ``mps``.
        bands: The source bands to use, counted from 1, in the model's order.
        resolution: ``auto``, ``native``, or the size of a source pixel on the ground in metres.
        cog: Write a Cloud Optimized GeoTIFF.
        creation_options: GDAL's options for the output format.
        nodata: Mark invalid pixels with this value, not with a mask.
        overwrite: Replace ``out`` if it exists.
        progress: Called as the work goes on.

    Raises:
        RsganError: With the cause. ``out`` is then as it was.
    """
    started, target = time.monotonic(), Path(out)
    options = Options(seed, chip, overlap, device, bands and tuple(bands), resolution)
    form = Format.choose(target, creation_options or {}, nodata, cog=cog)
    model = model if isinstance(model, Model) else load_model(model)
    card = model.card

    with open_input(source, card.source, options, progress) as raster:
        grid, side = raster.grid, card.target
        layout = Layout(grid, side.names, side.dtype, raster.masked, side.palette, side.scales)
        output = Output(target, layout, form, overwrite)
        with (
            open_outputs([output], raster.files, raster.valid_share) as outputs,
            open_scene(raster, model, options, progress, outputs.scratch) as scene,
        ):
            pipeline = Pipeline(scene, scene.paint, scene.finish)
            tags = provenance_tags(model, seed, scene.codes, scene.lattice)
            outputs.write(pipeline.patches(), tags, progress)

    if not pipeline.painted:
        warnings.warn(
            f"{source} has no valid pixel, so {target} has none.", RsganWarning, stacklevel=2
        )
    seconds = round(time.monotonic() - started, 3)
    return Translation(
        target,
        grid.width,
        grid.height,
        card.name,
        seed,
        scene.device,
        scene.lattice.scale,
        pipeline.painted,
        seconds,
    )
