"""Draw an invented town in the style of the training maps and save it as a GeoTIFF.

Usage: python examples/draw_map.py [OUT]    (default: map.tif beside this script)

Lengths are in output pixels. A point is the complex number x + yj with y pointing down, so
multiplying by a unit number rotates it. Colours and sizes follow the training maps.
"""

import argparse
from itertools import pairwise, product
from pathlib import Path
from random import Random

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw, ImageFilter
from rasterio.transform import from_origin

Points = NDArray[np.complex128]
Ink = int | str

WIDTH, HEIGHT, SCALE = 1536, 1024, 4  # drawn SCALE times larger, then reduced
GROUND, ROOF, WALL, SHADOW = "#e8e5de", "#f3f0e9", "#dddad3", "#d2cfc9"
STREET, CASING, MAIN, MAIN_CASING = "#fffffe", "#d7d4cd", "#ffde64", "#dcc878"
MOTORWAY, MOTORWAY_CASING, WATER, SHALLOWS = "#fb9e25", "#dc9028", "#b2d1ff", "#88b2fb"
PARK, PITCH, PATH, PATH_CASING = "#cbdfac", "#c2da9e", "#d6d8bc", "#b4bc9e"

# Ranges of frontage, depth, gap to the next building and setback from the street's centre line.
LOTS = {
    "row": ((6, 8), (15, 21), (0, 0), (12, 14)),
    "house": ((8, 11), (14, 20), (2.5, 4.5), (14, 16)),
    "shop": ((9, 26), (20, 30), (0, 0), (10.5, 11.5)),
    "flats": ((30, 48), (25, 31), (3, 7), (11, 12)),
    "warehouse": ((35, 80), (42, 64), (3, 14), (11, 12)),
}
# Footprints in a unit square whose edge y = 0 faces the street.
BOX = np.array([0, 1, 1 + 1j, 1j])
ANNEX = np.array([0, 1, 1 + 1j, 0.4 + 1j, 0.4 + 0.8j, 0.8j])
ELL = np.array([0, 1, 1 + 0.55j, 0.45 + 0.55j, 0.45 + 1j, 1j])
YOU = np.array([0, 1, 1 + 1j, 0.66 + 1j, 0.66 + 0.5j, 0.34 + 0.5j, 0.34 + 1j, 1j])
ARROW = np.array([-6 - 0.7j, 1 - 0.7j, 1 - 2.4j, 7, 1 + 2.4j, 1 + 0.7j, -6 + 0.7j])


def curve(*corners: complex, closed: bool = False) -> Points:
    """Round a polyline by repeatedly cutting its corners."""
    points = np.array(corners, dtype=complex)
    for _ in range(5):
        ahead = np.roll(points, -1)
        cut = np.column_stack([3 * points + ahead, points + 3 * ahead]).ravel() / 4
        points = cut if closed else np.r_[points[0], cut[:-2], points[-1]]
    return np.r_[points, points[0]] if closed else points


def beside(line: Points, distance: float | NDArray[np.float64]) -> Points:
    """Shift a line to its left, or to its right for a negative distance."""
    return np.asarray(line - 1j * distance * np.exp(1j * np.angle(np.gradient(line))))


def paint(image: Image.Image, points: Points, ink: Ink, width: float = 0) -> None:
    """Stroke a line `width` wide or, without a width, fill a polygon."""
    xy = [(round(p.real * SCALE), round(p.imag * SCALE)) for p in points]
    draw = ImageDraw.Draw(image)
    if width:
        draw.line(xy, ink, round(width * SCALE))
        for x, y in xy[1:-1]:
            radius = width * SCALE / 2 - 1
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), ink)
    else:
        draw.polygon(xy, ink)


def mask(*polygons: Points) -> Image.Image:
    image = Image.new("L", (WIDTH * SCALE, HEIGHT * SCALE))
    for polygon in polygons:
        paint(image, polygon, 255)
    return image


def fits(taken: Image.Image, shape: Points) -> bool:
    """Tell whether a polygon avoids everything marked in `taken`."""
    x, y = int(shape.real.min()) - 1, int(shape.imag.min()) - 1
    right, bottom = int(shape.real.max()) + 2, int(shape.imag.max()) + 2
    window = taken.crop((x * SCALE, y * SCALE, right * SCALE, bottom * SCALE))
    stamp = Image.new("L", window.size)
    paint(stamp, shape - complex(x, y), 255)
    return ImageChops.darker(window, stamp).getbbox() is None


def build(
    image: Image.Image, taken: Image.Image, rng: Random, start: complex, end: complex, kind: str
) -> None:
    """Line the right side of a street with buildings wherever they fit, and mark them taken."""
    length = abs(end - start)
    heading, along = (end - start) / length, 9.0
    shapes: list[Points] = []
    while along < length - 12:
        if rng.random() < 0.08 or not shapes:
            setback, terrace = rng.uniform(*LOTS[kind][3]), rng.uniform(*LOTS["row"][1])
        lot = "shop" if kind in ("row", "flats") and rng.random() < 0.06 else kind
        front, depth, gap = (rng.uniform(*span) for span in LOTS[lot][:3])
        depth = terrace if lot == "row" and rng.random() < 0.75 else depth
        unit = rng.choice([BOX, ELL, YOU] if front > 29 else [BOX] * 4 + [ANNEX])
        unit = 1 - unit.conj() if rng.random() < 0.5 else unit
        parts = [unit.real * front + 1j * unit.imag * depth]
        if kind == "house" and rng.random() < 0.55:
            parts.append(BOX * 5.5 + complex(rng.choice([0, front - 5.5]), 22))
        parts = [start + heading * (part + complex(along, setback)) for part in parts]
        if not fits(taken, parts[0]):
            along += 2
            continue
        shapes += [part for part in parts if fits(taken, part)]
        along += front + gap + (rng.uniform(3, 8) if rng.random() < 0.08 else 0)
    for shape in shapes:
        paint(image, shape + 0.2 + 0.9j, SHADOW)
    for shape in shapes:
        ring = np.r_[shape, shape[:2]]
        paint(image, shape, ROOF)
        paint(image, ring, WALL, 0.5)
        paint(taken, shape, 255)
        paint(taken, ring, 255, 3)


def draw_town(seed: int = 0) -> NDArray[np.uint8]:
    """Return the map as (3, HEIGHT, WIDTH) RGB. The seed varies the buildings and the shore."""
    rng = Random(seed)
    image = Image.new("RGB", (WIDTH * SCALE, HEIGHT * SCALE), GROUND)

    # The waterfront: a drive, a motorway, a strip of park and the bay.
    drive = curve(1170 - 90j, 1195 + 170j, 1230 + 480j, 1010 + 760j, 900 + 1120j)
    steps = np.r_[0, np.cumsum(abs(np.diff(drive)))]
    coves = sum(np.sin(steps / n + rng.uniform(0, 7)) * n / 5.5 for n in (110, 57, 31, 17, 9))
    bay = np.array([1700 + 1200j, 1700 - 200j])
    front, shore = np.r_[drive, bay], np.r_[beside(drive, 112 + coves), bay]

    # The park takes the place of whole blocks of the north-eastern grid, whose frame it uses.
    def parkland(points: Points) -> Points:
        return np.asarray(735 + 60j + np.exp(0.42j) * points)

    park = parkland(BOX.real * 352 + BOX.imag * 230j)
    banks = [150 + 80j, 215 + 55j, 295 + 75j, 285 + 160j, 230 + 150j, 205 + 112j, 140 + 140j]
    loop = curve(110 + 45j, 230 + 20j, 335 + 50j, 315 + 205j, 200 + 165j, 95 + 190j, closed=True)
    paths = [loop, curve(0, 50 + 15j, 70 + 60j, loop[168]), curve(352, 335 + 30j, loop[48])]
    paths += [curve(230j, 40 + 190j, 80 + 205j, loop[144]), curve(264 + 230j, 250 + 205j, loop[96])]
    for lawn in (front, park):
        paint(image, lawn, PARK)
    paint(image, parkland(BOX.real * 55 + BOX.imag * 85j + 20 + 80j), PITCH)
    water = mask(shore, parkland(curve(*banks, closed=True)))
    image.paste(SHALLOWS, mask=water)
    deep = water.filter(ImageFilter.GaussianBlur(9 * SCALE))
    image.paste(WATER, mask=ImageChops.darker(water, deep))
    for ink, width in ((PATH_CASING, 3.5), (PATH, 1.5)):
        for path in [*map(parkland, paths), beside(drive, 62 + coves / 3)]:
            paint(image, path, ink, width)

    # Through roads divide the land into three districts, each with a grid of its own.
    bend, quay = 480 + 560j, drive[np.argmin(abs(drive - (1120 + 625j)))]
    high = np.array([bend - 600 * np.exp(-0.16j), bend, quay])
    avenue = np.array([bend - 650j * np.exp(-0.16j), bend])
    districts = [  # outline, grid origin, angle, block length, kinds of building
        ([high[0], bend, avenue[0], -99 - 99j], bend, -0.16, 235, ["house"] * 5 + ["row"]),
        ([*avenue, quay, 1600 + 560j, 1600 - 60j], 735 + 60j, 0.42, 230, ["row"] * 3 + ["flats"]),
        ([*high, 1600 + 1100j, -60 + 1100j], bend, -0.72, 205, ["row", "house", "flats"]),
    ]
    roads = [(drive, 12.0), (avenue, 14.0), (high, 15.0)]
    casings, streets, arrows = mask(), mask(), []
    for outline, origin, angle, length, kinds in districts:
        land = ImageChops.subtract(mask(np.array(outline)), mask(front, park))
        outside = ImageChops.invert(land)
        taken, casing, street = outside.copy(), mask(), mask()
        turn = np.exp(1j * angle)
        blocks = [
            origin + turn * (88 * (i + BOX.real) + 1j * length * (j + BOX.imag))
            for i, j in product(range(-10, 10), range(-5, 5))
        ]
        for block in blocks:
            for layer, width in ((taken, 19), (casing, 12), (street, 10.5)):
                paint(layer, np.r_[block, block[:2]], 255, width)
        casings.paste(casing, mask=land)
        streets.paste(street, mask=land)
        for road, width in roads:
            paint(taken, road, 255, width + 6)
        for start, end in [*pairwise(high), *pairwise(avenue)]:
            build(image, taken, rng, start, end, "shop")
            build(image, taken, rng, end, start, "shop")
        for n, block in enumerate(blocks):
            centre = block.mean()
            if not (-130 < centre.real < WIDTH and -130 < centre.imag < HEIGHT + 130):
                continue
            docks = centre.imag > 640 and abs(drive - centre).min() < 190
            kind = "warehouse" if docks else rng.choice(kinds)
            sides = list(pairwise([*block, block[0]]))
            ends = sides[::2] if rng.random() < 0.4 else []
            for start, end in ends + sides[1::2]:
                build(image, taken, rng, start, end, kind)
            for start, end in sides:  # smaller buildings fill what is left
                build(image, taken, rng, start, end, "shop" if docks else "house")
            arrow = (block[0] + block[3]) / 2 + ARROW * turn * 1j * (-1) ** (n // 10)
            if fits(outside, arrow.mean() + 30 * (BOX - 0.5 - 0.5j)):
                arrows.append(arrow)

    roads.append((np.r_[park, park[:2]], 10.5))
    image.paste(CASING, mask=casings)
    for road, width in roads:
        paint(image, road, CASING, width + 1.5)
    image.paste(STREET, mask=streets)
    for road, width in roads:
        paint(image, road, STREET, width)
    for arrow in arrows:
        paint(image, arrow, "#b4b4be")
    high[-1] += 26 * (quay - bend) / abs(quay - bend)  # carry the main road on to the motorway
    paint(image, high, MAIN_CASING, 16.5)
    paint(image, high, MAIN, 15)
    for distance in (23, 35):
        paint(image, beside(drive, distance), MOTORWAY_CASING, 13)
        paint(image, beside(drive, distance), MOTORWAY, 11.5)
    return np.array(image.reduce(SCALE), dtype=np.uint8).transpose(2, 0, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description="Draw an invented town as a GeoTIFF street map.")
    parser.add_argument("out", nargs="?", type=Path, default=Path(__file__).with_name("map.tif"))
    grid = {"crs": "EPSG:32618", "transform": from_origin(596_000, 4_502_000, 0.9, 0.9)}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 9, "photometric": "rgb"}
    out = parser.parse_args().out
    with rasterio.open(out, "w", "GTiff", WIDTH, HEIGHT, 3, dtype="uint8", **grid, **layout) as dst:
        dst.write(draw_town())


if __name__ == "__main__":
    main()
