"""Generates any box of a scene, with the same pixels whichever boxes are asked for."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..errors import ModelError, OptionError
from ..geo.box import Box
from ..geo.lattice import Pixels
from ..models.archive import Model
from ..models.card import Card, has_dgnrl
from .codes import Codes, chip_noise, draw_codes
from .probe import PROBE, Input, probe_input
from .runtimes import Runtime
from .style import TRIALS, ReferenceStyle, step_towards

MAX_SAMPLES = 100

FEATHERED_STEP, _RIM = 224, 32


class Version(NamedTuple):
    """One of the pictures that a scene may become: the seed of its texture, and its two codes."""

    seed: int
    codes: Codes


def check_samples(count: int, least: int = 1) -> None:
    if not least <= count <= MAX_SAMPLES:
        raise OptionError(f"--samples must be from {least} to {MAX_SAMPLES}, not {count}.")


def reach(card: Card) -> int:
    """The most lattice pixels that are read beyond a side of a painted box."""
    geometry = card.geometry
    return geometry.halo + (FEATHERED_STEP + 2 * _RIM if geometry.feathered else geometry.stride)


class Painter:
    """Runs the generator over chips. ``versions`` chooses the codes."""

    def __init__(self, model: Model, runtime: Runtime, source: Input, seed: int) -> None:
        self._model, self._runtime, self._input, self._seed = model, runtime, source, seed

    def paint(self, box: Box, codes: Codes) -> Pixels:
        """The standardised target over ``box`` of the lattice."""
        return next(self.paint_each(box, [Version(self._seed, codes)]))

    def paint_each(self, box: Box, versions: Sequence[Version]) -> Iterator[Pixels]:
        """Each version in turn, from one reading of the source."""
        if self._model.card.geometry.feathered:
            return iter(feathered(partial(self._paint_all, versions), box))
        return self._paint_each(box, versions)

    def _paint_all(self, versions: Sequence[Version], box: Box) -> Pixels:
        return np.stack(list(self._paint_each(box, versions)))

    def _paint_each(self, box: Box, versions: Sequence[Version]) -> Iterator[Pixels]:
        card = self._model.card
        chip = box.snapped(card.geometry.stride)
        seeds = [version.seed for version in versions]
        around = chip.grown(card.geometry.halo)
        sources, encoded = self._input.read_each(around, seeds), None
        for (seed, codes), (source, hues, objects) in zip(versions, sources, strict=True):
            if source is not encoded:
                encoded, decode = source, self._runtime.encode(source)
            target = decode(
                self._runtime.rounded(codes), chip_noise(seed, chip, card.geometry, card)
            )
            if target.shape != (card.target.channels, *chip.shape) or not np.isfinite(target).all():
                raise ModelError(
                    f"{self._model.path} gave pixels that are not finite or do not match its "
                    "card. The model is damaged, or the input is far outside the range it was "
                    "trained on."
                )
            target = target[:, *box.inside(chip)]
            if hues is not None and objects is not None:
                shifts = np.divide(hues, card.target.spread, dtype=np.float32).T
                target = target + shifts.take(objects[box.inside(around)], axis=1)
            yield target

    def versions(self, count: int = 1, style: ReferenceStyle | None = None) -> list[Version]:
        """The versions that the painter's seed and those after it give, whatever the scene.

        A seed gives z_s and z_t, unless ``style`` does. With DgNRL, E_s then recovers z_s from a
        draft of the probe.
        """
        card = self._model.card
        seeds = [(self._seed + index) % 2**64 for index in range(count)]
        z_s, z_t, spare = np.stack([draw_codes(card, seed) for seed in seeds], axis=1)
        if style is not None:
            z_t[:] = style.z_t
        if style is not None and style.z_s is not None:
            z_s[:] = style.z_s
        elif has_dgnrl(card.variant):
            drafts = list(map(Version, seeds, np.hstack([z_s, spare])))
            z_s = self._on_probe(self._runtime.recover, drafts)
        codes = np.hstack([z_s, z_t])
        if style is not None and style.colour is not None:
            # No seed enters the trials, so all versions move alike.
            start = np.hstack([0 * style.z_t, style.z_t])
            trials = [Version(0, start + change) for change in TRIALS]
            colours = self._on_probe(lambda picture: picture.mean(axis=(1, 2)), trials)
            codes += step_towards(style.colour, colours)
        return list(map(Version, seeds, self._runtime.rounded(codes)))

    def _on_probe(self, measure: Callable[[Pixels], Codes], versions: Sequence[Version]) -> Codes:
        """What each version adds to a measure of the probe.

        What the probe shows with codes of 0 is taken off, so that its own content does not count.
        """
        town = Painter(self._model, self._runtime, probe_input(self._model.card), 0)
        plain = Version(0, np.zeros_like(versions[0].codes))
        own, *measured = map(measure, town._paint_each(PROBE, [plain, *versions]))
        return np.asarray(np.subtract(measured, own))


def feathered(paint: Callable[[Box], Pixels], box: Box) -> Pixels:
    """``box``, blended from tiles, for a generator whose pixels depend on all of its input.

    The tiles are fixed on the lattice, so the blend is still the same whichever box is asked for.
    Their weights sum to 1 at every pixel.
    """
    rising = np.minimum(
        (np.arange(FEATHERED_STEP + 2 * _RIM, dtype=np.float32) + 0.5) / (2 * _RIM), 1
    )
    ramp = np.minimum(rising, rising[::-1])
    weights, blend = np.outer(ramp, ramp), None
    for core in box.grown(_RIM).snapped(FEATHERED_STEP).chips(FEATHERED_STEP, FEATHERED_STEP):
        tile = core.grown(_RIM)
        pixels, shared = paint(tile) * weights, tile.clipped(box)
        if blend is None:
            blend = np.zeros((*pixels.shape[:-2], *box.shape), np.float32)
        blend[..., *shared.inside(box)] += pixels[..., *shared.inside(tile)]
    assert blend is not None
    return blend
