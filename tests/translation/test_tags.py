"""The recorded command: it has every option that shaped an output, and no other."""

from dataclasses import fields

import geopandas
import pytest
import shapely
import typer
from helpers import UTM, write
from rs_bnglgan.cli.main import app
from tiny_models import tiny_model

import rs_bnglgan
from rs_bnglgan.inference.options import Focus, Options, flag_of

TINY = {"model": tiny_model(), "device": "torch-cpu"}
pytestmark = pytest.mark.filterwarnings("ignore:.*Nothing in the")


@pytest.fixture
def small(town, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write("map.tif", town[:, :48, :48])


def recorded(path):
    """The command's name, and its flags after the model and the seed."""
    words = rs_bnglgan.info(path)["generated"]["command"].split()
    return [words[1], *(word for word in words[5:] if not word.startswith("--precision"))]


@pytest.mark.parametrize(("value", "command"), [(Options, "translate"), (Focus, "explain")])
def test_each_field_is_recorded_as_a_flag_that_exists(value, command):
    parameters = typer.main.get_command(app).commands[command].params
    flags = {flag_of(each) for each in fields(value) if each.compare and each.name != "focus"}
    assert flags <= {name for each in parameters for name in each.opts}


def test_the_layer_of_a_region_is_recorded(small):
    corners = (*UTM["transform"] @ (0, 30), *UTM["transform"] @ (30, 0))
    site = geopandas.GeoSeries([shapely.box(*corners)], crs=UTM["crs"])
    site.to_file("sites.gpkg", layer="parks")
    rs_bnglgan.explain(small, "cam.tif", region="sites.gpkg", region_layer="parks", **TINY)
    assert recorded("cam.tif")[2:] == ["--region=sites.gpkg", "--region-layer=parks"]


def test_heat_is_recorded_only_where_it_makes_the_file(small):
    rs_bnglgan.explain(small, "cam.tif", heat="heat.tif", **TINY)
    assert recorded("cam.tif") == ["explain", "--layer=last"]
    assert recorded("heat.tif") == ["explain", "--layer=last", "--heat=FILE"]


@pytest.mark.parametrize("keyword", ["heat", "focus"])
def test_translate_takes_no_keyword_of_explain(small, keyword):
    """Its recorded command would have a flag that ``rsgan translate`` lacks."""
    with pytest.raises(TypeError, match=keyword):
        rs_bnglgan.translate(small, "a.tif", gradcam="cam.tif", **{keyword: "heat.tif"}, **TINY)


def test_what_changes_only_speed_is_not_recorded(small):
    rs_bnglgan.translate(small, "a.tif", bands=[3, 2, 1], chip=64, overlap=200, **TINY)
    assert recorded("a.tif") == ["translate", "--bands=3,2,1"]
