"""Dilation, sums, opening and flooding of planes, in numpy alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..interface import Mask


def dilated[Value: np.generic](plane: NDArray[Value], reach: int) -> NDArray[Value]:
    """The greatest value within ``reach`` of each pixel, along both axes."""
    return _greatest(np.pad(plane, reach), 2 * reach + 1)


def summed(plane: NDArray[Any], reach: int) -> NDArray[np.int64]:
    """The sum within ``reach`` of each pixel, along both axes."""
    sums, side = np.pad(plane, (reach + 1, reach)), 2 * reach + 1
    for _ in range(2):
        sums = sums.cumsum(axis=1, dtype=np.int64)
        sums = (sums[:, side:] - sums[:, :-side]).T
    return sums


def opened(mask: Mask, side: int, *, beyond: bool = False) -> Mask:
    """What squares of ``side`` that lie wholly in ``mask`` cover. ``beyond`` is past its edges."""
    fits = ~_greatest(~np.pad(mask, side - 1, constant_values=beyond), side)
    return _greatest(fits, side)


def flooded(seeds: Mask, within: Mask) -> Mask:
    """All of ``within`` that is joined to a seed, side by side. It spreads a run at a time."""
    reached = (seeds & within)[within]
    if reached.any() and not reached.all():
        runs = _runs(within)[within], _runs(within.T).T[within]
        before = 0
        while (count := np.count_nonzero(reached)) > before:
            for numbers in runs:
                touched = np.zeros(len(numbers) + 1, bool)
                touched[numbers[reached]] = True
                reached = touched[numbers]
            before = int(count)
    result = np.zeros_like(within)
    result[within] = reached
    return result


def run_starts(mask: Mask) -> Mask:
    """The first pixel of each run along a row."""
    starts = mask.copy()
    starts[:, 1:] &= ~mask[:, :-1]
    return starts


def _runs(mask: Mask) -> NDArray[np.int32]:
    """Each pixel's run along its row, numbered from 1."""
    return run_starts(mask).cumsum(dtype=np.int32).reshape(mask.shape)


def _greatest(plane: NDArray[Any], side: int) -> NDArray[Any]:
    """Of each square of ``side`` that fits in the plane."""
    for _ in range(2):
        covered = 1
        while covered < side:
            step = min(covered, side - covered)
            plane, covered = np.maximum(plane[step:], plane[:-step]), covered + step
        plane = plane.T
    return plane
