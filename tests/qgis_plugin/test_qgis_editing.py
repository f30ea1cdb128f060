import geopandas
import numpy as np
import shapely
from helpers import UTM, read, texture, write
from qgis_runner import BOXES

import rs_bnglgan


def test_a_plan_covers_the_town_and_gives_the_commands_pixels(qgis, folder):
    pixels = (90 + 12 * texture(0, 3, 160, 160, blur=1)).astype(np.uint8)
    photo, site = write(folder / "photo.tif", pixels), shapely.box(*BOXES[0])
    town, plan, out = folder / "town.gpkg", folder / "plan.gpkg", folder / "after.vrt"
    geopandas.GeoDataFrame({"building": ["yes"]}, geometry=[site], crs=UTM["crs"]).to_file(town)
    geopandas.GeoDataFrame({"leisure": ["park"]}, geometry=[site], crs=UTM["crs"]).to_file(plan)
    values = {"INTO": photo, "INPUT": plan, "TOWN": town, "AOI": plan, "OUTPUT": out}
    result = qgis.run("rsgan:drawintoimagery", **values)
    assert result.returncode == 0 and "after_mask.tif" in result.stdout, result.stdout
    same = rs_bnglgan.translate([town, plan], folder / "same.tif", into=photo, aoi=plan)
    assert (read(out)[0] == read(same.output)[0]).all() and (read(out)[0] != pixels).any()
