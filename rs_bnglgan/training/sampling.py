"""Batches of random crops, made on threads ahead of the step that needs them.

A batch depends only on the seed, the process and the step's number, so a run resumes exactly.
"""

import itertools
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..geo.box import Box
from ..models.bands import as_picture
from ..pairs.cache import BlockCache, Crops
from ..pairs.reader import Block, PairReader, PairSample
from ..parallel import in_order
from ..progress import Progress
from .augment import Augmenter, Recolourer
from .recipe import Recipe

_LEAST_VALID = 0.25
_TRIES = 8
_FIRST_WINDOW = 16
_COVERINGS = 2
"""How often a streamed block's area is covered by crops before the window moves past it."""


class Sampler:
    """Data within ``memory`` bytes is held whole. Larger data passes through a sliding window."""

    def __init__(
        self, blocks: Sequence[Block], reader: PairReader, recipe: Recipe, halo: int, memory: float
    ) -> None:
        self._recipe, self._size = recipe, recipe.drawn_size
        held = sum(_bytes(block, reader, halo) for block in blocks)
        self.streams = held > memory
        self._capacity = max(2, int(len(blocks) * min(1, memory / held)))
        self.cache = BlockCache(blocks, reader, halo, self._capacity)
        self._augment: Callable[..., tuple[NDArray[Any], NDArray[np.float32]]] = (
            Recolourer(recipe, reader.target)
            if reader.source.is_kinds
            else Augmenter(recipe.flips, 0 if reader.source.classes else recipe.source_jitter)
        )
        self._weights = np.array([block.box.area for block in blocks], np.float64)

    def preload(self, workers: int, progress: Progress) -> None:
        """Read data that fits, and weigh its blocks by what is valid and what is rare in them."""
        if self.streams:
            return
        counts, count = [], len(self._weights)
        for colours in in_order(self._colours, range(count), workers):
            counts.append(colours)
            progress(len(counts) / count, "Reading the pairs")
        self._weights = rarity_weights(np.stack(counts), self._recipe.rarity)
        self._weights *= [block.weight for block in self.cache.blocks]

    def batches(self, seed: Sequence[int], first_step: int, workers: int) -> Generator[Crops]:
        order = np.random.default_rng(seed).permutation(len(self._weights))

        def batch(step: int) -> Crops:
            random, choices = np.random.default_rng([*seed, step]), self._window(order, step)
            chances = self._weights[choices] / self._weights[choices].sum()
            picks = random.choice(choices, (self._recipe.batch, _TRIES), p=chances)
            crops = [self._crop(indices, (choices, order), random) for indices in picks]
            return Crops(*map(np.stack, zip(*crops, strict=True)))

        return in_order(batch, itertools.count(first_step), workers)

    def _window(self, order: NDArray[np.int64], step: int) -> NDArray[np.int64]:
        if not self.streams:
            return order
        covered = step * self._recipe.batch * self._recipe.crop**2 / self._weights.mean()
        stop = _FIRST_WINDOW + int(covered / _COVERINGS)
        return order.take(range(max(0, stop - self._capacity * 3 // 4), stop), mode="wrap")

    def _crop(
        self,
        indices: NDArray[np.int64],
        reserves: Sequence[NDArray[np.int64]],
        random: np.random.Generator,
    ) -> Crops:
        """From the first block that gives a crop with enough valid pixels, or else with any."""
        start = int(random.integers(len(reserves[-1])))
        others = (index for blocks in reserves for index in np.roll(blocks, -start))
        for tries, index in enumerate(itertools.chain(indices.tolist(), others)):
            if (sample := self.cache.sample(int(index))) is None:
                continue
            box = self._place(sample, random, on_valid=tries >= _TRIES // 2)
            inside = box.clipped(sample.box).inside(sample.box)
            if tries >= _TRIES // 2 or sample.target.valid[inside].mean() >= _LEAST_VALID:
                source, target, valid = self.cache.crop(sample, box)
                seed = int(random.integers(2**32))
                source, both = self._augment(source, np.concatenate([target, valid]), seed)
                return Crops(source, both[..., :-1], both[..., -1:])
        raise InputError("The pairs have no pixel that is valid in both source and target.")

    def _place(self, sample: PairSample, random: np.random.Generator, *, on_valid: bool) -> Box:
        room = np.maximum(np.subtract(sample.box.shape, self._size), 0)
        corner = random.integers(room + 1)
        if on_valid:
            pixel = int(random.choice(np.flatnonzero(sample.target.valid)))
            return sample.box_around(*divmod(pixel, sample.box.shape[1]), self._size)
        return Box(0, 0, self._size, self._size).moved(*(corner + sample.box[:2]).tolist())

    def _colours(self, index: int) -> NDArray[np.int64]:
        """How many of a block's valid pixels have each of 512 colours, in its source."""
        if (sample := self.cache.sample(index)) is None:
            return np.zeros(512, np.int64)
        values = sample.source.values[:, *sample.box.inside(sample.around)][:, ::4, ::4]
        picture = as_picture(self.cache.reader.source, values)[sample.target.valid[::4, ::4]]
        return np.bincount(np.ravel_multi_index(tuple(picture.T // 32), (8, 8, 8)), minlength=512)


def rarity_weights(counts: NDArray[np.int64], rarity: float) -> NDArray[np.float64]:
    """How often to draw each block, from its ``counts`` of each colour.

    A pixel counts for ``share ** -rarity``, where ``share`` is the part of all pixels that have
    about its colour. That gives parks, water and motorways more of the steps.
    """
    share = np.maximum(counts.sum(axis=0) / max(1, int(counts.sum())), 1e-3)
    weights: NDArray[np.float64] = counts @ share**-rarity + 1e-9
    return weights


def _bytes(block: Block, reader: PairReader, halo: int) -> int:
    source, target = (
        len(side.names) * np.dtype(side.dtype).itemsize for side in (reader.source, reader.target)
    )
    if block.pair.window is not None:  # Resampled classes are also held as float16 planes.
        source += 2 * len(reader.source.classes)
    return (
        block.box.grown(halo).clipped(block.pair.grid.box).area * source + block.box.area * target
    )
