"""How the foreign styles draw each kind: OpenStreetMap Carto 5.7, and variations on others."""

from typing import Literal, NamedTuple

import numpy as np
from matplotlib.path import Path

from .canvas import Ink
from .palettes import carto_colours, mixed, other_colours
from .plan import Dice

# Widths in pixels at zooms 15 to 19, casing included. Later roads lie over earlier ones.
ROADS = {
    "aisle": (1, 2, 3.5, 4.75, 5.5),
    "service": (2, 3.5, 7, 8.5, 11),
    "pedestrian": (5, 6, 12, 13, 17),
    "living": (5, 6, 12, 13, 17),
    "street": (5, 6, 12, 13, 17),
    "trunk link": (7.8, 7.8, 12, 13, 16),
    "motorway link": (7.8, 7.8, 12, 13, 16),
    "tertiary": (9, 10, 18, 21, 27),
    "secondary": (9, 10, 18, 21, 27),
    "primary": (10, 10, 18, 21, 27),
    "trunk": (10, 10, 18, 21, 27),
    "motorway": (10, 10, 18, 21, 27),
}


class MapStyle(NamedTuple):
    """``widths`` are those of the roads. The Maps family is the style that rsgan draws."""

    ground: str
    inks: dict[str, list[Ink]]
    widths: dict[str, float]
    family: Literal["standard", "other", "maps"]

    @property
    def standard(self) -> bool:
        """Whether it is OpenStreetMap's own style."""
        return self.family == "standard"


def choose_style(dice: Dice, zoom: int, marks: list[Path]) -> MapStyle:
    """``marks`` are small symbols, one pixel across, for the patterns of woods and the like."""
    standard = dice.chance(0.8)
    colours = carto_colours(dice) if standard else other_colours(dice, ROADS)
    boldness = dice.between(0.95, 1.05) if standard else dice.between(0.7, 1.3)
    widths = {kind: sizes[zoom - 15] * boldness for kind, sizes in ROADS.items()}
    inks: dict[str, list[Ink]] = {}
    wall = dice.between(0.5, 0.9)
    for place, (kind, (fill, *outline)) in enumerate(colours.items()):
        if kind not in ROADS:
            built = kind in ("building", "landmark")
            height = place + 50 * (kind in ("plaza", "platform") and dice.chance(0.2))
            inks[kind] = [Ink(height, fill)]
            inks[kind] += [Ink(height + 0.5, each, wall if built else 0.5) for each in outline]
    edge = dice.between(0.45, 0.85) if standard else dice.between(0.4, 1.3)
    paleness = dice.between(0, 0.4) * dice.chance(0.5)
    for place, (kind, width) in enumerate(widths.items()):
        fill, casing = colours[kind.removesuffix(" link")]
        casing = mixed(casing, fill, paleness)
        inner, span = max(0.7, width - 2 * edge), "#000000" if standard else casing
        inks[kind] = [Ink(60 + place, casing, width), Ink(100 + place, fill, inner)]
        inks[f"{kind} bridge"] = [_span(140, span, width + 0.4), Ink(141 + place, fill, inner)]
        faded = mixed(fill, "#f2f2f2" if fill == "#ffffff" else "#ffffff", 0.6)
        inks[f"{kind} tunnel"] = [Ink(50, casing, width, (4, 2)), Ink(51, faded, inner)]
    if standard:
        inks |= _carto_lines(dice, zoom)
        for kind, pattern in _carto_patterns(dice, marks).items():
            inks[kind].append(pattern._replace(height=inks[kind][0].height + 0.2))
    else:
        inks |= _other_lines(dice, colours)
    return MapStyle(colours["ground"][0], inks, widths, "standard" if standard else "other")


def _carto_lines(dice: Dice, zoom: int) -> dict[str, list[Ink]]:
    white, near = "#ffffff", zoom >= 18
    crown = (0, 2.5, 5, 10, 15)[zoom - 15] or 1
    inks = {
        "stream": [Ink(25, white, 3.5, opacity=0.6), Ink(26, "#aad3df", dice.between(2, 3.2))],
        "fence": [Ink(45, "#444444", 0.4)],
        "hedge": [Ink(45, "#add19e", zoom - 14)],
        "ferry": [Ink(46, "#6666ff", 0.8, (6, 6))],
        "rail": [Ink(120, "#707070", 3 + near), Ink(121, white, 1 + near, (8, 8))],
        "siding": [Ink(118, "#aaaaaa", 2 + near), Ink(119, white, 0.9, (8, 8))],
        "tram": [Ink(160, "#6e6e6e", dice.between(0.8, 1.6) + near / 2)],
        "rail tunnel": [Ink(52, dice.pick(**{"#707070": 2, "#aaaaaa": 1}), 2.8 + near, (5, 5))],
        "subway": [Ink(52, "#999999", 2, (5, 3))],
        "boundary": [
            Ink(170, "#8d618b", dice.between(1.5, 6), opacity=dice.between(0.2, 0.5)),
            Ink(171, "#8d618b", 1.4, (8, 2, 2, 2), 0.6),
        ],
        "district": [Ink(170, "#8d618b", dice.between(1, 2), (2, 3), 0.55)],
        "power": [Ink(170, "#888888", dice.between(0.4, 1))],
        "reserve": [
            Ink(170, colour, width, opacity=0.2)
            for colour in [dice.pick(**{"#008000": 2, "#660033": 1, "#ff5555": 1})]
            for width in (2, 6)
        ],
        "tree": [Ink(172, "#90c17b", crown, opacity=0.6), *[Ink(173, "#6b8d5e", 2)] * near],
        "tree_row": [Ink(172, "#90c17b", crown, opacity=0.6)],
    }
    dashes = ((3, 3.3), (3, 3.3), (1, 4, 2, 3), (1, 3), (2, 2))[dice.count(0, 4)]
    for kind, ink in {
        "footway": Ink(91, "#fa8072", dice.between(1.1, 1.6), dashes),
        "cycleway": Ink(91, "#0000ff", dice.between(0.9, 1.2), dashes),
        "track": Ink(91, "#996600", 1.5, (5, 4, 2, 4) if dice.chance(0.7) else (), 0.8),
        "steps": Ink(91, "#fa8072", 3, (2, 1)),
    }.items():
        lift = 25 * dice.chance(0.5)
        under = Ink(90 + lift, white, ink.width + 2, opacity=0.4)
        inks[kind] = [under, ink._replace(height=91 + lift)]
        inks[f"{kind} bridge"] = [_span(135, "#000000", 4.5), Ink(136, white, 3.3)]
        inks[f"{kind} tunnel"] = [Ink(53, "#808080", 4.5, (4, 2)), Ink(54, "#f0f0f0", 3.3)]
        inks[f"{kind} tunnel"].append(ink._replace(height=55))
        inks[f"{kind} bridge"].append(ink._replace(height=137))
    inks["rail bridge"] = [_span(116, "#000000", 6.5), Ink(117, white, 5)]
    return inks


def _carto_patterns(dice: Dice, marks: list[Path]) -> dict[str, Ink]:
    def ink(colour: str, size: float, step: float, stray: float) -> Ink:
        mark = marks[dice.count(0, len(marks) - 1)] if size > 3 else Path.circle(radius=0.5)
        sized = Path(np.asarray(mark.vertices) * size, mark.codes)
        return Ink(0, colour, pattern=(sized, step * dice.between(0.8, 1.25), stray))

    patterns = {
        "wood": ink("#7fa672", dice.between(8, 13), 30, 9),
        "scrub": ink("#a9ba8e", 9, 22, 7),
        "cemetery": ink("#88b78e", 8, 18, 0),
        "wetland": ink("#4aa5fa", 8, 13, 4),
        "garden": ink("#a4cf8c", 2, 5.5, 0),
        "orchard": ink("#7fb070", 2.5, 8, 0),
        "allotments": ink("#eef5ea", 2, 5, 0),
        "sand": ink("#b0a480", 1, 5, 2),
        "plaza": ink("#aaaab4", 1, 3.5, 1.5),
    }
    rare = {"plaza": 0.2, "sand": 0.5}
    return {kind: each for kind, each in patterns.items() if dice.chance(rare.get(kind, 0.9))}


def _other_lines(dice: Dice, colours: dict[str, list[str]]) -> dict[str, list[Ink]]:
    fill, casing = colours["street"]
    grey = mixed(casing, "#505050", dice.between(0.05, 0.5))
    dashes = (dice.between(1, 4), 2) if dice.chance(0.7) else ()
    path = [Ink(55, fill if dice.chance(0.4) else grey, dice.between(0.8, 2), dashes)]
    rail = [Ink(120, grey, dice.between(1, 2.5)), Ink(121, fill, 1, (6, 6))][: dice.count(1, 2)]
    paths = ("footway", "cycleway", "track", "footway bridge", "cycleway bridge")
    return dict.fromkeys(paths, path) | {
        "rail": rail,
        "siding": rail,
        "stream": [Ink(26, colours["water"][0], 2.5)],
        "ferry": [Ink(46, mixed(colours["water"][0], "#3060c0", 0.4), 1, (4, 3))],
        "boundary": [Ink(170, mixed(grey, "#c080a0", 0.4), 1.2, (4, 2))],
    }


def _span(height: float, colour: str, width: float) -> Ink:
    return Ink(height, colour, width, round_ends=False)
