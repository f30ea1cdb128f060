"""``rs_bnglgan.translate_array``."""

import sys
from typing import Any, Unpack, cast

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from ..errors import InputError, OptionError, needs_extra
from ..geo.grid import Grid
from ..inference.options import RunKeywords, options_from
from ..models import DEFAULT_MODEL
from ..models.archive import Model, load_model
from ..progress import Progress, silent
from .array_scene import ArrayJob
from .sources import Name

_MOST_PICTURE_BANDS = 4


def translate_array[Array](
    array: Array,
    *,
    model: Name | Model = DEFAULT_MODEL,
    transform: Affine | None = None,
    crs: CRS | str | None = None,
    nodata: float | None = None,
    progress: Progress = silent,
    **options: Unpack[RunKeywords],
) -> Array:
    """Translate pixels in memory, and return the same kind of array, with the pixels of a file.

    Args:
        array: A numpy array, a Dask array, or an xarray ``DataArray`` of either. It has rows and
            columns, and may have bands before or after them. What is lazy stays lazy.
        model: A starter's name, a model file, or the result of ``load_model``.
        transform: Where a bare array lies. With ``crs`` it sets the scale and the texture.
        crs: The CRS of ``transform``, or of a ``DataArray`` that has none.
        nodata: The value of the input's invalid pixels, if it does not say so itself.
        progress: Called as the work goes on, unless the array is lazy.
        options: ``seed``, ``chip``, ``overlap``, ``device``, ``precision``, ``bands``,
            ``resolution`` and ``style``, as for ``translate``.

    Returns:
        The model's bands. Invalid pixels are masked in a bare array, and hold ``rio.nodata`` in a
        ``DataArray``, which keeps its coordinates and CRS.
    """
    model = model if isinstance(model, Model) else load_model(model)
    chosen = options_from(model, options, RunKeywords, progress)
    try:
        crs = None if crs is None else CRS.from_user_input(crs)
    except ValueError:
        raise OptionError(f"There is no CRS {crs}. Give one such as EPSG:32618.") from None
    if (xarray := sys.modules.get("xarray")) and isinstance(
        array, xarray.DataArray | xarray.Dataset
    ):
        with needs_extra("A DataArray", "xarray"):
            from .data_arrays import translate_labelled
        if transform is not None:
            raise OptionError("A DataArray's coordinates place it, so leave transform out.")
        return cast(Array, translate_labelled(array, model, chosen, crs, nodata, progress))

    pixels: Any = array if hasattr(array, "dask") else np.asanyarray(array)
    if pixels.ndim not in (2, 3):
        raise InputError(
            f"The array has the shape {pixels.shape}. Give rows and columns, with or without bands."
        )
    most = max(_MOST_PICTURE_BANDS, model.card.source.file_bands or 0, len(model.card.source.names))
    bands_last = pixels.ndim == 3 and pixels.shape[2] <= most < pixels.shape[0]
    pixels = (
        pixels.transpose(2, 0, 1) if bands_last else pixels if pixels.ndim == 3 else pixels[None]
    )
    grid = Grid(pixels.shape[1], pixels.shape[2], crs, transform)
    result, _ = ArrayJob.of(pixels, grid, (), nodata, model, chosen).run(pixels, progress)
    return cast(Array, result.transpose(1, 2, 0) if bands_last else result)
