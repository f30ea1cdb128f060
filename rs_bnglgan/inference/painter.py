"""Generates any box of a scene, with the same pixels whichever boxes are asked for."""

import numpy as np

from ..errors import ModelError
from ..geo.chips import Box
from ..geo.lattice import Pixels
from ..models.archive import Model
from ..models.card import has_dgnrl
from .feathering import feathered
from .feed import Feed
from .noise import chip_noise, draw_codes
from .runtimes import Codes, Runtime

_PROBE_SIZE = 128
_PIXELS_A_PROBE = 1024


class Painter:
    def __init__(self, model: Model, runtime: Runtime, feed: Feed, seed: int) -> None:
        self._model, self._runtime, self._feed, self._seed = model, runtime, feed, seed

    def paint(self, box: Box, codes: Codes) -> Pixels:
        """The standardised target over ``box`` of the lattice."""
        if self._model.card.geometry.feathered:
            return feathered(lambda tile: self._paint(tile, codes), box)
        return self._paint(box, codes)

    def _paint(self, box: Box, codes: Codes) -> Pixels:
        card = self._model.card
        chip = box.snapped(card.geometry.stride)
        source = self._feed.read(chip.grown(card.geometry.halo))
        noise = chip_noise(self._seed, chip, card.geometry, card)
        target = self._runtime.generate(source, codes, noise)
        if target.shape != (card.target.channels, *chip.shape) or not np.isfinite(target).all():
            raise ModelError(
                f"{self._model.path} gave pixels that are not finite or do not match its card. "
                "The model is damaged, or the input is far outside the range it was trained on."
            )
        return target[:, *box.inside(chip)]

    def scene_codes(self, extent: Box) -> Codes:
        """The pair [recovered z_s, z_t] for a whole scene.

        The seed gives z_s and z_t. With DgNRL, E_s then recovers z_s from drafts of up to four
        probes, whose places depend on the scene alone.
        """
        card = self._model.card
        z_s, z_t, spare = draw_codes(card, self._seed)
        if has_dgnrl(card.variant):
            count = 2 if max(extent.shape) > _PIXELS_A_PROBE else 1
            corners = (
                box.snapped(card.geometry.stride)[:2] for box in extent.samples(count, _PROBE_SIZE)
            )
            probes = (
                Box(top, left, top + _PROBE_SIZE, left + _PROBE_SIZE) for top, left in corners
            )
            drafts = (self.paint(probe, np.concatenate([z_s, spare])) for probe in probes)
            z_s = np.mean([self._runtime.recover(draft) for draft in drafts], axis=0)
        return np.concatenate([z_s, z_t])
