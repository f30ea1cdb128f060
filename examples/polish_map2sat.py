"""Takes two faults out of a Maps model, and holds it to its own pictures in all else.

    python examples/polish_map2sat.py run/model.rsgan maps polished.rsgan

Maps draws many cemeteries as parks, so the model hatches its lawns with rows of graves. And rare
noise puts a patch of glitter on open water. Both are in the real pictures, so no discriminator
objects. So the finer levels learn to copy the model's own pictures, with both filtered out.
"""

import argparse
import copy
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

import rs_bnglgan
from rs_bnglgan.geo.box import Box
from rs_bnglgan.inference.codes import chip_noise, draw_codes
from rs_bnglgan.models.archive import save_model
from rs_bnglgan.models.card import Card
from rs_bnglgan.models.export import export_model
from rs_bnglgan.models.weights import load_discriminator, load_networks
from rs_bnglgan.networks.generator import trim
from rs_bnglgan.training.objective import uses_bfloat16

PARK, WATER = (203, 223, 172), (178, 209, 255)
CROP = Box(0, 0, 144, 144)
RATE, MENDED_WEIGHT = 4e-4, 8
CALM_WATER = 1.5
"""The deviation, in grey levels, above which water counts as glittering."""


def batches(card: Card, maps: Path) -> Iterator[list[Tensor]]:
    """Maps, codes and noise: two real crops, two plain parks, and one plain water."""
    files, random = sorted(maps.glob("train/*.jpg")), np.random.default_rng(0)
    side, _ = CROP.grown(card.geometry.halo).shape
    wide = card.model_copy(update={"style_spread": 1.0})
    while True:
        crops = []
        for index in random.integers(len(files), size=2):
            street_map = np.hsplit(np.asarray(Image.open(files[index])), 2)[1]
            top, left = random.integers(len(street_map) - side, size=2)
            crops.append(street_map[top : top + side, left : left + side])
        for colour in (PARK, PARK, WATER):
            tinted = (colour + random.integers(-2, 3, 3)).clip(0, 255).astype(np.uint8)
            crops.append(np.tile(tinted, (side, side, 1)))
        seeds = random.integers(2**32, size=len(crops)).tolist()
        codes = [draw_codes(wide, seed)[:2].ravel() for seed in seeds]
        noise = [chip_noise(seed, CROP, card.geometry, card) for seed in seeds]
        sources = np.stack(crops).transpose(0, 3, 1, 2)
        yield [torch.tensor(np.array(each)) for each in (sources, codes, noise)]


def blurred(planes: Tensor, side: int) -> Tensor:
    for rows, columns in [(side, 1), (1, side)] * 2:
        padding = rows // 2, columns // 2
        planes = functional.avg_pool2d(planes, (rows, columns), 1, padding, count_include_pad=False)
    return planes


def plain(maps: Tensor, colour: tuple[int, int, int]) -> Tensor:
    """1 where the map has one colour for some pixels around, and otherwise 0."""
    away = (maps.float() - torch.tensor(colour)[:, None, None]).abs().amax(dim=1, keepdim=True)
    return (functional.max_pool2d(away, 9, 1, 4) < 8).float()


def mended(pictures: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    """With less detail on lawns and on rough water, and how much each pixel was mended."""
    smooth = blurred(pictures, 3)
    detail, grey = pictures - smooth, smooth.mean(1, keepdim=True)
    # A lawn is light and even. Trees are darker, and their shadows make them uneven.
    unevenness = blurred((grey - blurred(grey, 7)).abs(), 7)
    lawn = ((grey - 38) / 8).clamp(0, 1) * (3 - unevenness).clamp(0, 1) * plain(maps, PARK)
    water = plain(maps, WATER)
    ripples = water * (pictures - blurred(pictures * water, 21) / (blurred(water, 21) + 1e-6))
    roughness = blurred(ripples.square().mean(1, keepdim=True), 11).sqrt()
    glitter = 1 - CALM_WATER / roughness.clamp(min=CALM_WATER)
    return pictures - lawn * detail - glitter * ripples, lawn + glitter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "maps", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=2400)
    arguments = parser.parse_args()
    model = rs_bnglgan.load_model(arguments.model)
    card, networks = model.card, load_networks(model)
    student = networks.generator.to(memory_format=torch.channels_last)
    teacher = copy.deepcopy(student)
    centre, spread = torch.tensor([card.target.centre, card.target.spread])[..., None, None]
    learning = [*student.levels[1:].parameters(), *student.head.parameters()]
    optimiser = torch.optim.Adam([each.requires_grad_() for each in learning], RATE, (0.9, 0.99))

    for step, (maps, codes, noise) in zip(
        range(arguments.steps), batches(card, arguments.maps), strict=False
    ):
        optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / 30, 1 - step / arguments.steps)
        source = torch.tensor(card.source.standardise(maps.numpy()))
        with torch.autocast("cpu", torch.bfloat16, uses_bfloat16(source.device)):
            skips = teacher.encode(source.contiguous(memory_format=torch.channels_last))
            before, after = (
                each.decode(skips, codes, noise).float() * spread + centre
                for each in (teacher, student)
            )
        wanted, share = mended(before, trim(maps, teacher.halo))
        loss = ((1 + MENDED_WEIGHT * share) * (after - wanted).square()).mean()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        if step % 50 == 0:
            print(f"Step {step}: {loss.item():.3f}", flush=True)

    command = f"{card.training.command}, then examples/{Path(__file__).name}"
    training = card.training.model_copy(update={"command": command})
    card = card.model_copy(update={"training": training, "scores": None})
    export_model(arguments.out, card, networks, load_discriminator(model))
    save_model(
        arguments.out, card, rs_bnglgan.load_model(arguments.out).refined_from(model).members
    )


if __name__ == "__main__":
    main()
