"""Distances between two sets of features, one row a picture."""

import torch
from torch import Tensor

_KID_SIZE, _KID_DRAWS = 1000, 20


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """The Fréchet distance between Gaussians fitted to each set.

    The usual way takes the root of a 2,048-square matrix, which is slow and, with fewer pictures
    than features, singular. This is exact for any number of them.
    """
    first, second = first.double(), second.double()
    a, b = (
        torch.linalg.qr((each - each.mean(0)) / (len(each) - 1) ** 0.5, mode="r").R
        for each in (first, second)
    )
    # With covariances a'a and b'b, the trace of the root of their product is ab's nuclear norm.
    spread = a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum()
    return max(0.0, float((first.mean(0) - second.mean(0)).square().sum() + spread))


def kernel_distance(first: Tensor, second: Tensor) -> float:
    """KID: the unbiased squared MMD with a cubic kernel. Large or unequal sets are subsampled."""
    from torchmetrics.image.kid import poly_mmd

    size = min(len(first), len(second), _KID_SIZE)
    random = torch.Generator().manual_seed(0)

    def drawn(features: Tensor) -> Tensor:
        return features[torch.randperm(len(features), generator=random)[:size]].double()

    draws = 1 if len(first) == len(second) == size else _KID_DRAWS
    return sum(float(poly_mmd(drawn(first), drawn(second))) for _ in range(draws)) / draws
