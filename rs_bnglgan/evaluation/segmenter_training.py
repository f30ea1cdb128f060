"""Trains a segmenter to find a source's classes in the real target."""

import random
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..errors import InputError, TrainingError
from ..pairs.reader import Block, PairReader
from ..progress import Progress
from ..raster.interface import Patch, Values
from .class_metrics import Confusion
from .legend import UNLABELLED, Labels, Legend, legend_of_colours
from .segmenter_file import Segmenter
from .tiles import Tile

_MEMORY = 1 << 30
_BLOCKS_FOR_COLOURS = 128
_RATE = 2e-3

LabelledImage = tuple[Values, Labels]


def find_legend(blocks: Sequence[Block], reader: PairReader) -> Legend:
    if reader.source.classes:
        return Legend(values=reader.source.classes)
    sample = blocks[:: 1 + len(blocks) // _BLOCKS_FOR_COLOURS]
    return legend_of_colours(reader.read(block).source for block in sample)


def read_labelled(block: Block, reader: PairReader, legend: Legend) -> LabelledImage | None:
    """The real target, with its gaps filled as in scoring, and its labels. None if it has none."""
    sample = reader.read(block)
    real, valid = sample.target
    labels = legend.labels(Patch(sample.source.values, valid))
    if (labels == UNLABELLED).all():
        return None
    return Tile("", block.box, reader.target, real, real, valid).filled[0], labels


def read_training_set(
    blocks: Sequence[Block], reader: PairReader, legend: Legend, pixels: int, progress: Progress
) -> list[LabelledImage]:
    """Blocks at random, until they fill the memory or have as many ``pixels`` as will be seen."""
    images: list[LabelledImage] = []
    size = area = 0
    for block in random.Random(0).sample(blocks, len(blocks)):
        if size >= _MEMORY or area >= pixels:
            break
        progress(0, "Reading the pairs")
        if image := read_labelled(block, reader, legend):
            images.append(image)
            size, area = size + image[0].nbytes + image[1].nbytes, area + block.box.area
    if not images:
        raise InputError("The pairs have no valid pixel of any class.")
    return images


def crop_and_batch(device: torch.device) -> tuple[int, int]:
    return (256, 16) if device.type == "cuda" else (128, 8)


def fit_segmenter(
    segmenter: Segmenter, images: Sequence[LabelledImage], steps: int, seed: int, progress: Progress
) -> None:
    """Cross-entropy on random crops. A rare class weighs more, as it does in mIoU."""
    card, network = segmenter.card, segmenter.network.train()
    device, classes = next(network.parameters()).device, len(card.legend.names)
    counts = np.sum([np.bincount(each[each >= 0], minlength=classes) for _, each in images], axis=0)
    weights = torch.tensor(np.maximum(counts / counts.sum(), 0.01) ** -0.5).float().to(device)
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, fused=device.type != "mps")
    rng = np.random.default_rng(seed)
    for step in range(steps):
        for group in optimiser.param_groups:
            group["lr"] = _RATE * min(10 * (step + 1) / steps, 1 - step / steps)
        crops, labels = (each.to(device) for each in _batch(images, rng, device))
        logits = network(card.standardise(crops))
        losses = functional.cross_entropy(
            logits, labels, weights, ignore_index=UNLABELLED, reduction="none"
        )
        optimiser.zero_grad()
        losses.mean().backward()
        optimiser.step()
        progress((step + 1) / steps, f"Training, step {step + 1}")
    network.eval()
    if not all(each.isfinite().all() for each in network.state_dict().values()):
        raise TrainingError("The segmenter's weights are not finite. Try another --seed.")


@torch.inference_mode()
def validate(
    segmenter: Segmenter, blocks: Sequence[Block], reader: PairReader, progress: Progress
) -> dict[str, float]:
    legend = segmenter.card.legend
    confusion = Confusion(len(legend.names))
    for block in blocks:
        progress(1, "Validating")
        if image := read_labelled(block, reader, legend):
            confusion.add(image[1], segmenter.labels(image[0]))
    return confusion.summary()


def _batch(
    images: Sequence[LabelledImage], rng: np.random.Generator, device: torch.device
) -> tuple[Tensor, Tensor]:
    """A block smaller than the crop is mirrored, and only its own pixels keep their labels."""
    size, count = crop_and_batch(device)
    crops, labelled = [], []
    for index in rng.integers(len(images), size=count).tolist():
        image, labels = images[index]
        top, left = rng.integers(np.maximum(np.subtract(labels.shape, size), 0) + 1)
        window = np.s_[..., top : top + size, left : left + size]
        short = [(0, size - side) for side in labels[window].shape]
        turn = rng.choice([1, -1])
        crops.append(np.pad(image[window], [(0, 0), *short], "symmetric")[..., ::turn])
        labelled.append(np.pad(labels[window], short, constant_values=UNLABELLED)[..., ::turn])
    return torch.tensor(np.array(crops, np.float32)), torch.tensor(np.array(labelled, np.int64))
