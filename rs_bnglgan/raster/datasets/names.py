"""Band names: what a file calls its bands, and which of them are the ones that a model names.

None stands for a band with no name.
"""

import re
from collections.abc import Sequence

from rasterio.io import DatasetReader

Names = Sequence[str | None]

SPECTRAL = re.compile(
    r"(?<![a-z0-9])(?:s[rt]_)?"
    r"(b(?:and)?_?\d\d?a?|[vh][vh]|red|green|blue|(?:nir|swir|lwir|rededge)\d{0,2}|coastal|pan)"
    r"(?![a-z0-9])",
    re.I,
)
"""A band of a sensor, as products name it in a file's name or a description."""

_NO_NAME = re.compile(r"gr[ae]y|undefined|alpha|palette|bands?|(band|layer|channel)?[ _]?\d*", re.I)
_SPELLINGS = {"r": "red", "g": "green", "b": "blue", "nearinfrared": "nir", "nearir": "nir"}
_SENTINEL_2 = {"b2": "blue", "b3": "green", "b4": "red", "b8": "nir"}


def band_names(dataset: DatasetReader) -> tuple[str | None, ...]:
    """Descriptions come before colour tags, which GDAL gives any three bands of bytes."""
    described = real_names(dataset.descriptions)
    tags = [tag.name for tag in dataset.colorinterp]
    return real_names([name or tag for name, tag in zip(described, tags, strict=True)])


def real_names(names: Names) -> tuple[str | None, ...]:
    """Without those that only number a band, such as Layer_1, or that several bands share."""
    if list(names) == [f"b{number}" for number in range(1, len(names) + 1)]:  # Earth Engine's.
        return (None,) * len(names)
    texts = [(name or "").strip() for name in names]
    return tuple(
        None if _NO_NAME.fullmatch(text) or texts.count(text) > 1 else text for text in texts
    )


def spelling(name: str) -> str:
    """The same for B04, b4, SR_B4 and GDAL's "B4, central wavelength 665 nm"."""
    text = re.sub(r", central wavelength.*|^(s[rt]|(sigma|gamma|beta)0)_", "", name.casefold())
    text = re.sub(r"^b(?:and)?0?(?=\d)", "b", re.sub(r"[\W_]+", "", text))
    return _SPELLINGS.get(text, text)


def is_spectral(name: str | None) -> bool:
    return bool(name and SPECTRAL.fullmatch(spelling(name)))


def match_names(wanted: Names, given: Names, usual: Sequence[int] = ()) -> list[int] | None:
    """The bands of ``given`` that are ``wanted``, counted from 1, or None if some are missing.

    A wanted band that is not named there takes the next one with no name, and a wanted band with no
    name the next that is left. ``usual`` is where they lay in training, and is tried first.
    """
    wanted, given = _comparable(wanted, given), _comparable(given, wanted)
    found = [given.index(name) + 1 if name and name in given else 0 for name in wanted]
    spare = [
        band for band in dict.fromkeys([*usual, *range(1, len(given) + 1)]) if band not in found
    ]
    if not usual and len(given) != len(wanted) and not all(found):
        return None
    for place, name in enumerate(wanted):
        if not found[place]:
            fitting = (band for band in spare if not (name and given[band - 1]))
            if (band := next(fitting, None)) is None:
                return None
            found[place] = band
            spare.remove(band)
    return found


def _comparable(names: Names, others: Names) -> list[str | None]:
    """Sentinel-2's numbers become colours, if the ``others`` are colours.

    Landsat 7 numbers its colours otherwise, so B2 counts only beside Sentinel-2's other names, or
    as one of just B2, B3 and B4.
    """
    spelt = [name and spelling(name) for name in names]
    theirs = {spelling(name) for name in others if name}
    sentinel = any(re.match(r"b0\d|b8a|b\d+, central", name or "", re.I) for name in names)
    if not (sentinel or set(spelt) == {"b2", "b3", "b4"}):
        return spelt
    colours = {key: colour for key, colour in _SENTINEL_2.items() if colour in theirs - set(spelt)}
    return [name and colours.get(name, name) for name in spelt]
