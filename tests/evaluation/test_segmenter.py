import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import write
from tiny_models import CLASSES, tiny_model

import rs_bnglgan
from rs_bnglgan.errors import InputError, ModelError, OptionError, OutputError
from rs_bnglgan.evaluation import segmenter_training
from rs_bnglgan.evaluation.legend import Legend
from rs_bnglgan.evaluation.segmenter_file import SegmenterCard, load_segmenter, save_segmenter

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def land(tmp_path_factory):
    """Land cover, and a picture in which each class has its own colour."""
    folder, random = tmp_path_factory.mktemp("land"), np.random.default_rng(0)
    cover = np.kron(random.integers(3, size=(8, 8)), np.ones((20, 20), int))
    photo = 150 * np.eye(3)[:, cover] + random.integers(60, size=(3, 160, 160))
    return {
        "source": write(folder / "cover.tif", np.array(CLASSES.classes, np.uint8)[cover][None]),
        "target": write(folder / "photo.tif", photo.astype(np.uint8)),
    }


def test_a_trained_segmenter_scores_generated_pictures_beside_real_ones(
    land, tmp_path, monkeypatch
):
    monkeypatch.setattr(segmenter_training, "crop_and_batch", lambda _: (32, 4))
    path = tmp_path / "judge.safetensors"
    trained = rs_bnglgan.segmenter(out=path, steps=40, pretrained=False, **land)
    assert trained.classes == ("1", "5", "9") and trained.scores["miou"] > 0.8

    options = {"segmenter": path, "device": "torch-cpu", "out": tmp_path, **land}
    result = rs_bnglgan.evaluate(tiny_model(source=CLASSES), metrics="miou", **options)
    assert result.scores["miou"].value < 0.6 and result.scores["miou"].real > 0.8
    assert sum(row["share"] for row in result.classes.values()) == pytest.approx(1)
    with pytest.raises(OutputError, match="Add --overwrite"):
        rs_bnglgan.segmenter(out=path, **land)


def test_sources_without_classes_and_other_file_names_are_refused(land, tmp_path):
    photos = {"source": land["target"], "target": write(tmp_path / "t.tif", np.ones((3, 160, 160)))}
    with pytest.raises(InputError, match="not made of a few flat colours"):
        rs_bnglgan.segmenter(out=tmp_path / "s.safetensors", pretrained=False, **photos)
    with pytest.raises(OptionError, match=r"must end in \.safetensors"):
        rs_bnglgan.segmenter(out=tmp_path / "s.pt", **land)


def test_a_users_own_network_is_saved_and_opened_as_the_manual_shows(town, land, tmp_path):
    import segmentation_models_pytorch as smp

    network = smp.FPN("mobilenet_v2", encoder_weights=None, classes=2).eval()
    legend = Legend(colours=("#f3f0e9", "#ffffff"))
    card = SegmenterCard(architecture="FPN", encoder="mobilenet_v2", legend=legend)
    save_segmenter(path := tmp_path / "mine.safetensors", network, card)

    opened = load_segmenter(path, CPU)
    with torch.inference_mode():
        own = network(card.standardise(torch.tensor(town[None, :, :64, :64]).float()))
        assert np.array_equal(opened.labels(town[:, :64, :64]), own[0].argmax(0))
        assert opened.labels(town[:, :5, :45]).shape == (5, 45)
    with pytest.raises(ModelError, match="finds colours, and the model's source is no picture"):
        rs_bnglgan.evaluate(tiny_model(source=CLASSES), segmenter=path, **land)


@pytest.mark.parametrize(
    ("card", "words"),
    [
        (None, "does not say what network it holds"),
        ('{"encoder": "tu-hf-hub:someone/net", "legend": {"values": [1]}}', "card: encoder"),
        (
            '{"encoder": "tu-x", "legend": {"values": [1]}, "options": {"checkpoint_path": "x"}}',
            "card: options",
        ),
        ('{"encoder": "nothing", "legend": {"values": [1]}}', "do not match its card"),
    ],
)
def test_a_file_can_name_nothing_to_fetch_or_unpickle(tmp_path, card, words):
    path = tmp_path / "s.safetensors"
    safetensors.torch.save_file({"x": torch.ones(1)}, path, card and {"rsgan_segmenter": card})
    with pytest.raises(ModelError, match=words):
        load_segmenter(path, CPU)
    torch.save({"x": torch.ones(1)}, path)
    with pytest.raises(ModelError, match="not a whole safetensors file"):
        load_segmenter(path, CPU)
