"""``rs_bnglgan.evaluate``."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from ..errors import OptionError, check_seed, needs_extra
from ..files import Name, write_whole
from ..models import DEFAULT_MODEL
from ..models.archive import Model, load_model
from ..pairs.spec import BandChoice, PairKeywords, PairSpec, last_part
from ..progress import Progress, silent
from ..raster.arguments import takes_objects
from ..raster.gdal import gdal_session
from ..raster.outputs import claim
from .metrics import DEFAULT_TILE, Evaluation, ScoringOptions
from .selection import open_folders, select

SCORES, REPORT = "scores.json", "report.html"


@takes_objects
def evaluate(
    model: Name | Model | None = None,
    *,
    data: Name | None = None,
    generated: Name | None = None,
    real: Name | None = None,
    out: Name | None = None,
    metrics: str | Iterable[str] | None = None,
    all_pairs: bool = False,
    tile: int = DEFAULT_TILE,
    segmenter: Name | None = None,
    fid_weights: Name | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    overwrite: bool = False,
    progress: Progress = silent,
    **pairs: Unpack[PairKeywords],
) -> Evaluation:
    """Score a model on real pairs, or finished pictures against real ones.

    Args:
        model: A starter's name, a model file, or the result of ``load_model``.
        data: Pairs as ``train`` takes them. Or give ``source`` and ``target``.
        generated: A raster or a folder, to score against ``real`` with no model.
        out: A folder for ``scores.json`` and ``report.html``.
        metrics: Their names. By default, all that suit the target.
        all_pairs: Score training ground too, not only the validation pairs or held-out ground.
        tile: Larger rasters are cut evenly into tiles of at most this many pixels a side.
        segmenter: A file from ``rs_bnglgan.segmenter``, for mIoU.
        fid_weights: The Inception weights of published FIDs, for ``fid-published``.
        seed: The first tile's seed. The others count up from it.
        device: ``auto`` (CUDA when present), ``cpu``, ``cuda``, ``cuda:N`` or ``mps``.
        precision: The generator's, as for ``translate``.
        overwrite: Replace the two files in ``out``.
        progress: Called after each tile.
        **pairs: The other fields of ``PairSpec``: ``source``, ``target``, ``aoi`` and so on.
            With ``real``, only ``target_bands``, ``target_kind`` and ``target_nodata`` apply.
    """
    if unknown := sorted(pairs.keys() - PairKeywords.__annotations__):
        raise TypeError(f"evaluate() got an unexpected keyword argument {unknown[0]!r}")
    check_seed(seed)
    scoring = ScoringOptions.checked(metrics, tile, segmenter, fid_weights, device, precision)
    inputs = [segmenter, fid_weights, pairs.get("aoi"), pairs.get("mapping"), real, generated]
    if generated is not None or real is not None:
        asked = BandChoice(
            pairs.pop("target_bands", None),
            pairs.pop("target_kind", "auto"),
            pairs.pop("target_nodata", None),
        )
        pairs.pop("keep_shift", None)  # Finished pictures are never moved.
        if not pairs.get("stack"):
            pairs.pop("stack", None)
        if pairs.get("source_kind") == "auto":
            del pairs["source_kind"]
        for_a_model = model, data, segmenter, *pairs.values()
        if generated is None or real is None or any(each is not None for each in for_a_model):
            raise OptionError("Give --generated and --real together, with no model or its options.")
    elif data is None and pairs.get("target") is None and not pairs.get("source"):
        raise OptionError(
            "Say what to score: --data, or --source and --target, or --generated and --real."
        )
    elif pairs.get("target_kind", "auto") != "auto":
        raise OptionError("--target-kind is for --real. A model knows the kind of its target.")
    else:
        model = model if isinstance(model, Model) else load_model(model or DEFAULT_MODEL)
        spec = PairSpec.of(data, **pairs)
        spec.check_for_model()
        inputs.append(model.path)
    files = [] if out is None else [Path(out, SCORES), Path(out, REPORT)]
    claim(files, overwrite, inputs)

    with gdal_session(), needs_extra("Evaluation", "evaluate"):
        progress(0, "Finding the pairs")
        if isinstance(model, Model):
            selection = select(spec, model.card, tile, everything=all_pairs)
        else:
            assert generated is not None and real is not None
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
