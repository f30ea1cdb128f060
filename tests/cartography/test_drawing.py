"""Features become pixels: in the right place, at the right size, the same in any window."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely
from affine import Affine
from drawing import COLOURS, EAST, NORTH, SHEET, UTM, box, colour_at, line, pixels, placed, shows
from helpers import largest_difference
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS

from rs_bnglgan.cartography.canvas import DrawnMap
from rs_bnglgan.cartography.features import Feature, Features
from rs_bnglgan.cartography.grids import choose_grid
from rs_bnglgan.cartography.style import STYLE, Coat, Pen, own_pen
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid

INK = {"ink": Pen((Coat("#000000", 1),), 10)}
VILLAGE = Features.of(
    [
        Feature(
            "water", placed(shapely.Point(150, 60).buffer(70) - shapely.Point(140, 60).buffer(9))
        ),
        Feature("water", line((0, 190), (90, 100))),
        Feature("park", box(-5000, 20.3, 70.6, 80)),
        Feature("building", box(10.2, 120, 40, 160.7) - box(20, 130, 30, 150)),
        Feature("street", line((-900, 90), (100, 110), (120, 0))),
        Feature("motorway", line((60, 230), (170, -10)), 30, level=1),
        Feature("path", line((0, 0), (50, 50), (90, 20))),
        Feature("rail", line((0, 190), (280, 170))),
    ],
    UTM,
)
DRAWN = DrawnMap(VILLAGE, SHEET)
AROUND = SHEET.box.grown(30)
WHOLE = DRAWN.read(AROUND).values


def coverage(*shapes, grid=SHEET, width=np.nan):
    features = Features.of([Feature("ink", shape, width) for shape in shapes], UTM)
    return 1 - pixels(DrawnMap(features, grid, INK))[0] / COLOURS["ground"][0]


@given(st.integers(-30, 169), st.integers(-30, 169), st.integers(1, 60), st.integers(1, 60))
def test_a_pixel_is_the_same_in_any_window(top, left, height, width):
    window = Box(top, left, top + height, left + width)
    assert (DRAWN.read(window).values == WHOLE[:, *window.inside(AROUND)]).all()


def test_sheets_of_one_grid_agree_on_any_thread():
    boxes = list(SHEET.box.chips(70, 90))
    with ThreadPoolExecutor(4) as pool:
        sheets = pool.map(lambda part: pixels(DRAWN.on(SHEET.cropped(part))), boxes)
    for part, sheet in zip(boxes, sheets, strict=True):
        assert (sheet == WHOLE[:, *part.inside(AROUND)]).all()


@given(st.floats(40, 160), st.floats(40, 160), st.floats(0, 90))
def test_a_shape_keeps_its_area_and_its_centre(x, y, angle):
    ink = coverage(shapely.affinity.rotate(box(x - 9, y - 4, x + 9, y + 4), angle))
    rows, columns = np.indices(ink.shape) + 0.5
    assert ink.sum() == pytest.approx(18 * 8, rel=0.02)
    assert np.average(columns, weights=ink) == pytest.approx(x, abs=0.13)
    assert np.average(rows, weights=ink) == pytest.approx(200 - y, abs=0.13)


def test_shapes_that_touch_or_overlap_are_their_union():
    whole = coverage(box(10, 10, 90.5, 60.5))
    clockwise = box(40.3, 10, 90.5, 60.5).reverse()
    assert (coverage(box(10, 10, 40.3, 60.5), clockwise, clockwise) == whole).all()


@pytest.mark.parametrize(
    "transform",
    [
        Affine(0.5, 0, EAST, 0, -2, NORTH + 200),
        Affine(1, 0, EAST, 0, 1, NORTH),
        Affine.translation(EAST + 50, NORTH + 100)
        @ Affine.rotation(30)
        @ Affine(1, 0, -99, 0, -1, 99),
    ],
)
def test_sizes_are_metres_on_any_grid(transform):
    grid = Grid(200, 200, UTM, transform)
    ink = coverage(line((20, 80), (80, 120)), box(45, 95, 55, 105), grid=grid, width=14)
    assert ink.sum() == pytest.approx(
        shapely.LineString([(0, 0), (60, 40)]).buffer(7).area, rel=0.03
    )
    roof = Features.of([Feature("building", box(40, 90, 60, 110))], UTM)
    covered = (COLOURS["building"] == pixels(DrawnMap(roof, grid)).T).all(axis=-1).sum()
    assert 300 < covered < 400


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:4326", "EPSG:2263"])
def test_pixels_are_metres_on_the_ground_in_any_crs(crs):
    road = Features.of([Feature("ink", line((0, 0), (100, 100)))], UTM)
    grid = choose_grid(road, CRS.from_user_input(crs), 2)
    ink = 1 - pixels(DrawnMap(road, grid, INK))[0] / COLOURS["ground"][0]
    assert grid.ground_size() == pytest.approx((2, 2), rel=0.05)
    area = ink.sum() * np.prod(grid.ground_size())
    assert area == pytest.approx(road.geometries[0].buffer(5).area, rel=0.03)


def test_layers_lie_in_order_whatever_the_order_of_features():
    features = [
        Feature("street", line((0, 100), (200, 100)), level=1),
        Feature("motorway", line((50, 0), (50, 200))),
        Feature("street", line((0, 50), (200, 50))),
        Feature("building", box(90, 40, 110, 110)),
        Feature("water", box(130, 0, 200, 200)),
        Feature("park", box(0, 0, 200, 200)),
    ]
    drawn = DrawnMap(Features.of(features, UTM), SHEET)
    expected = {(50, 100): "street", (50, 50): "motorway", (100, 50): "building"}
    expected |= {(100, 100): "street", (170, 50): "street", (170, 150): "water", (9, 9): "park"}
    assert all(shows(drawn, kind, *place) for place, kind in expected.items())
    assert (pixels(DrawnMap(Features.of(features[::-1], UTM), SHEET)) == pixels(drawn)).all()


def test_water_darkens_at_the_shore_but_not_where_two_waters_meet():
    halves = [Feature("water", box(50, -99, 120, 299)), Feature("water", box(120, -99, 300, 299))]
    drawn = DrawnMap(Features.of(halves, UTM), SHEET)
    assert colour_at(drawn, 51, 100)[0] < colour_at(drawn, 60, 100)[0] < COLOURS["water"][0]
    assert shows(drawn, "water", 120, 100) and shows(drawn, "ground", 49, 100)


def test_any_number_of_colours_keep_their_order():
    names = [f"#0000{number:02x}" for number in range(120)]
    style = {**STYLE, **{name: own_pen(name, place) for place, name in enumerate(names)}}
    steps = [Feature(name, box(0, 0, place + 1, 200)) for place, name in enumerate(names)]
    assert pixels(DrawnMap(Features.of(steps, UTM), SHEET, style))[2, 7, :120].tolist() == [
        *range(120)
    ]


def test_odd_geometries_are_mended_or_dropped():
    bow = placed(shapely.Polygon([(0, 0), (100, 100), (100, 0), (0, 100)]))
    raised = shapely.force_3d(box(120, 120, 140, 140), 35)
    nested = shapely.GeometryCollection(
        [shapely.MultiPolygon([raised]), placed(shapely.Point(9, 9))]
    )
    endless = shapely.LineString([(EAST, NORTH), (np.inf, NORTH)])
    ink = coverage(bow, nested, None, shapely.Polygon(), line((5, 5), (5, 5)), endless)
    assert ink.sum() == pytest.approx(5000 + 400, rel=0.001)


def test_the_chosen_grid_is_true_to_scale_and_on_the_world_grid():
    town = Features.of([Feature("building", box(0.3, 0.3, 50, 50))], UTM)
    for crs in ("EPSG:4326", "EPSG:3857", "EPSG:32635"):
        grid = choose_grid(town.to_crs(CRS.from_user_input(crs)))
        assert grid.crs == UTM and grid.transform.a == 0.9
        assert np.allclose(~grid.transform @ (0, 0), np.round(~grid.transform @ (0, 0)), 0, 1e-4)
        assert (
            largest_difference(
                pixels(DrawnMap(town, grid)), pixels(DrawnMap(town, choose_grid(town)))
            )
            == 0
        )
    assert choose_grid(town.to_crs(CRS.from_epsg(3067))).crs == CRS.from_epsg(3067)


@pytest.mark.parametrize(
    ("places", "codes"),
    [([(179.999, -17), (-179.999, -17)], (32701, 32760)), ([(10, 86), (10.01, 86)], (32661,))],
)
def test_the_date_line_and_the_poles_get_a_small_grid(places, codes):
    huts = [Feature("building", shapely.Point(place).buffer(1e-4)) for place in places]
    grid = choose_grid(Features.of(huts, "EPSG:4326"))
    assert grid.crs.to_epsg() in codes and max(grid.box.shape) < 400


def test_an_intricate_polygon_is_drawn_in_pieces_without_seams():
    lake = box(10, 10, 190, 190) - box(90, 60, 110, 130)
    intricate = lake.segmentize(0.02)
    assert len(Features.of([Feature("water", intricate)], UTM).divided) > 1
    assert (coverage(intricate) == coverage(lake)).all()
