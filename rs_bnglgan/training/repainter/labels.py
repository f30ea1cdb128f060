"""The kinds that should be read in a town, as far as its style tells them apart."""

import numpy as np
from numpy.typing import NDArray

from ...cartography.kinds import KINDS, NUMBERS
from ...cartography.map_classes import COVERS, ROADS
from .canvas import Canvas, Ink
from .maps_style import AREA_PENS
from .palettes import GREEN
from .plan import Town
from .styles import MapStyle

_STANDARD = {
    **{name: name for name in COVERS},
    **dict.fromkeys(("apron", "deck", "plaza", "platform"), "paved"),
    **dict.fromkeys(("playground", "garden"), "park"),
    **dict.fromkeys(("religious", "pier"), "ground"),
    "retail": "commercial",
    "farmyard": "industrial",
    "school": "campus",
    "construction": "bare",
}
_SAME_PEN = {"hospital": "campus", "runway": "paved", "pier": "ground"}
_COVERS = {
    "standard": _STANDARD,
    "other": {kind: "park" if kind in GREEN else "ground" for kind in _STANDARD},
    "maps": {kind: _SAME_PEN.get(pen, pen) for kind, pen in AREA_PENS.items()},
}
# Later ones lie on top.
_ROADS = {
    "pedestrian": "paved",
    **dict.fromkeys(("aisle", "service"), "service"),
    **dict.fromkeys(("living", "street"), "street"),
    **dict.fromkeys(("trunk link", "motorway link"), "ramp"),
    **dict.fromkeys(("tertiary", "secondary", "primary"), "avenue"),
    "trunk": "highway",
    "motorway": "motorway",
}
_PATHS = {"footway": "path", "cycleway": "path", "steps": "path", "track": "track"}
_NONE, _FIRST, _SECOND, _THIRD = "#000000", "#ff0000", "#00ff00", "#0000ff"
_OUTLINE_WIDTH = 1.6
_NARROWEST = 2
_WAYS_HEIGHT, _BUILDINGS_HEIGHT, _ROADS_HEIGHT = 100, 110, 120


def draw_kinds(
    town: Town, style: MapStyle, side: int, pixel_size: float, told_size: float
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """How much of each pixel each of ``PLANES`` covers, and its number in ``COVERS + ROADS``.

    Ways have their true widths for pixels of ``told_size``.
    """
    areas: dict[str, list[Ink]] = {}  # Buildings, water and outlines.
    ways: dict[str, list[Ink]] = {}  # Roads, paths and rails.
    classes: dict[str, list[Ink]] = {}

    def width(name: str) -> float:
        return max(KINDS[NUMBERS[name]].width / told_size, _NARROWEST)

    def way(kind: str, height: float, colour: str, name: str) -> None:
        for each in {kind, f"{kind} bridge"} & style.inks.keys():
            ways[each] = [Ink(height, colour, width(name))]
            areas[each] = [Ink(height, _NONE, width(name))]

    for kind, name in _COVERS[style.family].items():
        if kind in style.inks:
            height = style.inks[kind][0].height
            classes[kind] = [Ink(height, _code(COVERS.index(name)))]
            # A square that a style draws over the buildings is still under them.
            height = min(height, style.inks["building"][0].height - 1)
            areas[kind] = [Ink(height, _NONE)]
            if style.standard and kind in ("farmland", "pitch"):
                areas[kind].append(Ink(height + 0.5, _THIRD, _OUTLINE_WIDTH))
    areas["water"] = [Ink(style.inks["water"][0].height, _SECOND)]
    areas["stream"] = [Ink(style.inks["stream"][-1].height, _SECOND, width("water"))]
    for kind, name in _PATHS.items():
        way(kind, _WAYS_HEIGHT, _SECOND, name)
    for kind in ("rail", "siding"):
        way(kind, _WAYS_HEIGHT + 1, _THIRD, "rail")
    for place, kind in enumerate(("building", "landmark")):
        # Roofs and roads hide each other as they do on the map.
        height = _BUILDINGS_HEIGHT + place + _ROADS_HEIGHT * (style.family == "maps")
        areas[kind], ways[kind] = [Ink(height, _FIRST)], [Ink(height, _NONE)]
    for height, (kind, name) in enumerate(_ROADS.items(), _ROADS_HEIGHT):
        if kind == "pedestrian" and not style.standard:
            name = "service" if style.family == "maps" else "street"
        way(kind, height, _FIRST, name)
        code = _code(len(COVERS) + ROADS.index("highway" if name == "ramp" else name))
        classes[kind] = classes[f"{kind} bridge"] = [Ink(height, code, width(name) - 1)]
    walls = {kind: [Ink(0, _THIRD, _OUTLINE_WIDTH)] for kind in ("building", "landmark")}

    def drawn(inks: dict[str, list[Ink]], *, smooth: bool = True) -> NDArray[np.uint8]:
        canvas = Canvas(side, _NONE, smooth=smooth)
        canvas.draw_town(town, inks, pixel_size)
        return canvas.picture()

    planes = np.dstack([drawn(areas), drawn(ways)])
    # A wall reaches past its building, so it cannot share the buildings' canvas.
    outlines, off_road = planes[..., 2], ~planes[..., 3]
    seen = np.minimum(drawn(walls)[..., 2], off_road)
    np.maximum(outlines, seen, out=outlines)
    return planes, drawn(classes, smooth=False)[..., 0]


def _code(number: int) -> str:
    return f"#{number:02x}0000"
