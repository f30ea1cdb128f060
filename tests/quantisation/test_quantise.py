"""The int8 generator: how it is made, when it is used, and that it is exact."""

import json
import shutil
import subprocess

import geopandas
import numpy as np
import onnx
import pytest
import rasterio
import shapely
from helpers import EXAMPLE, command, largest_difference, read, rsgan, write
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import CLASSES, tiny_model

import rs_bnglgan
from rs_bnglgan.errors import InputError, ModelError, OptionError, OutputError
from rs_bnglgan.inference import map_reader
from rs_bnglgan.models import archive
from rs_bnglgan.models.export import export_again
from rs_bnglgan.quantisation import quantise
from rs_bnglgan.quantisation.calibration import Coding
from rs_bnglgan.quantisation.convolution import rounded


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "plain.rsgan"
    export_again(path, tiny_model("dgnrl"))
    return path


def test_a_quantised_copy_is_close_and_keeps_its_floats(plain, pairs, town_file, run, monkeypatch):
    monkeypatch.setattr(quantise, "_CROPS", 12)
    monkeypatch.setattr(quantise, "_LEAST_BLOCKS", 4)
    result = rs_bnglgan.quantise(plain, plain.with_name("fast.rsgan"), data=pairs)
    before, after = map(rs_bnglgan.load_model, (plain, result.output))
    assert (before.precisions, after.precisions) == (("float32",), ("int8", "float32"))
    assert before.members.items() <= after.members.items()
    assert after.lineage == [after.sha256, before.sha256]
    floats = run(town_file, model=before)[0]
    assert np.array_equal(floats, run(town_file, model=after, precision="float32")[0])
    errors = run(town_file, model=after)[0].astype(float) - floats
    assert 0 < errors.std() < floats.std() / 5
    assert 0 < result.difference < floats.std() / 5


QUICKLY = "from rs_bnglgan.quantisation import quantise as q; q._CROPS, q._LEAST_BLOCKS = 4, 2"


def test_the_bands_and_the_area_are_chosen_as_for_training(plain, tmp_path):
    """The map is in the last three of six bands, and two blocks of three lie in the area."""
    strip = np.tile(read(EXAMPLE)[0][:, 300:364, :900], 2)
    stack = write(tmp_path / "stack.tif", np.concatenate([np.full_like(strip, 128), strip]))
    with rasterio.open(stack) as dataset:
        left, bottom, _, top = dataset.bounds
        area = geopandas.GeoSeries([shapely.box(left, bottom, left + 1000, top)], crs=dataset.crs)
    area.to_file(aoi := tmp_path / "area.gpkg")
    out, pairs = tmp_path / "fast.rsgan", {"source": stack, "target": stack}
    with pytest.raises(InputError, match="Choose with --source-bands"):
        rs_bnglgan.quantise(plain, out, **pairs)
    with pytest.raises(OptionError, match="knows the kind of its source"):
        rs_bnglgan.quantise(plain, out, source_kind="values", **pairs)
    pairs |= {"source_bands": [4, 5, 6], "target_bands": [1, 2, 3]}
    for within, blocks in (None, 3), (aoi, 2):
        with pytest.raises(InputError, match=f"found {blocks}"):
            rs_bnglgan.quantise(plain, out, aoi=within, **pairs)
    options = ["--source", stack, "--target", stack, "--aoi", aoi]
    options += ["--source-bands", "4,5,6", "--target-bands", "1,2,3"]
    result = rsgan("quantise", plain, "--out", out, *options, first=QUICKLY)
    assert result.returncode == 0, result.stderr
    assert "int8" in rs_bnglgan.load_model(out).precisions


def test_what_cannot_be_quantised_is_refused(plain, pairs, tmp_path):
    out = tmp_path / "fast.rsgan"
    with pytest.raises(ModelError, match="8-bit colour"):
        rs_bnglgan.quantise(tiny_model(target=CLASSES), out, data=pairs)
    with pytest.raises(ModelError, match="own U-Net"):
        rs_bnglgan.quantise(tiny_model(detail=4), out, data=pairs)
    with pytest.raises(OutputError, match="is an input"):
        rs_bnglgan.quantise(plain, plain, data=pairs, overwrite=True)
    with pytest.raises(OptionError, match=r"end in \.rsgan"):
        rs_bnglgan.quantise(plain, pairs / "train" / "0.png", data=pairs, overwrite=True)
    with pytest.raises(InputError, match=r"at least 10 pairs.*found 4"):
        rs_bnglgan.quantise(plain, out, data=pairs)
    failed = rsgan("quantise", plain, "--out", out)
    assert failed.returncode == 2 and "--data" in failed.stderr and not out.exists()


def test_a_poor_calibration_writes_nothing(plain, pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(quantise, "_CROPS", 8)
    monkeypatch.setattr(quantise, "_LEAST_BLOCKS", 2)
    flat = write(tmp_path / "flat.tif", np.full((3, 64, 700), 230, np.uint8))
    out = tmp_path / "out" / "fast.rsgan"
    with pytest.raises(InputError, match="plainer"):
        rs_bnglgan.quantise(plain, out, source=flat, target=shutil.copy(flat, tmp_path / "b.tif"))
    with pytest.raises(InputError, match="unlike"):
        rs_bnglgan.quantise(plain, out, data=pairs, source_side="left")
    monkeypatch.setattr(quantise, "_MOST_DIFFERENCE", 0.01)
    with pytest.raises(ModelError, match="keep it in float32"):
        rs_bnglgan.quantise(plain, out, data=pairs)
    assert not list(out.parent.iterdir())


def test_a_refined_model_takes_up_its_ancestor_s_work(plain, pairs, town_file, tmp_path):
    before, later = rs_bnglgan.load_model(plain), tmp_path / "later.rsgan"
    archive.save_model(later, before.card, before.refined_from(before).members)
    first = rs_bnglgan.translate(town_file, tmp_path / "a.tif", model=plain, seed=3).output
    second = rs_bnglgan.translate(town_file, tmp_path / "b.tif", model=later, seed=3, style=first)
    assert largest_difference(read(first)[0], read(second.output)[0]) <= 1

    recipe = tmp_path / "recipe.toml"
    recipe.write_text("[recipe]\nbackbones = []\ncrop = 64\nbatch = 2\n")
    options = {"config": recipe, "source_side": "right"}
    rs_bnglgan.train(pairs, tmp_path / "run", start_from=plain, steps=1, **options)
    model = rs_bnglgan.train(
        pairs, tmp_path / "run", start_from=later, steps=2, resume=True, **options
    )
    assert model.card.training.steps == 2


def test_the_starter_knows_the_released_one():
    assert (
        "84d9d117626b000eda29882aa30c9346f104cf20a0cdb73777baebeff7ad5b66"
        in rs_bnglgan.load_model("map2sat").lineage
    )


def test_a_rerun_in_another_precision_says_so(town, tmp_path):
    (tmp_path / "maps").mkdir()
    write(tmp_path / "maps" / "a.tif", town[:, :64, :64])
    rs_bnglgan.translate_scenes(tmp_path / "maps", tmp_path / "sat", precision="float32")
    (scene,) = rs_bnglgan.translate_scenes(tmp_path / "maps", tmp_path / "sat").failed
    assert "made with --precision float32" in scene.message


def test_a_file_with_a_starter_s_name_is_tagged_as_a_file(plain, town_file, tmp_path):
    model = shutil.copy(plain, tmp_path / "map2sat.rsgan")
    result = rs_bnglgan.translate(town_file, tmp_path / "sat.tif", model=model)
    assert "--model=map2sat.rsgan" in rs_bnglgan.info(result.output)["generated"]["command"]


def test_a_precision_that_cannot_run_is_refused(plain, town_file, run):
    with pytest.raises(OptionError, match="rsgan quantise"):
        run(town_file, model=plain, precision="int8")
    with pytest.raises(OptionError, match="--device cpu"):
        run(town_file, precision="int8", device="torch-cpu")
    with pytest.raises(OptionError, match="no precision"):
        run(town_file, precision="half")


@pytest.mark.parametrize(
    ("options", "used"),
    [([], "int8"), (["--device=cpu"], "int8"), (["--precision=float32"], "float32")],
)
def test_an_output_says_its_precision(town_file, tmp_path, options, used):
    assert rsgan("translate", town_file, "-o", tmp_path / "sat.tif", *options).returncode == 0
    facts = json.loads(rsgan("info", tmp_path / "sat.tif", "--json").stdout)
    assert f"--precision={used}" in facts["generated"]["command"].split()
    assert facts["generated"]["precision"] == used


@pytest.mark.parametrize("model", ["map2sat", "osm2sat"])
def test_the_starter_s_precisions_differ_only_in_grain(run, model):
    integers, floats = (
        run(EXAMPLE, model=model, precision=name)[0] for name in ("int8", "float32")
    )
    errors = integers.astype(float) - floats
    assert errors.std() < 6 and abs(errors.mean(axis=(1, 2))).max() < 1


def test_no_shipped_weight_can_saturate_without_vnni():
    members = rs_bnglgan.load_model("map2sat").members
    graphs = [members[archive.INTEGER_ENCODER], members[archive.INTEGER_DECODER]]
    for graph in (*graphs, *(graph.read_bytes() for graph in map_reader.GRAPHS.glob("*.onnx"))):
        arrays = map(onnx.numpy_helper.to_array, onnx.load_from_string(graph).graph.initializer)
        largest = max(abs(each.astype(int)).max() for each in arrays if each.dtype == np.int8)
        assert 32 < largest <= (2**15 - 1) // (2 * 255)


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-user")
@pytest.mark.parametrize("processor", ["Haswell", "Nehalem"])
def test_older_processors_give_the_same_pixels(town, tmp_path, run, processor):
    """One has AVX2 and no VNNI, and the other no AVX at all. The map is one to be repainted."""
    source, out = write(tmp_path / "map.tif", town[[1, 2, 0], :48, :64] - 9), tmp_path / "old.tif"
    # A processor that the environment names for OpenBLAS would be the host's.
    qemu = ["qemu-x86_64", "-cpu", processor, "-U", "OPENBLAS_CORETYPE"]
    subprocess.run([*qemu, *command("translate", source, "-o", out)], check=True)
    assert rs_bnglgan.info(out)["generated"]["repainted"] == "YES"
    assert largest_difference(read(out)[0], run(source)[0]) == 0


def test_rounding_makes_up_for_its_own_errors():
    random = np.random.default_rng(0)
    inputs = 40 * random.standard_normal((2000, 6)) @ random.standard_normal((6, 48))
    weights = random.standard_normal((5, 48))
    whole, steps = rounded(weights, inputs, 64)
    assert np.array_equal(whole, np.rint(whole).clip(-64, 64))
    nearest = np.rint(weights / steps[:, None])
    ours, theirs = ((weights - w * steps[:, None]) @ inputs.T for w in (whole, nearest))
    assert ours.std() < theirs.std() / 2


@given(st.lists(st.tuples(*[st.floats(-50, 50)] * 3, st.floats(0.1, 9)), min_size=1, max_size=5))
def test_a_coding_covers_its_span(channels):
    first, second, centre, unit = np.array(channels).T
    span = np.sort([first, second], axis=0)
    coding = Coding(unit, centre).covering(span)
    places = (span - coding.offset) / coding.scale
    assert 0 <= coding.zero <= 255 and places.min() >= -0.51 and places.max() <= 255.51
