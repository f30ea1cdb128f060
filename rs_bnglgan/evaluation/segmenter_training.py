"""Teaches a segmenter to find a source's classes in the real target."""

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
from .classes import Confusion
from .legend import UNLABELLED, Labels, Legend, legend_of_colours
from .segmenter_file import Segmenter
from .tiles import Tile

_MEMORY = 1 << 30
_BLOCKS_FOR_COLOURS = 128
_RATE = 2e-3

Lesson = tuple[Values, Labels]


def find_legend(blocks: Sequence[Block], reader: PairReader) -> Legend:
    if reader.source.classes:
        return Legend(values=reader.source.classes)
    sample = blocks[:: 1 + len(blocks) // _BLOCKS_FOR_COLOURS]
    return legend_of_colours(reader.read(block).source for block in sample)


def read_lesson(block: Block, reader: PairReader, legend: Legend) -> Lesson | None:
    """The real target, with its gaps filled as in scoring, and its labels. None if it has none."""
    sample = reader.read(block)
    real, valid = sample.target
    labels = legend.labels(Patch(sample.source.values, valid))
    if (labels == UNLABELLED).all():
        return None
    return Tile("", block.box, reader.target, real, real, valid).filled[0], labels


def read_lessons(
    blocks: Sequence[Block], reader: PairReader, legend: Legend, pixels: int, progress: Progress
) -> list[Lesson]:
    """Blocks at random, until they fill the memory or have as many ``pixels`` as will be seen."""
    lessons: list[Lesson] = []
    size = area = 0
    for block in random.Random(0).sample(blocks, len(blocks)):
        if size >= _MEMORY or area >= pixels:
            break
        progress(0, "Reading the pairs")
        if lesson := read_lesson(block, reader, legend):
            lessons.append(lesson)
            size, area = size + lesson[0].nbytes + lesson[1].nbytes, area + block.box.area
    if not lessons:
        raise InputError("The pairs have no valid pixel of any class.")
    return lessons


def crop_and_batch(device: torch.device) -> tuple[int, int]:
    return (256, 16) if device.type == "cuda" else (128, 8)


def teach(
    segmenter: Segmenter, lessons: Sequence[Lesson], steps: int, seed: int, progress: Progress
) -> None:
    """Cross-entropy on random crops. A rare class weighs more, as it does in mIoU."""
    card, network = segmenter.card, segmenter.network.train()
    device, classes = next(network.parameters()).device, len(card.legend.names)
    counts = np.sum(
        [np.bincount(each[each >= 0], minlength=classes) for _, each in lessons], axis=0
    )
    weights = torch.tensor(np.maximum(counts / counts.sum(), 0.01) ** -0.5).float().to(device)
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, fused=device.type != "mps")
    chance = np.random.default_rng(seed)
    for step in range(steps):
        for group in optimiser.param_groups:
            group["lr"] = _RATE * min(10 * (step + 1) / steps, 1 - step / steps)
        images, labels = (each.to(device) for each in _batch(lessons, chance, device))
        logits = network(card.standardise(images))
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
def examine(
    segmenter: Segmenter, blocks: Sequence[Block], reader: PairReader, progress: Progress
) -> dict[str, float]:
    legend = segmenter.card.legend
    confusion = Confusion(len(legend.names))
    for block in blocks:
        progress(1, "Validating")
        if lesson := read_lesson(block, reader, legend):
            confusion.add(lesson[1], segmenter.labels(lesson[0]))
    return confusion.summary()


def _batch(
    lessons: Sequence[Lesson], chance: np.random.Generator, device: torch.device
) -> tuple[Tensor, Tensor]:
    """A block smaller than the crop is mirrored, and only its own pixels keep their labels."""
    size, count = crop_and_batch(device)
    images, labelled = [], []
    for index in chance.integers(len(lessons), size=count).tolist():
        image, labels = lessons[index]
        top, left = chance.integers(np.maximum(np.subtract(labels.shape, size), 0) + 1)
        window = np.s_[..., top : top + size, left : left + size]
        short = [(0, size - side) for side in labels[window].shape]
        turn = chance.choice([1, -1])
        images.append(np.pad(image[window], [(0, 0), *short], "symmetric")[..., ::turn])
        labelled.append(np.pad(labels[window], short, constant_values=UNLABELLED)[..., ::turn])
    return torch.tensor(np.array(images, np.float32)), torch.tensor(np.array(labelled, np.int64))
