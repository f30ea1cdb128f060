"""Trains the map reader for a given time, while other processes draw its examples."""

import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...cartography.map_classes import BLOCK, COVERS, HALO, HINTS, PLANES
from ...networks.reader import KindReader, as_blocks
from ..objective import uses_bfloat16
from .sheets import CLASS, DEPTH, PICTURE, PLANE_COVER, SIDE, TrainingSheet

_CROP = 256
_WARM_UP_STEPS = 200
_FREEZING, _FROZEN_RATE = 0.75, 0.3
"""Batch norms are frozen for the last part: a few maps' statistics are not those of all."""
_WEIGHTS = {"planes": 8.0, "kinds": 0.6}
# What a missed pixel costs beside a false one. A gap in a wall joins two roofs.
_MISSED = {"outline": 2.0, "path": 1.5, "rail": 1.5}
_HIDDEN = 0.1
_SAMPLE_STEP = 3  # Kinds are scored at every third pixel, which meets every place in a block.


class SheetBatch(NamedTuple):
    """``targets`` are the layers of the sheets, over the middle of the crops."""

    blocks: Tensor
    targets: Tensor


class Shelf:
    """The latest sheets, on the device."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        self._pixels = torch.empty((capacity, SIDE, SIDE, DEPTH), dtype=torch.uint8, device=device)
        self._hints = torch.empty((capacity, HINTS), device=device)
        self.received = 0

    def add(self, sheet: TrainingSheet) -> None:
        place = self.received % len(self._pixels)
        self._pixels[place].copy_(torch.from_numpy(sheet.pixels))
        self._hints[place].copy_(torch.from_numpy(sheet.hints))
        self.received += 1

    def batch(self, count: int) -> SheetBatch:
        device, side = self._pixels.device, _CROP + 2 * HALO
        sheets = torch.randint(min(self.received, len(self._pixels)), (count,), device=device)
        tops, lefts = torch.randint(SIDE - side + 1, (2, count), device=device)
        crops = self._pixels.unfold(1, side, 1).unfold(2, side, 1)[sheets, tops, lefts]
        cast = torch.randn(count, 3, 1, 1, device=device) * 0.7
        cast += torch.randn(count, 1, 1, 1, device=device) * 1.2
        blocks = as_blocks(crops[:, PICTURE] + cast, self._hints[sheets])
        middle = crops[..., HALO:-HALO, HALO:-HALO].contiguous()
        return SheetBatch(blocks.contiguous(memory_format=torch.channels_last), middle)


class Losses:
    """Each term of ``_WEIGHTS``. Nothing here waits for the device."""

    def __init__(self, device: torch.device) -> None:
        missed = torch.tensor([_MISSED.get(name, 1.0) for name in PLANES])
        self._missed = missed[:, None, None].to(device)
        places = (torch.arange(0, _CROP, _SAMPLE_STEP) + 0.5) / BLOCK
        distances = places[:, None] - torch.arange(_CROP // BLOCK + 1)
        self._between = (1 - distances.abs()).clamp(min=0).to(device)

    def __call__(self, reader: KindReader, batch: SheetBatch) -> dict[str, Tensor]:
        device = batch.blocks.device
        with torch.autocast(device.type, torch.bfloat16, uses_bfloat16(device)):
            scores = reader(batch.blocks)
        kinds, planes = (each.contiguous().float() for each in scores)
        cover = batch.targets[:, PLANE_COVER] / 255
        return {
            "planes": functional.binary_cross_entropy_with_logits(
                functional.pixel_shuffle(planes, BLOCK), cover, pos_weight=self._missed
            ),
            "kinds": self._kinds(kinds, batch.targets[:, CLASS], cover),
        }

    def _kinds(self, scores: Tensor, classes: Tensor, cover: Tensor) -> Tensor:
        """Covers compete with covers and roads with roads. What is hidden counts for less."""
        scores = self._between @ scores @ self._between.T
        groups = scores.split([len(COVERS), scores.shape[1] - len(COVERS)], 1)
        chances = torch.cat([group.log_softmax(1) for group in groups], 1)
        classes, cover = (each[..., ::_SAMPLE_STEP, ::_SAMPLE_STEP] for each in (classes, cover))
        hidden = cover[:, PLANES.index("building")] + cover[:, PLANES.index("water")]
        weights = (1 - hidden).clamp(min=_HIDDEN)
        return -(chances.gather(1, classes[:, None].long())[:, 0] * weights).mean()


def fit(
    reader: KindReader,
    arrivals: Callable[[], Iterator[TrainingSheet]],
    seconds: float,
    rate: float,
    report: Callable[[str], None],
) -> None:
    """``arrivals`` gives the sheets drawn since it was last called. ``report`` follows each 5%."""
    started, cuda = time.monotonic(), torch.cuda.is_available()
    device = torch.device("cuda" if cuda else "cpu")
    batch, capacity = (32, 1200) if cuda else (4, 300)
    torch.backends.cudnn.benchmark = True
    reader.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(reader.parameters(), 0, (0.9, 0.98), weight_decay=0.02)
    shelf, losses, steps, reported = Shelf(capacity, device), Losses(device), 0, 0.0
    while shelf.received < batch:
        for sheet in arrivals():
            shelf.add(sheet)
        time.sleep(0.05)
    done = 0.0
    while done < 1:
        for sheet in arrivals():
            shelf.add(sheet)
        share = min(steps / _WARM_UP_STEPS, math.cos(done * math.pi / 2) ** 1.5)
        reader.train(done < _FREEZING)
        optimiser.param_groups[0]["lr"] = rate * share * (1 if reader.training else _FROZEN_RATE)
        terms = losses(reader, shelf.batch(batch))
        optimiser.zero_grad()
        torch.stack([_WEIGHTS[name] * term for name, term in terms.items()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(reader.parameters(), 1)
        optimiser.step()
        steps += 1
        if done >= reported:
            reported = done + 0.05
            values = ", ".join(f"{name} {term.item():.3f}" for name, term in terms.items())
            report(f"step {steps}, {shelf.received} sheets: {values}")
        done = (time.monotonic() - started) / seconds
    reader.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
