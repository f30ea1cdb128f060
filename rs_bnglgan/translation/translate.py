"""``rs_bnglgan.translate``: one scene to one file, with any extras."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ..errors import OptionError
from ..files import Name
from ..inference.options import FileOption, Options
from ..models import DEFAULT_MODEL
from ..models.archive import Model
from ..progress import Progress, silent
from ..raster.arguments import Source, takes_objects
from ..raster.datasets.stack import Stack
from ..raster.folders import find_scenes, is_glob, is_vector
from ..raster.gdal import gdal_session
from ..raster.tiles.reader import names_tiles
from ..raster.tiles.writer import destination_for
from .output_grid import output_part
from .outputs import OutputPlan, Overlay, Picture, Targets, main_path, rasters_of
from .reports import Translation
from .request import Keywords, as_model, read_request
from .scene_writer import SceneWriter, cluster_at
from .sources import area_to_cut, names_of, open_source
from .tags import leaf

if TYPE_CHECKING:
    from distributed import Client


@takes_objects
def translate(
    source: Source | Sequence[Source],
    out: Name,
    *,
    model: Name | Model = DEFAULT_MODEL,
    mosaic: bool = False,
    into: Source | None = None,
    into_bands: Sequence[int] | None = None,
    format: str | None = None,
    scheduler: "str | Client | None" = None,
    progress: Progress = silent,
    **options: Unpack[Keywords],
) -> Translation:
    """Translate a raster, and write the result on its grid.

    Args:
        source: Anything that GDAL opens as a raster, map tiles, or vector files to draw as one
            map. An open rasterio dataset or a GeoDataFrame may stand for a file.
        out: A ``.tif``, ``.png`` or ``.jpg`` file; or a pyramid of tiles, as a ``.mbtiles``, a
            ``.pmtiles`` or ``"DIR/{z}/{x}/{y}.png"``. It appears whole or not at all.
        model: A starter's name, a model file, or the result of ``load_model``.
        mosaic: Join the rasters that ``source`` names (files, folders, globs) into one scene.
        into: A photo. The output is that photo with only a site redrawn: ``aoi`` or ``bounds``,
            or else its nodata. ``out`` may then be a ``.vrt``, and later sources cover earlier.
        into_bands: The photo's bands that the model makes, from 1, if it does not tell them.
        format: That of a pyramid's tiles: ``jpg``, ``webp`` or ``png``.
        scheduler: The address of a Dask scheduler, or a client, whose workers do the painting.
        progress: Called as the work goes on.

    Keyword Args:
        seed: Chooses the style and the texture. 0 by default.
        chip: Pixels a side that one network call makes. It changes speed and memory only.
        overlap: The least context around a chip. The model's halo is always read.
        device: ``auto``, ``cpu`` (ONNX Runtime), ``torch-cpu``, ``cuda``, ``cuda:N`` or ``mps``.
        precision: ``int8`` or ``float32``. ``auto`` is int8 if the model has it and ``device`` is
            ``auto`` or ``cpu``.
        bands: The source bands to use, counted from 1, in the model's order.
        stack: Files of one footprint are the bands of one scene.
        src_nodata: The source's nodata value, in place of the one that it declares.
        resolution: ``auto``, ``native``, or the size of a source pixel on the ground in metres.
        style: A picture to take the style from, or an earlier output to take both codes from.
        aoi, aoi_layer: A file of polygons, and its layer. The output is cut to them. It may also be
            a GeoDataFrame, or a pair of a shapely geometry and its CRS.
        bounds, bounds_crs: Left, bottom, right and top of a box to cut to, and their CRS.
        like: A raster whose grid the output takes.
        pixel_size: The size of an output pixel on the ground, in metres.
        mapping, crs, layer: How vector sources are drawn, as for ``render``.
        samples: How many versions to make, with this seed and those after it.
        std: Write the versions' deviation here, and keep only the first of them.
        keep_samples: Keep them all, even with ``std``.
        labels: Write the class of each pixel here, as a ``.tif`` or ``.png``.
        classes: A TOML file that merges kinds into classes, or the kinds of each class by name.
        gradcam: Write a Grad-CAM overlay here.
        preview: Write a PNG of input, output and overlay here.
        cog: Write a Cloud Optimized GeoTIFF.
        web_optimised: Write one that is made of Web Mercator tiles.
        zooms: Those of a pyramid: ``"12-18"``, ``(12, 18)``, ``range(12, 19)``, or just ``18``.
        creation_options: GDAL's options for the output format.
        nodata: Mark invalid pixels with this value, not with a mask.
        overwrite: Replace outputs that exist.

    Raises:
        RsganError: With the cause. ``out`` is then as it was.
    """
    started, given, model = time.monotonic(), names_of(source), as_model(model)
    settled, plan = read_request(model, out, options, progress, mosaic=mosaic, format=format)
    if into is not None and settled.on_tiles:
        raise OptionError("--into keeps the photo's grid, so it cannot write web tiles.")
    if into is not None:
        (name,) = names_of(into)
        settled = replace(settled, into=FileOption(leaf(name), name), into_bands=into_bands)
        result = _edit_photo(given, model, settled, plan, progress, scheduler)
    elif into_bands is not None:
        raise OptionError("--into-bands names bands of --into, which is not given.")
    else:
        result = write_scene(given, model, settled, plan, progress, scheduler)
    return replace(result, seconds=round(time.monotonic() - started, 3))


def write_scene(
    given: list[str],
    model: Model,
    options: Options,
    plan: OutputPlan,
    progress: Progress,
    scheduler: "str | Client | None" = None,
) -> Translation:
    """Write the outputs of the one scene that the ``given`` names make up."""
    Picture().form(options, Path(plan.out))  # Refuses a name that the format's options do not suit.
    targets = plan.files()
    names = _one_scene(given, targets, model, options)
    if is_vector(names[0]):  # Reading them may take minutes.
        for output, path in rasters_of(targets).items():
            destination_for(path, output.form(options, path), plan.overwrite).check()
    with (
        cluster_at(scheduler, model, gradcam=Overlay() in targets) as cluster,
        open_source(names, model.card, options, progress) as source,
    ):
        raster, part = output_part(source, area_to_cut(options, names), model.card, options)
        raster.check_output(part.box)
        recorded = names if any(map(is_glob, given)) else given
        writer = SceneWriter(model, options, raster, recorded, plan.overwrite, cluster)
        return writer.write(part, targets, progress)


def _edit_photo(
    given: list[str],
    model: Model,
    options: Options,
    plan: OutputPlan,
    progress: Progress,
    scheduler: "str | Client | None",
) -> Translation:
    from .editing.edit import PhotoEdit  # It loads the vector libraries.
    from .editing.outputs import edit_targets

    if scheduler is not None:
        raise OptionError("--into runs on one machine. Leave --scheduler out.")
    targets = edit_targets(plan, options)
    names = _one_scene(given, targets, model, options)
    recorded = names if any(map(is_glob, given)) else given
    return PhotoEdit(model, options, names, recorded, targets, plan.overwrite, progress).write()


def _one_scene(given: list[str], targets: Targets, model: Model, options: Options) -> list[str]:
    """The files that make up the scene."""
    if not given[1:] and not is_glob(given[0]) and names_tiles(given[0]):
        return given
    mosaic, several = options.mosaic, given[1:] or os.path.isdir(given[0])  # noqa: PTH112
    if not any(map(is_glob, given)) and (all(map(is_vector, given)) or not (mosaic or several)):
        return given
    for folder in filter(Path.is_dir, map(Path, given)):
        for path in targets.values():
            if mosaic and path.resolve().is_relative_to(folder.resolve()):
                raise OptionError(
                    f"{path} is in {folder}, so a later run would take it for a sheet. Write it "
                    "elsewhere."
                )
    with gdal_session():
        found = options.stacked(find_scenes(given), given, model.card.source)
    names = [each.name for each in found]
    if (
        options.stack
        and not mosaic
        and names[1:]
        and set(map(Path, names)) == set(map(Path, given))
    ):
        return [Stack(given)]  # Opening it tells why they were not stacked.
    if names[1:] and not (mosaic or all(map(is_vector, names))):
        raise OptionError(
            f"{len(names)} scenes cannot all be {main_path(targets)}. Give --out a folder, or join "
            "them with --mosaic, or if they are its bands, with --stack."
        )
    return names
