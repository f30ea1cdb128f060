"""``rs_bnglgan.segmenter``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError, OptionError, needs_extra
from ..pairs.bands import BandChoice, Kind, describe_sides, fit_scaling
from ..pairs.matching import Name, PairRequest, match_pairs
from ..pairs.reader import PairReader
from ..pairs.spec import find_layout
from ..pairs.split import split
from ..progress import Progress, silent
from ..raster.gdal import gdal_session
from ..raster.outputs import claim
from ..training.options import Job, Side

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


def segmenter(
    data: Name | None = None,
    *,
    out: Name,
    source: Name | Sequence[Name] | None = None,
    target: Name | None = None,
    source_side: Side | None = None,
    source_bands: Sequence[int] | None = None,
    target_bands: Sequence[int] | None = None,
    source_kind: Kind = "auto",
    aoi: Name | None = None,
    mapping: Name | None = None,
    steps: int = DEFAULT_STEPS,
    pretrained: bool = True,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress = silent,
) -> TrainedSegmenter:
    """Train the segmenter that ``evaluate`` measures mIoU with, and write it to ``out``.

    The pairs are given as to ``train``, and the same ground is kept for validation. The source
    is a class raster or a map, and the segmenter learns to find its classes in the real target.

    Args:
        out: A ``.safetensors`` file.
        steps: How many batches to train on.
        pretrained: Start the encoder from ImageNet's weights.
    """
    request = PairRequest.of(data, source, target, aoi=aoi, mapping=mapping)
    Job(request, source_side, steps=steps, seed=seed)  # For its checks.
    if (path := Path(out)).suffix.lower() != ".safetensors":
        raise OptionError(f"--out must end in .safetensors, and {out} does not.")
    side_by_side = request.data is not None and find_layout(request.data).side_by_side
    request = replace(request, source_side=source_side or ("right" if side_by_side else "left"))
    claim([path], overwrite, [aoi, mapping])
    with needs_extra("A segmenter", "evaluate"):
        import torch

        from ..models.devices import torch_device
        from . import segmenter_training as training
        from .backbones import weights_file
        from .segmenter_file import Segmenter, SegmenterCard, save_segmenter
    where = torch_device(device)

    with gdal_session():
        progress(0, "Finding the pairs")
        matches = match_pairs(request)
        sides = describe_sides(
            matches, BandChoice(source_bands, source_kind), BandChoice(target_bands)
        )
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
        claim([path], overwrite, [aoi, mapping])
        save_segmenter(path, learner.network, card)
        tiles = parts.validation[:: -(-len(parts.validation) // _MOST_VALIDATED)]
        scores = training.validate(learner, tiles, reader, progress)
    return TrainedSegmenter(path, card.legend.names, scores, len(tiles))
