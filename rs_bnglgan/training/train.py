"""``rs_bnglgan.train``."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ..errors import OptionError, needs_extra
from ..files import Name, locked
from ..models.archive import Model, load_model
from ..models.card import Variant
from ..pairs.spec import PairKeywords, PairSpec
from ..progress import Progress, silent
from ..raster.arguments import takes_objects
from ..raster.gdal import gdal_session
from .folder import RunFolder
from .options import TrainingOptions, check_training_device

if TYPE_CHECKING:
    from .dry_run import DryRun


@takes_objects
def train(
    data: Name | None = None,
    out: Name | None = None,
    *,
    preset: str | None = None,
    config: Name | None = None,
    minutes: float | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    variant: Variant | None = None,
    start_from: Name | Model | None = None,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    dry_run: bool = False,
    progress: Progress = silent,
    **pairs: Unpack[PairKeywords],
) -> Model | DryRun:
    """Train on pairs of rasters, write ``out/model.rsgan``, and return that model.

    Args:
        data: A folder of pairs in one of pix2pix's layouts. Or give ``source`` and ``target``.
        out: The run folder. It also gets the best model, a checkpoint, logs and previews.
        preset: The settings to start from: by default ``maps``, ``bands`` or ``classes``.
        config: A TOML file whose keys replace the preset's.
        minutes: How long to train; 20 if neither the call nor the preset gives a length.
        epochs: Or how many times to cover the area of the pairs.
        steps: Or how many steps to take.
        variant: Which of NPIL and DgNRL to switch on.
        start_from: A starter's name or a model, to fine-tune.
        seed: Seeds the first weights, the crops and the codes.
        device: ``auto`` (CUDA when present), ``cpu``, ``cuda`` or ``cuda:N``.
        resume: Go on from the checkpoint in ``out``.
        overwrite: Replace an earlier run in ``out``.
        dry_run: Train nothing. Write a sheet of samples, and return what would be done.
        progress: Called as the work goes on.
        **pairs: The other fields of ``PairSpec``: ``source``, ``target``, ``aoi`` and so on.
    """
    if out is None:
        raise OptionError("Give --out, the run folder.")
    check_training_device(device)
    if start_from is not None and not isinstance(start_from, Model):
        start_from = load_model(start_from)
    options = TrainingOptions(
        PairSpec.of(data, **pairs),
        preset,
        None if config is None else Path(config),
        minutes,
        epochs,
        steps,
        variant,
        start_from,
        seed,
    )
    folder = RunFolder(Path(out))
    if resume or not dry_run:
        folder.check(resume=resume, overwrite=overwrite)
    if start_from is not None:
        folder.check_spares(start_from.path)

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with needs_extra("Training"):
        import onnxscript  # noqa: F401  (the export needs it: fail now, not after the run)

        from .checkpoint import load_checkpoint
        from .distributed import join_group
        from .dry_run import describe_plan
        from .plan import make_plan
        from .run import Run, export_models

    with gdal_session(), join_group(device) as group, ExitStack() as stack:
        progress = progress if group.is_main else silent
        if resume and group.is_main and not dry_run:
            stack.enter_context(locked(folder.path))  # Or the checkpoint could change once read.
        checkpoint = load_checkpoint(folder.checkpoint) if resume else None
        saved = checkpoint.state if checkpoint else None
        plan = make_plan(options, saved, progress, cuda=group.device.type == "cuda")
        if dry_run:
            return describe_plan(plan, folder.samples)
        run = Run(plan, group, checkpoint)
        if group.is_main:
            if not resume:  # Only now, so that a refused job leaves no folder behind.
                stack.enter_context(locked(folder.path))
                folder.check(resume=False, overwrite=overwrite)
            folder.prepare()
        run.train(folder, progress)
        if group.is_main:
            progress(1, "Writing the model")
            export_models(run, folder)
        group.maximum(0)
    return load_model(folder.model)
