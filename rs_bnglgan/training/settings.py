"""Training settings: a preset, with a user's TOML file laid over it, checked."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PositiveFloat, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails

from ..cartography.kinds import NUMBERS
from ..errors import OptionError
from ..models.card import NOT_STATED, Architecture, Profile, Variant
from ..models.record import Record
from .recipe import Recipe

Tables = dict[str, Any]

_PRESETS = resources.files("rs_bnglgan.configs")
_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")


class DataSettings(Record):
    """Which half of a pair is the source, whose the pairs are, and the memory they may take.

    With ``kinds``, vectors become the kind raster and not a street map. The ``untypical`` kinds
    are not learnt from this data, however common they are in it.
    """

    source_side: Literal["left", "right"]
    description: str = NOT_STATED
    terms: str = NOT_STATED
    credit: str | None = None
    kinds: bool = False
    untypical: tuple[str, ...] = ()
    memory_gb: PositiveFloat = 2.5

    @field_validator("untypical")
    @classmethod
    def _are_kinds(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in names if name not in NUMBERS]:
            raise ValueError(f"there is no kind {unknown[0]}. Choose from {', '.join(NUMBERS)}")
        return names


class RunSettings(Record):
    """What applies when the command does not say."""

    variant: Variant = "full"
    epochs: PositiveFloat | None = None
    pretrained_encoder: bool = True


class Settings(Record):
    """A whole preset, with its ``[cuda]`` table already applied or dropped."""

    model: Profile
    data: DataSettings
    run: RunSettings = RunSettings()
    architecture: Architecture
    recipe: Recipe

    @model_validator(mode="after")
    def _recipe_can_run(self) -> Self:
        recipe, weights = self.recipe, asdict(self.recipe.weights)
        step = 32 if recipe.backbones else 8
        rules = {
            f"crop must be a multiple of {step}, from 32": recipe.crop >= 32
            and recipe.crop % step == 0,
            "batch must be above 0": recipe.batch > 0,
            "draft_share must be above 0, and at most 1": 0 < recipe.draft_share <= 1,
            "learning_rate must be above 0": recipe.learning_rate > 0,
            "betas must be from 0 to below 1": all(0 <= beta < 1 for beta in recipe.betas),
            "patch_width must be above 0": recipe.patch_width > 0,
            "rarity must be from 0 to 10": 0 <= recipe.rarity <= 10,
            "recolouring must be from 0 to 1": 0 <= recipe.recolouring <= 1,
            "norm_steps cannot be negative": (recipe.norm_steps or 0) >= 0,
            "source_jitter cannot be negative": recipe.source_jitter >= 0,
            "weights cannot be negative": min(weights.values()) >= 0,
            "weights cannot all be 0": any(weights.values()),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(f"recipe.{rule}")
        return self


def preset_names() -> list[str]:
    return sorted(Path(f.name).stem for f in _PRESETS.iterdir() if f.name.endswith(".toml"))


def load_settings(
    preset: str,
    config: str | PathLike[str] | None,
    *,
    cuda: bool,
    pairs: int = 0,
    inherited: Sequence[Tables] = (),
) -> Settings:
    """Read a preset, and lay over it what is ``inherited``, then the user's ``config`` file.

    A preset's ``[known]`` table describes the public data that it is meant for. It applies only
    to that number of ``pairs``, so that a model of other data does not claim to be of those.
    """
    layers = _preset_layers(preset)
    known = [layer.pop("known", {}) for layer in layers][-1]
    if known.pop("pairs", None) == pairs:
        layers.append(known)
    layers += deepcopy(inherited)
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
    # Both, so that a slip in [cuda] shows before the file reaches a GPU.
    name = str(config or preset)
    return [_checked(for_cpu, name, "recipe"), _checked(for_cuda, name, "cuda")][cuda]


def _preset_layers(name: str) -> list[Tables]:
    """A preset, after the one that it ``extends``."""
    if name not in preset_names():
        raise OptionError(f"There is no preset {name}. Choose from: {', '.join(preset_names())}.")
    tables = tomllib.loads((_PRESETS / f"{name}.toml").read_text("utf-8"))
    return [*(_preset_layers(tables.pop("extends")) if "extends" in tables else ()), tables]


def _checked(tables: object, name: str, recipe_table: str) -> Settings:
    try:
        return Settings.model_validate(tables)
    except ValidationError as error:
        problems = "; ".join(map(_explained, error.errors()))
        problems = problems.replace("recipe.", f"{recipe_table}.")
        raise OptionError(f"{name} has wrong settings: {problems}.") from error


def _explained(problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] not in _UNKNOWN_KEY:
        return f"{key}: {problem['msg'].removeprefix('Value error, ')}".lstrip(": ")
    if key in ("extends", "known"):
        return f"{key} is only for presets, so take it out, and choose one with --preset"
    schema = Settings.model_json_schema()
    *tables, last = (part for part in problem["loc"] if isinstance(part, str))

    def likeness(known: tuple[str, ...]) -> float:
        ratio = difflib.SequenceMatcher(None, last.lower(), known[-1]).ratio()
        return ratio + 0.1 * (list(known[:-1]) == tables)

    nearest = max([*_keys(schema, schema["$defs"]), ("cuda",)], key=likeness)
    return f"{key} is not a known key (the nearest is {'.'.join(nearest)})"


def _keys(schema: Mapping[str, Any], definitions: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    schema = schema.get("items", schema)
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for name, inner in schema.get("properties", {}).items():
        yield (name,)
        yield from ((name, *key) for key in _keys(inner, definitions))


def _overlay(base: object, changes: object) -> object:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _overlay(base.get(key), value) for key, value in changes.items()}
    return changes
