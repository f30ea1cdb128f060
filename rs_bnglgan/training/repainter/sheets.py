"""One training example: a town as a user's export shows it, and what should be read in it."""

import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...cartography.map_classes import hints
from .canvas import Canvas, Picture
from .glyphs import Glyphs
from .labels import draw_kinds
from .lettering import Letterer
from .maps_style import maps_style
from .plan import Dice
from .styles import choose_style
from .towns import invent_town

SIDE, DEPTH = 768, 10
PICTURE, PLANE_COVER, CLASS = slice(3), slice(3, 9), 9

_EQUATOR_AT_16 = 2.389
_FINE, _COARSE = (0.4, 0.63), (0.8, 1.25)


class TrainingSheet(NamedTuple):
    """``pixels`` are rows, columns and ``DEPTH`` layers: the map, then its labels."""

    pixels: NDArray[np.uint8]
    hints: NDArray[np.uint8]


def draw_sheet(seed: int, glyphs: Glyphs) -> TrainingSheet:
    dice = Dice(seed)
    maps, fine = dice.chance(0.27), dice.chance(0.3)
    span = _FINE if fine else _COARSE
    # The map's own pixel and the lattice's, in metres. The reader is told the second.
    zoom, drawn = (17, _maps_pixel(dice, fine=fine)) if maps else _tile_pixel(dice, fine=fine)
    told = drawn if span[0] <= drawn <= span[1] and dice.chance(0.7) else dice.between(*span)
    enlarged = drawn / told
    if not maps and zoom > 15 and not fine and dice.chance(0.15):
        # Without georeferencing a map arrives at its own scale, which may be a high-DPI screen's.
        enlarged = dice.between(1, 2.2) if zoom < 18 and dice.chance(0.4) else 1
    size = round(SIDE / enlarged)
    town = invent_town(seed + 2**32, size * drawn)
    # Now and then the Maps style is tinted and lettered, as one more of the other light styles.
    own = maps and dice.chance(0.88)
    style = (
        maps_style(dice, drawn, tinted=not own) if maps else choose_style(dice, zoom, glyphs.marks)
    )
    canvas = Canvas(size, style.ground, 2 if enlarged > 1 and dice.chance(0.15) else 1)
    canvas.draw_town(town, style.inks, drawn)
    letterer = Letterer(canvas, glyphs, style, dice)
    if maps and dice.chance(0.7):
        letterer.point(town, drawn)
    if dice.chance(0.08 if own else 0.96):
        letterer.letter(town, drawn, zoom)
    metres = size * drawn / SIDE
    pixels = np.empty((SIDE, SIDE, DEPTH), np.uint8)
    pixels[..., PICTURE] = _exported(canvas.picture(), dice, jpeg=0.55 if maps else 0.25)
    pixels[..., PLANE_COVER], pixels[..., CLASS] = draw_kinds(town, style, SIDE, metres, told)
    return TrainingSheet(pixels, hints(told, own_style=own))


def _tile_pixel(dice: Dice, *, fine: bool) -> tuple[int, float]:
    """A zoom, and the size of its pixels at some latitude."""
    shares = (0, 1.3, 3, 4, 0.6) if fine else (0.25, 5, 3, 0.9, 0)
    zoom = 15 + int(dice.random.choice(5, p=np.divide(shares, sum(shares))))
    latitude = dice.between(45, 60) if zoom == 15 else 64 * dice.random.random() ** 0.6
    return zoom, _EQUATOR_AT_16 * 2.0 ** (16 - zoom) * float(np.cos(np.radians(latitude)))


def _maps_pixel(dice: Dice, *, fine: bool) -> float:
    if dice.chance(0.5 if fine else 0.75):
        return dice.between(0.82, 1)
    return dice.between(0.3, 0.7) if fine else dice.between(0.6, 1.8)


def _exported(picture: Picture, dice: Dice, jpeg: float) -> Picture:
    """Tiles as a GIS resamples and compresses them, and as the lattice then takes them."""
    image = Image.fromarray(picture)
    if dice.chance(0.3):
        side = round(image.width * dice.between(0.75, 1.6))
        nearest = dice.chance(0.5)
        method = Image.Resampling.NEAREST if nearest else Image.Resampling.BILINEAR
        image = image.resize((side, side), method)
    if dice.chance(jpeg):
        image.save(stored := io.BytesIO(), "JPEG", quality=dice.count(60, 95))
        image = Image.open(stored)
    return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BICUBIC))
