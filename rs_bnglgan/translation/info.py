"""``rs_bnglgan.info``."""

import os
from collections.abc import Mapping
from os import PathLike
from typing import Any

from ..geo.grid import Grid
from ..models import DEFAULT_MODEL
from ..models.archive import load_model, starter_names
from ..raster.arguments import takes_objects
from ..raster.bands import describe_bands
from ..raster.gdal import gdal_session, open_dataset
from ..raster.tiles.reader import TiledMap, tiles_named
from .tags import PREFIX


@takes_objects
def info(subject: str | PathLike[str] = DEFAULT_MODEL) -> dict[str, Any]:
    """A model's card, or a raster's grid, bands and origin, as plain values."""
    name = os.fspath(subject)
    if name in starter_names() or name.lower().endswith(".rsgan"):
        model = load_model(name)
        facts = model.card.model_dump(mode="json")
        if palette := model.card.palette:
            facts["palette"]["borrowed"] = palette.borrowed
        return facts | {
            "credit": model.card.training.credit_line,
            "precisions": list(model.precisions),
            "sha256": model.sha256,
        }
    if tiles := tiles_named(name):
        described = _on_grid(TiledMap(tiles).grid, tiles.metadata)
        return {"format": "tiles", "zooms": sorted(tiles.zooms)} | described
    with gdal_session(), open_dataset(name) as dataset:
        return {
            "format": dataset.driver,
            "width": dataset.width,
            "height": dataset.height,
            "bands": describe_bands(dataset),
            "dtype": dataset.dtypes[0],
            "nodata": None if dataset.nodata is None else f"{dataset.nodata:.9g}",
        } | _on_grid(Grid.of(dataset), dataset.tags())


def _on_grid(grid: Grid, tags: Mapping[str, Any]) -> dict[str, Any]:
    ground = grid.ground_size()
    made = {k.removeprefix(PREFIX).lower(): v for k, v in tags.items() if k.startswith(PREFIX)}
    return {
        "width": grid.width,
        "height": grid.height,
        "crs": grid.crs.to_string() if grid.crs else None,
        "transform": list(grid.transform)[:6] if grid.transform else None,
        "gcps": len(grid.gcps),
        "rpcs": grid.rpcs is not None,
        "pixel_metres": ground and {"width": round(ground[1], 4), "height": round(ground[0], 4)},
        "generated": made or None,
    }
