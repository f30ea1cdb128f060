"""``rs_bnglgan.info``."""

import os
from os import PathLike
from typing import Any

from ..geo.grid import Grid
from ..models import DEFAULT_MODEL
from ..models.archive import load_model, starter_names
from ..raster.bands import describe_bands
from ..raster.gdal import gdal_session, open_dataset
from .tags import PREFIX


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
    with gdal_session(), open_dataset(name) as dataset:
        grid, tags = Grid.of(dataset), dataset.tags()
        ground = grid.ground_size()
        made = {k.removeprefix(PREFIX).lower(): v for k, v in tags.items() if k.startswith(PREFIX)}
        return {
            "format": dataset.driver,
            "width": grid.width,
            "height": grid.height,
            "bands": describe_bands(dataset),
            "dtype": dataset.dtypes[0],
            "nodata": None if dataset.nodata is None else f"{dataset.nodata:.9g}",
            "crs": grid.crs.to_string() if grid.crs else None,
            "transform": list(grid.transform)[:6] if grid.transform else None,
            "gcps": len(grid.gcps),
            "rpcs": grid.rpcs is not None,
            "pixel_metres": ground
            and {"width": round(ground[1], 4), "height": round(ground[0], 4)},
            "generated": made or None,
        }
