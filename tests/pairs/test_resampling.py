"""Training, quantising and evaluation resample as translation does."""

import json

import numpy as np
import pytest
import rasterio.warp
from affine import Affine
from helpers import largest_difference, placed, read, texture, write
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.crs import CRS
from tiny_models import CLASSES, tiny_model

import rs_bnglgan
from rs_bnglgan.errors import OptionError
from rs_bnglgan.evaluation.generation import generate
from rs_bnglgan.evaluation.selection import select
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.inference.preprocessing import PixelInput, reader_for
from rs_bnglgan.inference.resolution import choose_lattice
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.pairs.cache import BlockCache
from rs_bnglgan.pairs.matching import at_pixel_size, match_pairs
from rs_bnglgan.pairs.reader import Block, PairReader, blocks_of
from rs_bnglgan.pairs.spec import PairSpec
from rs_bnglgan.progress import silent
from rs_bnglgan.raster.align import Aligned
from rs_bnglgan.raster.gdal import open_dataset
from rs_bnglgan.raster.interface import Patch
from rs_bnglgan.training.checkpoint import RunState
from rs_bnglgan.training.options import TrainingOptions
from rs_bnglgan.training.plan import make_plan

FIELD = texture(0, 1, 200, 200, blur=2).astype("float32")
HEIGHTS = Bands(names=("height",), dtype="float32", centre=(0.5,), spread=(2,))


def matched(source, target, size, **options):
    return match_pairs(PairSpec.of(source=source, target=target, **options), pixel_size=size)


@settings(max_examples=25)
@given(
    size=st.sampled_from([4, 7, 13, 21, 37]),
    corner=st.tuples(st.floats(-99, 99), st.floats(-99, 99)),
    gap=st.integers(0, 30),
    side=st.sampled_from([HEIGHTS, CLASSES]),
)
def test_the_network_gets_the_same_source_in_training_as_in_translation(
    tmp_path_factory, size, corner, gap, side
):
    folder, field = tmp_path_factory.mktemp("pair"), FIELD[:, :60, :70].copy()
    field[0, 40, 40] = 1e9
    values = np.array(side.classes, "u1")[np.digitize(field, (-1, 1))] if side.classes else field
    values[:, 20 : 20 + gap, :gap] = 99
    source = write(folder / "s.tif", values, nodata=99, **placed(*corner))
    target = write(folder / "t.tif", FIELD[:, :50, :50], **placed(corner[0] + 5, corner[1] + 9))
    (pair,) = matched(source, target, size).pairs
    cache = BlockCache(blocks_of([pair], 999), PairReader(side, HEIGHTS), halo=0, capacity=1)
    trained = cache.crop(cache.sample(0), pair.grid.box).source

    with open_dataset(source) as dataset:
        reader = reader_for(dataset, side, None, silent)
        lattice = choose_lattice(reader.grid, size, "auto")
        translated = PixelInput(reader, lattice, side).read(lattice.extent)
    left, top = ~lattice.grid_of(lattice.extent).transform @ pair.grid.transform @ (0, 0)
    assert (top, left) == pytest.approx((round(top), round(left)), abs=1e-4)
    where = pair.grid.box.moved(round(top), round(left))
    np.testing.assert_allclose(trained, translated[:, *where.inside(Box(0, 0, 0, 0))], atol=1e-3)


def test_a_target_is_reduced_as_a_source_is_at_any_size(tmp_path):
    degrees = {"crs": "EPSG:4326", "transform": Affine(6.6e-6, 0, 15.77, 0, -4.2e-6, 50.03)}
    files = [write(tmp_path / name, FIELD, **degrees) for name in ("s.tif", "t.tif")]
    (own,) = matched(*files, 0.5).pairs
    coarse = at_pixel_size(own, 1)
    assert coarse.grid.ground_size() == pytest.approx((1, 1), rel=0.02)
    sample = PairReader(HEIGHTS, HEIGHTS).read_preprocessed(Block(coarse, coarse.grid.box), 0)
    assert sample.target.valid.all()
    np.testing.assert_allclose(sample.target.values, sample.source.values, atol=1e-4)
    assert at_pixel_size(coarse, 0.5).grid == own.grid == own.target.grid


class Field:
    masked = True

    def read(self, box):
        values = FIELD[:, *box.inside(Box(0, 0, 0, 0))]
        return Patch(values, values[0] < 2)


@pytest.mark.parametrize("size", [7, 13, 27])
def test_another_crs_has_the_same_kernel(size):
    own, grid = Grid(200, 200, **placed(0, 0)), Grid(80, 80, **placed(-2.27, 1.43, size))
    moved = CRS.from_proj4("+proj=tmerc +lon_0=-75 +k=0.9996 +x_0=0 +datum=WGS84")
    other = Grid(80, 80, moved, Affine.translation(-500_000, 0) @ grid.transform)
    scaled, warped = (Aligned(Field(), own, each).read(grid.box) for each in (grid, other))
    assert np.array_equal(warped.valid, scaled.valid) and 0.5 < scaled.valid.mean() < 1
    np.testing.assert_allclose(warped.values, scaled.values, atol=1e-3)


def test_validation_ground_leaves_no_trace_in_a_resampled_source(tmp_path):
    crops, target = [], write(tmp_path / "t.tif", FIELD, **placed(0, 0))
    for level in (0, 9):
        values = FIELD.copy()
        values[:, 40:80, 60:120] = level
        source = write(tmp_path / f"{level}.tif", values, **placed(0, 0))
        (pair,) = matched(source, target, 20).pairs
        block = Block(pair, pair.grid.box, (Box(20, 30, 40, 60),))
        crops.append(PairReader(HEIGHTS, HEIGHTS).read_preprocessed(block, 0).source.values)
    assert np.array_equal(*crops)


@pytest.mark.parametrize("size", [0.4, 0.9, 2])
def test_evaluation_scores_what_translation_writes(town, tmp_path, size):
    model, options = tiny_model("full", pixel_size=0.9), {"device": "torch-cpu"}
    source = write(tmp_path / "s.tif", town[:, :90, :120], **placed(3, 5, size))
    target = write(tmp_path / "t.tif", ~town[:, :60, :100], **placed(13, 12, size))
    request = PairSpec.of(source=source, target=target, keep_shift=True)
    selection = select(request, model.card, 64, everything=True)
    tiles = list(generate(model, selection, "torch-cpu", 7))
    assert [tile.box for tile in tiles] == [(0, 0, 60, 50), (0, 50, 60, 100)]
    for seed, tile in enumerate(tiles, 7):
        rs_bnglgan.translate(source, tmp_path / f"{seed}.tif", model=model, seed=seed, **options)
        written = read(tmp_path / f"{seed}.tif")[0][:, 10:, 7:]
        inside = tile.box.inside(Box(0, 0, 0, 0))
        assert largest_difference(tile.generated, written[:, *inside]) <= 1
        assert np.array_equal(tile.real, ~town[:, *inside])


@pytest.fixture
def stored(town, tmp_path):
    """A pair of 1.4 m pixels, an area in it, and settings for a model of 0.9 m."""
    place = placed(3.3, 5.6, 1.4)
    source = write(tmp_path / "s.tif", town, **place)
    target = write(tmp_path / "t.tif", ~town, **place)
    ring = [place["transform"] @ xy for xy in ((9.4, 7), (190.2, 20), (150, 151.7), (9.4, 7))]
    area = {"type": "Polygon", "coordinates": [ring]}
    aoi, config = tmp_path / "area.geojson", tmp_path / "size.toml"
    aoi.write_text(json.dumps(rasterio.warp.transform_geom(place["crs"], "EPSG:4326", area)))
    config.write_text("[model]\npixel_size = 0.9")
    return source, target, aoi, config


# What release 0.3.0 made of that pair: its fingerprint, its levels and its validation cells.
RECORDED = {
    False: (
        "38a743819b4e5f8a",
        {"source": "231", "target": "23.7"},
        [(130, 0, 195, 66), (65, 0, 130, 66)],
    ),
    True: ("b68bed3c1cf32d10", {"source": "231", "target": "21.5"}, [(0, 72, 77, 144)]),
}


@pytest.mark.parametrize("within", [False, True])
def test_a_run_of_an_earlier_release_resumes(stored, within):
    source, target, aoi, config = stored
    options = TrainingOptions(
        PairSpec.of(source=source, target=target, aoi=aoi if within else None), config=config
    )
    fingerprint, levels, cells = RECORDED[within]
    first = make_plan(options, None, silent, cuda=False)
    bands = [side.model_dump(mode="json") for side in (first.source, first.target)]
    state = RunState(first.request() | {"pairs": fingerprint, "pixels": levels}, bands)
    plan = make_plan(options, state, silent, cuda=False)
    state.check_same(plan.request())
    assert [cell.box for cell in plan.split.validation] == cells

    state.request["pixels"] = dict(zip(levels, reversed(levels.values()), strict=True))
    with pytest.raises(OptionError, match=r"pixels\.source"):
        state.check_same(make_plan(options, state, silent, cuda=False).request())


@pytest.mark.parametrize("within", [False, True])
def test_a_model_of_an_earlier_release_is_scored_on_its_validation_ground(stored, within):
    source, target, aoi, _ = stored
    fingerprint, _, cells = RECORDED[within]
    card = tiny_model(pixel_size=0.9).card
    history = card.training.model_copy(
        update={"fingerprint": fingerprint, "validation": "held out"}
    )
    card = card.model_copy(update={"training": history})
    request = PairSpec.of(source=source, target=target, aoi=aoi if within else None)
    selection = select(request, card, 640, everything=False)
    assert "held out" in selection.description
    found = [block.box for block in selection.blocks]
    np.testing.assert_allclose(found, np.divide(sorted(cells), 1.6), atol=1.5)
