"""Translates a map as a lazy xarray, and computes only the middle of it.

python examples/translate_xarray.py examples/map.tif middle.tif
"""

import sys

import xarray

import rs_bnglgan

source, out = sys.argv[1:]
with xarray.open_dataarray(source, engine="rasterio", chunks={}, mask_and_scale=False) as streets:
    imagery = rs_bnglgan.translate_array(streets, seed=7)  # Nothing has been read yet.
    rows, columns = (slice(imagery.sizes[dim] // 4, imagery.sizes[dim] * 3 // 4) for dim in "yx")
    middle = imagery.isel(y=rows, x=columns).compute()
middle.rio.to_raster(out, tiled=True, compress="deflate")
print(f"{out}: {middle.rio.width} x {middle.rio.height} px in {middle.rio.crs}")
