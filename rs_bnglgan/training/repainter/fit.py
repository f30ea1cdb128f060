"""Trains the repainter for a given time, while other processes draw its examples."""

import math
import time
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from ...networks.generator import trim
from ...networks.repainter import HALO, Reader, as_pixels
from .sheets import SIDE, Sheet

_CROP = 256
_WARM_UP_STEPS = 200
_LINES_WEIGHT = 4
_MISSED_LINE = 3.0


class Shelf:
    """The latest sheets, on the device."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        self._pixels = torch.empty((capacity, SIDE, SIDE, 7), dtype=torch.uint8, device=device)
        self.received = 0

    def add(self, sheet: Sheet) -> None:
        self._pixels[self.received % len(self._pixels)] = torch.from_numpy(sheet)
        self.received += 1

    def batch(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        device, side = self._pixels.device, _CROP + 2 * HALO
        sheets = torch.randint(min(self.received, len(self._pixels)), (count,), device=device)
        tops, lefts = torch.randint(SIDE - side + 1, (2, count), device=device)
        crops = self._pixels.unfold(1, side, 1).unfold(2, side, 1)[sheets, tops, lefts]
        middle = crops[:, 3:, HALO:-HALO, HALO:-HALO]
        cast = torch.randn(count, 3, 1, 1, device=device) * 0.7
        cast += torch.randn(count, 1, 1, 1, device=device) * 1.2
        source = (crops[:, :3] + cast).contiguous(memory_format=torch.channels_last)
        return source, middle[:, :3] / 255, middle[:, 3]


def fit(
    network: Reader,
    arrivals: Callable[[], Iterator[Sheet]],
    seconds: float,
    rate: float,
    report: Callable[[str], None],
) -> None:
    """``arrivals`` gives the sheets drawn since it was last called."""
    cuda = torch.cuda.is_available()
    device, (batch, capacity) = (
        torch.device("cuda" if cuda else "cpu"),
        (24, 6000) if cuda else (3, 200),
    )
    torch.backends.cudnn.benchmark = True
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), 0, (0.9, 0.98), weight_decay=0.02)
    shelf, steps, reported = Shelf(capacity, device), 0, 0.0
    while shelf.received < batch:
        for sheet in arrivals():
            shelf.add(sheet)
        time.sleep(0.1)
    started = time.monotonic()
    while (done := (time.monotonic() - started) / seconds) < 1:
        for sheet in arrivals():
            shelf.add(sheet)
        for group in optimiser.param_groups:
            group["lr"] = rate * min(steps / _WARM_UP_STEPS, math.cos(done * math.pi / 2) ** 1.5)
        sorting, drawing = _losses(network, *shelf.batch(batch))
        optimiser.zero_grad()
        (sorting + _LINES_WEIGHT * drawing).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        steps += 1
        if done >= reported:
            reported += 0.05
            report(
                f"step {steps}, {shelf.received} sheets: "
                f"classes {sorting.item():.3f}, lines {drawing.item():.3f}"
            )
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def _losses(
    network: Reader, source: Tensor, cover: Tensor, classes: Tensor
) -> tuple[Tensor, Tensor]:
    with torch.autocast(source.device.type, torch.bfloat16):
        scores, lines = network(source)
    scores, lines = trim(scores.float(), 1).contiguous(), as_pixels(lines.float().contiguous())
    corners = functional.pixel_unshuffle(classes[:, None].long(), 2)
    sorting = -scores.log_softmax(1).gather(1, corners).mean()
    missed = torch.full((), _MISSED_LINE, device=cover.device)
    return sorting, functional.binary_cross_entropy_with_logits(lines, cover, pos_weight=missed)
