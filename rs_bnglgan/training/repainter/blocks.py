"""Fills one block between streets with buildings and land use."""

from itertools import pairwise

import numpy as np
import shapely

from .plan import Plan, Shape, inset, oriented_frame, pairs, points_of, polygons

_BOX = np.array([0, 1, 1 + 1j, 1j])
_FOOTPRINTS = (
    _BOX,
    _BOX,
    np.array([0, 1, 1 + 1j, 0.4 + 1j, 0.4 + 0.75j, 0.75j]),
    np.array([0, 1, 1 + 0.55j, 0.45 + 0.55j, 0.45 + 1j, 1j]),
    np.array([0, 1, 1 + 1j, 0.7 + 1j, 0.7 + 0.45j, 0.3 + 0.45j, 0.3 + 1j, 1j]),
)
# Ranges of frontage, depth, gap to the next building and setback.
_LOTS = {
    "terraces": ((5, 9), (10, 17), (0, 0), (0, 2)),
    "tenements": ((12, 40), (11, 22), (0, 0), (0, 1)),
    "rows": ((4.5, 9), (9, 19), (0.4, 3.5), (1, 7)),
    "houses": ((7, 16), (8, 16), (2, 14), (2, 9)),
    "flats": ((25, 70), (11, 26), (6, 25), (3, 12)),
    "works": ((25, 110), (20, 70), (3, 25), (2, 14)),
    "farms": ((9, 30), (8, 18), (20, 400), (5, 25)),
}


def fill_block(plan: Plan, block: Shape, district: str) -> None:
    use = plan.pick(usual=20, park=1.3, school=1, square=1.4, hall=2, sport=0.5, bare=0.7)
    if plan.chance(0.15):
        passages = plan.divide(inset(block, -4), max(600, block.area / plan.between(2, 8)), 0.2)[1]
        kind = plan.pick(footway=1, aisle=1, service=1)
        plan.add(f"{kind} tunnel" if plan.chance(0.6) else "footway", passages)
    if district == "park" or use == "park":
        _park(plan, block)
    elif district == "farms":
        _fields(plan, block)
    elif use == "school":
        plan.add("school", block)
        _street_front(plan, inset(block, 4), plan.pick(flats=1, tenements=1))
        _patches(plan, block, 2, pitch=2, grass=2, parking=1, playground=1)
    elif use == "square":
        plan.add(plan.pick(plaza=3, parking=1), block)
        _patches(plan, block, 4, grass=3, garden=2, water=1, building=2, landmark=1, plaza=1)
        plan.add("tree", shapely.points(pairs(plan.spots(block, 20))))
        plan.add(plan.pick(footway=3, steps=1, none=1), plan.divide(block, 900, 0.3)[1])
    elif use == "hall":
        _hall(plan, block)
    elif use == "sport":
        plan.add(plan.pick(playground=2, grass=1, park=1), block)
        _patches(plan, block, 8, pitch=6, building=1, water=0.5, sand=0.5)
    elif use == "bare":
        plan.add(plan.pick(construction=2, parking=2, scrub=1, industrial=1, sand=0.5), block)
    elif district == "old town":
        _solid(plan, block)
    else:
        _street_front(plan, block, district)
        _yards(plan, block, district)


def _street_front(plan: Plan, area: Shape, district: str) -> None:
    """Buildings side by side along every edge, facing outwards."""
    fronts, depths, gaps, setbacks = _LOTS[district]
    for piece in polygons(area, 150):
        shapes, usual, setback = [], plan.between(*depths), plan.between(*setbacks)
        ring = points_of(shapely.orient_polygons(piece.simplify(2)).exterior)
        for start, end in pairwise(ring):
            length = abs(end - start)
            along = (usual + setback) * (length > 3 * usual)
            while along < length - fronts[0] / 2:
                front = min(plan.between(*fronts), length - along)
                depth = usual if not gaps[1] and plan.chance(0.6) else plan.between(*depths)
                unit = _FOOTPRINTS[plan.count(0, 4 if front > 12 else 2)]
                shape = along + unit.real * front + 1j * (setback + unit.imag * depth)
                outlines = [shape]
                if district != "works" and plan.chance(0.2):
                    outlines.append(along + 1j * (setback + depth + plan.between(0, 9)) + _BOX * 5)
                shapes += [pairs(start + (end - start) / length * each) for each in outlines]
                along += front + plan.between(*gaps)
        built = np.array([shapely.Polygon(shape) for shape in shapes], object)
        if gaps[1] and len(built):
            later, earlier = shapely.STRtree(built).query(built, "intersects")
            built = np.delete(built, later[later > earlier])
        plan.add_areas("building", shapely.intersection(built, piece))


def _solid(plan: Plan, block: Shape) -> None:
    """A block built over from street to street, but for its courtyards."""
    corner, along, across = oriented_frame(block)
    size, lots, yards = plan.between(9, 26 if plan.chance(0.7) else 60), [], []
    for near, far in pairwise(np.linspace(0, 1, max(2, round(abs(across) / size / 1.3) + 1))):
        cuts = np.cumsum(plan.random.uniform(0.4, 1.6, max(1, round(abs(along) / size))))
        for start, end in pairwise([0, *cuts / cuts[-1]]):
            unit = start + _BOX.real * (end - start) + 1j * (near + _BOX.imag * (far - near))
            lot = corner + unit.real * along + unit.imag * across
            scale = plan.between(0.15, 0.55) if plan.chance(0.65) else 0.01
            towards = lot.mean() + (lot[plan.count(0, 3)] - lot.mean()) * plan.between(0, 0.9)
            lots.append(lot)
            yards.append(towards + (lot - lot.mean()) * scale)
    built, open_air = (shapely.polygons(pairs(np.array(each))) for each in (lots, yards))
    built = shapely.difference(built, open_air)[
        plan.random.random(len(lots)) > plan.between(0, 0.15)
    ]
    plan.add_areas("building", shapely.intersection(built, block))
    if plan.chance(0.15):
        plan.add_areas(plan.pick(garden=2, grass=1, plaza=2, school=1), inset(block, size))


def _hall(plan: Plan, block: Shape) -> None:
    """One great building: a church, a station, a palace or a store."""
    hall = inset(block, plan.between(0, 10))
    for spot in plan.spots(block, 4):
        hall -= _rectangle(plan, block, spot, 8, 45)
    plan.add_areas(plan.pick(building=3, landmark=1), hall)
    plan.add(plan.pick(plaza=3, residential=2, retail=1, grass=1, parking=1, religious=1), block)


def _yards(plan: Plan, block: Shape, district: str) -> None:
    inner = inset(block, plan.between(10, 22))
    if plan.chance(0.3):
        plan.add_areas(plan.pick(grass=3, garden=3, park=1, wood=1, parking=1), inner)
    if plan.chance(0.12):
        plan.add(plan.pick(retail=1, commercial=1, grass=1, industrial=0.5), block)
    if plan.chance(0.15):
        plan.add("fence", plan.divide(block, plan.between(300, 1500), 0.02)[1])
    if district in ("flats", "works"):
        _patches(plan, inner, 4, parking=3, grass=3, building=3, playground=1, pitch=0.5, wood=1)
    if plan.chance(0.7 if district in ("flats", "works") else 0.2):
        ways = plan.divide(inset(block, -5), block.area / plan.between(2, 5), 0.05)[1]
        plan.add(plan.pick(service=3, aisle=2, footway=2), ways)
    if plan.chance(0.25):
        plan.add("tree", shapely.points(pairs(plan.spots(block, block.area / 400))))


def _park(plan: Plan, block: Shape) -> None:
    plan.add(plan.pick(park=5, grass=2, wood=2, garden=1.5, cemetery=1, allotments=0.6), block)
    for spot in plan.spots(block, min(12, block.area / 2500)):
        kind = plan.pick(grass=4, wood=4, scrub=1, garden=1, water=1.5, sand=0.3, wetland=0.3)
        plan.add_areas(kind, plan.blob(spot, plan.between(8, 30 + block.area**0.5 / 6)) & block)
    _patches(plan, block, min(5, block.area / 5000), pitch=2, playground=1, building=2, plaza=1)
    if plan.chance(0.4):
        beds, ways = plan.divide(block, plan.between(400, 4000), plan.between(0, 0.2))
        plan.add(plan.pick(footway=5, service=1, pedestrian=0.5), ways)
        if plan.chance(0.5):
            plan.add_areas(plan.pick(grass=1, garden=1), [inset(bed, 3) for bed in beds])
    for _ in range(plan.count(0, 2 + min(7, int(block.area / 6000)))):
        kind = plan.pick(footway=8, cycleway=1, track=1, pedestrian=0.7, service=0.7, hedge=0.4)
        plan.add(kind, plan.crossing(plan.between(0, 0.35), block) & block)
    if plan.chance(0.5):
        trees = plan.spots(block, min(500, block.area / plan.between(80, 900)))
        plan.add("tree", shapely.points(pairs(trees)))


def _fields(plan: Plan, block: Shape) -> None:
    fields, edges = plan.divide(block, plan.between(6000, 60000), 0.12)
    for field in fields:
        kind = plan.pick(farmland=4, grass=3, wood=4, scrub=1, orchard=0.6, wetland=0.5, none=2)
        plan.add(plan.pick(farmyard=1, heath=1, sand=1) if plan.chance(0.07) else kind, field)
    for edge in edges:
        plan.add(plan.pick(none=5, track=2, stream=2, hedge=1, footway=1, fence=1), edge)
    _street_front(plan, block, "farms")


def _patches(plan: Plan, area: Shape, count: float, **kinds: float) -> None:
    for spot in plan.spots(area, count):
        kind, patch = plan.pick(**kinds), _rectangle(plan, area, spot, 8, 55) & area
        plan.add_areas(kind, patch)
        if kind == "parking" and plan.chance(0.6):
            plan.add("aisle", plan.divide(patch, 400, 0)[1])


def _rectangle(plan: Plan, area: Shape, middle: complex, least: float, most: float) -> Shape:
    """A rectangle that lies square to ``area``."""
    along, unit = oriented_frame(area)[1], _BOX - 0.5 - 0.5j
    shape = unit.real * plan.between(least, most) + 1j * unit.imag * plan.between(least, most * 0.7)
    return shapely.Polygon(pairs(middle + shape * along / abs(along)))
