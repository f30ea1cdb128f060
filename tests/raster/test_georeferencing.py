"""The output lies on the input's grid, and the network runs at the model's scale."""

from functools import partial

import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import UTM, write
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

import rs_bnglgan
from rs_bnglgan.errors import RsganWarning

GCPS = [
    GroundControlPoint(r, c, 585000 + 1.8 * c, 4500000 - 1.8 * r) for r in (0, 99) for c in (0, 99)
]
RPCS = RPC(
    height_off=0,
    height_scale=100,
    lat_off=0,
    lat_scale=0.0016,
    long_off=10,
    long_scale=0.0016,
    line_off=80,
    line_scale=100,
    samp_off=100,
    samp_scale=100,
    line_num_coeff=[0, 0, -1] + [0] * 17,
    samp_num_coeff=[0, 1] + [0] * 18,
    line_den_coeff=[1] + [0] * 19,
    samp_den_coeff=[1] + [0] * 19,
)
SITE = 'LOCAL_CS["site",UNIT["foot",0.3048],AXIS["X",EAST],AXIS["Y",NORTH]]'

# A profile, and the network pixels to a pixel, down and across, that it should get.
GRIDS = {
    "UTM": ({}, (1, 1)),
    "close to the model's": ({"transform": Affine(1, 0, 5e5, 0, -1, 4e6)}, (1, 1)),
    "rotated": ({"transform": UTM["transform"] @ Affine.rotation(30) @ Affine.scale(2)}, (2, 2)),
    "south-up": ({"transform": Affine(0.9, 0, 5e5, 0, 0.9, 4e6)}, (1, 1)),
    "non-square": ({"transform": Affine(0.45, 0, 5e5, 0, -1.8, 4e6)}, (2, 0.5)),
    "pixel-is-point": ({"tags": {"AREA_OR_POINT": "Point"}}, (1, 1)),
    "feet": ({"crs": "EPSG:2263", "transform": Affine(3, 0, 1e6, 0, -3, 2e5)}, (1, 1)),
    "degrees at 60 N": (
        {"crs": "EPSG:4326", "transform": Affine(1.6e-5, 0, 10, 0, -1.6e-5, 60)},
        (2, 0.99),
    ),
    "Mercator at 60 N": (
        {"crs": "EPSG:3857", "transform": Affine(1.8, 0, 0, 0, -1.8, 8399738)},
        (1, 1),
    ),
    "antimeridian": (
        {"crs": "EPSG:4326", "transform": Affine(8e-6, 0, 179.99916, 0, -8e-6, 0)},
        (1, 1),
    ),
    "site grid": ({"crs": SITE, "transform": Affine(6, 0, 100, 0, -6, 100)}, (2, 2)),
    "GCPs": ({"transform": None, "gcps": GCPS}, (2, 2)),
    "RPCs": ({"transform": None, "crs": None, "rpcs": RPCS}, (2, 2)),
    "a CRS alone": ({"transform": None, "crs": "EPSG:4326"}, (1, 1)),
    "a transform alone": ({"crs": None, "transform": Affine(50, 0, 0, 0, -50, 9)}, (1, 1)),
    "nothing": ({"transform": None, "crs": None}, (1, 1)),
}


def georeferencing(path):
    with rasterio.open(path) as dataset:
        gcps, gcp_crs = dataset.gcps
        return {
            "grid": (dataset.shape, dataset.crs, dataset.transform, dataset.rpcs, gcp_crs),
            "gcps": [(point.row, point.col, point.x, point.y) for point in gcps],
            "point": dataset.tags().get("AREA_OR_POINT") == "Point",
        }


@pytest.mark.filterwarnings("ignore:The input has no CRS")
@pytest.mark.parametrize("cog", [False, True])
@pytest.mark.parametrize("name", GRIDS)
def test_the_grid_is_kept_and_measured(town, tmp_path, name, cog):
    profile, scale = GRIDS[name]
    source = write(tmp_path / "map.tif", town, **profile)
    result = rs_bnglgan.translate(source, tmp_path / "out.tif", cog=cog, model="map2sat")
    assert georeferencing(result.output) == georeferencing(source)
    assert result.scale == scale


def test_a_finer_export_gives_the_same_ground(town, town_file, tmp_path, run):
    finer = town.repeat(3, axis=1).repeat(3, axis=2)
    source = write(tmp_path / "finer.tif", finer, transform=UTM["transform"] @ Affine.scale(1 / 3))
    run = partial(run, model="map2sat")  # It has one pixel size, so both are the same picture.
    expected = run(town_file)[0].ravel()
    auto, native = (
        np.corrcoef(run(source, resolution=r)[0][:, 1::3, 1::3].ravel(), expected)[0, 1]
        for r in ("auto", "native")
    )
    assert auto > native and auto > 0.3


def test_gcps_of_point_pixels_stay_put(town, tmp_path):
    point = {"AREA_OR_POINT": "Point"}
    source = write(tmp_path / "map.tif", town, transform=None, gcps=GCPS, tags=point)
    out = rs_bnglgan.translate(source, tmp_path / "out.tif").output
    assert georeferencing(out)["gcps"] == georeferencing(source)["gcps"]


def test_a_world_file_alone_warns_that_the_scale_is_unknown(town, tmp_path, run):
    with pytest.warns(RsganWarning, match="--resolution METRES"):
        run(write(tmp_path / "map.tif", town, crs=None))


def test_metres_override_the_georeferencing(town_file, tmp_path):
    assert rs_bnglgan.translate(town_file, tmp_path / "a.tif", resolution="2").scale == (2, 2)


def test_a_much_coarser_map_warns_with_both_sizes(town, tmp_path):
    source = write(tmp_path / "map.tif", town, transform=Affine(30, 0, 5e5, 0, -30, 4e6))
    with pytest.warns(RsganWarning, match=r"30 m .* 1 m"):
        assert rs_bnglgan.translate(source, tmp_path / "out.tif").scale == (1, 1)
