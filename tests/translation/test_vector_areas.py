"""An area of a vector file that is too large to read whole has the pixels of the whole."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from drawing import EAST, NORTH, UTM, box, line, save
from helpers import largest_difference, write

import rs_bnglgan
from rs_bnglgan.cartography import reading
from rs_bnglgan.translation import sources

BOUNDS = {"bounds": (EAST + 4, NORTH + 10, EAST + 50, NORTH + 45), "bounds_crs": UTM}
SHAPES = [box(0, 0, 20, 20), box(44, 30, 70, 60), box(900, 0, 940, 60), line((0, 24), (940, 28))]
TAGGED = [{"building": "yes"}] * 3 + [{"highway": "residential"}]


def made(source, **options):
    out = rs_bnglgan.translate(
        source, source.with_name("sat.tif"), overwrite=True, **options
    ).output
    with rasterio.open(out) as dataset:
        return dataset.crs, dataset.transform, dataset.read()


def assert_same_when_large(source, monkeypatch, **options):
    *place, pixels = made(source, **options)
    monkeypatch.setattr(sources, "_MOST_BYTES_READ_WHOLE", 0)
    crs, transform, part = made(source, **options)
    assert crs == place[0] and transform.almost_equals(place[1])
    assert largest_difference(part, pixels) <= 1


@pytest.mark.parametrize(
    ("model", "name", "crs"), [("osm2sat", "a.geojson", 4326), ("map2sat", "a.gpkg", UTM)]
)
def test_at_the_edge_of_the_data(tmp_path, monkeypatch, model, name, crs):
    source = save(tmp_path / name, *zip(SHAPES, TAGGED, strict=True), crs=crs)
    assert_same_when_large(source, monkeypatch, model=model, **BOUNDS)


def test_with_a_style_photo_of_other_ground(tmp_path, monkeypatch):
    source = save(tmp_path / "a.gpkg", *zip(SHAPES, TAGGED, strict=True))
    pixels = np.random.default_rng(0).integers(60, 120, (3, 70, 140), np.uint8)
    pixels[0, :, 100:] += 100
    corner = Affine(1, 0, EAST + 800, 0, -1, NORTH + 70)
    photo = write(tmp_path / "photo.tif", pixels, crs=UTM, transform=corner)
    assert_same_when_large(source, monkeypatch, style=photo, **BOUNDS)


def test_data_in_two_utm_zones(tmp_path, monkeypatch):
    """The next zone begins 169 km east of the meridian."""
    houses = [box(168_500, 0, 168_520, 20), box(172_000, 0, 172_020, 20)]
    source = save(tmp_path / "a.gpkg", *zip(houses, TAGGED, strict=False), crs=4326)
    assert_same_when_large(source, monkeypatch, bounds=houses[0].bounds, bounds_crs=UTM)


def test_with_no_stated_bounds_an_area_still_sees_past_its_edge(tmp_path, monkeypatch):
    rows = (box(-300, -300, 300, 300), {"leisure": "park"}), *zip(SHAPES, TAGGED, strict=True)
    monkeypatch.setattr(reading, "stated_grid", lambda *_: None)
    source = save(tmp_path / "a.gpkg", *rows)
    assert_same_when_large(source, monkeypatch, model="map2sat", **BOUNDS)
