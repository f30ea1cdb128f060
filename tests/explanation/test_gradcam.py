"""Grad-CAM against the grad-cam package, and its independence of chips and of nodata."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from affine import Affine
from helpers import EXAMPLE, UTM, largest_difference, read, write
from pytorch_grad_cam import GradCAM
from tiny_models import CLASSES, tiny_model

import rs_bnglgan
from rs_bnglgan.errors import InputError, OptionError
from rs_bnglgan.explanation import gradcam
from rs_bnglgan.explanation.gradcam import GradCam, check_gradcam, layer_names, overlay
from rs_bnglgan.geo.area import Area
from rs_bnglgan.geo.box import Box
from rs_bnglgan.inference.codes import chip_noise
from rs_bnglgan.inference.options import FileOption, Focus, Options
from rs_bnglgan.models.weights import load_discriminator, load_networks
from rs_bnglgan.networks.generator import trim
from rs_bnglgan.translation.sources import open_scene

IN_TORCH = Options(device="torch-cpu")
AT_THE_ORIGIN = {"transform": Affine(0.9, 0, 0, 0, -0.9, 0), "crs": "EPSG:3857"}
pytestmark = pytest.mark.filterwarnings("ignore:Nothing in the")


def heat_of(source, model, focus=None):
    with open_scene(source, model, IN_TORCH) as scene:
        return GradCam(scene, focus).paint(scene.lattice.extent)[0]


class Judged(torch.nn.Module):
    """A source with its halo to the PatchGAN's mean score for what the generator makes of it."""

    def __init__(self, model, codes, noise):
        super().__init__()
        self.generator, self.judge = load_networks(model).generator, load_discriminator(model)
        self.inputs = torch.tensor(codes[None]), torch.tensor(noise[None])

    def forward(self, source):
        image = self.generator(source, *self.inputs)
        scores = self.judge(trim(source, self.generator.halo), image)
        return torch.stack([each.mean() for each in scores]).mean()[None]


@pytest.mark.parametrize(("layer", "level", "cell"), [("last", 3, 2), ("decoder1", 0, 16)])
def test_one_chip_matches_the_grad_cam_package(tmp_path, layer, level, cell):
    model, chip = rs_bnglgan.load_model("map2sat"), Box(0, 0, 192, 256)
    source = write(tmp_path / "map.tif", read(EXAMPLE)[0][:, 300:492, 500:756], **AT_THE_ORIGIN)
    with open_scene(source, model, Options()) as scene:
        ours = GradCam(scene, Focus(layer)).paint(chip)[0]
        network = Judged(model, scene.codes, chip_noise(0, chip, model.card.geometry, model.card))
        pixels = torch.tensor(scene.input.read(chip.grown(model.card.geometry.halo))[None])

    class OnItsOwnCells(GradCAM):
        """The package would stretch the map over the halo, which the features do not cover."""

        def get_target_width_height(self, _):
            return tuple(cell * n for n in self.activations_and_grads.activations[0].shape[:1:-1])

    with OnItsOwnCells(network, [network.generator.levels[level]]) as package:
        theirs = package(pixels.requires_grad_(), [lambda score: score])[0]
    margin = (len(theirs) - len(ours)) // 2
    assert np.corrcoef(ours.ravel(), theirs[margin:-margin, margin:-margin].ravel())[0, 1] > 0.99


@pytest.mark.parametrize("kind", [{}, {"detail": 4, "target": CLASSES}], ids=["plain", "classes"])
def test_the_first_pass_sums_to_the_same_in_any_tiles(town_file, monkeypatch, kind):
    with open_scene(town_file, tiny_model(**kind), IN_TORCH) as scene:
        whole = GradCam(scene)
        monkeypatch.setattr(gradcam, "TILE", 80)
        tiled = GradCam(scene)
    assert tiled.score == pytest.approx(whole.score, rel=1e-4)
    assert abs(tiled._weights - whole._weights).max() < 1e-3 * abs(whole._weights).max()


@pytest.mark.parametrize("kind", [{"detail": 4}, {"smp_encoder": "resnet18"}], ids=str)
def test_every_layer_paints_any_box_alike(town, tmp_path, kind):
    model = tiny_model(**kind)
    with open_scene(write(tmp_path / "a.tif", town[:, :70, :90]), model, IN_TORCH) as scene:
        whole = scene.lattice.extent
        part = Box(whole.top + 33, whole.left + 41, whole.bottom - 9, whole.right)
        for layer in layer_names(model.card)[:: 2 if "smp_encoder" in kind else 1]:
            cam = GradCam(scene, Focus(layer))
            heat = cam.paint(whole)
            assert heat.shape == (1, 70, 90) and heat.min() >= 0
            assert np.allclose(cam.paint(part), heat[:, *part.inside(whole)], atol=2e-3), layer


def test_a_feathered_generator_paints_any_box_alike(town_file):
    model = tiny_model()
    geometry = model.card.geometry.model_copy(update={"feathered": True})
    feathered = replace(model, card=model.card.model_copy(update={"geometry": geometry}))
    assert np.corrcoef([heat_of(town_file, m).ravel() for m in (model, feathered)])[0, 1] > 0.999


@pytest.mark.parametrize("pixel", [0.9, 0.5])
def test_nodata_does_not_count(town, tmp_path, pixel):
    model, random, heats = tiny_model(), np.random.default_rng(0), []
    transform = Affine(pixel, 0, 585000, 0, -pixel, 4500000)
    for width in (700, 1400):
        pixels = random.integers(0, 256, (3, town.shape[1], width), np.uint8)
        pixels[..., : town.shape[2]] = town
        valid = np.indices(pixels.shape[1:])[1] < town.shape[2]
        source = write(tmp_path / "a.tif", pixels, mask=valid, transform=transform)
        heats.append(heat_of(source, model)[:, :110])
    assert heats[0].max() > 0.9 and np.allclose(*heats, atol=0.03)


def test_a_large_scene_is_sampled_evenly(town_file, monkeypatch):
    monkeypatch.setattr(gradcam, "TILE", 32)
    monkeypatch.setattr(gradcam, "WEIGHED_PIXELS", 8 * 32**2)
    steps = []
    with open_scene(town_file, tiny_model(), IN_TORCH) as scene:
        cam = GradCam(scene, progress=lambda done, _: steps.append(done))
        extent = scene.lattice.extent
        coverage = gradcam.Coverage(scene.source, scene.lattice)
        tiles = [tile for _, tile in cam._tiles(coverage, extent, 32, 8 * 32**2)]
    assert 8 <= len(steps) == len(tiles) < 16 and steps[-1] == 1
    assert (np.ptp(tiles, axis=0) >= 96).all()


def test_a_band_in_a_region_is_that_band_s_mean_there(town_file):
    corners = UTM["transform"] @ (20, 90), UTM["transform"] @ (120, 30)
    region = Area(shapely.box(*corners[0], *corners[1]))
    with open_scene(town_file, tiny_model(), IN_TORCH) as scene:
        green = scene.paint(scene.lattice.extent)[1]
        assert GradCam(scene, Focus(score_band=2)).score == pytest.approx(green.mean(), abs=1e-3)
        cam = GradCam(scene, Focus(score_band=2, region=FileOption("region", region)))
    assert cam.score == pytest.approx(green[30:90, 20:120].mean(), abs=1e-3)


def test_a_region_of_nodata_is_refused(town, tmp_path):
    source = write(tmp_path / "a.tif", town, mask=np.indices(town.shape[1:])[1] > 100)
    region = Area(shapely.box(*UTM["transform"] @ (0, 50), *UTM["transform"] @ (50, 0)))
    with pytest.raises(InputError, match="no valid pixel"):
        heat_of(source, tiny_model(), Focus(region=FileOption("region", region)))


@pytest.mark.parametrize(
    ("kind", "focus", "name"),
    [
        ({"judged": False}, Focus(), "mean"),
        ({"judged": False, "target": CLASSES}, Focus(), "confidence"),
        ({"target": CLASSES}, Focus(), "realism"),
        ({"target": CLASSES}, Focus(score_class=9), "class 9"),
    ],
)
def test_each_kind_of_model_has_a_score(town_file, kind, focus, name):
    with open_scene(town_file, tiny_model(**kind), IN_TORCH) as scene:
        cam = GradCam(scene, focus)
        assert cam.facts["GRADCAM_SCORE"] == name and cam.paint(scene.lattice.extent).std() > 0


@pytest.mark.parametrize(
    ("kind", "focus", "cause"),
    [
        ({}, Focus("head"), "encoder1"),
        ({}, Focus(score_band=4), r"3 \(blue\)"),
        ({}, Focus(score_class=1), "makes bands"),
        ({"target": CLASSES}, Focus(score_band=1), "makes classes"),
        ({"target": CLASSES}, Focus(score_class=2), "1, 5, 9"),
    ],
)
def test_a_focus_that_the_model_lacks_is_refused(kind, focus, cause):
    with pytest.raises(OptionError, match=cause):
        check_gradcam(tiny_model(**kind).card, focus)


def test_warm_is_high(town_file):
    with open_scene(town_file, tiny_model(), IN_TORCH) as scene:
        box = Box(0, 0, 1, 2)
        (cold, hot), beyond = (
            overlay(scene, np.float32([[x]]), box)[:, 0].T for x in ([0, 1], [0, 9])
        )
    assert cold.argmax() == 2 and hot.argmax() == 0 and largest_difference(hot, beyond[1]) == 0
