"""Pairs as analysts keep them: across 180 degrees, mostly empty, or among other files."""

import numpy as np
import pytest
import rasterio
import rasterio.warp
from affine import Affine
from helpers import placed, texture, write
from PIL import Image

import rs_bnglgan
from rs_bnglgan.errors import InputError, OptionError
from rs_bnglgan.evaluation.selection import open_folders
from rs_bnglgan.geo.box import Box
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.pairs.bands import describe_sides
from rs_bnglgan.pairs.cache import BlockCache
from rs_bnglgan.pairs.matching import match_pairs
from rs_bnglgan.pairs.reader import Block, PairReader, blocks_of
from rs_bnglgan.pairs.spec import BandChoice, PairSpec
from rs_bnglgan.progress import silent
from rs_bnglgan.training.checkpoint import RunState
from rs_bnglgan.training.fine_tuning import inherit_scaling
from rs_bnglgan.training.options import TrainingOptions
from rs_bnglgan.training.plan import make_plan

FIELD = texture(0, 2, 200, 200).astype("float32")


def opened(source, target):
    matches = match_pairs(spec := PairSpec.of(source=source, target=target))
    return matches.pairs, PairReader(*describe_sides(matches, spec))


def planned(source, target, target_bands=None, **options):
    return make_plan(
        TrainingOptions(
            PairSpec.of(source=source, target=target, target_bands=target_bands), **options
        ),
        None,
        silent,
        cuda=False,
    )


@pytest.mark.parametrize("west", [179.98, -180.02])
@pytest.mark.parametrize("crs", ["EPSG:32760", "EPSG:4326"])
def test_a_target_in_degrees_aligns_across_the_antimeridian(tmp_path, west, crs):
    (x,), (y,) = rasterio.warp.transform("EPSG:4326", crs, [179.993], [-16.994])
    size = 1e-4 if crs == "EPSG:4326" else 10
    source = write(tmp_path / "s.tif", FIELD, crs=crs, transform=Affine(size, 0, x, 0, -size, y))
    columns = np.indices((400, 400), "float32")[1:]
    place = {"crs": "EPSG:4326", "transform": Affine(1e-4, 0, west, 0, -1e-4, -16.98)}
    pairs, reader = opened(source, write(tmp_path / "t.tif", columns, **place))
    values, valid = reader.read(*blocks_of(pairs, 512)).target
    assert valid.all() and values[0, 0, 0] == pytest.approx(130, abs=0.3)
    assert values[0, 0, -1] > 310


def test_a_folder_gives_neither_the_other_side_nor_a_runs_pictures(tmp_path):
    for name in ("a.png", "photos/a.png", "dry-run.png", "run/previews/step-0000001.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (16, 16)).save(tmp_path / name)
    for sides in ((tmp_path, tmp_path / "photos"), (tmp_path / "photos" / "a.png", tmp_path)):
        matches = match_pairs(PairSpec.of(source=sides[0], target=sides[1]))
        assert len(matches.pairs) == 1 and not matches.unmatched


def test_a_source_that_holds_its_target_is_refused(tmp_path):
    both = write(tmp_path / "both.tif", FIELD)
    with pytest.raises(OptionError, match="has all the target's bands"):
        planned(both, both, target_bands=[2])


def test_files_of_which_only_some_declare_an_offset_are_refused(tmp_path):
    (tmp_path / "t").mkdir()
    write(tmp_path / "t" / "1.tif", FIELD, **placed(0, -100))
    with rasterio.open(write(tmp_path / "t" / "2.tif", FIELD, **placed(0, 100)), "r+") as dataset:
        dataset.offsets = -0.1, -0.1
    with pytest.raises(InputError, match="declares a scale or offset"):
        opened(write(tmp_path / "s.tif", FIELD, **placed(0, 0)), tmp_path / "t")


def test_numbers_on_other_scales_are_scored_by_what_they_stand_for(tmp_path):
    files = {}
    for name, scale in ("generated", 1e-4), ("real", 1e-3):
        files[name] = write(tmp_path / f"{name}.tif", FIELD / scale)
        with rasterio.open(files[name], "r+") as dataset:
            dataset.scales = scale, scale
    (tile,) = open_folders(*map(str, files.values()), BandChoice(), 256).tiles()
    np.testing.assert_allclose(tile.generated, tile.real, atol=0.01)


def test_plain_scenes_are_not_cut_into_halves(tmp_path):
    write(tmp_path / "scene.tif", FIELD)
    with pytest.raises(InputError, match="Give --source and --target"):
        match_pairs(PairSpec(tmp_path))


def test_a_sliver_is_not_called_no_overlap(tmp_path):
    source = write(tmp_path / "s.tif", FIELD[:, :3, :3], **placed(0, 0, 500))
    with pytest.raises(InputError, match="fewer than 8 of its own pixels"):
        opened(source, write(tmp_path / "t.tif", FIELD, **placed(0, 0)))


@pytest.fixture
def sparse(tmp_path):
    """A long pair with data at one end only: two classes, and measurements."""
    cover, field = np.zeros((1, 200, 5000), "uint8"), np.zeros((2, 200, 5000), "float32")
    cover[..., :200], field[..., :200] = 1 + (FIELD[:1] > 0), FIELD
    return [write(tmp_path / n, v, nodata=0) for n, v in (("s.tif", cover), ("t.tif", field))]


def test_a_mostly_empty_pair_is_understood_and_shown(sparse, tmp_path):
    told = rs_bnglgan.train(out=tmp_path, source=sparse[0], target=sparse[1], dry_run=True)
    assert told.source["classes"] == [1, 2]
    assert np.asarray(Image.open(told.sheet)).any(axis=2).mean() > 0.3


def test_empty_blocks_push_no_data_out_of_memory(sparse):
    pairs, reader = opened(*sparse)
    cache = BlockCache(blocks_of(pairs, 1000), reader, halo=0, capacity=2)
    first = cache.sample(0)
    assert not any(map(cache.sample, range(1, 5))) and cache.sample(0) is first
    sample = reader.read(Block(pairs[0], Box(0, 0, 200, 640)))
    assert sample.target.valid[sample.box_on_data(128).inside(sample.box)].all()


def test_a_run_does_not_resume_with_its_sides_swapped(tmp_path):
    folders = [tmp_path / "s", tmp_path / "t"]
    for folder, values in zip(folders, (FIELD, 2 * FIELD), strict=True):
        folder.mkdir()
        write(folder / "a.tif", values)
    state = RunState(planned(*folders).request())
    state.check_same(planned(*folders).request())
    with pytest.raises(OptionError, match=r"pixels\.source, pixels\.target"):
        state.check_same(planned(*folders[::-1]).request())


def test_a_config_need_only_suit_the_preset_that_is_chosen(tmp_path):
    (config := tmp_path / "own.toml").write_text("[recipe]\ncrop = 40")
    files = write(tmp_path / "s.tif", FIELD), write(tmp_path / "t.tif", -FIELD)
    assert planned(*files, config=config).settings.recipe.crop == 40


def test_fine_tuning_keeps_no_scaling_that_is_in_other_units():
    radar, later, heights = (
        Bands(names=["band 1"], dtype="float32", centre=[centre], spread=[spread])
        for centre, spread in ((-12, 4), (-10, 5), (800, 300))
    )
    assert (inherit_scaling(radar, later), inherit_scaling(radar, heights)) == (radar, heights)
