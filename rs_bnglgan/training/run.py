"""One training run: from a plan to the files of the run folder."""

import copy
import itertools
import math
import platform
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial

import torch

from ..errors import OptionError, TrainingError
from ..files import unless_in_use, write_whole
from ..models.card import Card, Training
from ..models.export import export_model, geometry_of
from ..models.weights import build_networks, with_pretrained
from ..networks.bnglgan import BnGLGAN
from ..networks.discriminators import Discriminators, FrozenFeatures
from ..pairs.cache import Crops
from ..parallel import usable_cores
from ..progress import Progress
from . import logs
from .checkpoint import Checkpoint, RunState, save_checkpoint
from .distributed import ProcessGroup
from .fine_tuning import inherit_weights
from .folder import RunFolder
from .loop import Loop
from .plan import TrainingPlan
from .sampling import Sampler
from .step import Trainer
from .validation import Validation

_CALIBRATION_CROPS = 48
_MOST_LOADERS = 10


class Run:
    """Builds everything that trains on a plan, afresh or from a checkpoint."""

    def __init__(
        self, plan: TrainingPlan, group: ProcessGroup, checkpoint: Checkpoint | None = None
    ) -> None:
        self.plan, self.group = plan, group
        request = plan.request() | {"device": group.device.type}
        if checkpoint is not None:
            parent, started_from = plan.options.parent, checkpoint.state.request.get("from")
            if parent and started_from in parent.lineage:
                request["from"] = started_from  # Such as an earlier starter.
            checkpoint.state.check_same(request)
        self.trainer = _trainer(plan, group, fresh=checkpoint is None)
        bands = [side.model_dump(mode="json") for side in (plan.source, plan.target)]
        self.state = RunState(request, bands) if checkpoint is None else checkpoint.state
        self.state.request = request
        if checkpoint is not None:
            self.trainer.load_state_dict(checkpoint.trainer)
        settings = plan.settings
        halo, memory = self.trainer.model.generator.halo, 1e9 * settings.data.memory_gb
        self.sampler = Sampler(plan.split.training, plan.reader(), settings.recipe, halo, memory)
        self._logged = len(self.state.history)
        # A CPU's step needs the cores, and a GPU's needs its crops sooner.
        share = usable_cores() // (1 if group.device.type == "cuda" else 4)
        self._loaders = max(1, min(_MOST_LOADERS, share // group.size))

    def batches(self, rank: int) -> Generator[Crops]:
        return self.sampler.batches(
            [self.plan.options.seed, rank], self.trainer.steps, self._loaders
        )

    def train(self, folder: RunFolder, progress: Progress) -> None:
        plan, trainer, budget = self.plan, self.trainer, self.plan.budget(self.group.size)
        if budget.spent(self.state.seconds, trainer.steps) >= 1:
            return
        self.sampler.preload(min(_MOST_LOADERS, usable_cores()), progress)
        reader = plan.reader(for_validation=True)
        validation = Validation(plan.split.validation, reader, trainer, plan.settings.model)
        if not trainer.steps and trainer.objective.backbones:
            for crops in self._calibration():
                trainer.objective.calibrate(trainer.load(crops)[1])
        save = partial(self._save, folder, validation)
        with closing(self.batches(self.group.rank)) as batches:
            Loop(trainer, self.state, self.group, plan.options.seed).run(
                self._freezing(batches), budget, save, progress
            )

    def _calibration(self) -> list[Crops]:
        """The coming batches of the first process, so that all processes fit the same."""
        count = math.ceil(_CALIBRATION_CROPS / self.plan.settings.recipe.batch)
        with closing(self.batches(0)) as batches:
            return list(itertools.islice(batches, count))

    def _freezing(self, batches: Iterator[Crops]) -> Iterator[Crops]:
        """Freezes the norms before the step that is due. Fine-tuning keeps the parent's."""
        trainer, due = self.trainer, self.plan.settings.recipe.norm_steps
        for crops in batches:
            if due is not None and trainer.model.training:
                if self.plan.options.parent or trainer.steps > due:
                    trainer.freeze_norms()
                elif trainer.steps == due:
                    torch.manual_seed(self.plan.options.seed)
                    trainer.freeze_norms(self._calibration())
            yield crops

    def _save(self, folder: RunFolder, validation: Validation) -> None:
        if not self.group.is_main:
            return
        trainer, state = self.trainer, self.state
        scores = validation.scores()
        if not all(map(math.isfinite, scores.values())):
            raise TrainingError(
                f"The model's output is not finite at step {trainer.steps}, and the last "
                "checkpoint was left as it is. Try a lower recipe.learning_rate."
            )
        *_, criterion = "", *scores
        if scores.get(criterion, 0) <= min(row.get(criterion, math.inf) for row in state.history):
            state.best = {k: v.cpu().clone() for k, v in trainer.average.state_dict().items()}
            state.best_step = trainer.steps
        state.history[-1] |= scores
        save_checkpoint(folder.checkpoint, trainer, state)
        if not self._logged:
            folder.clear_earlier_run()
        contents = {
            folder.losses: logs.as_csv(state.history),
            folder.curves: logs.as_curves(state.history),
            folder.preview(trainer.steps): validation.preview(),
        }
        for path, content in contents.items():
            if content:
                with unless_in_use():
                    write_whole(path, content)
        logs.add_events(folder.events, state.history[self._logged :])
        self._logged = len(state.history)


def export_models(run: Run, folder: RunFolder) -> None:
    """Write the last and the best model, each with the card that tells how it was made."""
    trainer, state = run.trainer, run.state
    patch = trainer.discriminators and trainer.discriminators.patch
    export_model(folder.model, _card(run, trainer.steps, folder), trainer.average, patch)
    if state.best_step in (0, trainer.steps):
        write_whole(folder.best, folder.model.read_bytes())
    else:
        best = copy.deepcopy(trainer.average)
        best.load_state_dict(state.best)
        export_model(folder.best, _card(run, state.best_step, folder), best, patch)


def _trainer(plan: TrainingPlan, group: ProcessGroup, *, fresh: bool) -> Trainer:
    recipe, channels = plan.settings.recipe, plan.channels
    backbones = [
        with_pretrained(
            f"timm/{backbone.name}",
            partial(FrozenFeatures, backbone.name, backbone.layers, channels[1]),
            "To train without them, give --preset paper, or a --config file with "
            "`backbones = []` under [recipe].",
            TrainingError,
        )
        for backbone in recipe.backbones
    ]
    torch.manual_seed(plan.options.seed)
    model = _networks(plan, pretrained=fresh and plan.settings.run.pretrained_encoder)
    widths = [count for backbone in backbones for count in backbone.channels]
    discriminators = (
        Discriminators(*channels, recipe.patch_width, widths) if recipe.adversarial else None
    )
    if fresh and plan.options.parent is not None:
        inherit_weights(plan.options.parent, model, discriminators)
    if not recipe.adversarial and plan.variant == "baseline":
        model.ignore_noise()
    classes = bool(plan.target.classes)
    return Trainer(model, discriminators, backbones, recipe, group, classes=classes)


def _networks(plan: TrainingPlan, *, pretrained: bool) -> BnGLGAN:
    architecture, channels = plan.settings.architecture, plan.channels
    build = partial(build_networks, architecture, plan.variant, *channels)
    try:
        model = build()
    except (KeyError, RuntimeError, ValueError, AssertionError) as error:
        raise OptionError(
            f"architecture.smp_encoder: segmentation-models-pytorch cannot build a U-Net on "
            f"{architecture.smp_encoder} ({str(error).partition(', supported')[0]}). Try resnet18."
        ) from error
    if not (pretrained and architecture.smp_encoder):
        return model
    return with_pretrained(
        f"of {architecture.smp_encoder}",
        partial(build, pretrained=True),
        "To train without them, put `pretrained_encoder = false` under [run].",
        TrainingError,
    )


def _card(run: Run, step: int, folder: RunFolder) -> Card:
    plan, settings, device = run.plan, run.plan.settings, run.group.device
    rows = [row for row in run.state.history if row["step"] <= step]
    # The very last row may cover a single step, but it has the validation scores.
    last = rows[-1] | {k: v for row in rows[-2:-1] for k, v in row.items() if "valid" not in k}
    data, terms, credits = settings.data.description, settings.data.terms, [settings.data.credit]
    if (parent := plan.options.parent) and (before := parent.card.training).data != data:
        data = f"{data}; before that, as {parent.card.name}: {before.data}"
        terms = f"{terms}; for {parent.card.name}: {before.terms}"
        credits.append(before.credit)
    hardware = (
        torch.cuda.get_device_name(device)
        if device.type == "cuda"
        else f"{torch.get_num_threads()} {platform.machine()} CPU cores"
    )
    return Card(
        **settings.model.model_dump(),
        variant=plan.variant,
        mapping=plan.matches.drawn.mapping if plan.matches.drawn else None,
        source=plan.source,
        palette=plan.palette,
        target=plan.target,
        architecture=settings.architecture,
        geometry=geometry_of(run.trainer.average.generator),
        training=Training(
            data=data,
            terms=terms,
            credit=". ".join(filter(None, credits)) or None,
            pairs=len(plan.matches.pairs),
            command=plan.options.command(plan.preset, plan.variant, folder.path),
            steps=step,
            minutes=round(rows[-1]["seconds"] / 60, 1),
            hardware=f"{run.group.size} x " * (run.group.size > 1) + hardware,
            losses={
                name: round(value, 3)
                for name, value in last.items()
                if name not in ("step", "seconds", "skipped")
            },
            fingerprint=plan.matches.fingerprint,
            source_side=plan.source_side,
            validation="val folder" if plan.matches.validation else "held out",
        ),
    )
