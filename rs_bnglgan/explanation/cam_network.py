"""Grad-CAM's two passes through the torch networks, each over one chip."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ..geo.lattice import Pixels
from ..inference.codes import Codes
from ..inference.options import LAST, Focus
from ..inference.torch_runtime import TorchWorker
from ..models.archive import Model
from ..models.weights import load_discriminator, load_networks
from ..networks.detail_generator import DetailGenerator
from ..networks.generator import CELLS, Generator, standardised, trim

Inputs = tuple[Pixels, Codes, NDArray[np.uint8]]
"""What the generator takes for one chip: the source with its halo, the codes and the noise."""


class ChipGradient(NamedTuple):
    """A chip's part of the score, its gradient summed over each channel, and some features."""

    score: float
    gradient: NDArray[np.float32]
    features: NDArray[np.float32]


class _Reached(Exception):
    """Ends a pass at the layer that it was run for."""


class CamNetwork:
    def __init__(self, model: Model, device: str) -> None:
        self._card, self._worker = model.card, TorchWorker(device)
        self._generator = self._worker.place(load_networks(model).generator)
        discriminator = load_discriminator(model)
        self._discriminator = None if discriminator is None else self._worker.place(discriminator)

    def score_name(self, focus: Focus) -> str:
        if focus.score_band is not None:
            return f"band {focus.score_band}"
        if focus.score_class is not None:
            return f"class {focus.score_class}"
        if self._discriminator is not None:
            return "realism"
        return "confidence" if self._card.target.classes else "mean"

    def read(
        self, focus: Focus, inputs: Inputs, shares: Pixels, sampled: NDArray[Any]
    ) -> ChipGradient:
        """Sum the score over a chip, weighted by ``shares``, and take its gradient.

        ``sampled`` holds the rows and the columns of the pixels whose features are wanted.
        """
        return self._worker.run(partial(self._read, focus), *inputs, shares, sampled)

    def heat(self, layer: str, inputs: Inputs, weights: NDArray[np.float32]) -> Pixels:
        """The weighted sum of the layer's channels, cut off at 0, on the chip's pixels."""
        return self._worker.fetch(partial(self._heat, layer), *inputs, weights)

    def _read(self, focus: Focus, *tensors: Tensor) -> ChipGradient:
        source, codes, noise, shares, sampled = standardised(tensors[0]), *tensors[1:]
        kept: list[Tensor] = []

        def keep(features: Tensor) -> Tensor:
            # The gradient of an offset to a whole channel is the sum of that channel's gradients.
            offset = features.new_zeros(features.shape[1], 1, 1).requires_grad_()
            kept.extend([features, offset])
            return features + offset

        with torch.enable_grad():
            image = self._generate(focus.layer, keep, source, codes, noise)
            score = torch.stack(
                [
                    (scores * _pooled(shares, shares.shape[-1] // scores.shape[-1])).sum()
                    for scores in self._scores(focus, trim(source, self._generator.halo), image)
                ]
            ).mean()
            features, offset = kept
            (gradient,) = torch.autograd.grad(score, offset)
        cell = self._layer(focus.layer)[1]
        rows, columns = (sampled[0] + _margin(features, cell, image.shape[-1])) // cell
        found = features[0][:, rows, columns].T
        return ChipGradient(score.item(), gradient.flatten().cpu().numpy(), found.cpu().numpy())

    def _scores(self, focus: Focus, source: Tensor, image: Tensor) -> list[Tensor]:
        classes = self._card.target.classes
        if focus.score_band is not None:
            return [image[:, focus.score_band - 1]]
        if focus.score_class is not None:
            return [image.log_softmax(dim=1)[:, classes.index(focus.score_class)]]
        if self._discriminator is not None:
            return list(self._discriminator(source, image.softmax(dim=1) if classes else image))
        return [image.log_softmax(dim=1).amax(dim=1) if classes else image.mean(dim=1)]

    def _heat(self, layer: str, *tensors: Tensor) -> Tensor:
        source, codes, noise, weights = standardised(tensors[0]), *tensors[1:]
        kept: list[Tensor] = []

        def keep(features: Tensor) -> Tensor:
            kept.append(functional.conv2d(features, weights[..., None, None]).relu())
            raise _Reached

        with suppress(_Reached):
            self._generate(layer, keep, source, codes, noise)
        cell, width = self._layer(layer)[1], source.shape[-1] - 2 * self._generator.halo
        pixels = functional.interpolate(kept[0], scale_factor=cell, mode="bilinear")
        return trim(pixels, _margin(kept[0], cell, width))

    def _generate(self, layer: str, tap: Callable[[Tensor], Tensor], *inputs: Tensor) -> Tensor:
        with self._layer(layer)[0].register_forward_hook(lambda _, __, output: tap(output)):
            image: Tensor = self._generator(*inputs)
        return image

    def _layer(self, name: str) -> tuple[nn.Module, int]:
        """The module that makes a feature map, and the pixels a side of one of its cells."""
        generator, index = self._generator, 3 if name == LAST else int(name[-1]) - 1
        if isinstance(generator, DetailGenerator):
            return generator.levels[index], 1
        if not isinstance(generator, Generator):
            return generator.levels[index], CELLS[index] // 2
        if name.startswith("encoder"):
            return generator.encoder[index], CELLS[-1 - index]
        return generator.levels[index], CELLS[index]


def _pooled(shares: Tensor, cell: int) -> Tensor:
    return functional.avg_pool2d(shares, cell, divisor_override=1)


def _margin(features: Tensor, cell: int, width: int) -> int:
    """The pixels by which a feature map overhangs each side of its chip. All are centred on it."""
    return (features.shape[-1] * cell - width) // 2
