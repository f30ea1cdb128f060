"""Writes a run's last and best models, with the card that tells how they were made."""

import copy
import platform

import torch

from ..files import write_whole
from ..models.card import Card, Training
from ..models.export import export_model, geometry_of
from .folder import RunFolder
from .run import Run


def publish_models(run: Run, folder: RunFolder) -> None:
    trainer, state = run.trainer, run.state
    patch = trainer.discriminators and trainer.discriminators.patch
    export_model(folder.model, _card(run, trainer.steps, folder), trainer.average, patch)
    if state.best_step in (0, trainer.steps):
        write_whole(folder.best, folder.model.read_bytes())
    else:
        best = copy.deepcopy(trainer.average)
        best.load_state_dict(state.best)
        export_model(folder.best, _card(run, state.best_step, folder), best, patch)


def _card(run: Run, step: int, folder: RunFolder) -> Card:
    plan, settings, device = run.plan, run.plan.settings, run.team.device
    rows = [row for row in run.state.history if row["step"] <= step]
    # The very last row may cover a single step, but it has the validation scores.
    last = rows[-1] | {k: v for row in rows[-2:-1] for k, v in row.items() if "valid" not in k}
    data, terms, credits = settings.data.description, settings.data.terms, [settings.data.credit]
    if (parent := plan.job.parent) and (before := parent.card.training).data != data:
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
            command=plan.job.command(plan.preset, plan.variant, folder.path),
            steps=step,
            minutes=round(rows[-1]["seconds"] / 60, 1),
            hardware=f"{run.team.size} x " * (run.team.size > 1) + hardware,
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
