"""Field values as people type them: widths, lane counts, and the colours of roofs and surfaces.

The colours are as they look from the air.
"""

import math
import re

import numpy as np
from PIL import ImageColor

from .kinds import NO_COLOUR

UNITS = {"m": 1.0, "cm": 0.01, "km": 1000.0, "ft": 0.3048, "yd": 0.9144}

_LANE, VERGES = 3.2, 3.0
_MOST_LANES = 12
_NUMBER = r"\d+(?:[.,]\d+)?(?:e[-+]?\d\d?)?|[.,]\d+"
_SPELLINGS = {"'": "ft", "feet": "ft", "foot": "ft", "yard": "yd", "yards": "yd"}
_SPELLINGS |= dict.fromkeys(("meter", "meters", "metre", "metres"), "m")
_LENGTH = re.compile(
    rf"(?:[~<>]|ca?\.?|approx\.?)?\s*(?P<low>{_NUMBER})(?:\s*[-;]\s*(?P<high>{_NUMBER}))?"
    rf"\s*(?P<unit>[a-z]+|')?\.?(?:\s*(?P<inches>{_NUMBER})\s*(?:\"|''|in))?"
)

_SURFACES = {
    0x898B89: "asphalt chipseal",
    0xB4B2AC: "concrete concrete:plates concrete:lanes",
    0x989690: "paving_stones bricks",
    0x8E8C88: "sett cobblestone unhewn_cobblestone",
    0xA49C8C: "gravel fine_gravel compacted pebblestone",
    0x94866E: "dirt earth ground mud unpaved",
    0xCCBCA0: "sand",
    0x54704A: "grass",
    0x48704C: "artificial_turf",
    0xC08864: "clay",
    0xA8665C: "tartan",
    0x8C7C68: "wood",
}
_SPORTS = {"soccer rugby rugby_union cricket baseball": "grass", "beachvolleyball": "sand"}
_BY_SURFACE = {name: colour for colour, names in _SURFACES.items() for name in names.split()}
_BY_SPORT = {name: surface for names, surface in _SPORTS.items() for name in names.split()}

# Haze and weather leave no roof as black, as white or as pure as its tag.
_HAZE, _CONTRAST, _SATURATION = 48, 0.72, 0.55


def metres(text: str, unit: str = "m") -> float:
    """7.5, 7,5 m, 24 ft, 12'6" or the mean of 6-8 or 6;8. NaN for anything else, and for 0."""
    if not (match := _LENGTH.fullmatch(text)):
        parts = text.split(";") if ";" in text else ()
        known = [length for part in parts if (length := metres(part.strip(), unit)) > 0]
        return sum(known) / len(known) if known else math.nan
    low, high, inches = (
        float(number.replace(",", "."))
        for number in (match["low"], match["high"] or match["low"], match["inches"] or "0")
    )
    unit = match["unit"] or unit
    length = (low + high) / 2 * UNITS.get(_SPELLINGS.get(unit, unit), math.nan) + inches * 0.0254
    return length or math.nan


def width_of_lanes(text: str) -> float:
    """The drawn width of a road with this many lanes, or NaN."""
    lanes = metres(text)
    return lanes * _LANE + VERGES if 1 <= lanes <= _MOST_LANES else math.nan


def surface_colour(surface: str) -> int:
    known = (_BY_SURFACE[name] for name in surface.split(";") if name in _BY_SURFACE)
    return next(known, NO_COLOUR)


def sport_colour(sport: str) -> int:
    """That of the surface on which a sport is nearly always played."""
    return surface_colour(_BY_SPORT.get(sport, ""))


def named_colour(text: str) -> int:
    """A CSS name or a hexadecimal code, in any of the spellings that mappers use."""
    name = "".join(filter(str.isalnum, text.partition(";")[0]))
    for spelling in (name, f"#{name}"):
        try:
            return int.from_bytes(ImageColor.getrgb(spelling)[:3])
        except ValueError:
            continue
    return NO_COLOUR


def roof_colour(text: str) -> int:
    if (colour := named_colour(text)) == NO_COLOUR:
        return colour
    rgb = np.array(list(colour.to_bytes(3)))
    seen = _HAZE + _CONTRAST * (rgb.mean() + _SATURATION * (rgb - rgb.mean()))
    return int.from_bytes(seen.round().astype(np.uint8).tobytes())
