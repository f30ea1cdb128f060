"""``rs_bnglgan.evaluate``."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import OptionError, check_seed, needs_extra
from ..files import write_whole
from ..models import DEFAULT_MODEL
from ..models.archive import Model, load_model
from ..pairs.bands import BandChoice, Kind
from ..pairs.matching import Name, PairRequest
from ..progress import Progress, silent
from ..raster.gdal import gdal_session
from ..raster.outputs import claim
from ..training.options import Job, Side, last_part, trained_side
from .metrics import DEFAULT_TILE, Evaluation, ScoringOptions
from .selection import open_folders, select

SCORES, REPORT = "scores.json", "report.html"


def evaluate(
    model: Name | Model | None = None,
    *,
    data: Name | None = None,
    source: Name | Sequence[Name] | None = None,
    target: Name | None = None,
    generated: Name | None = None,
    real: Name | None = None,
    out: Name | None = None,
    metrics: str | Iterable[str] | None = None,
    source_side: Side | None = None,
    source_bands: Sequence[int] | None = None,
    target_bands: Sequence[int] | None = None,
    target_kind: Kind = "auto",
    aoi: Name | None = None,
    mapping: Name | None = None,
    all_pairs: bool = False,
    tile: int = DEFAULT_TILE,
    segmenter: Name | None = None,
    fid_weights: Name | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    overwrite: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """Score a model on real pairs, or finished pictures against real ones.

    Args:
        model: A starter's name, a model file, or the result of ``load_model``.
        data: Pairs as ``train`` takes them, as are ``source``, ``target``, ``aoi``, ``mapping``.
        generated: A raster or a folder, to score against ``real`` with no model.
        out: A folder for ``scores.json`` and ``report.html``.
        metrics: Their names. By default, all that suit the target.
        source_side: The half of a pair that is the source. By default, as in training.
        source_bands: The bands to use, from 1. By default as in training, like ``target_bands``.
        target_kind: Whether ``real`` holds pictures, values or classes.
        all_pairs: Score training ground too, not only the validation pairs or held-out ground.
        tile: Larger rasters are cut evenly into tiles of at most this many pixels a side.
        segmenter: A file from ``rs_bnglgan.segmenter``, for mIoU.
        fid_weights: The Inception weights of published FIDs, for ``fid-published``.
        seed: The first tile's seed. The others count up from it.
        device: ``auto`` (CUDA when present), ``cpu``, ``cuda``, ``cuda:N`` or ``mps``.
        precision: The generator's, as for ``translate``.
        overwrite: Replace the two files in ``out``.
        progress: Called after each tile.
    """
    check_seed(seed)
    scoring = ScoringOptions.checked(metrics, tile, segmenter, fid_weights, device, precision)
    inputs = [segmenter, fid_weights, aoi, mapping, real, generated]
    if generated is not None or real is not None:
        for_a_model = (
            model,
            data,
            source,
            target,
            source_side,
            source_bands,
            aoi,
            mapping,
            segmenter,
        )
        if generated is None or real is None or any(each is not None for each in for_a_model):
            raise OptionError("Give --generated and --real together, with no model or its options.")
    elif data is None and target is None and not source:
        raise OptionError(
            "Say what to score: --data, or --source and --target, or --generated and --real."
        )
    elif target_kind != "auto":
        raise OptionError("--target-kind is for --real. A model knows the kind of its target.")
    else:
        model = model if isinstance(model, Model) else load_model(model or DEFAULT_MODEL)
        job = Job(PairRequest.of(data, source, target, aoi=aoi, mapping=mapping), source_side)
        request = replace(job.pairs, source_side=source_side or trained_side(model.card))
        inputs.append(model.path)
    files = [] if out is None else [Path(out, SCORES), Path(out, REPORT)]
    claim(files, overwrite, inputs)

    with gdal_session(), needs_extra("Evaluation", "evaluate"):
        progress(0, "Finding the pairs")
        if isinstance(model, Model):
            numbers = source_bands, target_bands
            selection = select(request, model.card, numbers, tile, everything=all_pairs)
        else:
            assert generated is not None and real is not None
            asked = BandChoice(target_bands, target_kind)
            folders = open_folders(os.fspath(generated), os.fspath(real), asked, tile)
        progress(0, "Loading the networks")
        from .evaluator import Evaluator
        from .report import report_page

        evaluator = Evaluator(scoring)
        if isinstance(model, Model):
            result = evaluator.of_model(model, selection, seed, progress)
        else:
            result = evaluator.of_folders(last_part(os.fspath(generated or "")), folders, progress)

    if files:
        page = report_page(result, evaluator.examples)
        claim(files, overwrite, inputs)
        write_whole(files[0], result.as_json().encode())
        write_whole(files[1], page)
    return result
