"""Widths and lane counts as people type them."""

import math
import re

UNITS = {"m": 1.0, "cm": 0.01, "km": 1000.0, "ft": 0.3048, "yd": 0.9144}

_LANE, VERGES = 3.2, 3.0
_MOST_LANES = 12
_NUMBER = r"\d+(?:[.,]\d+)?|[.,]\d+"
_SPELLINGS = {"'": "ft", "feet": "ft", "foot": "ft", "yard": "yd", "yards": "yd"}
_SPELLINGS |= dict.fromkeys(("meter", "meters", "metre", "metres"), "m")
_LENGTH = re.compile(
    rf"(?:[~<>]|ca?\.?|approx\.?)?\s*(?P<low>{_NUMBER})(?:\s*[-;]\s*(?P<high>{_NUMBER}))?"
    rf"\s*(?P<unit>[a-z]+|')?\.?(?:\s*(?P<inches>{_NUMBER})\s*(?:\"|''|in))?"
)


def metres(text: str, unit: str = "m") -> float:
    """7.5, 7,5 m, 24 ft, 12'6" or the middle of 6-8. NaN for anything else, and for 0."""
    if not (match := _LENGTH.fullmatch(text)):
        return math.nan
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
