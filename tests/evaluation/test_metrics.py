"""Each metric beside a reference implementation or a closed form."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import metrics as reference

from rs_bnglgan.errors import InputError, ModelError
from rs_bnglgan.evaluation import backbones, feature_metrics
from rs_bnglgan.evaluation.class_metrics import Agreement
from rs_bnglgan.evaluation.feature_metrics import frechet_distance, kernel_distance
from rs_bnglgan.evaluation.legend import UNLABELLED, Legend, legend_of_colours
from rs_bnglgan.evaluation.metrics import TileScores
from rs_bnglgan.evaluation.pixel_metrics import Diversity, Errors, Similarity, SpectralAngle
from rs_bnglgan.evaluation.report import Examples
from rs_bnglgan.evaluation.tiles import Tile
from rs_bnglgan.geo.box import Box
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.pairs.bands import PICTURE
from rs_bnglgan.raster.interface import Patch

CPU = torch.device("cpu")
SPECTRA = Bands(
    names=tuple("abcde"),
    dtype="int16",
    centre=(0,) * 5,
    spread=(1000,) * 5,
    limits=((-2000, 8000),) * 5,
)
GAUSSIAN = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 0}


def tile(real, generated, valid=None, bands=PICTURE, second=None):
    valid = np.ones(real.shape[1:], bool) if valid is None else valid
    return Tile("tile", Box(0, 0, *valid.shape), bands, real, generated, valid, second=second)


def noisy(values, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.4 * values.std(), values.shape)
    limits = np.iinfo(values.dtype)
    return (values + noise).clip(limits.min, limits.max).astype(values.dtype)


@pytest.fixture(scope="module")
def spectra():
    return np.random.default_rng(1).integers(-2000, 8000, (5, 40, 50), np.int16)


def test_psnr_and_ssim_agree_with_scikit_image(town, spectra):
    for real, bands, low, span in ((town, PICTURE, 0, 255), (spectra, SPECTRA, -2000, 10_000)):
        pair = tile(real, noisy(real), bands=bands)
        both = [side.astype(float) - low for side in (pair.real, pair.generated)]
        psnr = reference.peak_signal_noise_ratio(*both, data_range=span)
        ssim = reference.structural_similarity(*both, data_range=span, **GAUSSIAN)
        assert Errors(bands).add(pair)["psnr"] == pytest.approx(psnr)
        assert Similarity(bands, CPU).add(pair)["ssim"] == pytest.approx(ssim, abs=2e-4)


def test_equal_pictures_get_a_finite_psnr(town):
    assert Errors(PICTURE).add(tile(town, town)) == {"psnr": pytest.approx(100), "error": 0}


@given(columns=st.integers(11, 49), junk=st.integers(-32768, 32767))
def test_nodata_scores_as_if_it_were_cut_off(spectra, columns, junk):
    valid = np.broadcast_to(np.arange(50) < columns, (40, 50))
    sides = spectra, noisy(spectra), noisy(spectra, 1)
    real, generated, second = (np.where(valid, side, np.int16(junk)) for side in sides)
    masked = tile(real, generated, valid, SPECTRA, second)
    real, generated, second = (side[..., :columns] for side in sides)
    cut = tile(real, generated, None, SPECTRA, second)
    for meter in (Errors(SPECTRA), Similarity(SPECTRA, CPU), SpectralAngle(), Diversity(SPECTRA)):
        assert meter.add(masked) == pytest.approx(meter.add(cut), abs=1e-5)


@given(st.integers(0, 2**32))
def test_networks_never_see_what_nodata_holds(town, seed):
    random, picture = np.random.default_rng(seed), town[:, :40, :40]
    valid = np.kron(random.random((5, 5)) < 0.7, np.ones((8, 8), bool))
    valid[20, 20] = True
    seen = tile(np.where(valid, picture, 0), np.where(valid, picture, 7), valid).pictures
    assert np.array_equal(seen[0], seen[1]) and seen.min() >= picture.min()


def test_errors_by_band_pool_the_pixels_of_unequal_tiles(spectra):
    meter = Errors(SPECTRA)
    shifts = np.array([0, 10, -20, 30, 40], np.int16)[:, None, None]
    meter.add(tile(spectra, spectra + shifts, bands=SPECTRA))
    meter.add(tile(spectra[:, :10], spectra[:, :10], bands=SPECTRA))
    expected = {"mean_error": 16, "rms_error": 320**0.5, "bias": -16}
    assert meter.table()["3 (c)"] == pytest.approx(expected)
    assert meter.scores()["error"].value == pytest.approx(16)
    assert meter.scores()["error"].size == "10 to 50 px"


def test_the_spectral_angle_ignores_brightness_and_black_pixels():
    real = np.array([[[1, 1, 0, 3]], [[0, 0, 0, 4]]])
    generated = np.array([[[0, 5, 2, 6]], [[9, 5, 2, 8]]])
    angle = SpectralAngle().add(tile(real, generated))["spectral-angle"]
    assert angle == pytest.approx((90 + 45 + 0) / 3, abs=1e-4)


@pytest.mark.parametrize("count", [6, 300])
def test_the_frechet_distance_has_its_closed_form(count):
    """Scaling by k and moving by m gives |m|^2 + (k - 1)^2 tr(covariance), whatever the rank."""
    first = torch.randn(count, 20, generator=torch.manual_seed(0), dtype=torch.float64)
    first -= first.mean(0)
    expected = 20 * 0.5**2 + 2**2 * float(first.var(0).sum())
    assert frechet_distance(first, 3 * first + 0.5) == pytest.approx(expected)
    assert frechet_distance(first, first.flip(0)) == pytest.approx(0, abs=1e-9)


def test_fid_and_kid_agree_with_torchmetrics():
    from torchmetrics.image.fid import FrechetInceptionDistance
    from torchmetrics.image.kid import KernelInceptionDistance

    torch.manual_seed(0)
    real, generated = torch.randn(60, 8).double(), (torch.rand(60, 8) @ torch.rand(8, 8)).double()
    as_they_are = torch.nn.Identity()
    as_they_are.num_features = 8
    fid = FrechetInceptionDistance(as_they_are)
    kid = KernelInceptionDistance(as_they_are, subsets=1, subset_size=60)
    for metric in (fid, kid):
        metric.update(real, real=True)
        metric.update(generated, real=False)
    assert frechet_distance(real, generated) == pytest.approx(float(fid.compute()))
    assert kernel_distance(real, generated) == pytest.approx(float(kid.compute()[0]))
    assert kernel_distance(real[:45], generated) == pytest.approx(float(kid.compute()[0]), rel=0.1)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lpips_agrees_with_the_lpips_package(town, tmp_path, monkeypatch):
    import lpips

    torch.manual_seed(0)
    theirs = lpips.LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False)
    layers = backbones.load_tensors(Path(lpips.__file__).parent / "weights/v0.1/vgg.pth")
    assert not theirs.load_state_dict(layers, strict=False).unexpected_keys
    trunk = {f"features.{k.partition('.')[2]}": v for k, v in theirs.net.state_dict().items()}
    safetensors.torch.save_file(trunk, tmp_path / "vgg")
    monkeypatch.setattr(feature_metrics, "metric_weights", lambda _: tmp_path / "vgg")
    real, generated, second = town[:, :64, :80], noisy(town)[:, :64, :80], town[:, 64:128, :80]

    with torch.inference_mode():
        meter = feature_metrics.Perceptual(["lpips", "diversity-lpips"], CPU)
        ours = meter.add(tile(real, generated, second=second))
        for name, other in (("lpips", real), ("diversity-lpips", second)):
            pair = (torch.tensor(side)[None] / 255 for side in (generated, other))
            assert ours[name] == pytest.approx(float(theirs(*pair, normalize=True)), rel=1e-4)


def test_dino_takes_the_middle_and_enlarges_a_picture_that_lacks_one():
    pictures = torch.randint(255, (1, 3, 600, 230), dtype=torch.uint8)
    middle = backbones.imagenet_scaled(pictures[..., 188:412, 3:227] / 255)
    assert torch.equal(backbones._middle(pictures), middle)
    assert backbones._middle(pictures[..., :40, :100]).shape == (1, 3, 224, 224)


@pytest.mark.parametrize("zipped", [True, False])
def test_unknown_weights_in_torchs_cache_are_found_but_never_unpickled(
    tmp_path, monkeypatch, zipped
):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    assert backbones.find_published_weights(None) is None
    path = tmp_path / "hub" / "checkpoints" / "pt_inception-2015-12-05-6726825d.pth"
    path.parent.mkdir(parents=True)

    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    torch.save(Trap(), path, _use_new_zipfile_serialization=zipped)
    assert backbones.find_published_weights(None) == path
    with pytest.raises(ModelError, match="does not hold the Inception weights"):
        backbones.published_inception(path, CPU)
    assert not (tmp_path / "sprung").exists()


def test_known_weights_load_in_torchs_old_format(tmp_path, monkeypatch):
    from torch_fidelity import feature_extractor_inceptionv3 as fidelity

    with monkeypatch.context() as patch:  # Random weights, in place of a download.
        patch.setattr(fidelity.FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        torch.save({}, tmp_path / "empty.pth")
        theirs = fidelity.FeatureExtractorInceptionV3("", ["2048"], str(tmp_path / "empty.pth"))
    path = tmp_path / "old.pth"
    torch.save(theirs.state_dict(), path, _use_new_zipfile_serialization=False)
    monkeypatch.setattr(backbones, "_KNOWN_SHA256", {hashlib.sha256(path.read_bytes()).hexdigest()})
    pictures = torch.randint(255, (1, 3, 32, 32), dtype=torch.uint8)
    with torch.inference_mode():
        ours = backbones.published_inception(path, CPU).network(pictures)
        assert torch.equal(ours, theirs(pictures)[0])


def test_class_scores_agree_with_torchmetrics():
    from torchmetrics.functional import classification as theirs

    random = np.random.default_rng(0)
    true = random.choice(3, (1, 30, 30), p=(0.7, 0.2, 0.1))
    found = np.where(random.random(true.shape) < 0.6, true, random.choice(3, true.shape))
    valid, values = random.random((30, 30)) < 0.8, np.array([10, 20, 40])
    meter = Agreement(Legend(values=(10, 20, 30, 40)))
    meter.add(tile(values[true], values[found], valid))
    both = torch.tensor(found[0][valid]), torch.tensor(true[0][valid])
    assert {name: score.value for name, score in meter.scores().items()} == pytest.approx(
        {
            "miou": float(theirs.multiclass_jaccard_index(*both, 3)),
            "class-accuracy": float(theirs.multiclass_accuracy(*both, 3)),
            "pixel-accuracy": float(theirs.multiclass_accuracy(*both, 3, "micro")),
        }
    )
    assert list(meter.table()) == ["10", "20", "40"]


def test_a_maps_classes_are_its_flat_colours_and_blends_have_none():
    colours = np.array([(232, 229, 222), (243, 240, 233), (178, 209, 255)], np.uint8)
    kinds = np.repeat([0, 0, 0, 1, 1, 2], 20)[None].repeat(40, axis=0)
    picture = colours[kinds].transpose(2, 0, 1)
    picture[:, :8] -= 1
    picture[:, 30] = 120
    patch = Patch(picture, np.ones(kinds.shape, bool))
    legend = legend_of_colours([patch])
    assert legend.colours == ("#e8e5de", "#f3f0e9", "#b2d1ff")
    kinds[30] = UNLABELLED
    assert np.array_equal(legend.labels(patch), kinds)
    with pytest.raises(InputError, match="not made of a few flat colours"):
        legend_of_colours([Patch(noisy(picture), patch.valid)])


def test_examples_are_the_best_and_worst_of_all_and_few_are_kept(town):
    values = np.random.default_rng(0).permutation(500).tolist()
    examples, small = Examples("ssim", 500, None), tile(town[:, :8, :8], town[:, :8, :8])
    for value in values:
        examples.offer(small, TileScores(name="", box=small.box, values={"ssim": value}))
    found = {k: [e.scores.values["ssim"] for e in group] for k, group in examples.groups().items()}
    assert (found["Best"], found["Worst"]) == ([499, 498, 497], [0, 1, 2])
    assert all(200 < value < 300 for value in found["Typical"])
    assert len(examples._kept) < 60
