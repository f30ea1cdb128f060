"""The colours of the foreign styles: OpenStreetMap Carto 5.7's, and variations on others."""

from collections.abc import Iterable

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from .plan import Dice

# A fill and its outline. Later areas lie over earlier ones.
_CARTO = {
    "ground": "f2efe9",
    "residential": "e0dfdf b9b9b9",
    "commercial": "f2dad9 d1b2b0",
    "retail": "ffd6d1 d99c95",
    "industrial": "ebdbe8 c6b3c3",
    "farmland": "eef0d5 c7c9ae",
    "farmyard": "f5dcba d1b48c",
    "school": "ffffe5 d9d9b0",
    "religious": "d0d0d0 b0b0b0",
    "construction": "c7c7b4",
    "apron": "dadae0",
    "park": "c8facc",
    "cemetery": "aacbaf",
    "allotments": "c9e1bf",
    "orchard": "aedfa3",
    "heath": "d6d99f",
    "playground": "dffce2 a8e8b0",
    "grass": "cdebb0",
    "garden": "cdebb0",
    "wetland": "cdebb0",
    "scrub": "c8d7ab",
    "wood": "add19e",
    "sand": "f5e9c6",
    "parking": "eeeeee d4c4c4",
    "pitch": "aae0cb 80cdaf",
    "water": "aad3df",
    "pier": "f2efe9",
    "deck": "b8b8b8",
    "runway": "bbbbcc",
    "plaza": "dddde8 999999",
    "platform": "bbbbbb 808080",
    "building": "d9d0c9 b9a99c",
    "landmark": "c4b6ab a48f7e",
    "aisle": "ffffff bbbbbb",
    "service": "ffffff bbbbbb",
    "pedestrian": "dddde8 999999",
    "living": "ededed bbbbbb",
    "street": "ffffff bbbbbb",
    "tertiary": "ffffff 8f8f8f",
    "secondary": "f7fabf 707d05",
    "primary": "fcd6a4 a06b00",
    "trunk": "f9b29c c84e2f",
    "motorway": "e892a2 dc2a67",
}
# Ground, built-up land, green, water, then fill and outline of buildings, streets, main roads
# and motorways: pale, warm, grey, and boldly coloured families of basemap.
_OTHERS = (
    "fafaf8 f6f6f4 e9efe9 d4dadc ededed dfdfdf ffffff dddddd ffffff dddddd ffffff d5d5d5",
    "f2f3f0 eaeae6 e0e5df c2c8ca eaeae5 dbdbda ffffff e0e0e0 ffffff d5d5d5 ffffff d5d5d5",
    "fbf8f3 f9f3ea e0ecd3 c5dfe3 f3eadc e4dcd0 ffffff ede4d3 fefdd7 ffeabb ffe9a5 fbdb98",
    "f8f4f0 f0ebe6 d8e8c8 a0c8f0 dfdbd7 cfcac4 ffffff cfcdca ffeeaa e9ac77 ffcc88 e9ac77",
    "efe9e1 e8e0d8 b6e59e 75cff0 dcd7cf cbc6be ffffff dcdee5 ffffff d6d9e6 ffa35c ffffff",
    "f8f9fa f1f3f4 c3ecc8 9cc0f9 e8e9ed d7dae0 ffffff dadce0 ffffff d0d3d8 fde293 f9ab00",
    "f5f3f3 f8f7f7 c3f1d5 90daee e8e9ed dadbe3 d3dce5 d3dce5 b9c7d6 b1c1d2 8ba5c1 7c97b5",
    "eee9e2 e6e2dc bfd9a5 a3cfd6 d2c8c0 bfb4ac ffffff c8c4c0 f3e7b4 c9b98a c4a6d6 9a80b0",
    "f7f5e8 f0ecdc d3e5b5 b5dcf5 e3dcc8 cfc7b0 ffffff d9d4c3 fbe3b4 d9b88a f2b48a c98e68",
    "f2efe9 e0dfdf c5e3b0 aad3df d9d0c9 c5b8ac ffffff bbbbbb f8d28c b09060 e8906c b05040",
)
GREEN = (
    *("park", "cemetery", "allotments", "orchard", "heath", "playground", "grass", "garden"),
    *("wetland", "scrub", "wood", "pitch"),
)


def carto_colours(dice: Dice) -> dict[str, list[str]]:
    colours = {kind: [f"#{each}" for each in row.split()] for kind, row in _CARTO.items()}
    for kind, other in (
        ("pitch", ["#88e0be", "#5cd5a6"]),
        ("sand", ["#fff1ba"]),
        ("playground", ["#def6c0"]),
        ("construction", [dice.pick(**{"#dfddce": 2, "#c5c3c3": 1, "#b6b592": 1, "#f3e3dd": 1})]),
    ):
        if dice.chance(0.5):
            colours[kind] = other
    return colours


def other_colours(dice: Dice, roads: Iterable[str]) -> dict[str, list[str]]:
    family = _OTHERS[dice.count(0, len(_OTHERS) - 1)].split()
    cast = dice.random.normal(0, 0.006, 3)
    ground, land, green, water, *rest = (
        to_hex(tuple((to_rgb(f"#{each}") + cast + dice.random.normal(0, 0.004, 3)).clip(0, 1)))
        for each in family
    )
    building, street, main, fast = (rest[index : index + 2] for index in (0, 2, 4, 6))
    tint = dice.between(0, 0.3)
    colours = {kind: [mixed(land, f"#{row[:6]}", tint)] for kind, row in _CARTO.items()}
    colours |= {kind: [mixed(green, f"#{_CARTO[kind][:6]}", tint)] for kind in GREEN}
    colours |= {kind: [ground] for kind in ("ground", "pier", "farmland", "deck", "plaza")}
    colours |= dict.fromkeys(("building", "landmark"), building[: 1 + dice.chance(0.8)])
    colours |= dict.fromkeys(roads, street) | {"water": [water], "residential": [land]}
    return colours | {"secondary": main, "primary": main, "trunk": fast, "motorway": fast}


def mixed(colour: str, other: str, share: float) -> str:
    return to_hex(tuple(np.multiply(to_rgb(colour), 1 - share) + np.multiply(to_rgb(other), share)))
