"""``rs_bnglgan.ablate``: its runs, and the folder that holds them."""

import hashlib
import json
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, get_args

from ..errors import OptionError, OutputError, needs_extra
from ..files import Name, check_replaceable, locked, remove, write_whole
from ..models.archive import Model, load_model
from ..models.card import Variant
from ..pairs.spec import PairKeywords, PairSpec
from ..progress import Progress, silent
from ..raster.arguments import takes_objects
from ..raster.gdal import gdal_session
from ..training.folder import RunFolder
from ..training.options import TrainingOptions, check_training_device
from ..training.train import train
from .ablation_results import Ablation, AblationRun, picture_grid
from .evaluate import SCORES, evaluate
from .metrics import DEFAULT_TILE, Evaluation, ScoringOptions
from .processes import run_jobs
from .selection import select

if TYPE_CHECKING:
    from ..training.plan import TrainingPlan

DEFAULT_STEPS = 5000

_TRAINING_SHARE = 0.95


@takes_objects
def ablate(
    data: Name | None = None,
    *,
    out: Name,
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
    **pairs: Unpack[PairKeywords],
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
        **pairs: The other fields of ``PairSpec``: ``source``, ``target``, ``aoi`` and so on.
    """
    if min(seeds, jobs) < 1:
        raise OptionError("--seeds and --jobs must be 1 or more.")
    check_training_device(device)
    scoring = ScoringOptions.checked(metrics, tile, segmenter, fid_weights, device)
    steps = DEFAULT_STEPS if steps is None and epochs is None else steps
    options = TrainingOptions(
        PairSpec.of(data, **pairs),
        preset,
        None if config is None else Path(config),
        epochs=epochs,
        steps=steps,
    )
    folder = AblationFolder(Path(out))
    folder.check(resume=resume, overwrite=overwrite)
    for name in (*options.pairs.source, options.pairs.target):
        if name and folder.path.resolve().is_relative_to(Path(name).resolve()):
            raise OptionError(f"--out is inside {name}, where its pictures would count as pairs.")

    with needs_extra("An ablation", "evaluate"), gdal_session():
        from ..models.devices import torch_device
        from ..training.plan import make_plan
        from .evaluator import Evaluator, fetch_weights

        cuda = torch_device(device).type == "cuda"
        plan = make_plan(options, None, lambda _, activity: progress(0, activity), cuda=cuda)
        scoring = replace(scoring, metrics=Evaluator(scoring).metrics_for(plan.source, plan.target))
        fetch_weights(scoring.metrics or ())
    shared = {key: value for key, value in plan.request().items() if key not in ("variant", "seed")}
    protocol = _protocol(plan, scoring)
    trials = [
        Trial(variant, seed, folder.run(variant, seed), options, scoring, protocol)
        for seed in range(seeds)
        for variant in get_args(Variant)
    ]
    with locked(folder.path):
        folder.check(resume=resume, overwrite=overwrite)
        folder.begin(shared | {"steps": plan.budget(1).steps}, overwrite=overwrite)
        run_jobs({trial.folder.path.name: trial for trial in trials}, jobs, progress)
        progress(1, "Drawing the grid")
        return _write_results(folder, trials, plan, tile)


@dataclass(frozen=True)
class Trial:
    """One run of an ablation: train, then score, skipping whichever is done.

    ``protocol`` is all but the model that the scores depend on. They are kept while it holds.
    """

    variant: Variant
    seed: int
    folder: RunFolder
    options: TrainingOptions
    scoring: ScoringOptions
    protocol: Mapping[str, object]

    def __call__(self, progress: Progress) -> None:
        if not self.folder.model.is_file():
            options, resume = self.options, self.folder.checkpoint.is_file()
            train(
                out=self.folder.path,
                preset=options.preset,
                config=options.config,
                steps=options.steps,
                epochs=options.epochs,
                variant=self.variant,
                seed=self.seed,
                device=self.scoring.device,
                resume=resume,
                overwrite=not resume,
                progress=lambda done, activity: progress(_share(done, activity), activity),
                **asdict(options.pairs),
            )
        model = self.model()
        stamp, wanted = self._scores / "scored.json", {"model": model.sha256, **self.protocol}
        if _read_json(stamp) != _as_read(wanted) or _read_json(self._scores / SCORES) is None:
            stamp.unlink(missing_ok=True)
            evaluate(
                model,
                out=self._scores,
                overwrite=True,
                progress=lambda done, activity: progress(
                    _TRAINING_SHARE + done * (1 - _TRAINING_SHARE), activity
                ),
                **asdict(self.scored_pairs),
                **asdict(self.scoring),
            )
            write_whole(stamp, json.dumps(wanted, indent=2).encode())

    @property
    def scored_pairs(self) -> PairSpec:
        """The same files and area. The model knows its side, its bands and their kinds."""
        pairs = self.options.pairs
        return PairSpec(
            pairs.data,
            pairs.source,
            pairs.target,
            aoi=pairs.aoi,
            mapping=pairs.mapping,
            stack=pairs.stack,
            keep_shift=pairs.keep_shift,
        )

    def model(self) -> Model:
        """The last step's, not the best by validation: that would choose on the scored pairs."""
        return load_model(self.folder.model)

    def evaluation(self) -> Evaluation:
        return Evaluation.model_validate(_read_json(self._scores / SCORES))

    @property
    def _scores(self) -> Path:
        return self.folder.path / "evaluation"


@dataclass(frozen=True)
class AblationFolder:
    """The files of an ablation, and what lets a later call keep the work of an earlier one."""

    path: Path

    @property
    def plan(self) -> Path:
        return self.path / "plan.json"

    @property
    def results(self) -> dict[str, Path]:
        return {kind: self.path / f"ablation.{kind}" for kind in ("csv", "md", "json", "png")}

    def run(self, variant: Variant, seed: int) -> RunFolder:
        return RunFolder(self.path / f"{variant}-seed{seed}")

    def check(self, *, resume: bool, overwrite: bool) -> None:
        if resume and overwrite:
            raise OptionError("Give --resume or --overwrite, not both.")
        if (found := self._earlier_files()) and not overwrite:
            if not self.plan.is_file():
                raise OutputError(f"{found[0]} exists. Add --overwrite to replace it.")
            if not resume:
                raise OutputError(
                    f"{self.path} holds an ablation. Add --resume to go on with it, or "
                    "--overwrite to replace it."
                )
        for path in found if overwrite else self.results.values():
            check_replaceable(path)

    def begin(self, plan: Mapping[str, object], *, overwrite: bool) -> None:
        """Runs of two plans never meet in one table, even if this call is killed."""
        if overwrite:
            for path in self._earlier_files():
                remove(path)
        elif self.plan.exists():
            saved = _read_json(self.plan)
            saved = saved if isinstance(saved, dict) else {}
            if changed := [key for key in plan if not _agrees(saved.get(key), _as_read(plan[key]))]:
                raise OptionError(
                    f"The ablation in {self.path} differs in {', '.join(changed)}, so its runs "
                    "would not compare. Give the same options, another --out, or --overwrite."
                )
        write_whole(self.plan, json.dumps(plan, indent=2).encode())

    def _earlier_files(self) -> list[Path]:
        runs = [
            RunFolder(path)
            for variant in get_args(Variant)
            for path in self.path.glob(f"{variant}-seed*")
            if re.fullmatch(rf"{variant}-seed(0|[1-9]\d*)", path.name)
        ]
        files = [path for run in runs for path in run.files()]
        return [path for path in (*files, *self.results.values(), self.plan) if path.is_file()]


def _write_results(
    folder: AblationFolder, trials: Sequence[Trial], plan: "TrainingPlan", tile: int
) -> Ablation:
    result = Ablation.of(trials[0].evaluation().data, map(_outcome, trials))
    models = {str(trial.variant): trial.model() for trial in trials if trial.seed == 0}
    with gdal_session(), warnings.catch_warnings(action="ignore"):  # The runs gave them.
        selection = select(trials[0].scored_pairs, models["full"].card, tile, everything=False)
        grid = picture_grid(models, selection, 0)
    texts = {"csv": result.as_csv(), "md": result.as_markdown(), "json": result.as_json()}
    for kind, path in folder.results.items():
        write_whole(path, texts[kind].encode() if kind in texts else grid)
    return result


def _outcome(trial: Trial) -> AblationRun:
    steps, scores = trial.model().card.training.steps, trial.evaluation().scores
    return AblationRun(variant=trial.variant, seed=trial.seed, steps=steps, scores=scores)


def _protocol(plan: "TrainingPlan", scoring: ScoringOptions) -> dict[str, object]:
    blocks = [(block.pair.name, block.box) for block in plan.split.validation]
    files = [path.read_bytes() for path in (scoring.segmenter, scoring.fid_weights) if path]
    return {
        "metrics": scoring.metrics,
        "tile": scoring.tile,
        "inputs": hashlib.sha256(b"".join([ascii(blocks).encode(), *files])).hexdigest(),
    }


def _share(done: float, activity: str) -> float:
    """Reading and measuring the pairs each count to 1 on their own, before the training does."""
    return _TRAINING_SHARE * done if activity.startswith(("Training", "Writing")) else 0


def _read_json(path: Path) -> object:
    """None for a file that is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def _agrees(saved: object, asked: object) -> bool:
    """Settings that the ablation's release did not have cannot be compared."""
    if isinstance(saved, dict) and isinstance(asked, dict):
        return all(_agrees(saved[key], asked[key]) for key in saved.keys() & asked)
    return saved == asked


def _as_read(content: object) -> object:
    """``content`` as it comes back from a JSON file."""
    return json.loads(json.dumps(content))
