"""All that is settled before the first step: the pairs, their split and scaling, the settings."""

import math
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from ..errors import OptionError
from ..models.bands import Bands
from ..models.card import Palette, Variant
from ..pairs.bands import describe_sides
from ..pairs.footprints import Footprints
from ..pairs.kinds import KindPairReader, Measurements, fit_palette, measure
from ..pairs.matching import Matches, at_pixel_size, match_pairs
from ..pairs.pair import TargetShift
from ..pairs.reader import PairReader, PairSample, spread_out
from ..pairs.scaling import fit_scaling
from ..pairs.shift import Alignment, correction_for, measure_shift, validation_shift
from ..pairs.spec import PairSpec, Side, find_layout
from ..pairs.split import Split, blocks_beside, split
from ..progress import Progress
from .checkpoint import RunState, add_bands
from .fine_tuning import in_order_of, inherit_scaling, inherited_tables
from .loop import Budget
from .options import TrainingOptions
from .settings import Settings, Tables, load_settings

DEFAULT_MINUTES = 20
_INVENTING, _KINDS = "maps", "osm"
_LEVEL_TOLERANCE = 0.1
_KIND_BLOCKS = 32  # Enough to scale a photo by, and each is drawn as a map for it.


@dataclass(frozen=True)
class TrainingPlan:
    options: TrainingOptions
    preset: str
    settings: Settings
    variant: Variant
    source_side: Side | None
    matches: Matches
    split: Split
    source: Bands
    target: Bands
    levels: dict[str, str]
    palette: Palette | None = None
    measured: Measurements | None = None
    alignment: Alignment | None = None
    shift: TargetShift | None = None

    def reader(self, *, for_validation: bool = False) -> PairReader:
        """Validation never sees a colour that was measured in its target."""
        plain, shift = PairReader(self.source, self.target), self.shift
        if for_validation and shift:
            shift = validation_shift(self.matches.validation, plain, shift)
        if self.palette is None:
            return plain.correcting(shift)
        measured, side = None if for_validation else self.measured, self.settings.recipe.drawn_size
        kinds = KindPairReader(self.target, self.settings.model, self.palette, measured, side)
        return kinds.correcting(shift)

    @property
    def channels(self) -> tuple[int, int]:
        """Those that the generator takes, and those that it makes."""
        return self.reader().source.channels, self.target.channels

    @property
    def pixels(self) -> int:
        return sum(pair.grid.box.area for pair in self.matches.pairs)

    def budget(self, processes: int) -> Budget:
        """An epoch is as many crops as have the area of all the pairs."""
        options, recipe = self.options, self.settings.recipe
        if options.steps:
            return Budget(steps=options.steps)
        if not options.minutes and (epochs := options.epochs or self.settings.run.epochs):
            area = processes * recipe.batch * recipe.crop**2
            return Budget(steps=math.ceil(epochs * self.pixels / area))
        return Budget(seconds=60 * (options.minutes or DEFAULT_MINUTES))

    def request(self) -> dict[str, Any]:
        """What must stay the same when the run is resumed."""
        sides = self.options.pairs.choices
        return self.settings.model_dump(mode="json", include={"architecture", "recipe"}) | {
            "preset": self.preset,
            "source_side": self.source_side,
            "variant": self.variant,
            "seed": self.options.seed,
            "from": self.options.parent and self.options.parent.sha256,
            "pairs": self.matches.fingerprint,
            "pixels": self.levels,
            "shift": self.shift and astuple(self.shift),
            "bands": {role: [list(side.numbers or ()), side.kind] for role, side in sides.items()},
            "nodata": {role: side.stored_nodata for role, side in sides.items()},
        }


def make_plan(
    options: TrainingOptions, saved: RunState | None, progress: Progress, *, cuda: bool
) -> TrainingPlan:
    """A resumed run keeps its ``saved`` scaling, shift and recipe, even if its preset changed."""
    inherited = inherited_tables(options.parent) if options.parent else []
    if saved is not None:
        inherited.append({name: saved.request[name] for name in ("architecture", "recipe")})

    def settings_of(preset: str, pairs: int = 0) -> Settings:
        return load_settings(preset, options.config, cuda=cuda, pairs=pairs, inherited=inherited)

    named = options.preset or (_KINDS if options.parent and options.parent.card.palette else None)
    asked = settings_of(named) if named else _before_a_preset(options, inherited)
    spec = options.pairs
    side = None if spec.data is None else spec.source_side or asked.data.source_side
    progress(0, "Matching the pairs")
    matches = match_pairs(
        spec,
        asked.data.source_side,
        pixel_size=asked.model.pixel_size,
        for_model=options.parent.card if options.parent else None,
        kinds=asked.data.kinds,
    )
    source, target = describe_sides(
        matches, _for_kinds(spec, matches) if asked.data.kinds else spec
    )
    if options.parent is not None:
        source = in_order_of(options.parent.card.source, source, spec.source_bands)
        target = in_order_of(options.parent.card.target, target, spec.target_bands)
    preset = named or _default_preset(source, target, matches)
    settings = settings_of(preset, len(matches.pairs) if spec.data else 0)
    parts = split(matches, reader := PairReader(source, target), progress)
    levels = _levels(reader.read(parts.validation[0]))

    if saved is not None:
        levels = _as_recorded(levels, saved.request.get("pixels", {}))
        if not saved.bands:
            add_bands(saved, matches.pairs)
        source, target = map(Bands.model_validate, saved.bands)
    else:
        blocks = spread_out(parts.training, _KIND_BLOCKS) if asked.data.kinds else parts.training
        source, target = fit_scaling(blocks, source, target, progress)
        if options.parent is not None:
            source = inherit_scaling(options.parent.card.source, source)
            target = inherit_scaling(options.parent.card.target, target)
    if saved is None or settings.recipe.crop != saved.request["recipe"]["crop"]:
        settings = _fitted_to(settings, parts)
    if options.parent and settings.architecture != options.parent.card.architecture:
        raise OptionError("--from keeps its model's architecture. Take that table out of --config.")
    variant = options.variant or settings.run.variant
    settings = _with_profile(settings, matches)
    plan = TrainingPlan(
        options, preset, settings, variant, side, matches, parts, source, target, levels
    )
    if saved is None and not spec.keep_shift:
        alignment = measure_shift(matches.pairs, reader, progress)
        plan = replace(plan, alignment=alignment, shift=correction_for(alignment))
    elif saved and not spec.keep_shift and (shift := saved.request.get("shift")):
        plan = replace(plan, shift=TargetShift(*shift))
    return _with_kinds(plan, progress) if settings.data.kinds else plan


def _for_kinds(spec: PairSpec, matches: Matches) -> PairSpec:
    if not matches.drawn:
        raise OptionError(
            "A model of kinds learns from vectors and photos. Give --source vector files, and "
            "--target the photos. For pairs of rasters, use --preset maps or --from map2sat."
        )
    if spec.target_kind not in ("auto", "picture"):
        raise OptionError("A model of kinds makes colour pictures, so leave --target-kind out.")
    return replace(spec, target_kind="picture")


def _with_kinds(plan: TrainingPlan, progress: Progress) -> TrainingPlan:
    """With the objects' colours, the palette, and the same ground at the coarse pixel size."""
    parts, parent = plan.split, plan.options.parent
    measured = measure(parts.training, plan.reader(), progress)
    palette = fit_palette(
        measured, parent.card.palette if parent else None, plan.settings.data.untypical
    )
    if (coarse := plan.settings.model.coarse_pixel_size) and (fine := plan.matches.pixel_size):
        pairs = [at_pixel_size(pair, coarse) for pair in plan.matches.pairs]
        footprints = Footprints([pair.grid for pair in pairs])
        blocks = blocks_beside(parts.validation, pairs, footprints)
        more = [replace(block, weight=coarse / fine) for block in blocks]
        parts = replace(parts, training=[*parts.training, *more])
    return replace(plan, split=parts, palette=palette, measured=measured)


def _default_preset(source: Bands, target: Bands, matches: Matches) -> str:
    """A map or classes do not hold a picture's detail, so that must be invented."""
    if target.classes:
        return "classes"
    return _INVENTING if target.is_picture or matches.drawn or source.classes else "bands"


def _before_a_preset(options: TrainingOptions, inherited: list[Tables]) -> Settings:
    """Settings by which to find the pairs. They pass any file that suits any default preset."""
    plain: Tables = {"recipe": {"backbones": []}}
    if options.pairs.data is not None and not find_layout(options.pairs.data).side_by_side:
        plain["data"] = {"source_side": "left"}
    return load_settings(_INVENTING, options.config, cuda=False, inherited=[*inherited, plain])


def _levels(sample: PairSample) -> dict[str, str]:
    """They tell apart rasters of the same names and grids, such as the two sides swapped.

    Unlike a checksum, they stay the same when another GDAL rounds a few pixels differently.
    """
    sides = {"source": sample.source, "target": sample.target}
    return {
        role: f"{np.abs(side.values * side.valid, dtype=np.float64).mean():.3g}"
        for role, side in sides.items()
    }


def _as_recorded(levels: dict[str, str], recorded: dict[str, str]) -> dict[str, str]:
    """The ``recorded`` levels, if these are near them, and no nearer with the sides swapped.

    A release that resamples in another way moves them a little.
    """
    if not recorded:
        return levels
    now, then = (np.array([float(each[role]) for role in levels]) for each in (levels, recorded))
    swapped = np.abs(now[::-1] - then).sum() < np.abs(now - then).sum() / 2
    return recorded if np.allclose(now, then, _LEVEL_TOLERANCE, 0) and not swapped else levels


def _fitted_to(settings: Settings, parts: Split) -> Settings:
    """A crop far larger than any block would be mostly nodata."""
    longest = max(max(block.box.shape) for block in parts.training)
    recipe = replace(settings.recipe, crop=min(settings.recipe.crop, longest + -longest % 32))
    return settings.model_copy(update={"recipe": recipe})


def _with_profile(settings: Settings, matches: Matches) -> Settings:
    """Add what the data tells of the model."""
    model = settings.model
    found = {
        "pixel_size": model.pixel_size or matches.pixel_size,
        "street_map": model.street_map
        or bool(matches.drawn and not matches.drawn.mapping and not settings.data.kinds),
    }
    return settings.model_copy(update={"model": model.model_copy(update=found)})
