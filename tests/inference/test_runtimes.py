"""The exported graphs against torch, files in format 1, and the count of cores."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from tiny_models import CLASSES, tiny_model

import rs_bnglgan
from rs_bnglgan import parallel
from rs_bnglgan.geo.box import Box
from rs_bnglgan.inference.codes import chip_noise
from rs_bnglgan.inference.onnx_runtime import OnnxRuntime, open_session
from rs_bnglgan.inference.torch_runtime import TorchRuntime
from rs_bnglgan.models import archive
from rs_bnglgan.models.export import export_again
from rs_bnglgan.models.graphs import onnx_graph


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "new.rsgan"
    export_again(path, tiny_model("full", target=CLASSES, format_version=1))
    return rs_bnglgan.load_model(path)


@pytest.fixture(scope="module")
def format_1(exported):
    """The same model with its generator in one graph, and none for E_t."""
    members = dict(exported.members)
    whole, rest = (onnx.load_from_string(members.pop(f"{n}coder.onnx")) for n in ("en", "de"))
    known = {weight.name for weight in whole.graph.initializer}
    whole.graph.initializer.extend(w for w in rest.graph.initializer if w.name not in known)
    whole.graph.node.extend(rest.graph.node)
    whole.graph.input.extend(rest.graph.input[-2:])
    whole.graph.ClearField("output")
    whole.graph.output.extend(rest.graph.output)
    members[archive.GENERATOR] = whole.SerializeToString()
    del members[archive.TARGET_ENCODER]
    path = exported.path.with_name("old.rsgan")
    archive.save_model(path, exported.card.model_copy(update={"format_version": 1}), members)
    return rs_bnglgan.load_model(path)


@pytest.mark.parametrize("file", ["exported", "format_1"])
@pytest.mark.parametrize("shape", [(16, 16), (64, 208), (320, 48)])
def test_the_graphs_equal_torch_at_any_size(request, file, shape):
    model = request.getfixturevalue(file)
    card, random = model.card, np.random.default_rng(0)
    chip = Box(0, 0, *shape)
    source = random.standard_normal((3, *chip.grown(card.geometry.halo).shape), np.float32)
    ours, theirs = OnnxRuntime(model, 1), TorchRuntime(model, "torch-cpu")
    decoders = ours.encode(source), theirs.encode(source)
    for seed in range(2):  # Decoding must leave the encoded source as it was.
        codes = random.standard_normal(16, np.float32)
        noise = chip_noise(seed, chip, card.geometry, card)
        assert np.allclose(*(decode(codes, noise) for decode in decoders), atol=2e-3)
    assert np.allclose(ours.recover(source), theirs.recover(source), atol=1e-4)
    assert np.allclose(ours.infer(source), theirs.infer(source), atol=1e-4)


def test_a_new_file_holds_each_kernel_in_one_graph(exported):
    assert exported.card.format_version == 3
    encoder, decoder = (
        {w.name for w in onnx.load_from_string(exported.members[name]).graph.initializer}
        for name in (archive.ENCODER, archive.DECODER)
    )
    assert any(name.startswith("encoder.3") for name in encoder)
    assert not any("weight" in name for name in encoder & decoder)


def test_a_damaged_graph_of_a_new_file_is_blamed(exported):
    damaged = replace(exported, members={**exported.members, archive.ENCODER: b"junk"})
    with pytest.raises(rs_bnglgan.RsganError, match="cannot run"):
        OnnxRuntime(damaged, 1).encode(np.zeros((3, 200, 200), np.float32))


def test_a_network_that_reads_its_size_is_traced_symbolically():
    class Halving(torch.nn.Module):
        def forward(self, image):
            return image[:, :, : image.shape[2] // 2]

    graph = onnx_graph(Halving().eval(), {"image": torch.zeros(1, 1, 8, 10)})
    session = open_session(graph.SerializeToString(), 1)
    assert session.run(None, {"image": np.zeros((1, 1, 20, 7), "f4")})[0].shape == (1, 1, 10, 7)


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, 1),
        ("3:cpu:/docker/x", {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100"}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
    ],
)
def test_cores_follow_the_quota(tmp_path, monkeypatch, membership, files, expected):
    for name, text in (files | {"cgroup": f"4:memory:/m\n{membership}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(parallel, "_GROUPS", tmp_path)
    monkeypatch.setattr(parallel, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(parallel.os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert parallel.usable_cores() == expected
