import numpy as np
import rasterio
from helpers import UTM, read
from rasterio.warp import reproject


def test_qgis_shows_the_tiles_in_their_place(qgis, folder, town):
    (archive, files, wrong), layers = qgis.session("web_tiles", folder)
    assert archive["succeeded"] and files["succeeded"], (archive, files)
    assert not wrong["succeeded"] and "a .mbtiles or .pmtiles file" in wrong["log"]
    assert len(layers) == 2
    assert all(name == "map, synthetic tiles" and credit for name, credit in layers)
    expected = np.zeros_like(town)
    with rasterio.open(folder / "a.mbtiles") as tiles:
        place = {"dst_crs": UTM["crs"], "dst_transform": UTM["transform"]}
        reproject(rasterio.band(tiles, (1, 2, 3)), expected, **place)
    for provider in "gdal", "wms":
        shown = read(folder / f"{provider}.png")[0][:3]
        # Later versions of QGIS draw up to a pixel off.
        placed, *moved = (
            np.corrcoef(np.roll(shown, shift, (1, 2)).ravel(), expected.ravel())[0, 1]
            for shift in [(0, 0), (0, 2), (0, -2), (2, 0), (-2, 0)]
        )
        assert placed > max(moved) + 0.05, provider
