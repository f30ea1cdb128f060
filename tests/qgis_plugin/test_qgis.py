import math
import subprocess

import geopandas
import numpy as np
import rasterio
import shapely
from helpers import TINY_RECIPE, UTM, command, largest_difference, names_in, read, rsgan, write
from PIL import Image
from qgis_runner import BOXES, LEFT, TOP
from rasterio.features import geometry_mask
from rasterio.warp import transform_bounds


def extent(box, crs):
    left, bottom, right, top = box
    return f"{left},{right},{bottom},{top} [{crs}]"


def test_installing_again_replaces_the_whole_plugin_only_when_asked(tmp_path, monkeypatch):
    monkeypatch.setenv("QGIS_CUSTOM_CONFIG_PATH", str(tmp_path))
    assert "no QGIS profile" in rsgan("qgis", "--install").stderr
    plugin = tmp_path / "profiles/default/python/plugins/rsgan"
    plugin.mkdir(parents=True)
    (plugin / "stale.py").touch()
    assert rsgan("qgis", "--install").returncode == 1 and names_in(plugin) == ["stale.py"]
    assert rsgan("qgis", "--install", "--overwrite").returncode == 0
    assert "stale.py" not in names_in(plugin) and names_in(plugin.parent) == ["rsgan"]


def test_an_extent_in_degrees_gives_the_commands_pixels(qgis, folder, run):
    spoilt = subprocess.run(command("--version"), env=qgis.environment, capture_output=True)
    assert spoilt.returncode != 0
    out, degrees = folder / "süd 1.tif", transform_bounds(UTM["crs"], "EPSG:4326", *BOXES[0])
    values = {"INPUT": folder / "map.tif", "EXTENT": extent(degrees, "EPSG:4326"), "OUTPUT": out}
    result = qgis.run("rsgan:translate", **values, SEED=5)
    assert result.returncode == 0 and "Translating" in result.stdout, result.stdout
    with rasterio.open(out) as dataset, rasterio.open(folder / "map.tif") as source:
        assert dataset.crs == source.crs and np.allclose(dataset.bounds, BOXES[0], atol=2)
        top, left = source.index(*dataset.xy(0, 0))
        rows, columns = slice(top, top + dataset.height), slice(left, left + dataset.width)
    whole = run(folder / "map.tif", seed=5)[0]
    assert largest_difference(read(out)[0], whole[:, rows, columns]) <= 1

    before = out.read_bytes()
    refused = qgis.run("rsgan:translate", **values)
    assert refused.returncode != 0 and out.read_bytes() == before
    assert f'{out} exists. Tick "Replace existing outputs"' in refused.stdout
    assert "Traceback" not in refused.stdout


def test_a_folder_names_its_bad_scene_and_finishes_the_rest(qgis, folder, tmp_path):
    (folder / "torn.tif").write_text("words")
    result = qgis.run("rsgan:translatefolder", INPUT=folder, OUTPUT=tmp_path / "out")
    assert result.returncode != 0 and "torn.tif is damaged" in result.stdout, result.stdout
    assert "map.tif" in names_in(tmp_path / "out")


def test_xyz_tiles_come_from_the_zoom_nearest_the_models_scale(qgis, folder, town, run):
    zoom, column, row = 17, 38_600, 49_260  # New York, where a pixel is 0.9 m.
    picture = np.tile(town, (1, 4, 3))[:, :512, :512]
    for across, down in np.ndindex(2, 2):
        tile = folder / f"{zoom}/{column + across}/{row + down}.png"
        tile.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture.transpose(1, 2, 0)[256 * down :, 256 * across :][:256, :256]).save(
            tile
        )
    edge = math.pi * 6_378_137
    step = 2 * edge / 256 / 2**zoom
    grid = rasterio.Affine(step, 0, 256 * step * column - edge, 0, -step, edge - 256 * step * row)
    box = (*grid @ (192, 320), *grid @ (320, 192))
    folder.with_name("tiles").symlink_to(folder)
    url = folder.with_name("tiles").as_uri() + "/{z}/{x}/{y}.png"
    values = {"INPUT": f"wms://type=xyz&url={url}&zmin=0&zmax=19", "OUTPUT": folder / "sat.tif"}
    values["MODEL"] = "map2sat"
    assert "Give a smaller extent" in qgis.run("rsgan:translate", **values).stdout
    result = qgis.run("rsgan:translate", **values, EXTENT=extent(box, "EPSG:3857"))
    assert result.returncode == 0, result.stdout
    joined = write(folder / "joined.tif", picture, crs="EPSG:3857", transform=grid)
    whole = run(joined, model="map2sat")[0]
    with rasterio.open(folder / "sat.tif") as dataset:
        assert np.allclose(dataset.res, step) and np.allclose(
            dataset.bounds, box, rtol=0, atol=0.01
        )
        pixels = dataset.read().astype(int)
    # Later versions of QGIS stretch a tile by a pixel, against gaps.
    placed, moved = (np.abs(pixels - whole[:, 192:320, x : x + 128]).mean() for x in (192, 195))
    assert placed < moved / 2


def test_what_is_set_in_the_project_counts_and_the_result_loads(qgis, folder, town):
    pixels = town.copy()
    pixels[:, :40] = 7
    write(folder / "bare.tif", pixels, crs=None)
    report = qgis.session("project_layers", folder)
    assert report["name"] == "Plan <b>1</b>, synthetic (osm2sat, seed 3)"
    assert report["smooth"] and report["alpha"] == 4
    assert "ČÚZK" in report["rights"][0] and report["rights"][1:] == ["© The town"]
    assert report["replaced"] == [140, 110]
    assert "plots gives no polygon" in report["unselected"]
    assert "not correctly generated" not in report["unselected"]
    assert "is an input of this run" in report["onto input"]
    with rasterio.open(folder / "out.tif") as dataset:
        assert dataset.crs == UTM["crs"] and np.allclose(dataset.bounds, BOXES[0], atol=1)
        valid = dataset.dataset_mask() > 0
    assert not valid[:9].any() and valid[12:-1, 1:-1].all()


def test_vectors_are_drawn_as_qgis_has_them_in_a_model(qgis, folder):
    lines = [shapely.LineString([(LEFT, TOP - y), (LEFT + 180, TOP - y)]) for y in (9, 81)]
    roads = geopandas.GeoDataFrame({"highway": ["primary", "motorway"]}, geometry=lines, crs=32618)
    roads.assign(highway="motorway").to_file(folder / "town.gpkg", layer="other")
    roads.to_file(folder / "town.gpkg", layer="roads")
    for report in qgis.session("vectors", folder):
        assert report["succeeded"], report["log"]

    def marked(name):
        """The kept road, the filtered road, and the two houses."""
        pixels = read(folder / name)[0]
        places = [(10, 100), (90, 100), (55, 40), (120, 140)]
        return [bool((pixels[:, y, x] != pixels[:, 155, 10]).any()) for y, x in places]

    assert marked("drawn.tif") == [True, False, True, True]
    assert marked("selected.tif") == [False, False, True, False]
    assert largest_difference(read(folder / "direct.tif")[0], read(folder / "chained.tif")[0]) <= 1


def test_the_project_is_drawn_as_the_map_shows_it(qgis, folder):
    report = qgis.session("styled_project", folder)
    assert report["versions"]["succeeded"] and report["whole"]["succeeded"], report
    versions = [f"plan, synthetic (osm2sat, seed {seed})" for seed in (0, 1)]
    assert report["names"] == ["hidden", "plan", *versions]
    assert f"{versions[1]} is left out" in report["whole"]["log"]
    assert "No feature is selected" in report["unselected"]
    with rasterio.open(folder / "drawn.tif") as drawn, rasterio.open(folder / "whole.tif") as out:
        red = (drawn.read([1, 2, 3]).T == (255, 0, 0)).all(axis=-1).T
        expected = ~geometry_mask(shapely.box(*np.transpose(BOXES)), drawn.shape, drawn.transform)
        assert (red != expected).sum() < 0.06 * expected.sum()
        assert (drawn.read()[:, ~expected] == 255).mean() > 0.99
        assert np.allclose(
            out.bounds, shapely.total_bounds(shapely.box(*np.transpose(BOXES))), atol=4, rtol=0
        )


def test_vector_tiles_are_drawn_and_a_named_file_is_read_whole(qgis, folder):
    houses = geopandas.GeoDataFrame(
        {"building": ["yes"] * 2}, geometry=shapely.box(*np.transpose(BOXES)), crs=32618
    )
    houses.to_file(folder.with_name("tiles.mbtiles"), driver="MBTiles", MINZOOM=14, MAXZOOM=14)
    for number in range(2):
        houses.iloc[[number]].to_file(folder / "town.gpkg", layer=f"houses{number}")
    for report in qgis.session("other_sources", folder):
        assert report["succeeded"], report["log"]
    with rasterio.open(folder / "drawn.tif") as drawn:
        centres = houses.centroid.to_crs(drawn.crs).get_coordinates().to_numpy()
        assert all((colour != 255).any() for colour in drawn.sample(centres))
    pixels = read(folder / "both.tif")[0]
    assert all((pixels[:, y, x] != pixels[:, 155, 10]).any() for y, x in [(55, 40), (120, 140)])


def test_cancel_leaves_no_partial_file_and_saves_a_training_run(qgis, folder, town):
    write(folder / "large.tif", np.tile(town, (1, 30, 20)), tiled=True)
    (folder / "tiny.toml").write_text(TINY_RECIPE)
    for report in qgis.session("cancel", folder):
        assert not report["succeeded"] and "Cancelled." in report["log"], report["log"]
    assert names_in(folder / "out") == [] and not list(folder.rglob("*.partial"))
    assert "checkpoint.pt" in names_in(folder / "run")
