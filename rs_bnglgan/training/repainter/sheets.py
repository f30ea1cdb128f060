"""One training example: a town as a user's export shows it, and what the repainter should read."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .canvas import Canvas, Picture
from .glyphs import Glyphs
from .lettering import Letterer
from .plan import Dice
from .styles import choose_style
from .targets import PIXEL_SIZE, draw_target
from .towns import invent_town

SIDE = 768
_EQUATOR_AT_16 = 2.389

Sheet = NDArray[np.uint8]
"""Rows, columns, then the source's RGB, the cover of each fine line, and the class."""


def draw_sheet(seed: int, glyphs: Glyphs) -> Sheet:
    dice = Dice(seed)
    zoom = int(dice.pick(**{"15": 0.3, "16": 5, "17": 3, "18": 2, "19": 0.3}))
    latitude = dice.between(45, 60) if zoom == 15 else 64 * dice.random.random() ** 0.6
    tile_pixel = _EQUATOR_AT_16 * 2.0 ** (16 - zoom) * np.cos(np.radians(latitude))
    # Without georeferencing a map arrives at its own scale, which may be a high-DPI screen's.
    enlarged = (tile_pixel / PIXEL_SIZE) * dice.between(0.85, 1.15)
    if zoom > 15 and dice.chance(0.2):
        enlarged = dice.between(1, 2.2) if zoom < 18 and dice.chance(0.4) else 1
    size = round(SIDE / enlarged)
    town = invent_town(seed + 2**32, size * tile_pixel)
    style = choose_style(dice, zoom, glyphs.marks)
    canvas = Canvas(size, style.ground, 2 if enlarged > 1 and dice.chance(0.15) else 1)
    canvas.draw_town(town, style.inks, tile_pixel)
    if dice.chance(0.96):
        Letterer(canvas, glyphs, style, dice).letter(town, tile_pixel, zoom)
    target = draw_target(town, style, SIDE, SIDE / size, size * tile_pixel / SIDE)
    return np.dstack([_exported(canvas.picture(), dice), target])


def _exported(picture: Picture, dice: Dice) -> Picture:
    """Tiles as a GIS resamples and compresses them, and as the lattice then takes them."""
    image = Image.fromarray(picture)
    if dice.chance(0.35):
        side = round(image.width * dice.between(0.75, 1.6))
        nearest = dice.chance(0.5)
        method = Image.Resampling.NEAREST if nearest else Image.Resampling.BILINEAR
        image = image.resize((side, side), method)
    if dice.chance(0.25):
        image.save(stored := io.BytesIO(), "JPEG", quality=dice.count(60, 95))
        image = Image.open(stored)
    return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BICUBIC))
