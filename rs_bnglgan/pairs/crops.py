"""A batch of crops, as the sampler makes it and the step takes it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Crops(NamedTuple):
    """Standardised crops. Sources have the generator's halo around them, and kinds are bytes.

    A batch has its channels last. ``valid`` has one channel, of 0 and 1. Where it is 0, the
    target is 0 too.
    """

    source: NDArray[np.float32 | np.uint8]
    target: NDArray[np.float32]
    valid: NDArray[np.float32]
