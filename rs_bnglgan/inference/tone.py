"""Moves a scene's codes so that its mean colour goes towards a reference's.

E_t gives what it learnt to, which for a starter is little more than brightness. The codes can do
more, such as lush or parched ground. So each is tried in turn on a few probes of the scene, and
the least change that closes the gap is taken, within the range in which pictures stay natural.
"""

import numpy as np
from numpy.typing import NDArray

from ..networks import CODE_SIZE
from .runtimes import Codes

TRIALS = np.eye(2 * CODE_SIZE + 1, 2 * CODE_SIZE, -1, np.float32)
"""Changes to the codes whose colours must be measured: none, then 1 in each value."""

_DAMPING = 0.005  # A direction that moves the colour less than this, in spreads, is hardly used.
_MOST_A_DIRECTION, _MOST_IN_ALL = 3.0, 4.0  # In deviations of the codes.


def step_towards(wanted: NDArray[np.float32], colours: NDArray[np.float32]) -> Codes:
    """The change to both codes, given the mean of each channel for each of the ``TRIALS``."""
    directions, strengths, hues = np.linalg.svd(colours[1:] - colours[0], full_matrices=False)
    amounts = strengths * (hues @ (wanted - colours[0])) / (strengths**2 + _DAMPING**2)
    # Each is limited alone, or a gap in brightness that cannot be closed would crowd out hue.
    step = directions @ amounts.clip(-_MOST_A_DIRECTION, _MOST_A_DIRECTION)
    return within(step, _MOST_IN_ALL)


def within(code: Codes, radius: float) -> Codes:
    return np.asarray(code * radius / max(radius, float(np.linalg.norm(code))), np.float32)
