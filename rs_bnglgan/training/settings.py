"""Training settings: a preset or a user's TOML file, checked."""

import tomllib
from dataclasses import asdict
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError, model_validator

from ..errors import OptionError
from ..models.card import Architecture, Profile
from ..models.record import Record
from .recipe import Recipe

_PRESETS = resources.files("rs_bnglgan.configs")


class DataSettings(Record):
    """Which half of a pair is the source, and whose the pairs are."""

    source_side: Literal["left", "right"]
    description: str = "not stated"
    terms: str = "not stated"


class Settings(Record):
    """A whole preset, with its ``[cuda]`` table already applied or dropped."""

    model: Profile
    data: DataSettings
    architecture: Architecture
    recipe: Recipe

    @model_validator(mode="after")
    def _recipe_can_run(self) -> Self:
        recipe = self.recipe
        rules = {
            "crop must be a multiple of 32, from 64": recipe.crop >= 64 and recipe.crop % 32 == 0,
            "batch must be above 0": recipe.batch > 0,
            "draft_share must be above 0, and at most 1": 0 < recipe.draft_share <= 1,
            "learning_rate must be above 0": recipe.learning_rate > 0,
            "betas must be from 0 to below 1": all(0 <= beta < 1 for beta in recipe.betas),
            "patch_width must be above 0": recipe.patch_width > 0,
            "weights cannot be negative": min(asdict(recipe.weights).values()) >= 0,
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(f"recipe.{rule}")
        return self


def preset_names() -> list[str]:
    return sorted(Path(f.name).stem for f in _PRESETS.iterdir() if f.name.endswith(".toml"))


def load_settings(
    preset: str, config: str | PathLike[str] | None, *, cuda: bool, pairs: int = 0
) -> Settings:
    """Read a preset, and lay the user's ``config`` file over it.

    A preset's ``[known]`` table describes the public data that it is meant for. It applies only
    to that number of ``pairs``, so that a model of other data does not claim to be of those.
    """
    if preset not in preset_names():
        raise OptionError(f"There is no preset {preset}. Choose from: {', '.join(preset_names())}.")
    layers = [tomllib.loads((_PRESETS / f"{preset}.toml").read_text("utf-8"))]
    known = layers[0].pop("known")
    if known.pop("pairs") == pairs:
        layers.append(known)
    if config is not None:
        try:
            layers.append(tomllib.loads(Path(config).read_text("utf-8-sig")))
        except (OSError, ValueError) as error:
            raise OptionError(f"Cannot read {config} as UTF-8 TOML: {error}.") from error
    for_cpu: object = {}
    for_cuda: object = {}
    for layer in layers:
        changes = {"recipe": layer.pop("cuda", {})}
        for_cpu, for_cuda = _overlay(for_cpu, layer), _overlay(_overlay(for_cuda, layer), changes)
    try:
        # Both, so that a slip in [cuda] shows before the file reaches a GPU.
        return [Settings.model_validate(tables) for tables in (for_cpu, for_cuda)][cuda]
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".lstrip(": ")
            for problem in error.errors()
        )
        raise OptionError(f"{config or preset} has wrong settings: {problems}.") from error


def _overlay(base: object, changes: object) -> object:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _overlay(base.get(key), value) for key, value in changes.items()}
    return changes
