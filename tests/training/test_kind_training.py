"""``--preset osm``: a model of kinds from vectors and a photo, its fine-tuning and its int8."""

import numpy as np
import pytest
from affine import Affine
from drawing import EAST, NORTH, UTM, box, save
from helpers import TINY_RECIPE, read, texture, write

import rs_bnglgan
from rs_bnglgan.cartography.kinds import NUMBERS
from rs_bnglgan.errors import OptionError
from rs_bnglgan.geo.box import Box
from rs_bnglgan.networks import KIND_PLANES
from rs_bnglgan.pairs.cache import BlockCache
from rs_bnglgan.pairs.reader import blocks_of
from rs_bnglgan.pairs.spec import PairSpec
from rs_bnglgan.progress import silent
from rs_bnglgan.training.augment import Recolourer
from rs_bnglgan.training.options import TrainingOptions
from rs_bnglgan.training.plan import make_plan

SIDE = 320
"""In metres, of 0.5 m pixels."""

WOOD, FIELDS = (90, 60, 40), [(200, 180, 100), (120, 160, 60)]


@pytest.fixture(scope="module")
def region(tmp_path_factory):
    """Strips of brown wood between fields of two colours."""
    folder, rows = tmp_path_factory.mktemp("region"), []
    photo = np.zeros((3, 2 * SIDE, 2 * SIDE))
    for number, left in enumerate(range(0, SIDE, 40)):
        use, colour = ("farmland", FIELDS[number // 2 % 2]) if number % 2 else ("forest", WOOD)
        rows.append((box(left, 0, left + 40, SIDE), {"landuse": use, "osm_id": number}))
        photo[:, :, 2 * left : 2 * left + 80] = np.array(colour)[:, None, None]
    photo += 5 * texture(0, 1, 2 * SIDE, 2 * SIDE, blur=1)
    place = {"crs": UTM, "transform": Affine(0.5, 0, EAST, 0, -0.5, NORTH + SIDE)}
    return {
        "source": save(folder / "region.gpkg", *rows),
        "target": write(folder / "photo.tif", photo.astype(np.uint8), **place),
    }


def config(folder, text):
    (folder / "config.toml").write_text(text)
    return folder / "config.toml"


@pytest.fixture(scope="module")
def trained(region, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    settings = config(folder, TINY_RECIPE + '[data]\ncredit = "Photos © The County"')
    return rs_bnglgan.train(out=folder / "run", preset="osm", config=settings, steps=2, **region)


def test_the_palette_is_measured_in_the_photo(trained):
    card = trained.card
    assert (card.pixel_size, card.coarse_pixel_size, card.variant) == (0.5, 1, "full")
    assert card.training.losses["chroma"] > 0
    assert set(card.palette.traits) == {"ground", "wood", "farmland"}
    assert card.palette.borrowed["scrub"] == "wood"
    tables = card.palette.colour_tables
    assert tables[NUMBERS["wood"]][0] == pytest.approx(WOOD, abs=3)
    distances = np.abs(tables[NUMBERS["farmland"]][:, None] - FIELDS).max(axis=2)
    assert distances.min(axis=1).max() <= 3 and set(distances.argmin(axis=1)) == {0, 1}


def test_it_translates_vectors_and_maps_with_its_credit(trained, region, town_file, tmp_path):
    for source in region["source"], town_file:
        done = rs_bnglgan.translate(source, tmp_path / "a.tif", model=trained, overwrite=True)
        assert rs_bnglgan.info(done.output)["generated"]["credit"].startswith("Photos © The County")


def test_fine_tuning_osm2sat_takes_the_regions_colours_and_keeps_both_credits(region, tmp_path):
    settings = '[recipe]\ncrop = 64\nbatch = 2\nbackbones = []\n[data]\ndescription = "Ours"\n'
    model = rs_bnglgan.train(
        out=tmp_path / "run",
        start_from="osm2sat",
        config=config(tmp_path, settings + 'credit = "Photos © The County"'),
        steps=1,
        **region,
    )
    assert "County" in model.card.training.credit and "ČÚZK" in model.card.training.credit
    assert set(model.card.palette.traits) == set(rs_bnglgan.load_model().card.palette.traits)
    (learnt,) = model.card.palette.colours["wood"]
    assert tuple(bytes.fromhex(learnt[1:])) == pytest.approx(WOOD, abs=2)
    woods, options = [], {"like": region["target"], "overwrite": True}
    for each in "osm2sat", model:
        rs_bnglgan.translate(region["source"], tmp_path / "a.tif", model=each, **options)
        woods.append(np.median(read(tmp_path / "a.tif")[0][:, :, 170:230], axis=(1, 2)))
    assert woods[1] == pytest.approx(WOOD, abs=30)
    assert np.linalg.norm(woods[1] - WOOD) < np.linalg.norm(woods[0] - WOOD)


@pytest.mark.parametrize(("width", "deep"), [(50, True), (25, False)])
def test_open_water_fills_a_crop_only_if_it_has_deep_water(tmp_path, width, deep):
    """A river of this width in metres crosses a wood, and is narrower than any crop."""
    river = box(30, -100, 30 + width, 200), {"natural": "water"}
    source = save(tmp_path / "a.gpkg", (box(0, 0, 128, 128), {"landuse": "forest"}), river)
    photo = np.full((3, 256, 256), 150, np.uint8)
    photo[:, :, 60 : 60 + 2 * width] = 30
    place = {"crs": UTM, "transform": Affine(0.5, 0, EAST, 0, -0.5, NORTH + 128)}
    pairs = PairSpec.of(source=source, target=write(tmp_path / "a.tif", photo, **place))
    settings = config(tmp_path, TINY_RECIPE + "recolouring = 0")
    plan = make_plan(TrainingOptions(pairs, "osm", settings), None, silent, cuda=False)
    cache = BlockCache(blocks_of(plan.matches.pairs, 256), plan.reader(), 16, capacity=1)
    source, target, valid = cache.crop(cache.sample(0), Box(40, 40, 200, 200))
    both, wet = np.concatenate([target, valid]), KIND_PLANES.index("wet")

    augment, flooded = Recolourer(plan.settings.recipe, plan.target), 0
    for planes, picture in (augment(source, both, seed) for seed in range(20)):
        if planes[..., wet].min() == source[wet].max():
            flooded += 1
            assert (picture == both[:, 0, 45]).all()
        else:
            assert np.array_equal(planes[..., wet], source[wet])
            assert np.array_equal(picture, both.transpose(1, 2, 0))
    assert 0 < flooded < 20 if deep else flooded == 0


def test_a_model_of_kinds_needs_vectors(pairs, region, tmp_path):
    with pytest.raises(OptionError, match="learns from vectors and photos"):
        rs_bnglgan.train(pairs, tmp_path / "run", preset="osm", steps=1)
    with pytest.raises(OptionError, match="give --source vector files"):
        rs_bnglgan.quantise("osm2sat", tmp_path / "a.rsgan", data=pairs)


def test_a_model_of_kinds_is_quantised_from_vectors(trained, region, tmp_path, monkeypatch):
    monkeypatch.setattr("rs_bnglgan.quantisation.quantise._BLOCK_SIDE", 200)
    monkeypatch.setattr("rs_bnglgan.quantisation.quantise._CROPS", 20)
    done = rs_bnglgan.quantise(trained, tmp_path / "fast.rsgan", **region)
    integers, floats = (
        read(
            rs_bnglgan.translate(
                region["source"], tmp_path / f"{each}.tif", model=done.output, precision=each
            ).output
        )[0].astype(float)
        for each in ("int8", "float32")
    )
    assert np.sqrt(np.square(integers - floats).mean()) < 3


def test_evaluate_scores_it_from_vectors(trained, region, tmp_path):
    scored = rs_bnglgan.evaluate(model=trained, out=tmp_path / "a", metrics=["psnr"], **region)
    assert 5 < scored.scores["psnr"].value < 40
