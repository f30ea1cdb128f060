"""How much each band of the source counts, by occlusion.

One band at a time is set to its usual value in training, and the output is made again with the same
codes and noise. A band's share is its part of all the change. Unlike a gradient, that holds for a
change of the size that the band really has.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from ..geo.box import Box
from ..geo.lattice import Pixels
from ..inference.codes import chip_noise
from ..inference.options import Focus
from ..inference.preprocessing import Coverage
from ..inference.scene import Scene
from ..models.card import Card
from ..networks import BYTE_CENTRE, KIND_PLANES
from ..raster.interface import Values

TILE = 256
_MOST_TILES, _FEWEST_TILES, _MOST_PASSES = 8, 2, 100
_MOST_LISTED = 6

_KIND_INPUTS = {
    "kind": ("built", "paved", "grassy", "wooded", "wet", "tilled", "busy"),
    "colour": ("red", "green", "blue"),
    "outline": ("distance", "slope x", "slope y"),
    "direction": ("direction x", "direction y"),
}


def pixels_to_sample(card: Card) -> int:
    """Each band costs a pass over them, so many bands get fewer."""
    tiles = _MOST_PASSES // (len(_channels(card)) + 1)
    return TILE**2 * min(_MOST_TILES, max(_FEWEST_TILES, tiles))


def band_shares(
    scene: Scene, focus: Focus, coverage: Coverage, tiles: Iterable[Box]
) -> dict[str, float]:
    """Shares that sum to 1, or are all 0 if no band changes anything. ``tiles`` fit the stride."""
    card, seed = scene.model.card, scene.options.seed
    channels, codes = _channels(card), scene.runtime.rounded(scene.codes)
    changes = dict.fromkeys(channels, 0.0)
    for tile in tiles:
        (given,) = scene.input.read_each(tile.grown(card.geometry.halo), [seed])
        noise, weights = chip_noise(seed, tile, card.geometry, card), coverage.read(tile)
        whole = _explained(card, focus, scene.runtime.encode(given.source)(codes, noise))
        for name, planes in channels.items():
            made = scene.runtime.encode(_without(given.source, planes))(codes, noise)
            change = np.abs(_explained(card, focus, made) - whole)
            changes[name] += float((change * weights).sum())
    total = sum(changes.values()) or 1
    return {name: round(change / total, 4) for name, change in changes.items()}


def listed(shares: Mapping[str, float], most: int | None = _MOST_LISTED) -> str:
    """As text, the greatest first."""
    order = sorted(shares, key=lambda name: -shares[name])
    words = [f"{name} {shares[name]:.0%}" for name in order[:most]]
    if rest := order[len(words) :]:
        words.append(f"{len(rest)} more {sum(shares[name] for name in rest):.0%}")
    return ", ".join(words)


def _channels(card: Card) -> dict[str, list[int]]:
    """The generator's channels that hold each band. A model of kinds never sees its map's bands."""
    if card.palette:
        return {name: list(map(KIND_PLANES.index, planes)) for name, planes in _KIND_INPUTS.items()}
    names = card.source.names
    if card.source.classes:
        return {names[0]: list(range(card.source.channels))}
    return {
        f"{name} ({index + 1})" if names.count(name) > 1 else name: [index]
        for index, name in enumerate(names)
    }


def _without(source: Values, planes: list[int]) -> Values:
    blanked = source.copy(order="K")
    blanked[planes] = BYTE_CENTRE if source.dtype == np.uint8 else 0
    return blanked


def _explained(card: Card, focus: Focus, output: Pixels) -> Pixels:
    """The planes in which a change counts: standardised bands, or the chances of classes."""
    if classes := card.target.classes:
        output = np.exp(output - output.max(axis=0))
        output /= output.sum(axis=0)
    if focus.score_class is not None:
        return output[[classes.index(focus.score_class)]]
    return output if focus.score_band is None else output[[focus.score_band - 1]]
