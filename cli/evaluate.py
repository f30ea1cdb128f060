"""``rsgan evaluate``."""

from pathlib import Path
from typing import Annotated

import typer

import rs_bnglgan
from rs_bnglgan.models import DEFAULT_MODEL

from . import console
from . import score_options as scores
from .options import Json, Overwrite, Precision, Quiet, Seed, Verbose, with_groups
from .pair_options import PairFilesGroup, PairReadingGroup


@with_groups
def evaluate(
    *,
    model: Annotated[
        str | None,
        typer.Option(
            help=f"A starter model or a .rsgan file (default {DEFAULT_MODEL}).", metavar="NAME|FILE"
        ),
    ] = None,
    pairs: PairFilesGroup,
    generated: Annotated[
        str | None, typer.Option(help="Or, with no model: finished pictures.", metavar="DIR")
    ] = None,
    real: Annotated[
        str | None, typer.Option(help="The real pictures for --generated.", metavar="DIR")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="Write scores.json and report.html here.", metavar="DIR"),
    ] = None,
    metrics: scores.Metrics = None,
    reading: PairReadingGroup,
    all_pairs: Annotated[
        bool, typer.Option("--all-pairs", help="Score training ground too, not only validation.")
    ] = False,
    tile: scores.Tile = 640,
    segmenter: scores.Segmenter = None,
    fid_weights: scores.FidWeights = None,
    seed: Seed = 0,
    device: scores.Device = "auto",
    precision: Precision = "auto",
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Score a model on real pairs, or finished pictures against real ones."""
    with console.reporting(verbose=verbose), console.progress_display(quiet=quiet) as progress:
        result = rs_bnglgan.evaluate(
            model,
            generated=generated,
            real=real,
            out=out,
            metrics=metrics,
            all_pairs=all_pairs,
            tile=tile,
            segmenter=segmenter,
            fid_weights=fid_weights,
            seed=seed,
            device=device,
            precision=precision,
            overwrite=overwrite,
            progress=progress,
            **pairs(),
            **reading(),
        )
    if as_json:
        console.print_json(result.model_dump(exclude_none=True))
        return
    ending = "" if out is None else f"\n\n{out / 'report.html'}"
    typer.echo(console.printable(_summary(result) + ending))


def _summary(result: "rs_bnglgan.Evaluation") -> str:
    from rs_bnglgan.evaluation.metrics import METRICS, shown

    lines = [f"{result.subject}, on {result.data}", ""]
    scores = result.scores
    own = {name: shown(name, score.value) for name, score in scores.items()}
    columns = [
        [heading, *column.values()]
        for heading, column in {"Score": own, **result.baseline_columns}.items()
    ]
    labels = ["", *(METRICS[name].label for name in scores)]
    for row, label in enumerate(labels):
        cells = (column[row].rjust(max(map(len, column))) for column in columns)
        lines.append("  ".join([label.ljust(max(map(len, labels))), *cells]).rstrip())
    lines += ["", result.verdict, ""] if result.verdict else [""]
    lines += [
        f"{METRICS[name].label}: {score.tiles} x {score.size}; {score.method}"
        for name, score in scores.items()
    ]
    if len(result.bands) > 1:
        errors = (
            f"{band} {shown('error', row['mean_error'])}" for band, row in result.bands.items()
        )
        lines += ["", f"Mean error by band: {', '.join(errors)}"]
    return "\n".join([*lines, *[""] * bool(result.notes), *result.notes])
