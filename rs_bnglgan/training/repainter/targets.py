"""What the repainter should read in a town: a class and the cover of fine lines for each pixel."""

import numpy as np
import shapely
from numpy.typing import NDArray

from ...cartography.style import STYLE
from ...networks.repainter import CLASSES
from .canvas import Canvas, Ink
from .plan import Town
from .styles import MapStyle

PIXEL_SIZE = 0.9

_AREAS = {
    "ground": ["pier", "deck"],
    "park": ["park", "cemetery", "allotments", "orchard", "garden", "wetland"],
    "wood": ["scrub", "wood"],
    "grass": ["grass", "heath", "farmland", "playground", "pitch"],
    "sand": ["sand"],
    "paved": ["plaza", "platform", "apron", "runway"],
    "parking": ["parking"],
    "water": ["water"],
    "building": ["building", "landmark"],
}
_ONLY_STANDARD = {"farmland", "sand", "parking", *_AREAS["paved"]}
# A class, the pen of rsgan's style that gives its width, and the kinds. Later ones lie on top.
_WAYS = (
    ("water", "water", ["stream"]),
    ("street", "service", ["service", "footway bridge", "cycleway bridge"]),
    ("street", "street", ["street", "living", "pedestrian"]),
    ("street", "avenue", ["tertiary", "secondary", "primary"]),
    ("highway", "highway", ["trunk", "trunk link", "motorway link"]),
    ("motorway", "motorway", ["motorway"]),
)
_NOTHING, _WALL, _RAIL, _PATH = "#000000", "#ff0000", "#00ff00", "#0000ff"


def draw_target(
    town: Town, style: MapStyle, side: int, enlarged: float, pixel_size: float
) -> NDArray[np.uint8]:
    """Areas hide each other as in the foreign style, and roads keep about the width they show."""
    codes: dict[str, list[Ink]] = {}
    lines = {"path": [Ink(0, _PATH, 2.5)]}
    for name, kinds in _AREAS.items():
        for kind in kinds:
            if kind in style.inks and (style.standard or kind not in _ONLY_STANDARD):
                height, built = style.inks[kind][0].height, name == "building"
                # Without smoothing, a shape takes every pixel that it touches.
                shown = "park" if name == "wood" and not style.standard else name
                codes[kind] = [Ink(height, _code(shown), grow=-0.45 * built)]
                if built or name in ("paved", "water"):
                    lines[kind] = [Ink(height, _NOTHING), *[Ink(40, _WALL, 1.3)] * built]
    for height, (name, pen, kinds) in enumerate(_WAYS, 100):
        for kind in kinds:
            width = STYLE[pen].width / PIXEL_SIZE
            if kind in style.widths:
                width *= np.clip((style.widths[kind] - 1) * enlarged / width, 0.85, 1.2)
            for each in (kind, f"{kind} bridge"):
                codes[each] = [Ink(height, _code(name), width - 1)]
                lines[each] = [Ink(height, _NOTHING, width)]
    lines |= {kind: [Ink(200, _RAIL, 1.5)] for kind in ("rail", "siding")}
    classes, cover = Canvas(side, _code("ground"), smooth=False), Canvas(side, _NOTHING)
    classes.draw_town(town, codes, pixel_size)
    cover.draw_town({**town, "path": _park_paths(town)}, lines, pixel_size)
    return np.dstack([cover.picture(), classes.picture()[..., 0]])


def _code(name: str) -> str:
    return f"#{CLASSES.index(name):02x}0000"


def _park_paths(town: Town) -> NDArray[np.object_]:
    """The training maps show paths through green space, but no pavements."""
    ways = [way for kind in ("footway", "cycleway", "track") for way in town.get(kind, ())]
    kinds = (kind for name in ("park", "wood", "grass") for kind in _AREAS[name])
    greens = [area for kind in kinds for area in town.get(kind, ())]
    green = shapely.union_all(shapely.buffer(np.array(greens, object), 0))
    return np.asarray(shapely.get_parts(shapely.intersection(np.array(ways, object), green)))
