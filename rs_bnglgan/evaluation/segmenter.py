"""``rs_bnglgan.segmenter``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from ..errors import InputError, OptionError, needs_extra
from ..files import Name
from ..pairs.bands import describe_sides
from ..pairs.matching import match_pairs
from ..pairs.reader import PairReader
from ..pairs.scaling import fit_scaling
from ..pairs.shift import correction_for, measure_shift
from ..pairs.spec import PairKeywords, PairSpec, find_layout
from ..pairs.split import split
from ..progress import Progress, silent
from ..raster.arguments import takes_objects
from ..raster.gdal import gdal_session
from ..raster.outputs import claim
from ..training.options import TrainingOptions

DEFAULT_STEPS = 1000

_ENCODER = "resnet18.a1_in1k"
_DECODER = {"encoder_depth": 4, "decoder_channels": (96, 48, 24, 16)}
_MOST_VALIDATED = 64


@dataclass(frozen=True)
class TrainedSegmenter:
    """``scores`` are on ``tiles`` real validation tiles."""

    path: Path
    classes: tuple[str, ...]
    scores: dict[str, float]
    tiles: int


@takes_objects
def segmenter(
    data: Name | None = None,
    *,
    out: Name,
    steps: int = DEFAULT_STEPS,
    pretrained: bool = True,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress = silent,
    **pairs: Unpack[PairKeywords],
) -> TrainedSegmenter:
    """Train the segmenter that ``evaluate`` measures mIoU with, and write it to ``out``.

    The pairs are given as to ``train``, and the same ground is kept for validation. The source
    is a class raster or a map, and the segmenter learns to find its classes in the real target.

    Args:
        out: A ``.safetensors`` file.
        steps: How many batches to train on.
        pretrained: Start the encoder from ImageNet's weights.
        **pairs: The other fields of ``PairSpec``: ``source``, ``target``, ``aoi`` and so on.
    """
    spec = PairSpec.of(data, **pairs)
    TrainingOptions(spec, steps=steps, seed=seed)  # For its checks.
    if (path := Path(out)).suffix.lower() != ".safetensors":
        raise OptionError(f"--out must end in .safetensors, and {out} does not.")
    side_by_side = spec.data is not None and find_layout(spec.data).side_by_side
    claim([path], overwrite, [spec.aoi, spec.mapping])
    with needs_extra("A segmenter", "evaluate"):
        import torch

        from ..models.devices import torch_device
        from . import segmenter_training as training
        from .backbones import weights_file
        from .segmenter_file import Segmenter, SegmenterCard, save_segmenter
    where = torch_device(device)

    with gdal_session():
        progress(0, "Finding the pairs")
        matches = match_pairs(spec, "right" if side_by_side else "left")
        sides = describe_sides(matches, spec)
        if not (sides[0].classes or sides[0].is_picture):
            raise InputError(
                "A segmenter learns the classes of the source, which holds measurements. If they "
                "are classes, give --source-kind classes."
            )
        if sides[1].classes:
            raise InputError("The target holds classes, which are scored without a segmenter.")
        parts = split(matches, PairReader(*sides))
        reader = PairReader(
            *fit_scaling(parts.training, *sides, lambda _, words: progress(0, words))
        )
        if not spec.keep_shift:
            reader = reader.correcting(correction_for(measure_shift(matches.pairs, reader)))
        card = SegmenterCard.model_validate(
            {
                "encoder": "tu-resnet18",
                "options": _DECODER,
                "legend": training.find_legend(parts.training, reader),
                "centre": reader.target.centre,
                "spread": reader.target.spread,
            }
        )
        weights = weights_file(_ENCODER, "Or give --no-pretrained.") if pretrained else None
        torch.manual_seed(seed)
        learner = Segmenter(path.name, card, card.build(weights).to(where))
        crop, batch = training.crop_and_batch(where)
        seen = steps * batch * crop**2
        images = training.read_training_set(parts.training, reader, card.legend, seen, progress)
        training.fit_segmenter(learner, images, steps, seed, progress)
        claim([path], overwrite, [spec.aoi, spec.mapping])
        save_segmenter(path, learner.network, card)
        tiles = parts.validation[:: -(-len(parts.validation) // _MOST_VALIDATED)]
        scores = training.validate(learner, tiles, reader, progress)
    return TrainedSegmenter(path, card.legend.names, scores, len(tiles))
