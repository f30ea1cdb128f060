"""Which bands of a raster are the model's, and how their stored values become 8-bit colour."""

import re
import warnings
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from ..errors import InputError, OptionError, RsganWarning
from ..geo.box import Box
from .datasets.names import band_names, is_spectral, match_names, real_names, spelling
from .datasets.scales import UNSCALED, Scale
from .interface import Values, to_type

RGB = ("red", "green", "blue")
_CMYK = ("cyan", "magenta", "yellow", "black")

# 8, 10, 12, 14 and 16 bits, and reflectance times 10,000.
_WHITES = (255, 1023, 4095, 10_000, 16_383, 65_535)
# Resampling and sharpening push signed and floating-point pictures a little past their range.
_OVERSHOOT = 0.15
_BRIGHTEST_REFLECTANCE = 2  # Of clouds and snow in a low sun.
_MEASURE = re.compile(r"m|mm|met(re|er)s?|ft|foot|feet|us survey foot|db|k|kelvin|deg\w*", re.I)


def describe_bands(dataset: DatasetReader) -> list[str]:
    """Each band's name, or failing that its description or colour tag."""
    facts = zip(band_names(dataset), dataset.descriptions, dataset.colorinterp, strict=True)
    return [name or description or tag.name for name, description, tag in facts]


def alpha_samples(whole: Box) -> list[Box]:
    return list(whole.samples(4, 64))


def find_alpha(dataset: DatasetReader, asked: Sequence[int] | None) -> int | None:
    """The band that is transparency, if one is.

    GDAL tags a TIFF's fourth byte band as alpha unless told otherwise, so near-infrared often
    carries that tag. Real transparency is largely opaque, or smooth; a measurement is neither.
    """
    if ColorInterp.alpha not in dataset.colorinterp or dataset.count == 1:
        return None
    band: int = dataset.colorinterp.index(ColorInterp.alpha) + 1
    name = real_names(dataset.descriptions)[band - 1]
    if band in (asked or ()) or is_spectral(name):
        return None
    if band != 4 or dataset.dtypes[3] != "uint8" or dataset.driver not in ("GTiff", "VRT"):
        return band
    boxes = alpha_samples(Box(0, 0, *dataset.shape))
    sample = np.concatenate([dataset.read(band, window=box.ranges).ravel() for box in boxes])
    shown = sample[sample > 0].astype(int)
    if (
        shown.size < 3
        or np.mean(shown == 255) >= 0.25
        or np.mean(abs(np.diff(shown, 2)) <= 1) >= 0.8
    ):
        return band
    if shown.size < sample.size:
        warnings.warn(
            f"Band 4 of {dataset.name} is tagged as alpha but looks like a measurement, such as "
            "near-infrared, so its zeros were not taken as transparent.",
            RsganWarning,
            stacklevel=4,
        )
    return None


def choose_picture_bands(
    dataset: DatasetReader, asked: Sequence[int] | None, alpha: int | None
) -> list[int]:
    """One band (grey or palette), three (red, green, blue) or four (CMYK)."""
    if asked is not None:
        return _checked(dataset, asked, (1, 3))
    names, tags = band_names(dataset), [tag.name for tag in dataset.colorinterp]
    for given in names, real_names(tags):
        for colours in (RGB, _CMYK):
            found = match_names(colours, given)
            if found and all(given[band - 1] for band in found):
                return _checked_as_colours(dataset, found, named=given is names)
    bands = _all_but_alpha(dataset, alpha, (1, 3), "red, green and blue", "3,2,1")
    if len(bands) == 3 and (found := match_names(RGB, [names[band - 1] for band in bands])):
        return [bands[place - 1] for place in found]
    return _checked_as_colours(dataset, bands, named=False)


def is_coloured(dataset: DatasetReader, bands: Sequence[int]) -> bool:
    """Whether the header shows that these bands are a picture's, by their depth or their tags."""
    dtype, tags = dataset.dtypes[bands[0] - 1], {dataset.colorinterp[b - 1].name for b in bands}
    numbered = any(re.match(r"(s._)?b\d", name or "", re.I) for name in dataset.descriptions)
    return bool(dtype == "uint8" or (tags >= set(RGB) and not numbered) or "cyan" in tags)


def bands_named(
    dataset: DatasetReader, wanted: Sequence[str], usual: Sequence[int] = ()
) -> list[int] | None:
    """The bands that a model of measurements names, or None if only their order can tell.

    ``usual`` is where they lay in training files with as many bands.
    """
    names, given = real_names(wanted), band_names(dataset)
    coloured = any(name and spelling(name) in RGB for name in names)
    if dataset.dtypes[0] == "uint8" and not (coloured or any(real_names(dataset.descriptions))):
        # GDAL tags any three bands of bytes as colours.
        given = tuple(None if name in RGB else name for name in given)
    if not (any(names) and any(given)):
        return None
    alpha = next((b for b, tag in enumerate(dataset.colorinterp, 1) if tag.name == "alpha"), None)
    if alpha == len(given) > len(names) and not (given[-1] or usual):
        given = given[:-1]
    if found := match_names(names, given, usual):
        return found
    # A model of 0.3.0 has the colour tags of bytes for names, whatever their descriptions were.
    tagged = usual and tuple(wanted[:3]) == RGB == tuple(t.name for t in dataset.colorinterp[:3])
    uncoloured = not any(name and spelling(name) in RGB for name in given)
    if getattr(dataset, "loosely_named", False) or (tagged and uncoloured):
        return None
    raise InputError(
        f"The model takes the bands {', '.join(wanted)}, and {dataset.name} has "
        f"{_listing(dataset)}. If they are there by other names, choose them with --bands."
    )


def choose_data_bands(
    dataset: DatasetReader, asked: Sequence[int] | None, alpha: int | None, wanted: Sequence[str]
) -> list[int]:
    """As many bands as a model of measurements takes."""
    if asked is not None:
        return _checked(dataset, asked, (len(wanted),))
    example = ",".join(map(str, range(1, len(wanted) + 1)))
    return _all_but_alpha(dataset, alpha, (len(wanted),), ", ".join(wanted), example)


def palette_of(
    dataset: DatasetReader, band: int, *, tag_applies: bool = True
) -> NDArray[np.uint8] | None:
    """The band's colour table as four rows: red, green, blue and alpha.

    GDAL makes the entry that is tagged as nodata transparent. Unless ``tag_applies``, it is not.
    """
    if dataset.colorinterp[band - 1] != ColorInterp.palette:
        return None
    try:
        colours = dataset.colormap(band)
    except ValueError:  # Tagged as a palette, but there is no table.
        return None
    if not tag_applies and (tagged := dataset.nodatavals[band - 1]) in colours:
        colours[tagged] = (*colours[tagged][:3], 255)
    return np.array([colours[index] for index in range(len(colours))], np.uint8).T.copy()


def byte_scales(scales: tuple[Scale, ...]) -> tuple[Scale, ...]:
    """Bytes are a picture as they are, unless their scales give colours too."""
    usable = all(map(_white_of_bytes, scales))
    return scales if usable else (UNSCALED,) * len(scales)


def full_scale(
    dataset: DatasetReader, band: int, sample: Callable[[], Values], scale: Scale | None = None
) -> int:
    """The value that is white: from the type or NBITS, or else from the scene's range.

    If the band has a ``scale``, that has been applied to the ``sample``.
    """
    dtype = np.dtype(dataset.dtypes[band - 1])
    bits = int(dataset.tags(band, "IMAGE_STRUCTURE").get("NBITS", 0))
    if scale and dtype == np.uint8:
        return _white_of_bytes(scale) or 255
    if scale:
        dtype = np.dtype(np.float32)
    elif dtype == np.uint8 or (dtype.kind == "u" and 0 < bits < 16):
        return (1 << (bits or 8)) - 1
    low, high = _range_of(sample())
    slack = 0 if dtype.kind == "u" else _OVERSHOOT
    for white in [1] * (dtype.kind == "f") + list(_WHITES):
        most = _BRIGHTEST_REFLECTANCE if white == 1 else (1 + slack) * white
        if low >= -slack * max(high, 1) and high <= most:
            return white
    raise InputError(
        f"{dataset.name} holds values from {low:g} to {high:g}, which are not colours, and the "
        "model takes a picture. To use it as one, stretch it: gdal_translate -scale -ot Byte."
    )


def to_bytes(values: Values, white: int) -> NDArray[np.uint8]:
    """Scale 0..``white`` to 0..255. Bytes widened by a shift or a stretch come back exactly."""
    if values.dtype == np.uint8 and white == 255:
        return values
    if white > 255:
        scaled = values * np.float32(256 / (white + 1))
    else:
        scaled = values * np.float32(255 / white) + np.float32(0.5)
    result: NDArray[np.uint8] = scaled.clip(0, 255).astype(np.uint8)
    return result


def unpremultiplied(values: Values, alpha: Values) -> Values:
    """The colours as they were before they were multiplied by ``alpha``."""
    opaque = 1 if alpha.dtype.kind == "f" else np.iinfo(alpha.dtype).max
    gain = np.float32(opaque) / np.where(alpha > 0, alpha, opaque)
    return to_type(values * gain, values.dtype.name)


def to_rgb(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Grey, RGB or CMYK bytes as RGB."""
    if len(picture) == 4:
        light = 255 - picture.astype(np.uint16)
        picture = (light[:3] * light[3] // 255).astype(np.uint8)
    return picture if len(picture) == 3 else picture.repeat(3, axis=0)


def _all_but_alpha(
    dataset: DatasetReader, alpha: int | None, counts: Sequence[int], wanted: str, example: str
) -> list[int]:
    bands = [band for band in dataset.indexes if band != alpha]
    if len(bands) not in counts:
        raise InputError(
            f"The model takes {wanted}, and {dataset.name} does not say which bands those are. "
            f"It has {_listing(dataset)}. Choose with --bands, such as --bands "
            f"{example if len(bands) > max(counts) else 1}."
        )
    return bands


def _checked_as_colours(dataset: DatasetReader, bands: list[int], *, named: bool) -> list[int]:
    """Bytes always pass as a picture. Wider bands do not if they say that they are no colours."""
    if dataset.dtypes[bands[0] - 1] == "uint8" or named:
        return bands
    names, unit = band_names(dataset), dataset.units[bands[0] - 1]
    if len(bands) > 1 and all(is_spectral(names[band - 1]) for band in bands):
        raise InputError(
            f"The model takes a picture in red, green and blue, and {dataset.name} has "
            f"{_listing(dataset)}. To take those as colours, give --bands."
        )
    if unit and _MEASURE.fullmatch(unit):
        raise InputError(
            f"{dataset.name} holds measurements in {unit}, and the model takes a picture. To use "
            "it as one, stretch it: gdal_translate -scale -ot Byte."
        )
    return bands


def _white_of_bytes(scale: Scale) -> int | None:
    """If, with this scale and offset, they span much of 0 to 1, or of 0 to 255."""
    low, high = sorted((scale[1], scale[1] + 255 * scale[0]))
    fitting = (white for white in (1, 255) if white / 4 < high < 2.1 * white and low > -white)
    return next(fitting, None)


def _checked(dataset: DatasetReader, asked: Sequence[int], counts: Sequence[int]) -> list[int]:
    if len(asked) not in counts:
        takes = " or ".join(map(str, counts))
        raise OptionError(f"--bands names {len(asked)} bands, and the model takes {takes}.")
    if missing := [band for band in asked if band not in dataset.indexes]:
        raise OptionError(f"{dataset.name} has no band {missing[0]}. It has {_listing(dataset)}.")
    return list(asked)


def _listing(dataset: DatasetReader) -> str:
    return ", ".join(f"{band} ({name})" for band, name in enumerate(describe_bands(dataset), 1))


def _range_of(sample: Values) -> tuple[float, float]:
    """Where the values lie, but for a stray thousandth at either end."""
    if sample.dtype.kind != "f":  # A saturated collar is white at any depth.
        sample = sample[sample < np.iinfo(sample.dtype).max]
    low, high = np.percentile(sample, (0.1, 99.9), method="nearest") if sample.size else (0, 0)
    return float(low), float(high)
