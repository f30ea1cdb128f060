"""Scores a generator on validation ground, and draws preview sheets of it."""

import io
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..geo.box import Box
from ..inference.codes import chip_noise, draw_codes
from ..models.bands import as_picture
from ..models.card import Profile
from ..models.export import geometry_of
from ..networks import losses
from ..networks.generator import standardised, trim
from ..pairs.cache import BlockCache
from ..pairs.reader import Block, PairReader, spread_out
from ..raster.interface import Values
from .step import Trainer

_SIDE = 256
_CROPS = 16
_PREVIEW_ROWS = 4


def sheet(rows: Sequence[Sequence[Values]]) -> bytes:
    """A PNG of pictures of one size."""
    content = io.BytesIO()
    picture = np.vstack([np.hstack(row) for row in rows])
    Image.fromarray(picture).save(content, "PNG", compress_level=1)
    return content.getvalue()


class Validation:
    """The same crops, codes and noise each time, so that scores compare. E_t takes no part."""

    def __init__(
        self, blocks: Sequence[Block], reader: PairReader, trainer: Trainer, profile: Profile
    ) -> None:
        self._reader, self._trainer, self._profile = reader, trainer, profile
        blocks = spread_out(blocks, _CROPS)
        side = min(_SIDE, max(max(block.box.shape) for block in blocks))
        self._box = Box(0, 0, side, side).snapped(32)
        cache = BlockCache(blocks, reader, trainer.model.generator.halo, capacity=1)
        self._crops = []
        for sample in filter(None, map(cache.sample, range(len(blocks)))):
            top, left, _, _ = sample.box_on_data(self._box.shape[0])
            crop = cache.crop(sample, self._box.moved(top, left))
            self._crops.append([standardised(torch.tensor(each[None])) for each in crop])

    @torch.no_grad()
    def scores(self) -> dict[str, float]:
        """``validation_error`` is in deviations of the target, or the share of wrong classes.

        With pretrained networks there is ``validation_feature`` too, which blur does not flatter.
        """
        objective, errors, distances, weights = self._trainer.objective, [], [], []
        for seed, crop in enumerate(self._crops):
            source, target, valid = (each.to(self._trainer.device) for each in crop)
            made = self._paint(source, seed)
            if self._reader.target.classes:
                wrong = made.argmax(1, keepdim=True) != target.argmax(1, keepdim=True)
                errors.append(losses.valid_mean(wrong, valid).item())
            else:
                errors.append(losses.pixel_loss(made, target, valid).item())
            if objective.backbones:
                features = map(objective.features, (objective.shown(made, valid), target))
                distances.append(losses.feature_loss(next(features), next(features), valid).item())
            weights.append(valid.sum().item() + 1e-9)
        found = {"validation_error": errors, "validation_feature": distances}
        return {name: float(np.average(v, weights=weights)) for name, v in found.items() if v}

    @torch.no_grad()
    def preview(self) -> bytes | None:
        """Each row is a source, two samples of it, and its real target."""
        rows, reader = [], self._reader
        for source, target, valid in self._crops[:: max(1, len(self._crops) // _PREVIEW_ROWS)]:
            made = [self._paint(source.to(self._trainer.device), seed).cpu() for seed in range(2)]
            columns = [trim(source, self._trainer.model.generator.halo), *made, target]
            sides = reader.source, *[reader.target] * 3
            rows.append(
                [
                    as_picture(side, side.restore(column[0].numpy()), valid[0, 0].numpy() > 0)
                    for side, column in zip(sides, columns, strict=True)
                ]
            )
        return sheet(rows[:_PREVIEW_ROWS]) if rows else None

    def _paint(self, source: Tensor, seed: int) -> Tensor:
        generator = self._trainer.average.generator
        codes = draw_codes(self._profile, seed)[:2].reshape(1, -1)
        noise = chip_noise(seed, self._box, geometry_of(generator), self._profile)[None]
        made: Tensor = generator(
            source, *(torch.tensor(a).to(source.device) for a in (codes, noise))
        )
        return made
