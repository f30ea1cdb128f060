"""``rs_bnglgan.train``."""

import math
import os
import shlex
from os import PathLike
from pathlib import Path
from typing import get_args

from ..errors import OptionError, check_seed, needs_extra
from ..models.archive import Model, load_model
from ..models.card import Variant
from ..progress import Progress, silent
from .folder import RunFolder
from .settings import load_settings

DEFAULT_MINUTES = 20


def train(
    data: str | PathLike[str],
    out: str | PathLike[str],
    *,
    preset: str = "maps",
    config: str | PathLike[str] | None = None,
    minutes: float | None = None,
    epochs: float | None = None,
    variant: Variant = "full",
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Model:
    """Train on the side-by-side pairs in ``data``, and write ``out/model.rsgan``.

    Args:
        data: A folder of pairs, or one that holds ``train/`` and perhaps ``val/``.
        out: The run folder. It also gets a checkpoint, losses and preview sheets.
        preset: The settings to start from.
        config: A TOML file whose keys replace the preset's.
        minutes: How long to train; 20 if neither this nor ``epochs`` is given.
        epochs: How many times to cover the area of the pairs.
        variant: Which of NPIL and DgNRL to switch on.
        seed: Seeds the first weights, the crops and the codes.
        device: ``auto`` (CUDA when present), ``cpu``, ``cuda`` or ``cuda:N``.
        resume: Go on from the checkpoint in ``out``.
        overwrite: Replace an earlier run in ``out``.
        progress: Called after each step.
    """
    if minutes is not None and epochs is not None:
        raise OptionError("Give --minutes or --epochs, not both.")
    unit, length = ("minutes", minutes) if epochs is None else ("epochs", epochs)
    length = DEFAULT_MINUTES if length is None else length
    if not 0 < length < math.inf:
        raise OptionError(f"--{unit} must be above 0, not {length:g}.")
    if variant not in get_args(Variant):
        raise OptionError(f"There is no variant {variant}. Use {', '.join(get_args(Variant))}.")
    check_seed(seed)
    if device.partition(":")[0] not in ("auto", "cpu", "cuda"):
        raise OptionError(f"Training runs on auto, cpu, cuda or cuda:N, not {device}.")
    folder = RunFolder(Path(out))
    folder.check(resume=resume, overwrite=overwrite)

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with needs_extra("Training"):
        import onnxscript  # noqa: F401  (the export needs it: fail now, not after the run)

        from ..models.devices import torch_device
        from .loop import Budget
        from .pairs import find_pairs
        from .run import Run

        where = torch_device(device)
        pairs = len(find_pairs(Path(data))[0])
        settings = load_settings(preset, config, cuda=where.type == "cuda", pairs=pairs)
        progress(0, "Reading the pairs")
        run = Run(Path(data), settings, variant, seed, where)

    if resume:
        run.resume(folder)
    folder.prove_writable()
    budget = Budget(seconds=60 * length) if epochs is None else Budget(steps=run.steps_in(epochs))
    run.train(folder, budget, progress)

    # Only the last part of each path: a shared model should not tell where its maker keeps files.
    words = ["rsgan", "train", "--preset", preset]
    words += ["--config", Path(config).name] if config is not None else []
    words += ["--data", Path(data).absolute().name, f"--{unit}", f"{length:g}"]
    words += ["--variant", variant, "--seed", str(seed), "--out", folder.path.absolute().name]
    progress(1, "Writing the model")
    run.export(folder.model, shlex.join(words))
    return load_model(folder.model)
