"""``rsgan train``."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import rs_bnglgan

from . import console
from .info import print_facts
from .options import Json, Overwrite, Quiet, Seed, Verbose, with_groups
from .pair_options import PairGroup

_PAIRS_SHOWN = 10


@with_groups
def train(
    *,
    out: Annotated[Path, typer.Option("--out", "-o", help="The run folder.", metavar="RUN")],
    pairs: PairGroup,
    preset: Annotated[
        str | None,
        typer.Option(
            help="Settings to start from: maps, bands or classes (by default, to suit the "
            "pairs), sar2optical, paper, facades and more.",
            metavar="NAME",
        ),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="TOML whose keys replace the preset's.", metavar="FILE")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help="How long to train (default 20).", metavar="N")
    ] = None,
    epochs: Annotated[
        float | None, typer.Option(help="Or: how often to cover the pairs.", metavar="N")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Or: how many steps.", metavar="N")] = None,
    variant: Annotated[
        Literal["baseline", "npil", "dgnrl", "full"] | None,
        typer.Option(help="Which of the two code modules to use."),
    ] = None,
    start_from: Annotated[
        str | None, typer.Option("--from", help="A model to fine-tune.", metavar="NAME|FILE")
    ] = None,
    seed: Seed = 0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.", metavar="D")] = "auto",
    resume: Annotated[bool, typer.Option("--resume", help="Go on from RUN's checkpoint.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the pairs and settings, and train nothing.")
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Train a model on pairs of rasters, and write RUN/model.rsgan."""
    leads = os.environ.get("RANK", "0") == "0"
    with (
        console.reporting(verbose=verbose),
        console.progress_display(quiet=quiet or not leads) as progress,
    ):
        result = rs_bnglgan.train(
            out=out,
            preset=preset,
            config=config,
            minutes=minutes,
            epochs=epochs,
            steps=steps,
            variant=variant,
            start_from=start_from,
            seed=seed,
            device=device,
            resume=resume,
            overwrite=overwrite,
            dry_run=dry_run,
            progress=progress,
            **pairs(),
        )
    if not leads:
        return
    if not isinstance(result, rs_bnglgan.Model):
        (console.print_json if as_json else _print_plan)(asdict(result))
    elif as_json:
        console.print_json({"model": result.path, **result.card.training.model_dump()})
    else:
        typer.echo(result.path)


def _print_plan(facts: Any) -> None:
    listed = facts.pop("pairs")
    heading = f"{len(listed)} pairs"
    if len(listed) > _PAIRS_SHOWN:
        heading += f" (the first {_PAIRS_SHOWN}; --json lists all)"
    shown = {str(number): pair for number, pair in enumerate(listed[:_PAIRS_SHOWN], 1)}
    shift = facts.pop("shift")
    if summary := shift.get("summary"):
        facts["shift"] = summary + " Training and the sheet move them back." * shift["corrected"]
    print_facts({heading: shown, **facts})
