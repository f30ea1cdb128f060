"""Texture noise as a function of the seed and the place, so that every chip agrees on it."""

import numpy as np
from numpy.typing import NDArray

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _mix(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output function."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def texture_noise(
    seed: int, top: int, left: int, rows: int, columns: int, bands: int
) -> NDArray[np.uint8]:
    """``bands`` random bytes for each cell of a block: bands, rows, columns."""
    keys = _mix(np.array(seed, np.uint64, ndmin=1) + _GOLDEN)[0]
    for start, count in ((top, rows), (left, columns), (0, -(-bands // 8))):
        places = np.arange(start, start + count, dtype=np.int64).view(np.uint64)
        keys = _mix(keys[..., None] + places * _GOLDEN)
    cells = keys.astype("<u8", copy=False).view(np.uint8)[..., :bands]
    return np.ascontiguousarray(cells.transpose(2, 0, 1))
