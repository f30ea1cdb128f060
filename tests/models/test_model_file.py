import json
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
import torch
from helpers import ROOT, read, write

import rs_bnglgan
from rs_bnglgan.errors import InputError, ModelError
from rs_bnglgan.inference.onnx_runtime import _POOL_BYTES
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.models.card import Architecture
from rs_bnglgan.models.export import export_model, geometry_of
from rs_bnglgan.models.weights import build_networks


@pytest.fixture(scope="module")
def members():
    with zipfile.ZipFile(rs_bnglgan.load_model().path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def altered(members, tmp_path):
    def altered(changes):
        with zipfile.ZipFile(tmp_path / "a.rsgan", "w") as archive:
            for name, content in (members | changes).items():
                if content is not None:
                    archive.writestr(name, content)
        return tmp_path / "a.rsgan"

    return altered


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"card.json": None}, "no card.json"),
        ({"card.json": b"{"}, "not a whole rsgan model"),
        ({"card.json": b"[" * 100_000}, "not a whole rsgan model"),
        ({"card.json": b" " * 2_000_000}, "larger than 1 MB"),
        ({"card.json": b'{"format_version": 4}'}, "Upgrade rsgan"),
        ({"draft_encoder.onnx": None}, "no draft_encoder.onnx"),
        ({"decoder_int8.onnx": b"junk"}, "cannot run"),
        ({"encoder_int8.onnx": None}, "no encoder_int8.onnx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_model_is_refused(altered, town_file, run, changes, cause):
    with pytest.raises(ModelError, match=cause):
        run(town_file, model=altered(changes))


@pytest.mark.parametrize(("halo", "cause"), [(10**9, "geometry.halo"), (119, "match its card")])
def test_a_lying_card_is_refused(altered, members, town_file, run, halo, cause):
    card = json.loads(members["card.json"])
    card["geometry"]["halo"] = halo
    with pytest.raises(ModelError, match=cause):
        run(town_file, model=altered({"card.json": json.dumps(card)}))


def test_a_cut_or_flipped_file_is_refused(tmp_path):
    content = rs_bnglgan.load_model().path.read_bytes()
    for damaged in (content[:-5000], content[:90_000] + b"flipped" + content[90_007:]):
        (tmp_path / "a.rsgan").write_bytes(damaged)
        with pytest.raises(ModelError, match="not a whole rsgan model"):
            rs_bnglgan.load_model(tmp_path / "a.rsgan")


def test_pickled_weights_are_not_loaded(altered, town_file, tmp_path, run):
    torch.save({"weight": torch.zeros(1)}, tmp_path / "pickle")
    model = altered({"weights.safetensors": (tmp_path / "pickle").read_bytes()})
    with pytest.raises(ModelError, match="weights"):
        run(town_file, model=model, device="torch-cpu")


def test_external_onnx_data_is_refused(altered, members, tmp_path):
    graph = onnx.load_from_string(members["draft_encoder.onnx"])
    onnx.save(graph, tmp_path / "g.onnx", save_as_external_data=True, location="data.bin")
    with pytest.raises(ModelError, match="outside the file"):
        rs_bnglgan.load_model(altered({"generator.onnx": (tmp_path / "g.onnx").read_bytes()}))


def test_paths_in_the_archive_never_reach_the_disk(altered, town_file, tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(town_file, model=altered({"../escaped": b"x", "inside": b"x"}))
    assert not (tmp_path.parent / "escaped").exists() and not (tmp_path / "inside").exists()


def test_a_model_of_measurements_keeps_its_types_and_units(tmp_path, run):
    architecture = Architecture(
        encoder_widths=(4, 4, 4, 4), decoder_widths=(4, 4, 4, 4), decoder_depths=(1, 1, 1, 1)
    )
    networks = build_networks(architecture, "baseline", 2, 4)
    card = rs_bnglgan.load_model("map2sat").card.model_copy(
        update={
            "variant": "baseline",
            "architecture": architecture,
            "geometry": geometry_of(networks.generator),
            "source": Bands(names=("vv", "vh"), dtype="float32", centre=(-9, -17), spread=(4, 4)),
            "target": Bands(
                names=tuple("abcd"), dtype="int16", centre=(-900, 0, 900, 9000), spread=(99,) * 4
            ),
        }
    )
    model = tmp_path / "radar.rsgan"
    export_model(model, card, networks, torch.nn.Identity())
    radar = np.random.default_rng(0).normal(-12, 4, (2, 50, 70)).astype(np.float32)
    radar[1, :5] = np.nan
    pixels, valid = run(write(tmp_path / "radar.tif", radar), model=model)
    assert pixels.dtype == np.int16 and np.array_equal(valid, np.isfinite(radar[1]))
    assert np.abs(pixels[:, valid].mean(axis=1) - card.target.centre).max() < 200
    assert rs_bnglgan.info(tmp_path / "result.tif")["bands"] == list("abcd")
    with pytest.raises(InputError, match="takes vv, vh"):
        run(write(tmp_path / "four.tif", read(tmp_path / "result.tif")[0]), model=model)


def test_a_network_is_traced_whatever_precision_a_caller_has_set():
    code = """
import torch
from rs_bnglgan.models.graphs import _trace
torch.backends.cudnn.conv.fp32_precision = "ieee"
model = _trace(torch.nn.Conv2d(1, 1, 1).eval(), {"x": torch.ones(1, 1, 2, 3)}, symbolic=False)
print(model.graph.node[0].op_type, torch.backends.cudnn.conv.fp32_precision)
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT)
    assert printed.split() == ["Conv", "ieee"]


@pytest.mark.parametrize("folded", [True, False])
def test_a_graph_that_asks_for_all_the_memory_is_stopped(altered, members, town_file, run, folded):
    graph = onnx.load_from_string(members["draft_encoder.onnx"])
    node, last = onnx.helper.make_node, graph.graph.node[-1]
    last.output[0] = "honest"
    size = np.array([_POOL_BYTES // 4 + 1])
    graph.graph.initializer.extend(
        [
            onnx.numpy_helper.from_array(size, "size"),
            onnx.numpy_helper.from_array(np.float32(1), "one"),
        ]
    )
    graph.graph.node.extend(
        [
            node("ReduceMax", ["honest"], ["peak"], keepdims=0),
            node("Expand", ["one" if folded else "peak", "size"], ["vast"]),
            node("ReduceMin", ["vast"], ["least"], keepdims=0),
            node("Add", ["honest", "least"], ["output"]),
        ]
    )
    with pytest.raises(ModelError, match="GB of memory"):
        run(town_file, model=altered({"draft_encoder.onnx": graph.SerializeToString()}))
