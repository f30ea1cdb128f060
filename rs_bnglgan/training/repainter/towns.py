"""Invents a square of town or country, with the features that OpenStreetMap would hold."""

import numpy as np
import shapely
from numpy.typing import NDArray

from .blocks import fill_block
from .plan import Plan, Shape, Town, inset, pairs, polygons

# Ranges of a block's area, of the skew of its streets, and of their half width between walls.
_DISTRICTS = {
    "old town": ((2500, 12000), (0.03, 0.25), (3, 8)),
    "terraces": ((5000, 16000), (0, 0.06), (5, 11)),
    "tenements": ((6000, 18000), (0, 0.1), (6, 12)),
    "rows": ((8000, 18000), (0, 0.04), (6, 10)),
    "houses": ((6000, 22000), (0, 0.2), (5, 8)),
    "flats": ((12000, 45000), (0, 0.15), (6, 12)),
    "works": ((15000, 70000), (0, 0.1), (6, 10)),
    "park": ((30000, 300000), (0.1, 0.3), (4, 8)),
    "farms": ((100000, 500000), (0.1, 0.3), (4, 7)),
}
_USES = (
    *("residential", "commercial", "industrial", "farmland", "construction", "apron", "park"),
    *("cemetery", "allotments", "orchard", "heath", "grass", "wetland", "scrub", "wood", "sand"),
)


def invent_town(seed: int, side: float) -> Town:
    """Features over a square of ``side`` metres. A kind may end in " bridge" or " tunnel"."""
    plan = Plan(seed, side)
    water = _waters(plan)
    land = plan.frame - water.buffer(plan.between(0, 9))
    verges = shapely.union_all([shapely.Polygon(), *_main_roads(plan, water)])
    land -= shapely.union_all([inset(verges, 6.9), *_railways(plan, water)])
    pieces, borders = plan.divide(land, plan.between(60_000, 500_000), 0.3)
    plan.add(plan.pick(street=2, tertiary=1), borders)
    district = "houses"
    for index, piece in enumerate(pieces):
        if not index or plan.chance(0.45):
            shares = (6, 4, 3, 2.5, 4, 2, 2.5, 2.5, 4)
            district = plan.pick(**dict(zip(_DISTRICTS, shares, strict=True)))
        _district(plan, piece, district, inset(verges, 3))
    _overlays(plan, water)
    if plan.chance(0.3):
        _exchange_uses(plan)
    return _bent(plan)


def _waters(plan: Plan) -> Shape:
    waters = []
    if plan.chance(0.3):
        river, half = plan.crossing(0.15), plan.between(10, 80)
        waters.append(river.buffer(half))
        for _ in range(plan.count(0, 3)):
            plan.add("ferry", river.offset_curve(half * plan.between(-0.8, 0.8)))
    if plan.chance(0.25):
        canal, half = plan.crossing(plan.between(0, 0.1)), plan.between(4, 15)
        for index in range(plan.count(1, 3)):
            waters.append(canal.offset_curve(index * plan.between(110, 150)).buffer(half))
    if plan.chance(0.15):
        sea = plan.blob(complex(*plan.random.uniform(0, plan.side, 2)), plan.between(80, 700))
        waters.append(sea)
        plan.add("ferry", plan.crossing(0.1) & sea)
        if plan.chance(0.3):
            plan.add("sand", sea.buffer(plan.between(15, 50)))
    water = shapely.union_all([shapely.Polygon(), *waters])
    if waters:
        plan.add_areas("water", water)
        shore = water - inset(water, 40)
        for _ in range(plan.count(0, 3)):
            plan.add_areas("pier", plan.crossing(0).buffer(plan.between(1, 6)) & shore)
        for _ in range(plan.count(0, 3)):
            kind = plan.pick(street=3, footway=2, cycleway=0.5, pedestrian=1)
            spans = shapely.get_parts(plan.crossing(0) & water.buffer(10))
            plan.add(f"{kind} bridge", spans[shapely.length(spans) < 220])
        plan.add(plan.pick(street=2, footway=2, none=1), water.buffer(plan.between(5, 12)).boundary)
    return water


def _main_roads(plan: Plan, water: Shape) -> list[Shape]:
    """Adds them, and gives the ground that they take."""
    taken = []
    for _ in range(plan.count(0, 2 + int(plan.side / 350))):
        kind = plan.pick(tertiary=4, secondary=3, primary=3, trunk=0.9, motorway=1)
        route, fast = plan.crossing(plan.between(0, 0.12)), kind in ("trunk", "motorway")
        apart = plan.between(4, 12) if plan.chance(0.9 if fast else 0.3) else 0
        ways = [route.offset_curve(side * apart) for side in ((-1, 1) if apart else (0,))]
        wet, half = water.buffer(10), apart + plan.between(7, 12) + 8 * fast
        plan.add(f"{kind} bridge" if fast and plan.chance(0.3) else kind, ways)
        plan.add(f"{kind} bridge", shapely.intersection(ways, wet))
        taken.append(route.buffer(half))
        if plan.chance(0.6 if fast else 0.15):
            plan.add_areas(plan.pick(grass=3, scrub=1, wood=1), taken[-1])
        if plan.chance(0.3):
            plan.add_areas("deck", route.buffer(half - 2) & water)
        if fast:
            for spot in plan.spots(taken[-1], 10)[:2]:
                loop = plan.blob(spot, plan.between(40, 90)).buffer(20).exterior
                plan.add(f"{kind} link", loop & route.buffer(150, single_sided=True))
            continue
        for extra, chance, offset in (
            ("footway", 0.55, half - 2),
            ("cycleway", 0.35, half - 4),
            ("tram", 0.25, 1.6),
            ("tree_row", 0.15, half - 3),
        ):
            if plan.chance(chance):
                plan.add(extra, [route.offset_curve(offset), route.offset_curve(-offset)])
        for spot in plan.spots(taken[-1] - wet, 4)[:1]:
            circle = shapely.Point(spot.real, spot.imag).buffer(plan.between(12, 35))
            plan.add(kind, circle.exterior)
            plan.add(plan.pick(grass=2, plaza=1), circle)
            taken.append(circle.buffer(10))
    return taken


def _railways(plan: Plan, water: Shape) -> list[Shape]:
    if plan.chance(0.05):
        strip = plan.crossing(0)
        plan.add("runway", strip.buffer(plan.between(10, 28)))
        plan.add(plan.pick(grass=2, apron=1), strip.buffer(120))
        return [strip.buffer(120)]
    if not plan.chance(0.28):
        return []
    route, tracks = plan.crossing(0.07), plan.count(1, 3 if plan.chance(0.65) else 14)
    apart, station = plan.between(4.3, 8), plan.crossing(0).buffer(150 * plan.chance(0.5))
    for track in range(tracks):
        rails = route.offset_curve((track - tracks / 2) * apart)
        if track % 2 == 0 and not rails.is_empty:
            plan.add_areas("platform", rails.buffer(apart, single_sided=True) & station)
        plan.add("rail" if track < 2 or plan.chance(0.4) else "siding", rails)
        plan.add("rail bridge", rails & water)
    ground = route.buffer(tracks * apart / 2 + 9)
    plan.add(plan.pick(industrial=3, scrub=1, none=1), ground)
    return [ground]


def _district(plan: Plan, area: Shape, district: str, verges: Shape) -> None:
    size, skew, half = (plan.between(*span) for span in _DISTRICTS[district])
    blocks, streets = plan.divide(area, size, skew)
    if district not in ("park", "farms"):
        usual = 8 if district != "works" else 0.3
        plan.add(
            plan.pick(residential=usual, none=2.5, commercial=1, retail=0.7, industrial=1), area
        )
    quiet = 5 if district == "old town" and plan.chance(0.5) else 0.4
    for street in streets:
        kind = plan.pick(street=10, service=0.8, living=quiet * 0.6, pedestrian=quiet, tertiary=0.6)
        plan.add(kind, street)
        if plan.chance(0.07):
            extra = plan.pick(tram=1, cycleway=2, district=0.5)
            plan.add(extra, street.buffer(plan.between(1.4, 4)).boundary)
    pavements, trees = (plan.random.random() * plan.chance(odds) * 2 for odds in (0.55, 0.25))
    unmapped = plan.chance(0.06)
    for block in blocks:
        if plan.chance(pavements):
            plan.add("footway", inset(block, half - plan.between(0.5, 2)).boundary)
        if plan.chance(trees / 2) and not (kerb := inset(block, half - 2).boundary).is_empty:
            plan.add("tree", shapely.line_interpolate_point(kerb, np.arange(0, kerb.length, 11)))
        for piece in () if unmapped else polygons(inset(block, half) - verges, 150):
            fill_block(plan, piece, district)


def _overlays(plan: Plan, water: Shape) -> None:
    """What a map shows and the air does not."""
    for kind, chance, most in (
        ("rail tunnel", 0.25, 7),
        ("subway", 0.25, 2),
        ("boundary", 0.25, 1),
        ("district", 0.3, 1),
        ("power", 0.08, 1),
        ("reserve", 0.08, 1),
        ("street tunnel", 0.1, 2),
        ("primary tunnel", 0.06, 2),
    ):
        if plan.chance(chance):
            route, apart = plan.crossing(0.15), plan.between(4, 14)
            plan.add(kind, [route.offset_curve(apart * n) for n in range(plan.count(1, most))])
    for spot in plan.spots(plan.frame - water, 60 * plan.random.random() ** 2):
        ends = spot + np.array([0, plan.between(4, 25) * plan.heading()])
        plan.add(plan.pick(steps=2, footway=3, fence=1, hedge=0.5), shapely.LineString(pairs(ends)))


def _exchange_uses(plan: Plan) -> None:
    """Gives land uses each other's places, so that the rare ones too are seen over wide areas."""
    taken = [plan.shapes.pop(use, []) for use in _USES]
    for use, shapes in zip(plan.random.permutation(_USES), taken, strict=True):
        plan.shapes[str(use)] = shapes


def _bent(plan: Plan) -> Town:
    """The plan under one gentle wave, so that straight streets curve."""
    length, heading = plan.between(70, 200), plan.heading()
    height = length * plan.between(0, 0.3) * plan.chance(0.5)

    def bend(places: NDArray[np.float64]) -> NDArray[np.float64]:
        points = places @ [1, 1j]
        return pairs(points + 1j * heading * height * np.sin((points / heading).real / length))

    return {
        kind: shapely.transform(shapely.segmentize(np.array(shapes, object), 20), bend)
        for kind, shapes in plan.shapes.items()
        if shapes
    }
