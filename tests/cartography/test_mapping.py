"""Data with a schema of its own: mappings, guesses, and what is said when neither helps."""

import pytest
from drawing import SHEET, box, colour_at, line, pixels, save, shows
from helpers import ROOT

from rs_bnglgan.cartography.reading import open_drawn
from rs_bnglgan.errors import InputError, OptionError, RsganWarning

pytestmark = pytest.mark.filterwarnings("error::rs_bnglgan.errors.RsganWarning")

RULES = """
[[rule]]
where = { klasse = [1, 2] }
unless = { Status = "planned" }
draw = "street"
width = "BREITE"
unit = "ft"

[[rule]]
layer = "Flaechen"
where = { art = "Grün" }
draw = "park"

[[rule]]
layer = "flaechen"
draw = "#FF0000"
"""


@pytest.fixture
def layers(tmp_path):
    path = tmp_path / "stadt.gpkg"
    save(
        path,
        (line((0, 50), (200, 50)), {"KLASSE": 1.0, "BREITE": 100, "STATUS": None}),
        (line((0, 90), (200, 90)), {"KLASSE": 2.0, "BREITE": None, "STATUS": "Planned "}),
        (line((0, 10), (200, 10)), {"KLASSE": None, "BREITE": None, "STATUS": None}),
        layer="wege",
    )
    areas = (
        (box(0, 120, 90, 200), {"ART": "GRU\u0308N"}),
        (box(110, 120, 200, 200), {"ART": "Wohnen"}),
    )
    return save(path, *areas, layer="flaechen", crs="EPSG:4326")


def mapped(source, text, **options):
    path = source.with_name("rules.toml")
    path.write_bytes(text.encode())
    return open_drawn(source, mapping=path, **options)


@pytest.mark.parametrize("text", [RULES, "\ufeff" + RULES.replace("\n", "\r\n")])
def test_a_mapping_draws_layers_of_any_schema_and_crs_together(layers, text):
    drawn = mapped(layers, text)
    expected = {(99, 63): "street", (99, 68): "ground", (99, 90): "ground", (99, 10): "ground"}
    assert all(shows(drawn, kind, *place) for place, kind in expected.items())
    assert shows(drawn, "park", 50, 150) and colour_at(drawn, 150, 150) == (255, 0, 0)
    assert {path.name for path in drawn.files} == {"stadt.gpkg", "rules.toml"}


def test_a_mapping_can_add_to_the_default_rules(tmp_path):
    rows = (box(0, 0, 90, 90), {"landuse": "quarry"}), (box(99, 0, 190, 90), {"building": "yes"})
    text = 'openstreetmap = true\n[[rule]]\nwhere = { landuse = "quarry" }\ndraw = "sand"'
    drawn = mapped(save(tmp_path / "a.gpkg", *rows), text)
    assert shows(drawn, "sand", 50, 50) and shows(drawn, "building", 150, 50)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no rules"),
        ('[rule]\ndraw = "park"', r"\[\[rule\]\]"),
        ("[[rule]]\ndraw = park", "line 2"),
        ('[[rules]]\ndraw = "park"', "Write rule"),
        ('[[rule]]\ndraw = "park"\n[[rule]]\ndraw = "buildings"', "rule 2.*Write building"),
        ('[[rule]]\ndraw = "park"\nwere = { a = 1 }', "Write where"),
        ('[[rule]]\ndraw = "park"\nwhere = "a = 1"', "where must be like"),
        ('[[rule]]\ndraw = "street"\nwidth = -4', "width must be"),
        ('[[rule]]\ndraw = "street"\nlevel = 9', "no level 9"),
        ("[[rule]]\nwidth = 4", "draw is missing"),
        ('[[rule]]\ndrw = "park"', "Write draw"),
        ('[[rule]]\ndraw = "#rrggbb"', "no kind #rrggbb"),
        ('[[rule]]\ndraw = "park"\nunless = { a = { b = 1 } }', "unless must be like"),
        ('[[rule]]\ndraw = "park"\ncolour = "mossy"', "colour must be like"),
        ("rule = [1]", r"in rule 1, start it with a line \[\[rule"),
        ('openstreetmap = "yes"\n[[rule]]\ndraw = "park"', "true or false"),
    ],
)
def test_a_wrong_mapping_names_its_fault(layers, text, words):
    with pytest.raises(OptionError, match=words):
        mapped(layers, text)


@pytest.mark.parametrize(
    ("old", "new", "words"), [("art =", "sorte =", "sorte"), ("Grün", "Gruen", "no feature: 2")]
)
def test_a_rule_that_does_nothing_is_reported(layers, old, new, words):
    with pytest.warns(RsganWarning, match=words):
        mapped(layers, RULES.replace(old, new))


def test_an_unknown_schema_is_described_with_a_mapping_that_works(layers):
    with pytest.raises(InputError, match=r'ART: "GR.*", "Wohnen"') as error:
        open_drawn(layers)
    starter = str(error.value).partition("--mapping:")[2]
    assert shows(mapped(layers, starter), "building", 50, 150)


def test_a_layer_that_is_left_out_is_reported(layers, tmp_path):
    roofs = save(tmp_path / "a.gpkg", (box(0, 0, 9, 9), {"building": "yes"}))
    with pytest.warns(RsganWarning, match="(?s)left out.*layer wege"):
        open_drawn([roofs, layers])


@pytest.fixture
def city(tmp_path):
    roads = [
        (line((0, 20), (200, 20)), {"TYPE": "FREEWAY"}),
        (line((0, 50), (200, 50)), {"TYPE": "X"}),
    ]
    uses = ["Parks and Open Space", "Industrial Park", "Low Density Housing"]
    zones = [(box(60 * n, 120, 60 * n + 50, 200), {"LANDUSE": use}) for n, use in enumerate(uses)]
    return [
        save(tmp_path / "Centerlines.geojson", *roads, crs="EPSG:4326"),
        save(tmp_path / "zones.geojson", *zones, crs="EPSG:4326"),
        save(tmp_path / "BuildingFootprints.shp", (box(9, 70, 39, 99), {"TYPE": "park office"})),
    ]


def test_names_give_a_guess_and_the_guess_is_stated(city):
    with pytest.warns(RsganWarning, match='(?s)"freeway" as motorway.*2 shapes are left out'):
        drawn = open_drawn(city)
    expected = {(99, 20): "motorway", (99, 50): "street", (20, 80): "building"}
    expected |= {(25, 150): "park", (85, 150): "ground"}
    assert all(shows(drawn, kind, *place) for place, kind in expected.items())


def test_training_colours_every_class_and_its_mapping_draws_the_same_again(city):
    with pytest.warns(RsganWarning, match="2 classes in colours of their own"):
        learnt = open_drawn(city, like=SHEET, purpose="training map")
    assert len({colour_at(learnt, x, 150) for x in (25, 85, 145, 190)}) == 4
    assert (pixels(open_drawn(city, like=SHEET, carried=learnt.mapping)) == pixels(learnt)).all()


def test_the_example_mapping_leaves_out_nothing_of_santa_monica():
    sources = sorted((ROOT.parent / "shared" / "data" / "naip" / "vectors").glob("*.geojson"))
    if not sources:
        pytest.skip("needs the Santa Monica data")
    drawn = open_drawn(sources, mapping=ROOT / "examples" / "santa_monica.toml")
    assert len(drawn.features) == 8974 and drawn.grid.crs.to_epsg() == 32611
