"""What Python users hold gives the result of its file."""

import geopandas
import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray
import shapely
import xarray
from helpers import largest_difference, read, write
from rasterio.vrt import WarpedVRT

import rs_bnglgan
from rs_bnglgan.errors import InputError, OptionError, OutputError


def same(a, b):
    return all(np.array_equal(ours, theirs) for ours, theirs in zip(a, b, strict=True))


def test_open_datasets(town_file, run):
    expected = run(town_file)
    with rasterio.open(town_file) as dataset, rasterio.MemoryFile() as memory:
        assert same(run(dataset), expected) and not dataset.closed
        with memory.open(**dataset.profile) as unflushed:
            unflushed.write(dataset.read())
            assert same(run(unflushed), expected)
    with pytest.raises(InputError, match="closed"):
        run(dataset)


def test_a_view_is_read_as_the_view(town_file, tmp_path):
    with rasterio.open(town_file, "r+") as dataset:
        dataset.build_overviews([2])
    with (
        rasterio.open(town_file, overview_level=0) as coarse,
        WarpedVRT(coarse, crs="EPSG:3857") as warped,
    ):
        for view in coarse, warped:
            rs_bnglgan.translate(view, tmp_path / "out.tif", overwrite=True)
            with rasterio.open(tmp_path / "out.tif") as made:
                assert (made.shape, made.crs) == (view.shape, view.crs)


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_datasets_file_is_never_replaced(town_file, mode):
    before = read(town_file)
    with rasterio.open(town_file, mode) as dataset, pytest.raises(OutputError):
        rs_bnglgan.translate(dataset, town_file, overwrite=True)
    assert same(read(town_file), before)


def test_a_frame_and_numpy_numbers(tmp_path, run):
    west = 596700 + 20.0 * np.arange(4)
    shapes = shapely.box(west, 4502600, west + 15, 4502630)
    houses = geopandas.GeoDataFrame({"building": ["yes"] * 4}, geometry=shapes, crs=32618)
    houses.to_file(tmp_path / "houses.gpkg")
    expected = run(tmp_path / "houses.gpkg", seed=3, bounds=list(houses.total_bounds))
    options = {"seed": np.int64(3), "chip": np.uint16(128), "crs": pyproj.CRS(32618)}
    assert same(run(houses, bounds=houses.total_bounds, **options), expected)
    assert "--crs=EPSG:32618" in str(rs_bnglgan.info(tmp_path / "result.tif"))


def test_areas(town_file, tmp_path, run):
    with rasterio.open(town_file) as dataset:
        circle, crs = shapely.Point(dataset.xy(60, 60)).buffer(30), dataset.crs
    series = geopandas.GeoSeries([circle], crs=crs).to_crs(4326)
    series.to_file(tmp_path / "area.gpkg")
    expected, degrees = run(town_file, aoi=tmp_path / "area.gpkg"), series[0]
    for aoi in series, series.to_frame(), (degrees, 4326), shapely.set_srid(degrees, 4326), circle:
        assert same(run(town_file, aoi=aoi), expected)
    with pytest.raises(InputError, match="no polygons"):
        run(town_file, aoi=circle.centroid)
    with pytest.raises(OptionError, match="not a list"):
        run(town_file, aoi=[1, 2, 3, 4])


def test_a_crs_that_contradicts_the_arrays_own(town_file):
    with rioxarray.open_rasterio(town_file) as array:
        own = array.rio.crs
        with pytest.raises(OptionError, match="EPSG:3857"):
            rs_bnglgan.translate_array(array, crs="EPSG:3857")
        assert rs_bnglgan.translate_array(array[:, :32, :32], crs=own).rio.crs == own


def test_pairs_from_a_frame_a_dataset_and_a_geometry(town_file, tmp_path, tiny_config):
    with rasterio.open(town_file) as photo:
        ground = shapely.box(*photo.bounds)
        house = ground.centroid.buffer(20)
        houses = geopandas.GeoDataFrame({"building": ["yes"]}, geometry=[house], crs=photo.crs)
        pairs = {"source": houses, "target": photo, "aoi": (ground, photo.crs)}
        options = {"config": tiny_config, "steps": np.int64(1), "seed": np.uint8(2)}
        model = rs_bnglgan.train(out=tmp_path / "run", device="cpu", **options, **pairs)
        scores = rs_bnglgan.evaluate(model, metrics="error", out=tmp_path / "scores", **pairs)
    assert "--source GeoDataFrame --target map.tif --aoi FILE" in model.card.training.command
    assert scores


def test_what_is_no_source_is_named(town, tmp_path):
    for source in town, [town], shapely.box(0, 0, 9, 9):
        with pytest.raises(OptionError, match=r"ndarray|Polygon"):
            rs_bnglgan.translate(source, tmp_path / "out.tif")
    frame = geopandas.GeoDataFrame(geometry=[shapely.box(0, 0, 9, 9)], crs=32618)
    with pytest.raises(OptionError, match="GeoDataFrame has no file"):
        rs_bnglgan.translate_scenes(frame, tmp_path / "out")


def test_a_scaled_array_has_the_collar_of_its_file(town, tmp_path, run):
    shown = np.indices(town.shape[1:]).sum(axis=0) > 60
    source = write(tmp_path / "map.tif", (town.astype("uint16") * 20 + 1000) * shown)
    with rasterio.open(source, "r+") as dataset:
        dataset.scales, dataset.offsets = [0.05] * 3, [-50] * 3
    expected, valid = run(source)
    with rioxarray.open_rasterio(source, mask_and_scale=True) as array:
        made = rs_bnglgan.translate_array(array).values
    assert np.array_equal(valid, shown) and np.array_equal(made.any(axis=0), shown)
    assert largest_difference(made * shown, expected * shown) <= 1


def test_long_names_count_without_a_band_coordinate(town):
    part = town[:, :40, :40]
    array = xarray.DataArray(part[::-1], dims=("band", "y", "x"))
    array.attrs["long_name"] = "blue", "green", "red"
    assert np.array_equal(rs_bnglgan.translate_array(array), rs_bnglgan.translate_array(part))
