"""Joins a site to the photo: evens out what still differs at its edge, and blends just outside."""

import numpy as np

from ...raster.interface import Mask
from .filters import Floats, blurred, local_mean, ramp
from .matching import SiteTile
from .sites import BLEND
from .surroundings import HARD

_NEAR_SIGMA, _NEAR = BLEND / 3, 0.02
"""The blend is where a blur of the site is above that. Less is left of it at ``BLEND``."""

_EVENING_SIGMA, _MOST_EVENED = 5, 20
_ALIKE, _UNLIKE = 8, 50


def blend_of(tile: SiteTile) -> Mask:
    """The real pixels that may change. A narrow site has a narrower blend, and a speck has none."""
    return tile.known & (blurred(tile.inside, _NEAR_SIGMA) > _NEAR)


def joined(tile: SiteTile, levels: Floats, blend: Mask) -> Floats:
    """``levels`` in the site, going over to the photo within the ``blend``."""
    levels = levels + _evening(tile, levels)
    share = _painted_share(tile, np.abs(tile.photo - levels).mean(axis=0), blend)
    return np.asarray(tile.photo + share * (levels - tile.photo))


def _evening(tile: SiteTile, levels: Floats) -> Floats:
    """The difference at the edge, fading inwards. A roof takes none from the lawn beside it."""
    # What the two do not share, such as a white van, would smear.
    gaps = tile.photo - levels
    gaps *= _MOST_EVENED / np.maximum(np.abs(gaps).max(axis=0), _MOST_EVENED)
    hard, change = HARD[tile.kinds], np.zeros_like(levels)
    for side in (hard, ~hard) if hard.any() else (~hard,):
        weights = tile.comparable & side
        sums = blurred(np.concatenate([gaps * weights, weights[None]]), _EVENING_SIGMA)
        np.copyto(change, sums[:-1] / (sums[-1] + 0.08), where=side)
    return change


def _painted_share(tile: SiteTile, difference: Floats, blend: Mask) -> Floats:
    """It falls from 1 to 0 where the two are most alike, so that a tree is kept or gone whole."""
    costs = 1 / np.square(_ALIKE + local_mean(difference, tile.known, 1))
    # Where the source does not tell what the photo shows, the photo wins a dispute.
    tolls = ~tile.comparable * np.float32(1 / _UNLIKE**2)
    costs = np.stack([costs + tolls, costs])
    ends = np.stack([tile.inside, tile.known & ~blend])
    inwards, outwards = _geodesic(ends, costs)
    share = ramp(outwards / (inwards + outwards + 1e-9), 0.25, 0.75)
    return np.asarray(np.where(blend, blurred(share, 0.7), tile.inside), np.float32)


def _geodesic(starts: Mask, costs: Floats) -> Floats:
    """The cheapest way of up to ``BLEND`` steps from each plane's ``starts``."""
    distances = np.where(starts, np.float32(0), np.float32(1))
    for _ in range(BLEND):
        onward = distances + costs
        for here, there in (slice(1, None), slice(-1)), (slice(-1), slice(1, None)):
            np.minimum(distances[:, here], onward[:, there], out=distances[:, here])
            np.minimum(distances[..., here], onward[..., there], out=distances[..., here])
    return distances
