"""All that is random: a scene's codes from the seed, and texture noise from the seed and place."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..geo.box import Box
from ..geo.lattice import Pixels
from ..models.card import Geometry, Profile
from ..networks import CODE_SIZE

Codes = NDArray[np.float32]

Decode = Callable[[Codes, NDArray[np.uint8]], Pixels]
"""Takes codes and noise, and gives a standardised target without the source's halo."""

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def draw_codes(profile: Profile, seed: int) -> Codes:
    """Three rows: z_s, z_t, and the code that fills the second slot of a draft."""
    codes = profile.style_spread * np.random.default_rng(seed).standard_normal((3, CODE_SIZE))
    codes[1] += profile.style_centre
    return codes.astype(np.float32)


def hashed(seed: int, keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A random number for each key."""
    return _mix(_mix(np.array(seed, np.uint64, ndmin=1) + _GOLDEN) + _mix(keys))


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


def chip_noise(seed: int, chip: Box, geometry: Geometry, profile: Profile) -> NDArray[np.uint8]:
    """The generator's noise input for ``chip``, whose edges lie on the stride."""
    stride, layout = geometry.stride, geometry.layout_bands
    rows, columns = (size // stride - 1 for size in chip.grown(geometry.halo).shape)
    top, left = chip.top // stride, chip.left // stride
    noise = texture_noise(seed, top, left, rows, columns, geometry.noise_bands)
    # These bands feed the coarsest level, where a rare extreme draw shows as a blot on open water.
    noise[:layout] = _narrowed(noise[:layout], profile.layout_spread)
    return noise


def _narrowed(noise: NDArray[np.uint8], spread: float) -> NDArray[np.uint8]:
    """Bytes of noise, with ``spread`` of their distance from the middle."""
    levels = np.arange(256, dtype=np.float32)
    table = np.rint((levels - 127.5) * spread + 127.5).astype(np.uint8)
    return np.asarray(table.take(noise))


def _mix(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output function."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
