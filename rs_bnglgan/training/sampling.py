"""Random crops of the pairs, cut on the training device so that a step never waits for data."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

Picture = NDArray[np.uint8]
"""Rows, columns, bands."""


class PictureStore:
    """Pictures of any sizes in one flat tensor, read back as standardised crops."""

    def __init__(
        self,
        pictures: Sequence[Picture],
        centre: Sequence[float],
        spread: Sequence[float],
        device: torch.device,
    ) -> None:
        self.sizes = torch.tensor([picture.shape[:2] for picture in pictures], device=device)
        areas = self.sizes.prod(dim=1)
        self._starts = areas.cumsum(0) - areas
        shape = int(areas.sum()), len(centre)
        self._pixels = torch.empty(shape, dtype=torch.uint8, device=device)
        for picture, slot in zip(pictures, self._pixels.split(areas.tolist()), strict=True):
            slot.view(picture.shape).copy_(torch.from_numpy(picture))
        self._centre = torch.tensor(centre, device=device)
        self._spread = torch.tensor(spread, device=device)

    def crops(self, index: Tensor, corners: Tensor, size: int) -> Tensor:
        """Squares from the pictures ``index``, mirrored past the edges as they are at inference."""
        sizes = self.sizes[index][..., None]
        places = (corners[..., None] + torch.arange(size, device=index.device)) % (2 * sizes)
        rows, columns = torch.minimum(places, 2 * sizes - 1 - places).unbind(1)
        row_starts = self._starts[index][:, None] + rows * sizes[:, 1]
        pixels = self._pixels[row_starts[:, :, None] + columns[:, None, :]]
        return ((pixels - self._centre) / self._spread).permute(0, 3, 1, 2)


def rarity_weights(sources: Sequence[Picture], rarity: float) -> NDArray[np.float64]:
    """How often to draw each pair: by area, and more where its source has rare colours.

    A pixel counts for ``share ** -rarity``, where ``share`` is the part of all pixels that have
    about its colour. That gives parks, water and motorways more of the steps.
    """
    bins = (8,) * sources[0].shape[-1]
    counts = np.stack(
        [
            np.bincount(
                np.ravel_multi_index(tuple(source[::4, ::4].T // 32), bins).ravel(),
                minlength=int(np.prod(bins)),
            )
            for source in sources
        ]
    )
    share = np.maximum(counts.sum(axis=0) / counts.sum(), 1e-3)
    weights: NDArray[np.float64] = counts @ share**-rarity
    return weights


class Sampler:
    """Draws batches of source crops, with their halo, and the target crops inside them."""

    def __init__(
        self, sources: PictureStore, targets: PictureStore, weights: NDArray[np.float64]
    ) -> None:
        self._sources, self._targets = sources, targets
        self.device = sources.sizes.device
        self._limits = torch.tensor(weights.cumsum()[:-1] / weights.sum()).float().to(self.device)

    def draw(self, count: int, size: int, halo: int) -> tuple[Tensor, Tensor]:
        index = torch.searchsorted(self._limits, torch.rand(count, device=self.device))
        room = (self._targets.sizes[index] - size).clamp(min=0) + 1
        corners = (torch.rand(count, 2, device=self.device) * room).long()
        return (
            self._sources.crops(index, corners - halo, size + 2 * halo),
            self._targets.crops(index, corners, size),
        )


def jitter(source: Tensor, strength: float) -> Tensor:
    """Vary tint, grain and sharpness, as exporting, compressing or resampling a source would."""
    if not strength:
        return source
    per_crop = source[:, :1, :1, :1]
    blurred = functional.avg_pool2d(source, 3, 1, 1, count_include_pad=False)
    blur = torch.rand_like(per_crop).square() * 1.3 - 0.3
    tint = torch.randn_like(per_crop) + 0.5 * torch.randn_like(source[..., :1, :1])
    grain = torch.rand_like(per_crop).square() * 3.5 * strength
    varied = source.lerp(blurred, blur).add_(strength * tint - grain / 2)
    return varied.addcmul_(grain, torch.rand_like(source))
