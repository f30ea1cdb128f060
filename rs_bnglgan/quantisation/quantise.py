"""``rs_bnglgan.quantise``."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ..errors import InputError, ModelError, OptionError, needs_extra
from ..files import Name
from ..geo.box import Box
from ..geo.lattice import Pixels
from ..models.archive import Model, load_model, save_model
from ..models.card import Card
from ..pairs.bands import reader_for_model
from ..pairs.cache import BlockCache
from ..pairs.kinds import KindPairReader
from ..pairs.matching import at_pixel_size, match_for_model
from ..pairs.reader import blocks_of
from ..pairs.spec import PairKeywords, PairSpec
from ..progress import Progress, silent
from ..raster.arguments import takes_objects
from ..raster.gdal import gdal_session
from ..raster.outputs import claim

_CROPS, _CHECKED_EVERY = 160, 5
_BLOCK_SIDE, _LEAST_BLOCKS = 600, 10
_FLATTEST, _FARTHEST = 0.2, 5  # In deviations of the model's training sources.
_MOST_DIFFERENCE = 10
_READING_SHARE = 0.2


@dataclass(frozen=True)
class Quantisation:
    """``difference`` is from float32, as a root mean square in grey levels, on ``crops`` crops."""

    output: Path
    difference: float
    psnr: float
    crops: int


@takes_objects
def quantise(
    model: Name | Model,
    out: Name,
    *,
    data: Name | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **pairs: Unpack[PairKeywords],
) -> Quantisation:
    """Write a copy of a model that also holds its generator in 8-bit integers, for CPUs.

    Args:
        model: A starter's name, a model file, or the result of ``load_model``.
        out: The new ``.rsgan`` file.
        data: The training pairs, as ``train`` takes them. Or give ``source`` and ``target``.
        overwrite: Replace ``out``.
        progress: Called as the work goes on.
        **pairs: The other fields of ``PairSpec``: ``source``, ``target``, ``aoi`` and so on.
    """
    model = model if isinstance(model, Model) else load_model(model)
    card, spec = model.card, PairSpec.of(data, **pairs)
    spec.check_for_model()
    _check(model)
    path = Path(out)
    if path.suffix.lower() != ".rsgan":
        raise OptionError(f"--out is a model, so its name must end in .rsgan, not {path.name}.")
    claim([path], overwrite, [model.path, spec.aoi, spec.mapping])
    with needs_extra("Quantising"):
        import onnxscript  # noqa: F401  (the export needs it)

        from .generator import CROP, difference, with_integers

    with gdal_session():
        by_block = _sources(spec, card, CROP, progress)
    checked = [crop for crops in by_block[::_CHECKED_EVERY] for crop in crops]
    del by_block[::_CHECKED_EVERY]
    fitted = [crop for crops in by_block for crop in crops]
    if card.palette is None:
        _check_typical(fitted, card)
    progress(_READING_SHARE, "Calibrating")
    copy = with_integers(model, fitted).refined_from(model)
    if not (error := difference(copy, checked)) <= _MOST_DIFFERENCE:
        raise ModelError(
            f"In int8, {model.path.name} is {error:.1f} grey levels from float32, and the limit is "
            f"{_MOST_DIFFERENCE}. Give more of its training pairs, or keep it in float32."
        )
    claim([path], overwrite, [model.path, spec.aoi, spec.mapping])
    save_model(path, card, copy.members)
    psnr = 20 * math.log10(255 / max(error, 1e-3))
    return Quantisation(path, round(error, 2), round(psnr, 1), len(checked))


def _check(model: Model) -> None:
    card, name = model.card, model.path.name
    if not (card.source.is_picture and card.target.is_picture):
        raise ModelError(f"{name} does not turn 8-bit colour into 8-bit colour, which int8 needs.")
    if card.architecture.smp_encoder or card.architecture.detail_width:
        raise ModelError(f"Only rsgan's own U-Net can be quantised, and {name} has another.")


def _sources(spec: PairSpec, card: Card, crop: Box, progress: Progress) -> list[list[Pixels]]:
    """For each of many blocks from all over the training pairs, crops at random places in it."""
    matches = match_for_model(spec, card)
    pairs, reader = list(matches.pairs), reader_for_model(matches, spec, card)
    if card.palette:
        if not matches.drawn:
            raise OptionError(f"{card.name} is a model of kinds, so give --source vector files.")
        if coarse := card.coarse_pixel_size:
            pairs += [at_pixel_size(pair, coarse) for pair in matches.pairs]
        reader = KindPairReader(reader.target, card, card.palette, least_side=crop.shape[0])
    blocks, random = blocks_of(pairs, _BLOCK_SIDE), np.random.default_rng(0)
    cache = BlockCache(blocks, reader, card.geometry.halo, capacity=1)
    turns, count = random.permutation(len(blocks)).tolist(), 0
    crops = defaultdict[int, list[Any]](list)
    for index in turns:
        if sample := cache.sample(index):
            ((row, column),) = random.choice(np.argwhere(sample.target.valid), 1)
            box = sample.box_around(row, column, crop.shape[0])
            crops[index].append(cache.crop(sample, box).source)
            turns.append(index)  # A block with data comes round again.
            progress(_READING_SHARE * (count := count + 1) / _CROPS, "Reading the pairs")
        if count == _CROPS:
            break
    if len(crops) < _LEAST_BLOCKS:
        raise InputError(
            f"Quantising needs at least {_LEAST_BLOCKS} pairs, or squares of {_BLOCK_SIDE} px, "
            f"that are valid in both source and target, and found {len(crops)}. Give more of them."
        )
    return list(crops.values())


def _check_typical(sources: Sequence[Pixels], card: Card) -> None:
    """Ranges that fit other sources would score well on those, and clip the real ones."""
    values = np.stack([source[:, ::8, ::8] for source in sources])
    means, deviations = values.mean(axis=(0, 2, 3)), values.std(axis=(0, 2, 3))
    if deviations.mean() < _FLATTEST or abs(means).mean() > _FARTHEST:
        how = "plainer than" if deviations.mean() < _FLATTEST else "unlike"
        raise InputError(
            f"The sources are {how} those that {card.name} learnt from. Give its training pairs, "
            "and check which side is the source."
        )
