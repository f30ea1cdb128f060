"""``rs_bnglgan.translate``."""

import logging
import math
import os
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from ..errors import OptionError, RsganError, RsganWarning, check_seed
from ..files import scratch_beside
from ..geo.datasets import files_behind, open_dataset
from ..geo.destination import Destination
from ..geo.formats import Format
from ..geo.gdal import gdal_session
from ..geo.staging import windowed
from ..geo.writer import Layout, Writer, writing
from ..models.archive import DEFAULT_MODEL, Model, load_model
from ..progress import Progress, silent
from .feed import FILL_REACH, Feed, reader_for
from .painter import Painter
from .pipeline import Pipeline, chip_shape
from .provenance import provenance_tags
from .resolution import check_resolution, choose_lattice
from .runtimes import MAX_WORKERS, check_device, open_runtime, resolve_device, usable_cores

MIN_CHIP, MAX_CHIP = 64, 8192
MAX_OVERLAP = 1024

_log = logging.getLogger(__name__)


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
    check_seed(seed)
    check_device(device)
    resolution = check_resolution(resolution)
    if chip is not None and not MIN_CHIP <= chip <= MAX_CHIP:
        raise OptionError(f"--chip must be from {MIN_CHIP} to {MAX_CHIP} px, not {chip}.")
    if not 0 <= overlap <= MAX_OVERLAP:
        raise OptionError(f"--overlap must be from 0 to {MAX_OVERLAP} px, not {overlap}.")
    form = Format.choose(target, creation_options or {}, nodata, cog=cog)
    model = model if isinstance(model, Model) else load_model(model)
    card = model.card

    with ExitStack() as stack:
        stack.enter_context(gdal_session())
        dataset = stack.enter_context(open_dataset(os.fspath(source)))
        destination = Destination(target, overwrite, files_behind(dataset))
        destination.check()
        reader = reader_for(dataset, card.source, bands, progress)
        grid = reader.grid
        lattice = choose_lattice(grid, card.pixel_size, resolution)

        scratch = stack.enter_context(scratch_beside(target))
        stack.enter_context(writing(target))
        side = card.target
        layout = Layout(grid, side.names, side.dtype, reader.masked, side.palette, side.scales)
        writer = Writer(layout, form, scratch)
        destination.check_room(writer.least_bytes(), reader.valid_share)
        white = reader.white  # After the quick refusals, and before threads start reading.
        _log.debug("Reading bands %s, with white at %s", reader.bands, white)

        shape = chip_shape(lattice, chip)
        chips = math.ceil(grid.height / shape[0]) * math.ceil(grid.width / shape[1])
        workers = min(usable_cores(), MAX_WORKERS, chips)
        device = resolve_device(device, lattice.extent.area)
        runtime = open_runtime(model, device, workers)
        _log.debug("%d chips of %s on %s, %d at once", chips, shape, device, workers)

        context = max(card.geometry.halo, overlap)
        rows = shape[0] + 2 * math.ceil(context / lattice.scale[0]) + 4 * FILL_REACH * reader.masked
        scene = stack.enter_context(windowed(reader, rows, scratch))
        painter = Painter(model, runtime, Feed(scene, lattice, card.source), seed)
        try:
            codes = painter.scene_codes(lattice.extent)
            margin = context - card.geometry.halo
            pipeline = Pipeline(scene, lattice, painter, codes, card.target, margin)
            with closing(pipeline.patches(shape, workers)) as patches:
                finished = writer.write(
                    patches, provenance_tags(model, seed, codes, lattice), progress
                )
        except MemoryError as error:
            raise RsganError(f"The {device} ran out of memory. Give a smaller --chip.") from error
        destination.receive(finished)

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
        device,
        lattice.scale,
        pipeline.painted,
        seconds,
    )
