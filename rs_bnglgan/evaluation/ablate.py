"""``rs_bnglgan.ablate``."""

import hashlib
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from ..errors import OptionError, needs_extra
from ..files import locked, write_whole
from ..models.card import Variant
from ..pairs.matching import Name, PairRequest
from ..pairs.survey import Kind, SideRequest
from ..progress import Progress, silent
from ..raster.gdal import gdal_session
from ..training.job import Job, Side, check_training_device
from .ablation_folder import AblationFolder
from .ablation_run import Trial
from .ablation_table import Ablation, AblationRun
from .options import DEFAULT_TILE, Scoring
from .processes import run_jobs
from .selection import select

if TYPE_CHECKING:
    from ..training.plan import Plan

DEFAULT_STEPS = 5000


def ablate(
    data: Name | None = None,
    *,
    out: Name,
    source: Name | Sequence[Name] | None = None,
    target: Name | None = None,
    source_side: Side | None = None,
    source_bands: Sequence[int] | None = None,
    target_bands: Sequence[int] | None = None,
    source_kind: Kind = "auto",
    target_kind: Kind = "auto",
    aoi: Name | None = None,
    mapping: Name | None = None,
    preset: str | None = None,
    config: Name | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    seeds: int = 2,
    metrics: str | Iterable[str] | None = None,
    tile: int = DEFAULT_TILE,
    segmenter: Name | None = None,
    fid_weights: Name | None = None,
    jobs: int = 1,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Ablation:
    """Train and score the four variants on equal data, steps and seeds.

    The pairs and settings are given as to ``train``, and the metrics as to ``evaluate``.

    Args:
        out: The folder for the runs, and for ``ablation.csv``, ``.md``, ``.json`` and ``.png``.
        steps: The length of each run; 5,000 if neither this nor ``epochs`` is given.
        seeds: How many runs of each variant. Their seeds count from 0.
        jobs: How many runs at once, each in its own process. A script that gives more than 1
            needs the guard ``if __name__ == "__main__":``.
        resume: Keep the finished runs and scores in ``out``, if any, and go on with the rest.
        overwrite: Replace an earlier ablation in ``out``.
    """
    if min(seeds, jobs) < 1:
        raise OptionError("--seeds and --jobs must be 1 or more.")
    check_training_device(device)
    scoring = Scoring.checked(metrics, tile, segmenter, fid_weights, device)
    steps = DEFAULT_STEPS if steps is None and epochs is None else steps
    job = Job(
        PairRequest.of(data, source, target, aoi=aoi, mapping=mapping),
        source_side,
        SideRequest(source_bands, source_kind),
        SideRequest(target_bands, target_kind),
        preset,
        None if config is None else Path(config),
        epochs=epochs,
        steps=steps,
    )
    folder = AblationFolder(Path(out))
    folder.check(resume=resume, overwrite=overwrite)
    for name in (*job.pairs.source, job.pairs.target):
        if name and folder.path.resolve().is_relative_to(Path(name).resolve()):
            raise OptionError(f"--out is inside {name}, where its pictures would count as pairs.")

    with needs_extra("An ablation", "evaluate"), gdal_session():
        import jinja2  # noqa: F401  (each run's report needs it: fail now, not after the run)

        from ..models.devices import torch_device
        from ..training.plan import make_plan
        from .judging import Judge
        from .scoring import fetch_weights

        cuda = torch_device(device).type == "cuda"
        plan = make_plan(job, None, lambda _, activity: progress(0, activity), cuda=cuda)
        scoring = replace(scoring, metrics=Judge(scoring).metrics_for(plan.source, plan.target))
        fetch_weights(scoring.metrics or ())
    shared = {key: value for key, value in plan.request().items() if key not in ("variant", "seed")}
    pairs = {"data": data, "source": source, "target": target, "aoi": aoi, "mapping": mapping}
    training = {"preset": preset, "config": config, "steps": steps, "epochs": epochs}
    sides = {"source_side": source_side, "source_bands": source_bands, "target_bands": target_bands}
    kinds = {"source_kind": source_kind, "target_kind": target_kind}
    yardstick = _yardstick(plan, scoring)
    trials = [
        Trial(
            v, seed, folder.run(v, seed), pairs, {**training, **sides, **kinds}, scoring, yardstick
        )
        for seed in range(seeds)
        for v in get_args(Variant)
    ]
    with locked(folder.path):
        folder.check(resume=resume, overwrite=overwrite)
        folder.begin(shared | {"steps": plan.budget(1).steps}, overwrite=overwrite)
        run_jobs({trial.folder.path.name: trial for trial in trials}, jobs, progress)
        progress(1, "Drawing the grid")
        return _write_results(folder, trials, plan, tile)


def _write_results(
    folder: AblationFolder, trials: Sequence[Trial], plan: "Plan", tile: int
) -> Ablation:
    from .ablation_grid import picture_grid

    result = Ablation.of(trials[0].evaluation().data, map(_outcome, trials))
    models = {str(trial.variant): trial.model() for trial in trials if trial.seed == 0}
    request = replace(plan.job.pairs, source_side=plan.source_side or "left")
    with gdal_session(), warnings.catch_warnings(action="ignore"):  # The runs gave them.
        selection = select(request, models["full"].card, (None, None), tile, everything=False)
        grid = picture_grid(models, selection, 0)
    texts = {"csv": result.as_csv(), "md": result.as_markdown(), "json": result.as_json()}
    for kind, path in folder.results.items():
        write_whole(path, texts[kind].encode() if kind in texts else grid)
    return result


def _outcome(trial: Trial) -> AblationRun:
    steps, scores = trial.model().card.training.steps, trial.evaluation().scores
    return AblationRun(variant=trial.variant, seed=trial.seed, steps=steps, scores=scores)


def _yardstick(plan: "Plan", scoring: Scoring) -> dict[str, object]:
    blocks = [(block.pair.name, block.box) for block in plan.split.validation]
    files = [path.read_bytes() for path in (scoring.segmenter, scoring.fid_weights) if path]
    return {
        "metrics": scoring.metrics,
        "tile": scoring.tile,
        "inputs": hashlib.sha256(b"".join([ascii(blocks).encode(), *files])).hexdigest(),
    }
