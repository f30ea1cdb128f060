"""``rs_bnglgan.train``."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import OptionError, needs_extra
from ..files import locked
from ..models.archive import Model, load_model
from ..models.card import Variant
from ..pairs.bands import BandChoice, Kind
from ..pairs.matching import Name, PairRequest
from ..progress import Progress, silent
from ..raster.gdal import gdal_session
from .folder import RunFolder
from .options import Job, Side, check_training_device

if TYPE_CHECKING:
    from .dry_run import DryRun


def train(
    data: Name | None = None,
    out: Name | None = None,
    *,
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
) -> Model | DryRun:
    """Train on pairs of rasters, write ``out/model.rsgan``, and return that model.

    Args:
        data: A folder of pairs in one of pix2pix's layouts. Or give ``source`` and ``target``.
        out: The run folder. It also gets the best model, a checkpoint, logs and previews.
        source: A raster or a folder of them, or one or more vector files.
        target: A raster or a folder of them, on any grid.
        source_side: Which half of each pair in ``data`` is the source: left (A) or right (B).
        source_bands: The source's bands to use, counted from 1.
        target_bands: The target's bands to use.
        source_kind: Whether the source is a ``picture``, ``values`` or ``classes``.
        target_kind: The same for the target.
        aoi: Polygons. Only the ground within them is used.
        mapping: A TOML file that says how to draw vector sources.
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
    """
    if out is None:
        raise OptionError("Give --out, the run folder.")
    check_training_device(device)
    if start_from is not None and not isinstance(start_from, Model):
        start_from = load_model(start_from)
    job = Job(
        PairRequest.of(data, source, target, aoi=aoi, mapping=mapping),
        source_side,
        BandChoice(source_bands, source_kind),
        BandChoice(target_bands, target_kind),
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
        if (
            resume and group.is_main and not dry_run
        ):  # Or the checkpoint could change once it is read.
            stack.enter_context(locked(folder.path))
        checkpoint = load_checkpoint(folder.checkpoint) if resume else None
        saved = checkpoint.state if checkpoint else None
        plan = make_plan(job, saved, progress, cuda=group.device.type == "cuda")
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
