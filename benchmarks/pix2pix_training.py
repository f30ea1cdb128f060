"""Trains the peer on Maps with its stock settings, and writes its validation pictures.

    python benchmarks/pix2pix_training.py MAPS OUT [--minutes 20] [--full-scale]
    rsgan evaluate --generated OUT/generated --real OUT/real

The settings are those of Isola et al. 2017: one pair a step, resized to 286 px and cropped to 256,
a 70 px PatchGAN, L1 weighted 100, and Adam at 2e-4, here falling to 0 over the second half. As in
that paper, dropout and batch statistics stay on when it translates. ``--full-scale`` leaves
out the resizing, so that it works at the scale at which it is scored.
"""

import argparse
import random
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from pix2pix import TILE, UNet256
from torch import Tensor, nn
from torch.nn import functional

LOAD_SIZE, FULL_SIZE = 286, 600
RATE = 2e-4


def patch_gan() -> nn.Sequential:
    layers: list[nn.Module] = [nn.Conv2d(6, 64, 4, 2, 1), nn.LeakyReLU(0.2)]
    for (inputs, outputs), stride in zip(pairwise((64, 128, 256, 512)), (2, 2, 1), strict=True):
        layers += [
            nn.Conv2d(inputs, outputs, 4, stride, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.LeakyReLU(0.2),
        ]
    return nn.Sequential(*layers, nn.Conv2d(512, 1, 4, 1, 1))


def halves(path: Path) -> tuple[Image.Image, Image.Image]:
    """The map and the aerial picture."""
    pair = Image.open(path).convert("RGB")
    side = pair.width // 2
    return pair.crop((side, 0, 2 * side, pair.height)), pair.crop((0, 0, side, pair.height))


def as_tensor(picture: Image.Image, size: int) -> Tensor:
    resized = np.array(picture.resize((size, size), Image.Resampling.BICUBIC))
    return torch.from_numpy(resized).permute(2, 0, 1)[None] / 127.5 - 1


def train(files: list[Path], seconds: float, size: int) -> UNet256:
    generator, discriminator = UNet256(), patch_gan()
    for layer in (*generator.modules(), *discriminator.modules()):
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.BatchNorm2d):
            nn.init.normal_(layer.weight, float(isinstance(layer, nn.BatchNorm2d)), 0.02)
    optimisers = [
        torch.optim.Adam(network.parameters(), RATE, (0.5, 0.999), fused=True)
        for network in (discriminator, generator)
    ]

    def judged(source: Tensor, picture: Tensor, label: float) -> Tensor:
        scores = discriminator(torch.cat([source, picture], dim=1))
        return functional.binary_cross_entropy_with_logits(scores, torch.full_like(scores, label))

    def descend(optimiser: torch.optim.Adam, loss: Tensor) -> None:
        optimiser.param_groups[0]["lr"] = RATE * min(1, 2 * (1 - done))
        optimiser.zero_grad()
        torch.autograd.backward(loss, inputs=optimiser.param_groups[0]["params"])
        optimiser.step()

    started, steps = time.monotonic(), 0
    while (done := (time.monotonic() - started) / seconds) < 1:
        pair = torch.cat([as_tensor(half, size) for half in halves(random.choice(files))])
        top, left = (random.randint(0, size - TILE) for _ in range(2))
        pair = pair[..., top : top + TILE, left : left + TILE]
        source, target = (pair.flip(3) if random.random() < 0.5 else pair).chunk(2)
        made = generator(source)
        descend(optimisers[0], (judged(source, target, 1) + judged(source, made.detach(), 0)) / 2)
        descend(optimisers[1], judged(source, made, 1) + 100 * functional.l1_loss(made, target))
        steps += 1
    print(f"{steps} steps, on {time.process_time() / seconds:.2f} cores on average")
    return generator


@torch.no_grad()
def translated(generator: UNet256, source: Image.Image, size: int) -> Image.Image:
    """The network takes multiples of its tile, so any other size is mirrored up to one."""
    padded = functional.pad(as_tensor(source, size), [0, -size % TILE] * 2, "reflect")
    pixels = (generator(padded)[0, :, :size, :size] * 127.5 + 128).byte()
    made = Image.fromarray(pixels.permute(1, 2, 0).numpy())
    return made.resize(source.size, Image.Resampling.BICUBIC)


def main(data: Path, out: Path, minutes: float, full_scale: bool) -> None:
    load_size, test_size = (FULL_SIZE, FULL_SIZE) if full_scale else (LOAD_SIZE, TILE)
    random.seed(0)
    torch.manual_seed(0)
    generator = train(sorted(Path(data, "train").glob("*.jpg")), 60 * minutes, load_size)
    for path in sorted(Path(data, "val").glob("*.jpg")):
        source, real = halves(path)
        pictures = {"generated": translated(generator, source, test_size), "real": real}
        for name, picture in pictures.items():
            Path(out, name).mkdir(parents=True, exist_ok=True)
            picture.save(Path(out, name, f"{path.stem}.png"), compress_level=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--full-scale", action="store_true")
    main(**vars(parser.parse_args()))
