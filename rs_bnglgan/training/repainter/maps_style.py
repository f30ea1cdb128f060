"""The Maps style: rsgan's own pens, with the variations that the maps it imitates show."""

from matplotlib.colors import to_hex, to_rgb

from ...cartography.style import GROUND, STYLE
from .canvas import Ink
from .palettes import mixed
from .plan import Dice
from .styles import MapStyle

AREA_PENS = {
    **dict.fromkeys(("park", "wood", "scrub", "allotments", "orchard", "heath", "wetland"), "park"),
    **dict.fromkeys(("grass", "pitch", "farmland"), "grass"),
    **dict.fromkeys(("plaza", "platform", "apron"), "paved"),
    **{kind: kind for kind in ("cemetery", "sand", "parking", "runway", "pier")},
    "school": "campus",
    "religious": "hospital",
}
"""The pen of each kind of area in an invented town."""

_ROAD_PENS = {
    **dict.fromkeys(("aisle", "service", "pedestrian"), "service"),
    **dict.fromkeys(("living", "street"), "street"),
    **dict.fromkeys(("tertiary", "secondary", "primary"), "avenue"),
    **dict.fromkeys(("trunk link", "motorway link"), "ramp"),
    "trunk": "highway",
    "motorway": "motorway",
}
_SHORE_STEPS = (1.5, 4, 7, 11)


def maps_style(dice: Dice, pixel_size: float, *, tinted: bool) -> MapStyle:
    cast = dice.random.normal(0, 0.012 if tinted else 0.002, 3)

    def varied(colour: str, spread: float = 0.003) -> str:
        shift = cast + dice.random.normal(0, spread) + dice.random.normal(0, spread / 2, 3)
        return to_hex(tuple((to_rgb(colour) + shift).clip(0, 1)))

    ground = varied(GROUND, 0.002)
    inks = {
        kind: [Ink(coat.height, varied(coat.colour))]
        for kind, pen in AREA_PENS.items()
        for coat in STYLE[pen].coats
    }
    inks["pier"] = [inks["pier"][0]._replace(colour=ground)]
    for kind in ("commercial", "retail", "industrial", "construction"):
        inks[kind] = [Ink(0, varied(mixed(GROUND, "#dfd8d4", dice.between(0, 0.4))))]
    water = STYLE["water"]
    deep, height = varied(water.coats[0].colour), water.coats[0].height
    shallow = mixed(deep, water.shore or deep, dice.between(0.2, 0.7))
    inks["water"] = [Ink(height, shallow)]
    for step, inset in enumerate(_SHORE_STEPS, 1):
        colour = mixed(shallow, deep, step / len(_SHORE_STEPS))
        inks["water"].append(Ink(height + step / 10, colour, grow=-inset / pixel_size))
    inks["stream"] = [Ink(height - 0.5, shallow, water.width * dice.between(0.6, 1) / pixel_size)]
    inks["ferry"] = [Ink(15, "#7c9fe0", 0.8 / pixel_size, (5, 4))]

    widths, boldness = {}, dice.between(0.88, 1.12)
    for kind, pen in _ROAD_PENS.items():
        under, over = STYLE[pen].coats
        width = STYLE[pen].width * boldness * dice.between(0.95, 1.05) / pixel_size
        widths[kind] = width + 2 * under.grow * dice.between(0.6, 1.2) / pixel_size
        casing = Ink(under.height, varied(under.colour, 0.01), widths[kind])
        fill = Ink(over.height, varied(over.colour), width)
        inks[kind] = [casing, fill]
        inks[f"{kind} bridge"] = [
            casing._replace(height=casing.height + 14, round_ends=False),
            fill._replace(height=fill.height + 8),
        ]
        if dice.chance(0.5):
            edge = mixed(casing.colour, "#b09860", dice.between(0, 0.7))
            inner = mixed(ground, "#d0ccc4", dice.between(0, 0.5))
            inks[f"{kind} tunnel"] = [
                Ink(16, edge, widths[kind], opacity=0.7),
                Ink(17, inner, width),
            ]
    inks |= _lines(dice, pixel_size)

    shadow, wall, roof = STYLE["building"].coats
    fill_colour, tall = varied(roof.colour), dice.between(0.4, 2.4) if dice.chance(0.6) else 1
    faint = dice.between(0.4, 1.15) if dice.chance(0.7) else 1
    right, down = (each * tall / pixel_size for each in shadow.shift)
    inks["building"] = inks["landmark"] = [
        Ink(shadow.height, varied(shadow.colour, 0.02), shift=(right * dice.between(-1, 2), down)),
        Ink(wall.height, fill_colour),
        Ink(roof.height, varied(wall.colour), 2 * wall.grow * faint / pixel_size),
    ]
    return MapStyle(ground, inks, widths, "maps")


def _lines(dice: Dice, pixel_size: float) -> dict[str, list[Ink]]:
    def stroke(pen: str, coat: int, scale: float = 1) -> Ink:
        colour, height, grow, _ = STYLE[pen].coats[coat]
        return Ink(height, colour, (STYLE[pen].width + 2 * grow) * scale / pixel_size)

    scale = dice.between(0.7, 1.2)
    path = [stroke("path", 0, scale), stroke("path", 1, scale)]
    if dice.chance(0.25):
        path = [path[0]._replace(dashes=(dice.between(3, 6) / pixel_size, 2.5 / pixel_size))]
    rail = [stroke("rail", 0, dice.between(0.8, 1.6))]
    if dice.chance(0.5):
        ties = 0.8 / pixel_size, dice.between(8, 25) / pixel_size
        rail.append(rail[0]._replace(width=dice.between(2, 3.5) / pixel_size, dashes=ties))
    paths = ("footway", "cycleway", "track", "footway bridge", "cycleway bridge")
    shown = paths[dice.chance(0.4) :]  # Many maps in this style have no pavements.
    return dict.fromkeys(shown, path) | {"rail": rail, "siding": rail}
