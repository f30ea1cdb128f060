"""``rs_bnglgan.render``."""

import os
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from .. import __version__
from ..files import Name
from ..geo.area import Area
from ..geo.grid import Grid
from ..geo.scaling import check_pixel_size, drawing_size
from ..parallel import in_order
from ..progress import Progress, silent
from ..raster.arguments import Polygons, RasterSource, takes_objects
from ..raster.bands import RGB
from ..raster.formats import Format
from ..raster.gdal import files_behind, gdal_session, open_dataset
from ..raster.outputs import Destination, OutputFile, open_outputs
from ..raster.parts import choose_area
from ..raster.writer import BLOCK, Layout
from .kinds import PENS
from .layers import VectorSource
from .reading import data_crs, open_drawn

_CHIP = 2 * BLOCK
# Drawing holds Python's lock for part of its time, so more threads gain little.
_WORKERS = 3


@dataclass(frozen=True)
class Rendering:
    """What a finished drawing holds. ``shapes`` counts the lines and polygons of each kind."""

    output: Path
    width: int
    height: int
    crs: str
    shapes: dict[str, int]
    seconds: float


@takes_objects
def render(
    sources: VectorSource | Sequence[VectorSource],
    out: Name,
    *,
    mapping: Name | None = None,
    layer: str | Sequence[str] | None = None,
    crs: str | None = None,
    like: RasterSource | Grid | None = None,
    pixel_size: float | None = None,
    resolution: float | None = None,
    aoi: Polygons | None = None,
    aoi_layer: str | None = None,
    bounds: Sequence[float] | None = None,
    bounds_crs: str | None = None,
    cog: bool = False,
    creation_options: Mapping[str, object] | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Rendering:
    """Draw vector data as a street map in the style that map2sat knows.

    Args:
        sources: One or more vector files or GeoDataFrames, drawn together.
        out: A ``.tif``, ``.png`` or ``.jpg`` file. It appears whole or not at all.
        mapping: A TOML file that says how to draw each feature. Without it, OpenStreetMap's
            tags do.
        layer: The layers to draw, if not all.
        crs: The CRS to draw in, and that of any layer which has none.
        like: A raster to draw on the grid of.
        pixel_size: The size of a pixel on the ground in metres, if not 0.9.
        resolution: The same as ``pixel_size``.
        aoi: A file of polygons. Only the box around them is drawn.
        aoi_layer: The layer of ``aoi``, if it has several.
        bounds: Left, bottom, right and top of the box to draw.
        bounds_crs: The CRS of ``bounds``, if not that of ``like``, or ``crs``, or the data's.
        cog: Write a Cloud Optimized GeoTIFF.
        creation_options: GDAL's options for the output format.
        overwrite: Replace ``out`` if it exists.
        progress: Called as the work goes on.

    Raises:
        RsganError: With the cause. ``out`` is then as it was.
    """
    started, target = time.monotonic(), Path(out)
    form = Format.choose(target, creation_options or {}, None, cog=cog)
    check_pixel_size(pixel_size, like)
    check_pixel_size(resolution, like, "--resolution")
    area = choose_area(cast("Name | Area | None", aoi), aoi_layer, bounds, bounds_crs)
    with gdal_session():
        inputs = set(area.files if area else ())
        if like is not None and not isinstance(like, Grid):
            with open_dataset(os.fspath(like)) as dataset:
                like, inputs = Grid.of(dataset), inputs | files_behind(dataset)
        if like and area:
            like, area = like.cropped(area.on(like).box), None
        Destination(target, overwrite, inputs).check()  # Reading may take minutes.
        drawn = open_drawn(
            sources,
            mapping=mapping,
            crs=crs,
            like=like,
            resolution=drawing_size(pixel_size, resolution),
            layer=layer,
            area=area,
            progress=progress,
        )
        if area:  # The pixels whose centres are in it, as ``translate`` cuts them.
            layers = [layer] if isinstance(layer, str) else list(layer or ())
            area = area if area.crs or crs else replace(area, crs=data_crs(area, sources, layers))
            drawn = drawn.on(drawn.grid.cropped(area.on(drawn.grid).box))
        grid = drawn.grid
        layout = Layout(grid, RGB, "uint8", masked=False)
        output = OutputFile(target, layout, form, overwrite)
        # A flat map takes about a tenth of the disk that imagery does.
        with open_outputs({"map": output}, {*inputs, *drawn.files}, lambda: 0.1) as outputs:
            boxes = grid.box.chips(_CHIP, _CHIP)
            patches = in_order(lambda box: (box, {"map": drawn.read(box)}), boxes, _WORKERS)
            tags = {"TIFFTAG_SOFTWARE": f"rsgan {__version__}"}
            tags |= {"TIFFTAG_COPYRIGHT": drawn.credit} if drawn.credit else {}
            outputs.publish(outputs.build(patches, {"map": tags}, progress, "Drawing"))
    shapes = dict(sorted(Counter(PENS.get(kind) or kind for kind in drawn.features.kinds).items()))
    seconds = round(time.monotonic() - started, 3)
    return Rendering(target, grid.width, grid.height, str(grid.crs), shapes, seconds)
