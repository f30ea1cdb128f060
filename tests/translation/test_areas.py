"""An area of interest gives the full run's pixels, from any file and in any CRS."""

import zipfile

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from helpers import ROOT, UTM, largest_difference, names_in, read, rsgan, write
from hypothesis import given
from hypothesis import strategies as st
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from shapely.affinity import affine_transform

import rs_bnglgan
from rs_bnglgan.errors import InputError, OptionError, RsganError, RsganWarning
from rs_bnglgan.geo.area import Area
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.raster.vectors import read_area

MODEL = rs_bnglgan.load_model()
GRID = Grid(163, 209, CRS.from_string(UTM["crs"]), UTM["transform"])
RING = shapely.box(21, 13, 200, 150) - shapely.box(30, 20, 190, 145)
AWKWARD = ROOT.parent / "shared" / "data" / "rasters" / "aoi"


def placed(*shapes):
    """Shapes in the pixels of GRID, as features."""
    matrix = UTM["transform"].to_shapely()
    moved = [shape and affine_transform(shape, matrix) for shape in shapes]
    return geopandas.GeoDataFrame(geometry=moved, crs=UTM["crs"])


def mask_of(area, grid=GRID):
    cutline, mask = area.on(grid), np.zeros(grid.box.shape, bool)
    mask[cutline.box.inside(grid.box)] = cutline.mask(cutline.box)
    return mask


def test_only_the_chips_needed_give_the_full_runs_pixels(town_file, tmp_path, run):
    placed(RING).to_crs(4326).to_file(aoi := tmp_path / "ring.geojson")
    result = rs_bnglgan.translate(town_file, tmp_path / "a.tif", model=MODEL, aoi=aoi, chip=64)
    pixels, valid = read(result.output)
    assert result.chips == 8 and valid.sum() == RING.area
    whole = run(town_file, model=MODEL)[0][:, 13:150, 21:200]
    assert largest_difference(pixels[:, valid], whole[:, valid]) <= 1
    with rasterio.open(result.output) as output:
        assert output.transform.almost_equals(UTM["transform"] @ Affine.translation(21, 13))
        assert output.tags()["RSGAN_COMMAND"].endswith(
            "map.tif --model=osm2sat --seed=0 --precision=int8 --aoi=ring.geojson"
        )


def test_bounds_are_clipped_and_need_no_mask(town, tmp_path, run):
    source = write(tmp_path / "map.tif", town, transform=Affine(0.5, 0, -50, 0, -0.5, 40))
    assert (
        rsgan("translate", source, "-o", tmp_path / "a.tif", "--bounds", "-99,0,10,20").returncode
        == 0
    )
    with rasterio.open(tmp_path / "a.tif") as output:
        assert (
            tuple(output.bounds) == (-50, 0, 10, 20)
            and output.mask_flag_enums[0][0].name == "all_valid"
        )
        assert largest_difference(output.read(), run(source, model=MODEL)[0][:, 40:80, :120]) <= 1


def test_a_folder_leaves_out_scenes_outside(town, tmp_path):
    (tmp_path / "in").mkdir()
    for name, column in {"a": 0, "b": 209}.items():
        write(
            tmp_path / f"in/{name}.tif",
            town,
            transform=UTM["transform"] @ Affine.translation(column, 0),
        )
    placed(shapely.Point(300, 80).buffer(20)).to_file(aoi := tmp_path / "a.gpkg")
    for mosaic in (False, True):
        out = tmp_path / str(mosaic)
        report = rs_bnglgan.translate_scenes(
            tmp_path / "in", out, model=MODEL, aoi=aoi, mosaic=mosaic
        )
        assert [scene.status for scene in report.scenes] == ["outside", "done"]
        assert read(out / "b.tif")[1].mean() == pytest.approx(np.pi / 4, abs=0.02)


@pytest.mark.parametrize(("name", "crs"), [("a.gpkg", 2263), ("a.kml", 4326), ("a.shp", 3857)])
def test_any_format_and_crs_and_a_zipped_folder(tmp_path, name, crs):
    (tmp_path / "é f").mkdir()
    placed(RING, None).to_crs(crs).to_file(
        tmp_path / "é f" / name, driver="KML" if name == "a.kml" else None
    )
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(f"__MACOSX/._{name}", "litter")
        for path in (tmp_path / "é f").iterdir():
            archive.write(path, path.relative_to(tmp_path))
    expected = mask_of(Area(placed(RING).geometry[0]))
    for path in (tmp_path / "é f" / name, tmp_path / "a.zip"):
        assert np.array_equal(mask_of(read_area(path)), expected)


def test_layers_mixtures_and_invalid_shapes(tmp_path):
    path, bow_tie = tmp_path / "a.gpkg", shapely.Polygon([(0, 0), (40, 40), (40, 0), (0, 40)])
    mixture = shapely.GeometryCollection([shapely.Point(5, 5), shapely.box(50, 0, 60, 10)])
    placed(shapely.Point(1, 1)).to_file(path, layer="trees")
    placed(bow_tie, mixture, shapely.box(55, 0, 65, 10)).to_file(path, layer="Parks")
    assert mask_of(read_area(path)).sum() == pytest.approx(800 + 150, abs=40)
    placed(RING).to_file(path, layer="ring")
    assert mask_of(read_area(path, "RING")).sum() == RING.area
    for layer, cause in {None: "Parks, ring", "trees": "no polygons", "x": "no layer x"}.items():
        with pytest.raises(RsganError, match=cause):
            read_area(path, layer)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("name", ["a.shp", "a.geojson"])
def test_a_file_without_its_crs(tmp_path, name):
    placed(RING).set_crs(None, allow_override=True).to_file(tmp_path / name)
    with pytest.warns(RsganWarning, match="taken as the raster's"):
        assert mask_of(read_area(tmp_path / name)).sum() == RING.area


@pytest.mark.parametrize(
    "grid",
    [
        Grid(100, 100, CRS.from_epsg(4326), Affine(0.01, 0, 179.5, 0, -0.01, -16)),
        Grid(100, 100, CRS.from_epsg(32760), Affine(1000, 0, 770_000, 0, -1000, 8_225_000)),
    ],
)
def test_across_the_antimeridian(grid):
    halves = shapely.box(179.8, -16.8, 180, -16.3) | shapely.box(-180, -16.8, -179.8, -16.3)
    mask = mask_of(Area(halves, 4326), grid)
    assert 0.19 < mask.mean() < 0.25
    assert np.array_equal(
        mask, mask_of(Area.from_bounds((179.8, -16.8, -179.8, -16.3), 4326), grid)
    )
    assert mask_of(Area(shapely.box(-180, -90, 180, 90), 4326), grid).all()


def test_control_points_move_with_the_crop(town, tmp_path):
    corners = [(0, 0), (0, 209), (163, 0), (163, 209)]
    gcps = [GroundControlPoint(r, c, *UTM["transform"] @ (c, r)) for r, c in corners]
    source = write(tmp_path / "map.tif", town, transform=None, gcps=gcps)
    area = Area(placed(shapely.box(20, 10, 60, 40)).geometry[0], UTM["crs"])
    with rasterio.open(
        rs_bnglgan.translate(source, tmp_path / "a.tif", model=MODEL, aoi=area).output
    ) as out:
        assert (out.shape, out.gcps[0][0].row, out.gcps[0][0].col) == ((30, 40), -10, -20)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"bounds": (0, 0, 1, 1)}, InputError, "The raster spans 585000.9,"),
        ({"bounds": (585001, 4500004, 585001.1, 4500004.1)}, InputError, "No pixel"),
        ({"bounds": (10, 10, 11, 11), "bounds_crs": "EPSG:4326"}, InputError, "No pixel"),
        ({"bounds": (0, 1, 1, 0)}, OptionError, "in that order"),
        ({"bounds": (0, 0, 1)}, OptionError, "four numbers"),
        ({"bounds": (0, 0, 1, 1), "bounds_crs": "moon"}, OptionError, "no CRS moon"),
        ({"bounds": (0, 0, 1, 1), "aoi": "a.gpkg"}, OptionError, "not both"),
        ({"aoi": "absent.gpkg"}, InputError, "no file absent.gpkg"),
        ({"aoi": __file__}, InputError, "not vector data"),
    ],
)
def test_a_wrong_area_is_refused(town_file, tmp_path, options, error, cause):
    with pytest.raises(error, match=cause):
        rs_bnglgan.translate(town_file, tmp_path / "a.tif", model=MODEL, **options)
    assert names_in(tmp_path) == ["map.tif"]


@given(st.integers(1, 80), st.integers(1, 80), st.floats(3, 90))
def test_a_mask_does_not_depend_on_the_window(rows, columns, radius):
    cutline = Area(shapely.Point(40.3, 30.7).buffer(radius, 3)).on(Grid(70, 90))
    whole, box = Box(0, 0, 70, 90), Box(rows // 2, columns // 2, min(rows + 1, 70), columns + 1)
    assert np.array_equal(cutline.mask(box), cutline.mask(whole)[box.inside(whole)])


@pytest.mark.skipif(not AWKWARD.is_dir(), reason="needs the shared data")
@pytest.mark.parametrize(
    ("name", "layer"),
    [
        *((name, None) for name in ("box.shp", "nybb_16a.zip", "naturalearth_lowres.shp")),
        *((name, None) for name in ("coutwildrnp.zip", "trio.geojson", "curvepolygon.gpkg")),
        ("KML_Samples.kml", "Google Campus"),
        ("testopenfilegdb.gdb.zip", "multipolygonzm"),
    ],
)
def test_real_files(name, layer):
    area = read_area(AWKWARD / name, layer)
    inside = geopandas.GeoSeries([area.geometry.representative_point()], crs=area.crs).to_crs(3857)
    corner = Affine(1, 0, inside[0].x - 4.5, 0, -1, inside[0].y + 4.5)
    assert mask_of(area, Grid(9, 9, CRS.from_epsg(3857), corner))[4, 4]
