"""``rs_bnglgan.quantise``."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import InputError, ModelError, needs_extra
from ..geo.chips import Box
from ..geo.destination import Destination
from ..geo.gdal import gdal_session
from ..geo.lattice import Pixels
from ..models.archive import Model, load_model, save_model
from ..models.card import Card
from ..progress import Progress, silent
from .job import Side, trained_side
from .matching import Name, PairRequest, match_pairs
from .pairs import PairReader, blocks_of
from .store import Store

_CROPS, _CHECKED_EVERY = 160, 5
_BLOCK_SIDE = 600


@dataclass(frozen=True)
class Quantisation:
    """``difference`` is from float32, as a root mean square in grey levels, on ``crops`` crops."""

    output: Path
    difference: float
    psnr: float
    crops: int


def quantise(
    model: Name | Model,
    out: Name,
    *,
    data: Name | None = None,
    source: Name | Sequence[Name] | None = None,
    target: Name | None = None,
    source_side: Side | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Quantisation:
    """Write a copy of a model that also holds its generator in 8-bit integers, for CPUs.

    Args:
        model: A starter's name, a model file, or the result of ``load_model``.
        out: The new ``.rsgan`` file.
        data: The training pairs, as ``train`` takes them. Or give ``source`` and ``target``.
        source_side: The half of a pair that is the source. By default, as in training.
        overwrite: Replace ``out``.
        progress: Called as the work goes on.
    """
    model = model if isinstance(model, Model) else load_model(model)
    card, request = model.card, PairRequest.of(data, source, target)
    _check(model)
    destination = Destination(Path(out), overwrite, [model.path])
    destination.check()
    with needs_extra("Quantising"):
        import onnxscript  # noqa: F401  (the export needs it)

        from .quantising.generator import CROP, difference, with_integers

    side = source_side or trained_side(card)
    request = replace(request, source_side=side, pixel_size=card.pixel_size, for_model=card)
    with gdal_session():
        sources = _sources(request, card, CROP, progress)
    checked = sources[::_CHECKED_EVERY]
    fitted = [each for index, each in enumerate(sources) if index % _CHECKED_EVERY] or sources
    progress(1, "Calibrating")
    model = with_integers(model, fitted)
    error = difference(model, checked)
    destination.check()
    save_model(destination.path, card, model.members)
    psnr = 20 * math.log10(255 / max(error, 1e-3))
    return Quantisation(destination.path, round(error, 2), round(psnr, 1), len(checked))


def _check(model: Model) -> None:
    card, name = model.card, model.path.name
    if not (card.source.is_picture and card.target.is_picture):
        raise ModelError(f"{name} does not turn 8-bit colour into 8-bit colour, which int8 needs.")
    if card.architecture.smp_encoder or card.architecture.detail_width:
        raise ModelError(f"Only rsgan's own U-Net can be quantised, and {name} has another.")


def _sources(request: PairRequest, card: Card, crop: Box, progress: Progress) -> list[Pixels]:
    """Crops at random places in blocks from all over the training pairs."""
    blocks, random = blocks_of(match_pairs(request).pairs, _BLOCK_SIDE), np.random.default_rng(0)
    store = Store(blocks, PairReader(card.source, card.target), card.geometry.halo, capacity=1)
    sources: list[Pixels] = []
    for index in random.permutation(len(blocks)).tolist():
        if sample := store.sample(index):
            valid = np.argwhere(sample.target.valid)
            for row, column in random.choice(valid, math.ceil(_CROPS / len(blocks))):
                box = sample.box_around(row, column, crop.shape[0])
                sources.append(store.crop(sample, box).source)
            progress(min(1, len(sources) / _CROPS), "Reading the pairs")
        if len(sources) >= _CROPS:
            break
    if not sources:
        raise InputError("The pairs have no pixel that is valid in both source and target.")
    return sources
