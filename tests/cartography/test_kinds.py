"""Vectors as a kind raster, and the colours that its objects take."""

import re

import numpy as np
import pytest
import shapely
from drawing import SHEET, box, line, placed, save
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st

import rs_bnglgan
from rs_bnglgan.cartography.kinds import KINDS, NO_COLOUR, NUMBERS, kin
from rs_bnglgan.cartography.reading import open_drawn
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.lattice import Lattice
from rs_bnglgan.inference.kind_planes import KindInput, object_colours
from rs_bnglgan.networks import KIND_PLANES

PALETTE = rs_bnglgan.load_model("osm2sat").card.palette.model_copy(update={"roof_offset": (0, 0)})
LATTICE = Lattice(SHEET)


def kinds_of(path, **options):
    return open_drawn(path, like=SHEET, purpose="kinds", **options).kinds_on(LATTICE)


def object_at(patch, x, y):
    return patch.objects[SHEET.height - 1 - y, x]


def kind_at(patch, x, y):
    return KINDS[patch.kinds[object_at(patch, x, y)]].name


def drawn(tmp_path, *rows, name="a.gpkg", **options):
    return kinds_of(save(tmp_path / name, *rows), **options).read(LATTICE.extent)


@pytest.mark.parametrize(
    ("tags", "kind"),
    [
        ({"landuse": "farmland"}, "farmland"),
        ({"landuse": "meadow"}, "meadow"),
        ({"landuse": "forest"}, "wood"),
        ({"natural": "scrub"}, "scrub"),
        ({"landuse": "allotments"}, "allotments"),
        ({"landuse": "residential"}, "residential"),
        ({"landuse": "industrial"}, "industrial"),
        ({"landuse": "railway"}, "railyard"),
        ({"landuse": "quarry"}, "bare"),
        ({"natural": "beach"}, "sand"),
        ({"leisure": "pitch"}, "pitch"),
        ({"building": "garage"}, "shed"),
        ({"building": "detached"}, "house"),
        ({"building": "warehouse"}, "hall"),
    ],
)
def test_tags_give_kinds(tmp_path, tags, kind):
    patch = drawn(tmp_path, (box(20, 20, 60, 50), tags | {"osm_id": 1}))
    assert (kind_at(patch, 40, 30), kind_at(patch, 100, 100)) == (kind, "ground")
    assert (patch.kinds[patch.objects] == NUMBERS[kind]).sum() == 40 * 30


def test_a_building_of_no_type_takes_one_by_its_size(tmp_path):
    shapes = box(5, 5, 10, 10), box(20, 5, 32, 17), box(40, 5, 100, 19), box(20, 60, 120, 160)
    patch = drawn(tmp_path, *((shape, {"building": "yes"}) for shape in shapes))
    found = [kind_at(patch, *place) for place in ((7, 7), (25, 10), (70, 10), (70, 100))]
    assert found == ["shed", "house", "building", "hall"]


def test_small_areas_lie_over_large_ones_and_ways_over_both(tmp_path):
    patch = drawn(
        tmp_path,
        (line((0, 100), (200, 100)), {"railway": "rail", "osm_id": 1}),
        (box(80, 80, 120, 120), {"landuse": "forest"}),
        (box(10, 10, 190, 190), {"landuse": "farmland"}),
    )
    assert [kind_at(patch, 100, y) for y in (100, 110, 150)] == ["rail", "wood", "farmland"]


def test_objects_know_their_direction(tmp_path):
    patch = drawn(
        tmp_path,
        (box(10, 10, 110, 30), {"landuse": "farmland", "osm_id": 1}),
        (box(150, 10, 170, 110), {"landuse": "farmland"}),
        (line((0, 120), (70, 190)), {"highway": "primary"}),
    )
    found = [patch.directions[object_at(patch, *at)] for at in ((50, 20), (160, 50), (30, 150))]
    assert found == pytest.approx([1, -1, -1j], abs=1e-6)


def test_a_colour_follows_the_seed_and_the_place_and_not_the_export(tmp_path):
    houses = [(box(x, 20, x + 12, 32), {"building": "yes", "osm_id": x}) for x in range(5, 185, 15)]
    again = [(shape.reverse(), {"building": "yes", "osm_id": 1}) for shape, _ in houses[::-1]]
    first = drawn(tmp_path, *houses)
    second = drawn(tmp_path, *again, name="b.geojson")

    def colours(patch, seed):
        return object_colours(patch, PALETTE, seed)[patch.objects[175, 10:185:15]]

    assert len(np.unique(colours(first, 0), axis=0)) > 6
    assert (colours(first, 0) == colours(second, 0)).all()
    assert (colours(first, 0) != colours(first, 1)).any(axis=1).mean() > 0.7


@pytest.mark.parametrize("spelling", ["red", "Red", "#ff0000", "FF0000", "red;grey"])
def test_a_roofs_colour_is_read_as_mappers_write_it(tmp_path, spelling):
    patch = drawn(
        tmp_path,
        (box(20, 20, 40, 40), {"building": "yes", "roof:colour": spelling}),
        (box(60, 20, 80, 40), {"building": "yes", "roof:colour": "thatch-like"}),
    )
    red, green, blue = int(patch.colours[object_at(patch, 30, 30)]).to_bytes(3)
    assert red > green + 60 and green == blue
    assert patch.colours[object_at(patch, 70, 30)] == NO_COLOUR


@pytest.fixture(scope="module")
def scattered(tmp_path_factory):
    random, rows = np.random.default_rng(0), []
    tags = [{"building": "yes"}, {"landuse": "farmland"}, {"natural": "water"}]
    for number in range(45):
        centre = shapely.Point(random.uniform(0, 200, 2))
        rows.append((placed(centre.buffer(random.uniform(2, 40), 1)), tags[number % 3]))
    rows += [(line(*random.uniform(-20, 220, (3, 2))), {"highway": "road"}) for _ in range(6)]
    path = save(tmp_path_factory.mktemp("kinds") / "scattered.gpkg", *rows)
    feed = KindInput(kinds_of(path), PALETTE, 1.0)
    whole = LATTICE.extent.grown(40)
    return feed, whole, next(feed.read_each(whole, [0])).source


@given(corner=st.tuples(*[st.integers(0, 200)] * 2), shape=st.tuples(*[st.integers(1, 80)] * 2))
def test_planes_are_the_same_in_any_box(scattered, corner, shape):
    feed, whole, planes = scattered
    part = Box(*corner, *np.add(corner, shape).tolist()).moved(whole.top, whole.left)
    np.testing.assert_array_equal(
        next(feed.read_each(part, [0])).source, planes[:, *part.inside(whole)]
    )


def test_the_distance_to_an_outline_is_euclidean(tmp_path):
    path = save(tmp_path / "a.gpkg", (box(100, 0, 200, 100), {"building": "yes"}))
    (given,) = KindInput(kinds_of(path), PALETTE, 1.0).read_each(LATTICE.extent, [0])
    distance = given.source[KIND_PLANES.index("distance")] / 12
    assert distance[150, 100:126:5].tolist() == [0, 5, 10, 15, 20, 20]
    assert distance[88, 90] == pytest.approx(np.hypot(11, 10), abs=0.1)


def test_every_kind_has_a_stand_in_and_the_manual_names_it():
    rows = re.findall(
        r"^\| `(\w+)` \| *(?:`(\w+)`)? *\|", (ROOT / "docs/kinds.md").read_text(), re.M
    )
    assert dict(rows) == dict.fromkeys(NUMBERS, "") | PALETTE.borrowed
    assert all("ground" in kin(name) for name in NUMBERS)
