"""``rs_bnglgan.translate_array``: from any array to bands, rows and columns on a grid, and back."""

import math
import sys
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from ..errors import InputError, OptionError, needs_extra
from ..files import Name
from ..geo.grid import Grid
from ..inference.options import Options, RunKeywords
from ..models import DEFAULT_MODEL
from ..models.archive import Model
from ..models.bands import RGB, Bands
from ..progress import Progress, silent
from ..raster.arguments import takes_objects
from ..raster.datasets.scales import UNSCALED, Scale
from .array_scene import ArrayScene
from .request import as_model, read_options
from .tags import scene_tags

if TYPE_CHECKING:
    import xarray

_MOST_PICTURE_BANDS = 4
_SPATIAL = (("y", "x"), ("lat", "lon"), ("latitude", "longitude"))


@takes_objects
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
            columns, and may have bands before or after them. What is lazy stays lazy, but the
            chunks that decide a ``DataArray``'s attributes are read at once.
        model: A starter's name, a model file, or the result of ``load_model``.
        transform: Where a bare array lies. With ``crs`` it sets the scale and the texture.
        crs: The CRS of ``transform``, or of a ``DataArray`` that has none.
        nodata: The value of the input's invalid pixels, if it does not say so itself.
        progress: Called as the work goes on, unless the array is lazy.
        options: Those of ``translate`` that say how to read the source and run the model, such as
            ``seed``, ``style``, ``bands``, ``resolution``, ``device`` and ``precision``.

    Returns:
        The model's bands. Invalid pixels are masked in a bare array, and hold ``rio.nodata`` in a
        ``DataArray``, which keeps its coordinates and CRS.
    """
    model = as_model(model)
    chosen = read_options(model, options, RunKeywords, progress)
    try:
        crs = None if crs is None else CRS.from_user_input(crs)
    except ValueError:
        raise OptionError(f"There is no CRS {crs}. Give one such as EPSG:32618.") from None
    loaded = sys.modules.get("xarray")
    if loaded and isinstance(array, loaded.DataArray | loaded.Dataset):
        with needs_extra("A DataArray", "xarray"):
            import rioxarray  # noqa: F401  It gives arrays their ``rio``.
        if transform is not None:
            raise OptionError("A DataArray's coordinates place it, so leave transform out.")
        return cast(Array, _translate_labelled(array, model, chosen, crs, nodata, progress))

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
    result = ArrayScene.of(pixels, grid, (), nodata, model, chosen).run(pixels, progress)
    return cast(Array, result.transpose(1, 2, 0) if bands_last else result)


def _translate_labelled(
    array: Any,
    model: Model,
    options: Options,
    crs: CRS | None,
    nodata: float | None,
    progress: Progress,
) -> "xarray.DataArray":
    import xarray

    if isinstance(array, xarray.Dataset):
        raise InputError(
            'Give a DataArray, such as dataset[["red", "green", "blue"]].to_array("band").'
        )
    y, x = _spatial_dims(array)
    others = [dim for dim in array.dims if dim not in (y, x)]
    if len(others) > 1 or "time" in others:
        raise InputError(
            f"The array has the dimensions {array.dims}. Select one scene, with rows, columns "
            "and at most bands, such as array.isel(time=0)."
        )
    if crs and array.rio.crs and crs != array.rio.crs:
        raise OptionError(
            f"The array is in {array.rio.crs}, and crs says {crs}. Leave crs out. To move the "
            "array, use rio.reproject; to correct its CRS, rio.write_crs."
        )
    band, crs = others[0] if others else "band", array.rio.crs or crs
    # Shadows fall one way, so the network must see north up. Bare row numbers rise downwards.
    turned = {y: crs is not None and _step(array, y) > 0, x: _step(array, x) < 0}
    flips = {dim: slice(None, None, -1) for dim, flipped in turned.items() if flipped}
    upright = array.isel(flips).transpose(*others, y, x).rio.set_spatial_dims(x, y)
    transform = (
        upright.rio.transform(recalc=True)
        if {y, x} <= set(array.coords)
        else upright.rio.transform()
    )
    grid = Grid(
        array.sizes[y], array.sizes[x], crs, None if transform == Affine.identity() else transform
    )

    pixels, encoded = upright.data if others else upright.data[None], array.rio.encoded_nodata
    scales = _scales(array, band)
    if nodata is None and set(scales) == {UNSCALED} and (applied := _applied_scale(array)):
        # As the file stores them. Under an offset, a collar of zeros is now some other number.
        pixels, scales = np.rint((pixels - applied[1]) / applied[0]), [applied] * len(pixels)
    if (
        nodata is None
        and encoded is not None
        and math.isfinite(encoded)
        and pixels.dtype.kind == "f"
    ):
        # Opened with masked=True. Under nodata 0, pure red would have NaN for green and blue.
        pixels, nodata = np.where(np.isnan(pixels), pixels.dtype.type(encoded), pixels), encoded
    nodata = array.rio.nodata if nodata is None else nodata
    names = _band_names(array, band)
    was_bytes = pixels.dtype.kind == "f" and array.encoding.get("rasterio_dtype") == "uint8"
    if was_bytes and len(pixels) in (3, 4) and not names and model.card.source.is_picture:
        names = (*RGB, "")[: len(pixels)]  # Opened with masked=True, so any alpha is now NaN.
    scene = ArrayScene.of(pixels, grid, names, nodata, model, options, scales).settled(pixels)
    target = model.card.target
    scene = replace(scene, fill=_fill(target, scene.nodata) if scene.masked else None)
    assert scene.constants is not None
    values = scene.run(pixels, progress)

    result = xarray.DataArray(values, dims=(band, y, x), name=array.name).isel(flips)
    kept = {
        name: each for name, each in array.coords.items() if name != band and band not in each.dims
    }
    result = result.assign_coords(kept | {band: np.arange(1, len(target.names) + 1)})
    result = result.transpose(*(array.dims if others else (band, *array.dims)))
    tags = scene_tags(model, options, scene.lattice, scene.constants)
    result.attrs = tags | {"long_name": target.names}
    if target.scales:
        result.attrs["scales"], result.attrs["offsets"] = zip(*target.scales, strict=True)
    result.rio.set_spatial_dims(x, y, inplace=True)
    if crs is not None:
        result.rio.write_crs(crs, array.rio.grid_mapping, inplace=True)
    if scene.fill is not None:
        result.rio.write_nodata(scene.fill, inplace=True)
    return result


def _spatial_dims(array: "xarray.DataArray") -> tuple[Hashable, Hashable]:
    from rioxarray.exceptions import MissingSpatialDimensionError

    try:
        return array.rio.y_dim, array.rio.x_dim
    except MissingSpatialDimensionError:
        if known := [pair for pair in _SPATIAL if set(pair) <= set(array.dims)]:
            return known[0]
    raise InputError(
        f"The array has the dimensions {array.dims}. Name its rows y and its columns x."
    )


def _step(array: "xarray.DataArray", dim: Hashable) -> float:
    """From one coordinate to the next, or 0 if there are not two."""
    if dim not in array.coords or array.sizes[dim] < 2:
        return 0
    places = array[dim].to_numpy()
    step = (float(places[-1]) - float(places[0])) / (len(places) - 1)
    slack = abs(step) / 2 + np.spacing(abs(places).max())
    even = np.linspace(float(places[0]), float(places[-1]), len(places))
    if not step or abs(places - even).max() > slack:
        raise InputError(
            f"The array's {dim} is not evenly spaced. Sort it, or put it on a regular grid."
        )
    return step


def _band_names(array: "xarray.DataArray", band: Hashable) -> tuple[str, ...]:
    if band not in array.dims:
        return ()
    # With no coordinate, xarray counts the bands from 0.
    labels, names = array[band].to_numpy().tolist(), array.attrs.get("long_name")
    if isinstance(labels[0], str):
        return tuple(labels)
    if not isinstance(names, tuple | list):
        return ()
    if sorted(labels) == list(range(len(names))):
        return tuple(names[int(number)] or "" for number in labels)
    # Selecting bands leaves long_name as it was, but their numbers go with them.
    if set(labels) <= set(range(1, len(names) + 1)):
        return tuple(names[int(number) - 1] or "" for number in labels)
    return ()


def _scales(array: "xarray.DataArray", band: Hashable) -> list[Scale]:
    """Those that have not been applied. rioxarray gives one for all bands, or one for each."""
    attrs, count = array.attrs, array.sizes.get(band, 1)
    scales = np.ravel(attrs.get("scales", attrs.get("scale_factor", 1)))
    offsets = np.ravel(attrs.get("offsets", attrs.get("add_offset", 0)))
    pairs = list(
        zip(*(each.tolist() for each in np.broadcast_arrays(scales, offsets)), strict=True)
    )
    if len(set(pairs)) == 1:
        return pairs[:1] * count
    numbers = np.ravel(array.coords.get(band, [])).tolist()
    if len(numbers) == count and set(numbers) <= set(range(1, len(pairs) + 1)):
        return [pairs[int(number) - 1] for number in numbers]
    if len(pairs) != count:
        raise InputError(f"The array has {count} bands and {len(pairs)} scales. Give one a band.")
    return pairs


def _applied_scale(array: "xarray.DataArray") -> Scale | None:
    """That which ``mask_and_scale`` applied to whole numbers. Arithmetic drops the encoding."""
    facts = array.encoding
    scale, offset = facts.get("scale_factor", 1), facts.get("add_offset", 0)
    stored = np.dtype(facts.get("rasterio_dtype", facts.get("dtype", float)))
    if array.dtype.kind != "f" or stored.kind not in "iu" or stored.itemsize != 2 or not scale:
        return None
    return None if (scale, offset) == UNSCALED else (float(scale), float(offset))


def _fill(target: Bands, nodata: float | None) -> float:
    """The output's nodata: the input's if that fits, else one that little or nothing valid has."""
    if np.dtype(target.dtype).kind == "f":
        return math.nan
    limits = np.iinfo(target.dtype)
    choices = (nodata, limits.min, *range(limits.max, limits.max - len(target.classes) - 1, -1))
    fits = (c for c in choices if c is not None and limits.min <= c <= limits.max and c == int(c))
    return next((int(choice) for choice in fits if choice not in target.classes), limits.max)
