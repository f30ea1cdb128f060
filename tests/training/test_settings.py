import pytest

from rs_bnglgan.errors import OptionError
from rs_bnglgan.training.settings import load_settings, preset_names


def test_only_the_presets_own_data_gets_its_name_scale_and_credit(tmp_path):
    known, other = (load_settings("maps", None, cuda=False, pairs=n) for n in (1096, 12))
    assert (known.model.name, known.model.pixel_size) == ("map2sat", 0.9)
    assert (other.model.name, other.model.pixel_size) == ("custom", None)
    assert "Google" in known.data.description
    (tmp_path / "my.toml").write_text('[data]\nterms = "CC0"')
    assert load_settings("maps", tmp_path / "my.toml", cuda=False, pairs=1096).data.terms == "CC0"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[recipe]\nbatchs = 3", r"recipe.batchs .*nearest is recipe.batch\)"),
        ("[recipe.weights]\npixels = 3", "nearest is recipe.weights.pixel"),
        ("learning_rate = 0.1", "nearest is recipe.learning_rate"),
        ("[architecture]\nsmp_encoder = 'hf-hub:a/b'", "architecture.smp_encoder"),
        ("[recipe]\ncrop = 100", "multiple of 32"),
        ("[recipe]\nlearning_rate = 'fast'", "recipe.learning_rate"),
        ("[cuda]\nbatchs = 3", r"cuda.batchs .*nearest is cuda.batch\)"),
        ("[recipe]\nnorm_steps = -1", "recipe.norm_steps cannot be negative"),
        ("[recipe", "TOML"),
    ],
)
def test_wrong_settings_are_named(tmp_path, text, cause):
    (tmp_path / "my.toml").write_text(text)
    with pytest.raises(OptionError, match=cause):
        load_settings("maps", tmp_path / "my.toml", cuda=False)


def test_a_config_from_notepad_wins_over_the_preset_on_any_device(tmp_path):
    (tmp_path / "my.toml").write_bytes(b"\xef\xbb\xbf[recipe]\r\nbatch = 2\r\n")
    assert [load_settings("maps", tmp_path / "my.toml", cuda=c).recipe.batch for c in (0, 1)] == [
        2,
        2,
    ]


@pytest.mark.parametrize(
    ("preset", "crop", "epochs"),
    [
        ("cityscapes", 1024, 300),
        ("face2comics", 512, 400),
        ("facades", 256, 400),
        ("paper-maps", 600, 400),
        ("night2day", 256, 200),
        ("shoes", 256, 60),
        ("handbags", 256, 60),
    ],
)
def test_the_papers_data_sets_have_its_settings(preset, crop, epochs):
    settings = load_settings(preset, None, cuda=False)
    assert (settings.recipe.crop, settings.run.epochs) == (crop, epochs)
    assert (settings.recipe.learning_rate, settings.recipe.backbones) == (2e-4, ())


@pytest.mark.parametrize("cuda", [False, True])
def test_only_the_osm_preset_freezes_the_norms_and_holds_the_hue(cuda):
    recipes = {name: load_settings(name, None, cuda=cuda).recipe for name in preset_names()}
    assert [name for name, recipe in recipes.items() if recipe.norm_steps is not None] == ["osm"]
    assert [name for name, recipe in recipes.items() if recipe.weights.chroma] == ["osm"]
