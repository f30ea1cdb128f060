"""A shift between sources and targets: measured, corrected, and never invented."""

import numpy as np
import pytest
import torch
from helpers import placed, texture, write
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from tiny_models import tiny_model

import rs_bnglgan
from rs_bnglgan.errors import OptionError, RsganWarning
from rs_bnglgan.geo.grid import Grid
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.pairs.bands import describe_sides
from rs_bnglgan.pairs.matching import match_pairs
from rs_bnglgan.pairs.pair import TargetShift
from rs_bnglgan.pairs.reader import Block, PairReader
from rs_bnglgan.pairs.shift import measure_shift
from rs_bnglgan.pairs.spec import PairSpec
from rs_bnglgan.raster.gdal import gdal_session
from rs_bnglgan.training.checkpoint import RunState
from rs_bnglgan.training.options import TrainingOptions
from rs_bnglgan.training.plan import make_plan

SIDE = 200


def fields(seed):
    """Classes, and a grainy picture of them in which their order of brightness is lost."""
    classes = texture(seed, 5, SIDE, SIDE, 10).argmax(axis=0)[None].astype(np.uint8)
    grain = texture(seed + 100, 1, SIDE, SIDE, 1)
    return classes, (np.array([3, 0, 4, 1, 2])[classes] + 1.5 * grain + 10).astype(np.float32)


def folders(folder, shifts, sides=fields, **profile):
    """A pair for each shift, which is in the target's georeferencing."""
    files = {role: folder / role for role in ("source", "target")}
    for path in files.values():
        path.mkdir()
    for number, (down, across) in enumerate(shifts):
        (source, target), top, name = sides(number), 300 * number, f"{number}.tif"
        write(files["source"] / name, source, **placed(top, 0), **profile)
        write(files["target"] / name, target, **placed(top + down, across), **profile)
    return files


def measured(**keywords):
    spec = PairSpec.of(**keywords)
    with gdal_session():
        matches = match_pairs(spec)
        return measure_shift(matches.pairs, PairReader(*describe_sides(matches, spec)))


def alike(seed):
    values = 50 * texture(seed, 1, SIDE, SIDE, 3).astype(np.float32)
    return values, 9 - 2 * values


@settings(max_examples=8)
@given(st.integers(-25, 25), st.integers(5, 25), st.sampled_from(["values", "classes"]))
def test_a_shift_between_unlike_sides_is_named(tmp_path_factory, down, across, kind):
    files = folders(tmp_path_factory.mktemp("pairs"), [(down, across)] * 2)
    shift = measured(**files, source_kind=kind).correction
    assert (shift.down, shift.across) == pytest.approx((down, across), abs=0.5)


@pytest.mark.parametrize(
    ("sides", "shifts", "finding"),
    [
        (fields, [(0, 0)] * 2, "aligned"),
        (fields, [(-2, 1)] * 2, "aligned"),
        (alike, [(0, 1)], "shifted"),
        (fields, [(0, 5)] * 4 + [(0, 0)] * 2, "varies"),
        (fields, [(0, 5), (5, 0), (0, -5), (-5, 0)], "varies"),
        (lambda n: (fields(n)[0], fields(9 * (n == 2) + n)[1]), [(0, 5)] * 3, "doubtful"),
        (fields, [(0, 50)] * 2, "unclear"),
        (lambda n: (fields(n)[0], fields(n + 9)[1]), [(0, 0)] * 3, "unclear"),
        (lambda n: (0 * fields(n)[0] + 1, fields(n)[1]), [(0, 5)], "unclear"),
    ],
)
def test_only_a_clear_and_consistent_shift_is_corrected(tmp_path, sides, shifts, finding):
    found = measured(**folders(tmp_path, shifts, sides))
    assert found.finding == finding and bool(found.correction) == (finding == "shifted")


def test_stripes_place_nothing(tmp_path):
    def stripes(seed):
        return [side[:, :1].repeat(SIDE, axis=1) for side in alike(seed)]

    assert measured(**folders(tmp_path, [(5, 5)] * 2, stripes)).correction is None


def test_shared_gaps_do_not_hide_a_shift(tmp_path):
    def rolled(seed):
        source, target = fields(seed)
        return source, np.roll(target, 5, axis=2)

    mask = texture(7, 1, SIDE, SIDE, 12)[0] < 0.7
    shift = measured(**folders(tmp_path, [(0, 0)] * 2, rolled, mask=mask)).correction
    assert (shift.down, shift.across) == pytest.approx((0, 5), abs=0.5)


def test_a_moved_target_never_shows_the_other_half_of_its_file(town, tmp_path):
    both = np.dstack([np.roll(town, 5, axis=2) // 2 + 9, town])
    Image.fromarray(both.transpose(1, 2, 0)).save(tmp_path / "a.png")
    spec = PairSpec.of(tmp_path, source_side="right")
    with gdal_session():
        matches = match_pairs(spec)
        (pair,), reader = matches.pairs, PairReader(*describe_sides(matches, spec))
        reader = reader.correcting(measure_shift([pair], reader).correction)
        values, valid = reader.read(Block(pair, pair.grid.box)).target
    assert valid[:, :-5].all() and not valid[:, -5:].any()
    assert np.array_equal(values[..., :-5], town[..., :-5] // 2 + 9)


def test_a_shift_follows_the_pixel_size():
    coarse = Grid(9, 9, **placed(0, 0, size=20))
    assert TargetShift(6.2, -4, (10, 10)).on(coarse) == (3, -2)


def test_training_corrects_a_shift_and_a_resumed_run_keeps_its_own(tmp_path):
    files = folders(tmp_path, [(3, -4)], alike)

    def plan(saved=None, **keywords):
        options = TrainingOptions(PairSpec.of(**files, **keywords))
        with gdal_session():
            return make_plan(options, saved, lambda *_: None, cuda=False)

    def agrees(plan):
        with gdal_session():
            sample = plan.reader().read_preprocessed(plan.split.training[0], 0)
        source, (target, valid) = sample.source.values, sample.target
        return np.allclose(target[:, valid], 9 - 2 * source[:, valid])

    with pytest.warns(RsganWarning, match="shifted 3 px down and 4 px left"):
        first = plan()
    assert agrees(first) and not agrees(plan(keep_shift=True))
    bands = [side.model_dump(mode="json") for side in (first.source, first.target)]
    torch.save(first.request(), tmp_path / "request.pt")
    saved = RunState(torch.load(tmp_path / "request.pt", weights_only=True), bands)
    saved.check_same((resumed := plan(saved)).request())
    assert agrees(resumed)
    with pytest.raises(OptionError, match="other values of: shift"):
        saved.check_same(plan(saved, keep_shift=True).request())

    del saved.request["shift"]  # As before shifts were measured.
    saved.check_same((earlier := plan(saved)).request())
    assert earlier.shift is None and earlier.request()["pairs"] == first.request()["pairs"]


@pytest.mark.filterwarnings("ignore:The targets are shifted")
@pytest.mark.parametrize("keep", [False, True])
def test_a_dry_run_names_the_shift_and_evaluation_corrects_it(tmp_path, keep):
    files = folders(tmp_path, [(0, 5)], alike) | {"keep_shift": keep}
    shift = rs_bnglgan.train(out=tmp_path / "run", dry_run=True, **files).shift
    assert (shift["down"], shift["right"], shift["corrected"]) == (0, 5, not keep)
    band = Bands(names=("band 1",), dtype="float32", centre=(0,), spread=(50,))
    model = tiny_model(source=band, target=band, pixel_size=None)
    result = rs_bnglgan.evaluate(model, metrics="error", device="torch-cpu", **files)
    assert (result.scores["error"].linear < 0.01) != keep
    assert any("5 px right" in note for note in result.notes) != keep
