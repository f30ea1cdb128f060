import os

import numpy as np
import pytest
import rasterio
from helpers import EXAMPLE, TINY_RECIPE, read, write
from hypothesis import settings
from PIL import Image

import rs_bnglgan

os.environ["HF_HUB_OFFLINE"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def town():
    """A small, odd-sized piece of the example map."""
    with rasterio.open(EXAMPLE) as example:
        pixels = example.read(window=((300, 463), (500, 709)))
    pixels.flags.writeable = False
    return pixels


@pytest.fixture
def town_file(town, tmp_path):
    return write(tmp_path / "map.tif", town)


@pytest.fixture
def run(tmp_path):
    """Translate a file, and return the output's pixels and mask."""

    def run(source, **options):
        out = tmp_path / "result.tif"
        rs_bnglgan.translate(source, out, overwrite=True, **options)
        return read(out)

    return run


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    """Side-by-side pairs of several sizes: a dark, noisy picture left of each map."""
    folder = tmp_path_factory.mktemp("pairs")
    (folder / "train").mkdir()
    picture, random = read(EXAMPLE)[0].transpose(1, 2, 0), np.random.default_rng(0)
    for index, size in enumerate((128, 128, 150, 60)):
        source = picture[200 * index :][:size, 400 : 400 + size]
        target = 255 - source + random.integers(0, 20, source.shape, np.uint8)
        Image.fromarray(np.hstack([target, source])).save(folder / "train" / f"{index}.png")
    return folder


@pytest.fixture(scope="session")
def tiny_config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "tiny.toml"
    path.write_text(TINY_RECIPE)
    return path
