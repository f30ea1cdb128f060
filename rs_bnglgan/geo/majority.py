"""Takes classes from a lattice to its raster by majority, as they cannot be averaged."""

import math

import numpy as np
from numpy.typing import NDArray

from .box import Box
from .lattice import Lattice

_TIE_BREAK = 1e-4


def by_majority(
    lattice: Lattice, box: Box, objects: NDArray[np.intp], where: Box, classes: NDArray[np.uint8]
) -> NDArray[np.intp]:
    """For each pixel of the raster's ``box``, an object of the class that covers most of it.

    ``objects`` cover ``where`` on the lattice, and each names a row of ``classes``. A pixel that is
    finer than the lattice's counts as one of those, so that slanting edges have no steps.
    """
    needed = lattice.needed_for(box)
    objects = objects[needed.inside(where)]
    if lattice.is_native:
        return objects
    axes = zip(box.ranges, lattice.grid.world_origin(), lattice.scale, needed[:2], strict=True)
    (rows, heights), (columns, widths) = (_covered(*axis) for axis in axes)
    row, column = (
        np.take_along_axis(places, shares.argmax(axis=1)[:, None], axis=1).ravel()
        for places, shares in ((rows, heights), (columns, widths))
    )
    chosen = objects.take(row, axis=0).take(column, axis=1)

    present, ranks = np.unique(classes, return_inverse=True)
    voters = ranks.astype(np.uint8).take(objects).take(rows.T, axis=0).take(columns.T, axis=2)
    down, across = np.nonzero(voters.min(axis=0).min(axis=1) != voters.max(axis=0).max(axis=1))
    count, voices = len(down), rows.shape[1] * columns.shape[1]
    mixed = voters[:, down, :, across].reshape(count, voices)
    weights = (heights[down, :, None] * widths[across, None]).reshape(count, voices)
    slots = mixed + len(present) * np.arange(count)[:, None]
    votes = np.bincount(slots.ravel(), weights.ravel(), count * len(present))
    weights *= mixed == votes.reshape(count, len(present)).argmax(axis=1)[:, None]
    upright, sideways = np.divmod(weights.argmax(axis=1), columns.shape[1])
    chosen[down, across] = objects[rows[down, upright], columns[across, sideways]]
    return np.asarray(chosen)


def _covered(
    span: tuple[int, int], origin: int, scale: float, first: int
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Along one axis: the lattice pixels under each of the raster's, and how much of each."""
    width = max(1.0, scale)
    starts = (np.arange(*span)[:, None] + 0.5 + origin) * scale - width / 2
    steps = np.arange(math.ceil(width) + 1)
    places = np.floor(starts).astype(np.int64) + steps
    shares = np.minimum(places + 1, starts + width) - np.maximum(places, starts)
    # Without it, an even split would always go to the same class, which would grow.
    return places - first, shares.clip(min=0) * (1 - _TIE_BREAK * steps)
