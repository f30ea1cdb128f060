"""Rounds a layer's weights so that its output changes least."""

import numpy as np

from .calibration import Floats

_DAMPING = 1e-3


def rounded(weights: Floats, inputs: Floats, limit: int) -> tuple[Floats, Floats]:
    """Whole numbers within ``limit``, and the step of each row. ``inputs`` has one case a row.

    The weights are rounded one input at a time, and those still to come make up for the error as
    far as their inputs are correlated with it (GPTQ, Frantar et al. 2023).
    """
    steps = np.maximum(np.abs(weights).max(axis=1), 1e-12) / (limit - 1)
    centred = inputs - inputs.mean(axis=0)
    covariance = (centred.T @ centred).astype(np.float64) / len(inputs)
    order = np.argsort(-covariance.diagonal(), kind="stable")
    damping = 1 / 12 + _DAMPING * covariance.diagonal().mean()  # The inputs are rounded too.
    covariance = covariance[np.ix_(order, order)] + damping * np.eye(len(order))
    carries = np.linalg.cholesky(np.linalg.inv(covariance), upper=True)

    wanted = (weights / steps[:, None]).T[order]
    whole, errors = np.empty_like(wanted), np.empty_like(wanted)
    for index, value in enumerate(wanted):
        value = value - carries[:index, index] @ errors[:index]
        whole[index] = np.rint(value).clip(-limit, limit)
        errors[index] = (value - whole[index]) / carries[index, index]
    return whole[np.argsort(order)].T, steps
