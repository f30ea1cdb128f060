import subprocess
import sys
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "map.tif"
RELEASE_030 = ROOT / "tests" / "translation" / "release030"
"""A map, and what rsgan 0.3.0 made of it in a folder run with map2sat and seed 3."""
UTM = {"crs": "EPSG:32618", "transform": Affine(0.9, 0, 585000.9, 0, -0.9, 4500004.5)}

# The command, after whatever a test wants to run first. It needs no install.
LAUNCH = f"""
import sys, warnings
for category in (DeprecationWarning, FutureWarning, PendingDeprecationWarning):
    warnings.filterwarnings("error", category=category, module="rs_bnglgan")
sys.path.append({str(ROOT)!r})
import rs_bnglgan.__main__
"""

TINY_RECIPE = """
[architecture]
encoder_widths = [4, 4, 8, 8]
decoder_widths = [8, 8, 4, 4]
decoder_depths = [1, 1, 1, 1]

[recipe]
crop = 64
batch = 3
patch_width = 4
backbones = []
"""


def texture(seed, bands, height, width, blur=6):
    """Smooth random fields with a deviation of 1."""
    white = np.random.default_rng(seed).standard_normal((bands, height, width))
    squares = np.add.outer(np.fft.fftfreq(height) ** 2, np.fft.fftfreq(width) ** 2)
    fields = np.fft.ifft2(np.fft.fft2(white) * np.exp(-squares * (np.pi * blur) ** 2)).real
    return fields / fields.std()


def placed(down, across, size=10, crs="EPSG:32618"):
    """The profile of a raster that begins this many pixels from a common corner."""
    transform = Affine(size, 0, 585_000 + size * across, 0, -size, 4_500_000 - size * down)
    return {"crs": crs, "transform": transform}


def command(*arguments, first=""):
    return [sys.executable, "-P", "-c", first + LAUNCH, *map(str, arguments)]


def rsgan(*arguments, first=""):
    return subprocess.run(command(*arguments, first=first), capture_output=True, text=True)


def write(path, pixels, *, mask=None, colours=None, palette=None, tags=None, **profile):
    count, height, width = pixels.shape
    shape = {"count": count, "height": height, "width": width, "dtype": pixels.dtype}
    with rasterio.open(path, "w", **shape | {"driver": "GTiff"} | UTM | profile) as dataset:
        if colours:
            dataset.colorinterp = [rasterio.enums.ColorInterp[name] for name in colours.split()]
        if palette:
            dataset.write_colormap(1, palette)
        dataset.update_tags(**tags or {})
        dataset.write(pixels)
        if mask is not None:
            dataset.write_mask(mask)
    return path


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read(), dataset.dataset_mask() > 0


def largest_difference(a, b):
    return np.abs(a.astype(int) - b).max()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
