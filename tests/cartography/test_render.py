"""``rsgan render``, and vectors as the source of a translation."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import shapely
from drawing import EAST, NORTH, SHEET, UTM, box, line, pixels, save, shows
from helpers import EXAMPLE, largest_difference, names_in, read, rsgan, write

import rs_bnglgan
from rs_bnglgan.cartography.reading import open_drawn
from rs_bnglgan.errors import InputError, OptionError, OutputError, RsganWarning
from rs_bnglgan.geo.area import Area
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.raster.folders import is_vector

TOWN = EXAMPLE.with_name("town.geojson")
ROWS = (box(20, 20, 60, 50), {"building": "yes"}), (line((0, 70), (150, 90)), {"highway": "road"})


@pytest.fixture
def street(tmp_path):
    return save(tmp_path / "street.gpkg", *ROWS)


def test_the_example_map_is_the_example_town(tmp_path):
    result = rsgan("render", TOWN, "--like", EXAMPLE, "--out", tmp_path / "map.tif", "--json")
    assert json.loads(result.stdout)["shapes"]["building"] > 1000 and not result.stderr
    with rasterio.open(EXAMPLE) as example, rasterio.open(tmp_path / "map.tif") as drawn:
        assert Grid.of(drawn) == Grid.of(example)
        assert (drawn.read() != example.read()).mean() < 1e-4


@pytest.mark.parametrize("name", ["a.geojson", "a.fgb", "a.gpkg"])
@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_formats_and_crss_give_one_map(street, tmp_path, name, crs):
    other = open_drawn(save(tmp_path / name, *ROWS, crs=crs), like=SHEET)
    assert largest_difference(pixels(other), pixels(open_drawn(street, like=SHEET))) <= 1


def test_a_zipped_folder_of_shapefiles(street, tmp_path):
    (tmp_path / "data").mkdir()
    for number, row in enumerate(ROWS):
        save(tmp_path / "data" / f"{number}.shp", row)
    archive = shutil.make_archive(tmp_path / "data", "zip", tmp_path, "data")
    assert is_vector(archive)
    assert (pixels(open_drawn(archive)) == pixels(open_drawn(street))).all()


def test_a_geopackage_of_tiles_is_a_raster(street, tmp_path, town):
    tiles = write(tmp_path / "tiles.gpkg", town, driver="GPKG")
    assert is_vector(street) and not is_vector(tiles)
    assert not is_vector(tmp_path / "absent.gpkg") and not is_vector(EXAMPLE)
    assert names_in(tmp_path) == ["street.gpkg", "tiles.gpkg"]
    with pytest.raises(InputError, match="is a raster"):
        open_drawn(tiles)


def test_telling_vectors_from_rasters_loads_no_vector_library():
    code = "import sys, rs_bnglgan.raster.folders; print({'shapely', 'PIL'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("name", ["a.shp", "a.geojson", "a.gpkg"])
def test_a_missing_crs_is_asked_for(tmp_path, name):
    path = save(tmp_path / name, ROWS[0], crs=None)
    with pytest.raises(InputError, match="--crs"):
        open_drawn(path)
    for options in ({"crs": "32635"}, {"like": SHEET}):
        with pytest.warns(RsganWarning, match="taken to be in EPSG:32635"):
            assert shows(open_drawn(path, **options), "building", 40, 35)


def test_bounds_draw_a_part_of_data_too_large_to_draw_whole(tmp_path):
    far = box(200_000, 200_000, 200_009, 200_009), {"building": "yes"}
    path = save(tmp_path / "region.gpkg", *ROWS, far)
    with pytest.raises(InputError, match=r"200 x 200 km.*--bounds"):
        rs_bnglgan.render(path, tmp_path / "map.tif")
    bounds = EAST, NORTH, EAST + 200, NORTH + 200
    rs_bnglgan.render(path, tmp_path / "map.tif", bounds=bounds, resolution=1)
    assert (read(tmp_path / "map.tif")[0] == pixels(open_drawn(path, like=SHEET))).all()


def test_bounds_are_in_the_degrees_of_the_data(tmp_path):
    path = save(tmp_path / "a.geojson", *ROWS, crs="EPSG:4326")
    drawn = open_drawn(path, area=Area.from_bounds((26.999, 59.537, 27.002, 59.539)))
    assert drawn.grid.crs == UTM and shows(drawn, "building", 40, 35)
    with pytest.raises(OptionError, match="degrees"):
        open_drawn(path, area=Area.from_bounds((EAST, NORTH, EAST + 9, NORTH + 9)))


def test_an_ocean_round_the_world_is_drawn_on_a_small_grid(tmp_path):
    ocean = {"type": "Feature", "properties": {"natural": "water"}}
    ocean["geometry"] = shapely.geometry.mapping(shapely.box(-180, -80, 180, 80))
    (tmp_path / "a.geojson").write_text(json.dumps(ocean))
    assert shows(open_drawn(tmp_path / "a.geojson", like=SHEET), "water", 100, 100)


@pytest.mark.parametrize("rows", [1000, 90_000])
def test_a_grid_elsewhere_is_never_a_blank_map(street, rows):
    with pytest.raises(InputError, match="ground that was asked for"):
        open_drawn(street, like=SHEET.cropped(SHEET.box.moved(rows, 0)))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"crs": "EPSG:0"}, OptionError, "--crs"),
        ({"resolution": 0}, OptionError, "--resolution"),
        ({"resolution": 1, "like": SHEET}, OptionError, "--like"),
        ({"layer": "roads"}, OptionError, "one of: street"),
        ({"mapping": "absent.toml"}, OptionError, "absent.toml"),
        ({"like": Grid(9, 9)}, InputError, "CRS"),
    ],
)
def test_wrong_options_leave_nothing_behind(street, tmp_path, options, error, words):
    with pytest.raises(error, match=words):
        rs_bnglgan.render(street, tmp_path / "map.tif", **options)
    assert names_in(tmp_path) == ["street.gpkg"]


def test_no_file_is_replaced_unasked_and_no_input_ever(street, tmp_path):
    out = rs_bnglgan.render(street, tmp_path / "map.tif").output
    with pytest.raises(OutputError, match="--overwrite"):
        rs_bnglgan.render(street, out)
    with pytest.raises(OutputError, match="is an input"):
        rs_bnglgan.render(street, out, like=out, overwrite=True)


@pytest.mark.parametrize("name", ["a.osm.pbf", "a.gpkg", "a.geojson", "a.shp", "a.zip"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(300))
    with pytest.raises(InputError, match=name):
        open_drawn(tmp_path / name)


def test_for_map2sat_translating_vectors_is_translating_their_map(street, tmp_path, run):
    drawn = rs_bnglgan.render(street, tmp_path / "map.tif").output
    assert (run(street, model="map2sat")[0] == run(drawn, model="map2sat")[0]).all()
