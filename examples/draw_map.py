"""Invent a town with OpenStreetMap's tags, save it as town.geojson, and draw that as map.tif.

Usage: python examples/draw_map.py [FOLDER]

Lengths are in the map's pixels. A point is the complex number x + yj with y pointing down, so
multiplying by a unit number rotates it.
"""

import argparse
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path
from random import Random

import geopandas
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS

from rs_bnglgan.cartography.render import render
from rs_bnglgan.geo.grid import Grid

Points = NDArray[np.complex128]
Tagged = tuple[dict[str, str], shapely.Geometry]

PLACING = Affine(0.9, 0, 596_000, 0, -0.9, 4_502_000)
GRID = Grid(1024, 1536, CRS.from_epsg(32618), PLACING)
SHEET = shapely.box(0, 0, GRID.width, GRID.height)

# Ranges of frontage, depth, gap to the next building and setback from the street's centre line.
LOTS = {
    "row": ((6, 8), (15, 21), (0, 0), (12, 14)),
    "house": ((8, 11), (14, 20), (2.5, 4.5), (14, 16)),
    "shop": ((9, 26), (20, 30), (0, 0), (10.6, 11.5)),
    "flats": ((30, 48), (25, 31), (3, 7), (11, 12)),
    "warehouse": ((35, 80), (42, 64), (3, 14), (11, 12)),
}
# Footprints in a unit square whose edge y = 0 faces the street.
BOX = np.array([0, 1, 1 + 1j, 1j])
ANNEX = np.array([0, 1, 1 + 1j, 0.4 + 1j, 0.4 + 0.8j, 0.8j])
ELL = np.array([0, 1, 1 + 0.55j, 0.45 + 0.55j, 0.45 + 1j, 1j])
YOU = np.array([0, 1, 1 + 1j, 0.66 + 1j, 0.66 + 0.5j, 0.34 + 0.5j, 0.34 + 1j, 1j])


def line(points: Points) -> shapely.LineString:
    return shapely.linestrings(points.real, points.imag)


def area(points: Points) -> shapely.Polygon:
    return shapely.Polygon(line(points))


def curve(*corners: complex, closed: bool = False) -> Points:
    """Round a polyline by repeatedly cutting its corners."""
    points = np.array(corners, dtype=complex)
    for _ in range(5):
        ahead = np.roll(points, -1)
        cut = np.column_stack([3 * points + ahead, points + 3 * ahead]).ravel() / 4
        points = cut if closed else np.r_[points[0], cut[:-2], points[-1]]
    return np.r_[points, points[0]] if closed else points


def beside(points: Points, distance: float | NDArray[np.float64]) -> Points:
    """Shift a line to its left, or to its right for a negative distance."""
    return np.asarray(points - 1j * distance * np.exp(1j * np.angle(np.gradient(points))))


def frontage(
    free: shapely.Geometry, rng: Random, start: complex, end: complex, kind: str
) -> Iterator[shapely.Polygon]:
    """Buildings along the right side of a street, wherever they fit on the ``free`` ground."""
    length = abs(end - start)
    heading, along, setback = (end - start) / length, 9.0, 0.0
    while along < length - 12:
        if rng.random() < 0.08 or not setback:
            setback, terrace = rng.uniform(*LOTS[kind][3]), rng.uniform(*LOTS["row"][1])
        lot = "shop" if kind in ("row", "flats") and rng.random() < 0.06 else kind
        front, depth, gap = (rng.uniform(*span) for span in LOTS[lot][:3])
        depth = terrace if lot == "row" and rng.random() < 0.75 else depth
        unit = rng.choice([BOX, ELL, YOU] if front > 29 else [BOX] * 4 + [ANNEX])
        unit = 1 - unit.conj() if rng.random() < 0.5 else unit
        parts = [unit.real * front + 1j * unit.imag * depth]
        if kind == "house" and rng.random() < 0.55:
            parts.append(BOX * 5.5 + complex(rng.choice([0, front - 5.5]), 22))
        shapes = [area(start + heading * (part + complex(along, setback))) for part in parts]
        if not free.contains(shapes[0]):
            along += 2
            continue
        yield from filter(free.contains, shapes)
        along += front + gap + (rng.uniform(3, 8) if rng.random() < 0.08 else 0)


def invent_town(seed: int = 0) -> Iterator[Tagged]:
    """The seed varies the buildings and the shore."""
    rng = Random(seed)

    # The waterfront: a drive, a motorway, a strip of park and the bay.
    drive = curve(1170 - 90j, 1195 + 170j, 1230 + 480j, 1010 + 760j, 900 + 1120j)
    steps = np.r_[0, np.cumsum(abs(np.diff(drive)))]
    coves = sum(np.sin(steps / n + rng.uniform(0, 7)) * n / 5.5 for n in (110, 57, 31, 17, 9))
    bay = np.array([1700 + 1200j, 1700 - 200j])
    front = area(np.r_[drive, bay])
    yield {"leisure": "park"}, front
    yield {"natural": "water"}, area(np.r_[beside(drive, 112 + coves), bay])
    yield {"highway": "footway"}, line(beside(drive, 62 + coves / 3))
    yield from (({"highway": "motorway", "width": "10"}, line(beside(drive, n))) for n in (23, 35))

    # The park takes the place of whole blocks of the north-eastern grid, whose frame it uses.
    def parkland(points: Points) -> Points:
        return np.asarray(735 + 60j + np.exp(0.42j) * points)

    park = area(parkland(BOX.real * 352 + BOX.imag * 230j))
    banks = [150 + 80j, 215 + 55j, 295 + 75j, 285 + 160j, 230 + 150j, 205 + 112j, 140 + 140j]
    loop = curve(110 + 45j, 230 + 20j, 335 + 50j, 315 + 205j, 200 + 165j, 95 + 190j, closed=True)
    paths = [loop, curve(0, 50 + 15j, 70 + 60j, loop[168]), curve(352, 335 + 30j, loop[48])]
    paths += [curve(230j, 40 + 190j, 80 + 205j, loop[144]), curve(264 + 230j, 250 + 205j, loop[96])]
    yield {"leisure": "park"}, park
    yield {"leisure": "pitch"}, area(parkland(BOX.real * 55 + BOX.imag * 85j + 20 + 80j))
    yield {"natural": "water"}, area(parkland(curve(*banks, closed=True)))
    yield from (({"highway": "footway"}, line(parkland(path))) for path in paths)
    yield {"highway": "residential"}, park.boundary

    # Through roads divide the land into three districts, each with a grid of its own.
    bend, quay = 480 + 560j, drive[np.argmin(abs(drive - (1120 + 625j)))]
    high = np.array([bend - 600 * np.exp(-0.16j), bend, quay])
    avenue = np.array([bend - 650j * np.exp(-0.16j), bend])
    junction = quay + 26 * (quay - bend) / abs(quay - bend)
    yield {"highway": "trunk", "width": "13.5"}, line(np.r_[high[:2], junction])
    yield {"highway": "secondary"}, line(avenue)
    yield {"highway": "tertiary", "width": "11"}, line(drive)
    verges = shapely.union_all([line(road).buffer(10.4) for road in (drive, avenue, high)])
    districts = [  # outline, grid origin, angle, block length, kinds of building
        ([high[0], bend, avenue[0], -99 - 99j], bend, -0.16, 235, ["house"] * 5 + ["row"]),
        ([*avenue, quay, 1600 + 560j, 1600 - 60j], 735 + 60j, 0.42, 230, ["row"] * 3 + ["flats"]),
        ([*high, 1600 + 1100j, -60 + 1100j], bend, -0.72, 205, ["row", "house", "flats"]),
    ]
    for outline, origin, angle, length, kinds in districts:
        land, streets = area(np.array(outline)) - front - park.buffer(1), []
        for i, j in product(range(-10, 10), range(-5, 5)):
            block = origin + np.exp(1j * angle) * (
                88 * (i + BOX.real) + 1j * length * (j + BOX.imag)
            )
            if not area(block).intersects(land & SHEET):
                continue
            streets += [line(block[:2]) & land, line(block[::3]) & land]
            streets += [line(block[1:3]) & land, line(block[2:]) & land]
            free = (area(block).buffer(-9.5) & land) - verges
            docks = block.mean().imag > 640 and abs(drive - block.mean()).min() < 190
            kind = "warehouse" if docks else rng.choice(kinds)
            sides = list(pairwise([*block, block[0]]))
            through = [*pairwise(high), *pairwise(avenue)]
            rows = [(*ends, "shop") for a, b in through for ends in ((a, b), (b, a))]
            rows += [(*ends, kind) for ends in sides[::2] * (rng.random() < 0.4) + sides[1::2]]
            rows += [(*ends, "shop" if docks else "house") for ends in sides]  # in what is left
            for start, end, lot in rows:
                if line(np.array([start, end])).dwithin(free, 16):
                    built = list(frontage(free, rng, start, end, lot))
                    free -= shapely.MultiPolygon(built).buffer(1.5, join_style="mitre")
                    yield from (({"building": "yes"}, shape) for shape in built)
        yield {"highway": "residential"}, shapely.union_all(streets, grid_size=0.01)


def save_town(path: Path) -> None:
    tags, shapes = zip(*invent_town(), strict=True)
    on_sheet = geopandas.GeoSeries(shapes, crs=GRID.crs).intersection(SHEET.buffer(30))
    placed = on_sheet.simplify(0.05).affine_transform(PLACING.to_shapely()).to_crs("EPSG:4326")
    town = geopandas.GeoDataFrame(list(tags), geometry=placed.set_precision(1e-7))
    text = town[~town.is_empty].to_json(na="drop", drop_id=True, separators=(",", ":"))
    path.write_text(text.replace('{"type":"Feature",', '\n{"type":"Feature",'))


def main() -> None:
    parser = argparse.ArgumentParser(description="Invent a town, and draw it as a street map.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent)
    folder = parser.parse_args().folder
    town, drawn = folder / "town.geojson", folder / "map.tif"
    save_town(town)
    render(town, drawn, like=GRID, creation_options={"ZLEVEL": 9, "PREDICTOR": 1}, overwrite=True)


if __name__ == "__main__":
    main()
