import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from affine import Affine
from helpers import UTM, names_in, read, rsgan, write
from PIL import Image
from tiny_models import CLASSES, tiny_model

import rs_bnglgan
from rs_bnglgan.errors import InputError, ModelError, OptionError, OutputError, RsganWarning
from rs_bnglgan.evaluation import backbones, evaluator
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.pairs.matching import match_pairs
from rs_bnglgan.pairs.reader import PairReader
from rs_bnglgan.pairs.spec import PairSpec
from rs_bnglgan.pairs.split import split
from rs_bnglgan.raster.gdal import gdal_session

pytestmark = pytest.mark.filterwarnings("ignore:FID, KID and FD-DINO compare whole sets")


@pytest.fixture
def stand_ins(monkeypatch, tmp_path):
    """Block averages in place of the pretrained networks."""
    network = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(3), torch.nn.Flatten())
    monkeypatch.setattr(backbones, "_timm_network", lambda *_, **__: network)
    monkeypatch.setattr(evaluator, "fetch_weights", lambda _: None)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))


def save(folder, pictures):
    folder.mkdir(parents=True, exist_ok=True)
    for name, picture in pictures.items():
        Image.fromarray(picture.transpose(1, 2, 0)).save(folder / f"{name}.png")
    return folder


def pieces(town, names="abc"):
    return {name: town[:, :64, 40 * n : 40 * n + 64] for n, name in enumerate(names)}


def values(result):
    return {name: score.value for name, score in result.scores.items()}


def test_a_model_scores_as_its_translations_do_with_the_tile_number_as_seed(
    town, tmp_path, stand_ins
):
    maps = pieces(town)
    photos = {name: ~picture | 16 for name, picture in maps.items()}  # Black would be a collar.
    save(tmp_path / "pairs", {n: np.dstack([photos[n], maps[n]]) for n in maps})
    (tmp_path / "made").mkdir()
    for seed, path in enumerate(sorted(save(tmp_path / "maps", maps).iterdir()), 5):
        rs_bnglgan.translate(path, tmp_path / "made" / path.name, seed=seed)
    metrics = "fid,kid,fd-dino,psnr,ssim,error"

    direct = rs_bnglgan.evaluate(data=tmp_path / "pairs", metrics=f"{metrics},diversity", seed=5)
    real = save(tmp_path / "real", photos)
    finished = rs_bnglgan.evaluate(generated=tmp_path / "made", real=real, metrics=metrics)

    scores = values(direct)
    assert scores.pop("diversity") > 1
    assert scores == pytest.approx(values(finished), rel=1e-3)
    fid = direct.scores["fid"]
    assert (fid.tiles, fid.size) == (3, "64 px") and "inception_v3.tv_in1k" in fid.method


def test_the_target_has_no_effect_on_what_is_generated(town, tmp_path):
    """Against black the error is the picture's mean, and against white the rest of 255."""
    source, errors = write(tmp_path / "map.tif", town[:, :64, :64]), []
    for level in (0, 255):
        target = write(tmp_path / f"{level}.tif", np.full((3, 64, 64), level, np.uint8))
        pair = {"source": source, "target": target, "target_nodata": np.nan}  # Black is no fill.
        errors.append(values(rs_bnglgan.evaluate(metrics="error", **pair)))
    assert errors[0]["error"] + errors[1]["error"] == pytest.approx(255)


def test_a_model_is_scored_on_the_ground_that_its_training_held_out(town, tmp_path):
    files = {"source": write(tmp_path / "s.tif", town), "target": write(tmp_path / "t.tif", ~town)}
    model = tiny_model(pixel_size=0.9)
    with gdal_session():
        matches = match_pairs(PairSpec.of(**files))
        held_out = split(matches, PairReader(model.card.source, model.card.target)).validation
    history = {"fingerprint": matches.fingerprint, "validation": "held out"}
    training = model.card.training.model_copy(update=history)
    model = replace(model, card=model.card.model_copy(update={"training": training}))
    options = {"metrics": "psnr", "device": "torch-cpu", **files}

    result = rs_bnglgan.evaluate(model, **options)
    assert {tile.box for tile in result.tiles} == {block.box for block in held_out}
    assert "held out" in result.data
    with pytest.warns(RsganWarning, match="trained on these pairs"):
        whole = rs_bnglgan.evaluate(model, all_pairs=True, **options)
    assert [tile.box for tile in whole.tiles] == [(0, 0, 163, 209)]

    command = "rsgan train --source s.tif --target t.tif --aoi west.gpkg --out run"
    training = training.model_copy(update={"fingerprint": "another", "command": command})
    model = replace(model, card=model.card.model_copy(update={"training": training}))
    with pytest.raises(OptionError, match="Give the same --aoi"):
        rs_bnglgan.evaluate(model, **options)


def test_validation_pairs_are_scored_and_training_pairs_are_not(town, tmp_path):
    both = {name: np.dstack([~picture, picture]) for name, picture in pieces(town).items()}
    save(tmp_path / "val", {"c": both.pop("c")})
    save(tmp_path / "train", both)
    result = rs_bnglgan.evaluate(data=tmp_path, metrics="psnr")
    assert [tile.name for tile in result.tiles] == ["c"]


def test_multiband_targets_get_errors_by_band_and_a_spectral_angle(town, tmp_path):
    side = Bands(names=("a", "b"), dtype="int16", centre=(900, 2000), spread=(50, 50))
    model, source = tiny_model(target=side), write(tmp_path / "map.tif", town)
    rs_bnglgan.translate(source, tmp_path / "made.tif", model=model, device="torch-cpu")
    real = read(tmp_path / "made.tif")[0] + np.array([0, 30], np.int16)[:, None, None]
    real[:, :50] = -9999
    target = write(tmp_path / "real.tif", real, nodata=-9999)

    direct = rs_bnglgan.evaluate(model, source=source, target=target, device="torch-cpu")
    finished = rs_bnglgan.evaluate(generated=tmp_path / "made.tif", real=target)

    assert list(direct.scores) == ["psnr", "ssim", "error", "spectral-angle", "diversity"]
    for result in (direct, finished):
        assert [row["bias"] for row in result.bands.values()] == pytest.approx([0, -30], abs=0.01)
    with pytest.raises(InputError, match=r"target is 2 bands \(a, b\), and .* has 1 band"):
        rs_bnglgan.evaluate(model, source=source, target=write(tmp_path / "one.tif", real[:1]))


def test_class_targets_are_scored_as_classes(town, tmp_path):
    model, source = tiny_model(target=CLASSES), write(tmp_path / "map.tif", town)
    options = {"source": source, "target": tmp_path / "made.tif", "device": "torch-cpu"}
    rs_bnglgan.translate(source, options["target"], model=model, device="torch-cpu")
    scores = values(rs_bnglgan.evaluate(model, **options, out=tmp_path / "out"))
    assert 0 <= scores.pop("diversity") < 1
    assert scores == pytest.approx({"miou": 1, "class-accuracy": 1, "pixel-accuracy": 1}, abs=1e-3)
    with pytest.raises(OptionError, match="Cannot measure psnr: the targets are classes"):
        rs_bnglgan.evaluate(model, metrics="psnr", **options)

    real = read(options["target"])[0]
    real[:, :40] = 77
    result = rs_bnglgan.evaluate(model, **options | {"target": write(tmp_path / "new.tif", real)})
    assert result.scores["pixel-accuracy"].value == pytest.approx(1 - 40 / 163, abs=1e-3)
    assert result.classes["other"]["iou"] == 0


def test_a_large_raster_is_cut_into_tiles_and_nodata_is_left_out(town, tmp_path, stand_ins):
    mask = np.ones(town.shape[1:], bool)
    mask[:, :80] = False
    made = write(tmp_path / "made.tif", np.where(mask, town, 0), mask=mask)
    real = write(tmp_path / "real.tif", town)
    result = rs_bnglgan.evaluate(generated=made, real=real, tile=64, metrics="fid,ssim,error")
    assert values(result) == pytest.approx({"fid": 0, "ssim": 1, "error": 0}, abs=1e-4)
    assert (result.scores["error"].tiles, result.scores["fid"].tiles) == (9, 6)
    assert "Left out, with no valid pixel: 3 tiles." in result.notes
    empty = write(tmp_path / "empty.tif", town, mask=mask & False)
    with pytest.raises(InputError, match="No pixel is valid on both sides"):
        rs_bnglgan.evaluate(generated=empty, real=real, metrics="psnr")


def test_one_tile_is_too_few_for_fid(town_file, stand_ins):
    result = rs_bnglgan.evaluate(generated=town_file, real=town_file, metrics="fid,psnr")
    assert list(result.scores) == ["psnr"] and "No FID: that takes 2 tiles" in result.notes[0]
    with pytest.raises(InputError, match=r"Nothing could be scored\. No FID"):
        rs_bnglgan.evaluate(generated=town_file, real=town_file, metrics="fid")


def test_mismatched_folders(town, tmp_path, stand_ins):
    real = save(tmp_path / "real", pieces(town))
    with pytest.warns(RsganWarning, match=r"no partner, and are left out: x\.png, c\.png"):
        made = save(tmp_path / "some", pieces(town, "abx"))
        assert len(rs_bnglgan.evaluate(generated=made, real=real, metrics="psnr").tiles) == 2

    with pytest.warns(RsganWarning, match="compared only as two sets"):
        made = save(tmp_path / "none", pieces(town, "zyx"))
        result = rs_bnglgan.evaluate(generated=made, real=real, out=tmp_path / "out")
        assert list(result.scores) == ["fid", "kid", "fd-dino"]
        assert result.scores["fid"].value == pytest.approx(0, abs=1e-6)
        with pytest.raises(OptionError, match="Cannot measure ssim: it compares pairs"):
            rs_bnglgan.evaluate(generated=made, real=real, metrics="ssim")

    with pytest.warns(RsganWarning, match="resampled to the pixels of the generated"):
        made = save(tmp_path / "small", {k: v[:, ::2, ::2] for k, v in pieces(town).items()})
        result = rs_bnglgan.evaluate(generated=made, real=real, metrics="psnr")
        assert result.scores["psnr"].size == "32 px"

    with pytest.raises(InputError, match="same proportions"):
        rs_bnglgan.evaluate(generated=save(tmp_path / "odd", {"a": town}), real=real)


def test_georeferenced_rasters_are_compared_on_the_ground_that_they_share(town, town_file):
    moved = UTM["transform"] @ Affine.translation(30, 20)
    made = write(town_file.with_name("made.tif"), town[:, 20:100, 30:], transform=moved)
    result = rs_bnglgan.evaluate(generated=made, real=town_file, metrics="error")
    assert values(result) == {"error": 0} and result.scores["error"].size == "80 to 179 px"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_keeps_names_as_text(town, tmp_path):
    name, out = "<script>é & {{7*7}}", tmp_path / "out"
    real = save(tmp_path / "<i>real", pieces(town, [name, "b", "c"]))
    made = shutil.copytree(real, tmp_path / "<u>made")
    options = {"generated": made, "real": real, "out": out, "metrics": "psnr,error"}
    result = rs_bnglgan.evaluate(**options)

    page = Page(out / "report.html")
    assert not page.tags & {"script", "i", "u", "link"}
    assert all(words in page.text for words in (name, "<u>made", "Best", "Typical", "Worst"))
    assert len(page.links) == 6 and all(link.startswith("data:image/") for link in page.links)
    assert type(result).model_validate_json((out / "scores.json").read_bytes()) == result
    assert all(str(tmp_path) not in path.read_text("utf-8") for path in out.iterdir())
    with pytest.raises(OutputError, match="Add --overwrite"):
        rs_bnglgan.evaluate(**options)
    assert names_in(out) == ["report.html", "scores.json"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metrics": "fid,simm"}, "no metric simm. Is it ssim?"),
        ({"metrics": " , "}, "names no metric"),
        ({"metrics": "miou"}, "needs --model and --segmenter"),
        ({"metrics": "fid-published"}, "needs --fid-weights"),
        ({"tile": 8}, "--tile must be from"),
        ({"device": "gpu"}, "no device gpu"),
        ({"real": "."}, "--generated and --real together"),
        ({"data": None}, "Say what to score"),
        ({"target_bands": [1, 2, 9]}, "--target-bands must name 3 of the 3 bands"),
    ],
)
def test_wrong_options_are_named(pairs, options, words, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    with pytest.raises(OptionError, match=words):
        rs_bnglgan.evaluate(**{"data": pairs} | options)


def test_bands_that_are_not_told_apart_can_be_chosen(town, town_file, tmp_path):
    files = {"source": town_file, "target": write(tmp_path / "five.tif", town[[0, 1, 2, 0, 1]])}
    with pytest.raises(InputError, match="Choose with --target-bands"):
        rs_bnglgan.evaluate(metrics="error", **files)
    chosen = rs_bnglgan.evaluate(metrics="error", target_bands=(4, 5, 3), **files)
    plain = rs_bnglgan.evaluate(metrics="error", source=town_file, target=town_file)
    assert chosen.bands == plain.bands


def test_missing_weights_say_how_to_go_without(pairs, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ModelError, match="leave fd-dino out of --metrics"):
        rs_bnglgan.evaluate(data=pairs, metrics="fd-dino")


def test_the_command_prints_scores_with_their_methods(pairs, tmp_path):
    result = rsgan("evaluate", "--data", pairs, "--metrics", "PSNR, diversity", "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    psnr = json.loads((tmp_path / "scores.json").read_text())["scores"]["psnr"]["value"]
    assert f"{psnr:.2f}" in result.stdout and "PSNR: 4 x 60 to 150 px; dB" in result.stdout
    assert "Score  Mean picture  Linear fit  Real against real" in result.stdout
    assert "does not beat the linear fit on PSNR" in result.stdout
