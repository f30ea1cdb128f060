"""What can be had with no model, to score beside it, and the sentence that compares them."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..geo.box import Box, read_mirrored
from ..models.bands import Bands
from ..pairs.reader import Block, PairReader
from ..raster.interface import Values, to_type
from .metrics import BASELINES, METRICS, Score, shown
from .tiles import Tile

_BLOCKS, _PIXELS_A_BLOCK = 32, 8192
_LEAST_SPREAD = 1e-6
"""Of the greatest. Bands that repeat others, such as the planes of classes, add nothing."""


class Baselines:
    """The mean picture and, ``with_source``, a linear fit, from up to 32 of the ``blocks``.

    Classes are fitted as planes of 0 and 1, of which the greatest wins.
    """

    def __init__(self, blocks: Sequence[Block], reader: PairReader, *, with_source: bool) -> None:
        self._source, self._target = reader.source, reader.target
        sources, targets = _sampled(blocks, reader)
        self._mean, self._weights = targets.mean(axis=1, keepdims=True), None
        if with_source:
            self._usual = sources.mean(axis=1, keepdims=True)
            given, wanted = (sources - self._usual).T, (targets - self._mean).T
            self._weights = np.linalg.lstsq(given, wanted, _LEAST_SPREAD)[0].T

    def of(self, tile: Tile) -> dict[str, Tile]:
        """The tile with each baseline in place of what was generated."""
        shape = (-1, *tile.box.shape)
        made = {"mean": self._stored(self._mean).repeat(tile.box.area, axis=1)}
        if self._weights is not None and tile.source:
            values = np.where(tile.valid, tile.source.values, 0).reshape(-1, tile.box.area)
            given = _planes(self._source, values) - self._usual
            made["linear"] = self._stored(self._weights @ given + self._mean)
        return {
            name: replace(tile, generated=values.reshape(shape), second=None)
            for name, values in made.items()
        }

    def _stored(self, planes: NDArray[np.float64]) -> Values:
        restored = self._target.restore(planes.astype(np.float32)[:, None])
        return to_type(restored, self._target.dtype)[:, 0]


def against_real(tile: Tile, other: Tile) -> Tile:
    """``tile`` with the real picture of other ground in place of what was generated."""
    real = other.filled[0]
    extent = Box(0, 0, *other.box.shape)
    values = read_mirrored(
        lambda box: real[:, *box.inside(extent)], extent, Box(0, 0, *tile.box.shape)
    )
    return replace(tile, generated=values, second=None)


def verdict(subject: str, scores: Mapping[str, Score]) -> str:
    """One sentence on which baselines are beaten. Scores that are shown as equal are no win."""
    clauses = []
    for baseline, words in BASELINES.items():
        won, lost = list[str](), list[str]()
        for name, score in scores.items():
            if (theirs := score.beside(baseline)) is None:
                continue
            ours = score.halved if baseline == "real" and score.halved is not None else score.value
            ahead = (ours > theirs) == METRICS[name].higher_is_better
            wins = ahead and shown(name, ours) != shown(name, theirs)
            (won if wins else lost).append(_in_a_sentence(METRICS[name].label))
        if won and lost:
            clauses.append(f"beats {words} on {_joined(won)}, but not on {_joined(lost, 'or')}")
        elif won:
            clauses.append(f"beats {words} on {'every score' if won[1:] else won[0]}")
        elif lost:
            clauses.append(f"does not beat {words} on {'any score' if lost[1:] else lost[0]}")
    return f"{subject} {'; it '.join(clauses)}." if clauses else ""


def _in_a_sentence(label: str) -> str:
    return label.lower() if label[1].islower() else label


def _joined(words: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _sampled(
    blocks: Sequence[Block], reader: PairReader
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The planes of both sides, with a column for each of some valid pixels."""
    sources, targets = list[Values](), list[Values]()
    step = max(block.box.area for block in blocks) // _PIXELS_A_BLOCK | 1
    for block in random.Random(0).sample(blocks, len(blocks)):
        sample = reader.read(block)
        if (places := np.flatnonzero(sample.target.valid)[::step]).size:
            for found, (values, _) in (sources, sample.source), (targets, sample.target):
                found.append(values.reshape(len(values), -1)[:, places])
        if len(sources) == _BLOCKS:
            break
    if not sources:
        raise InputError("No pixel is valid on both sides, so there is nothing to score.")
    return _planes(reader.source, np.hstack(sources)), _planes(reader.target, np.hstack(targets))


def _planes(side: Bands, values: Values) -> NDArray[np.float64]:
    """Standardised, from a column for each pixel. A class that the model lacks is no warning."""
    if side.classes:
        return np.asarray(values == np.array(side.classes)[:, None], np.float64)
    return side.standardise(values[:, None])[:, 0].astype(np.float64)
