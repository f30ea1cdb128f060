"""Scores a map-to-aerial model on side-by-side validation pairs. docs/model.md has the protocol.

python benchmarks/quality.py MAPS/val [--model FILE] [--record]
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional

import rs_bnglgan
from rs_bnglgan.geo.chips import Box
from rs_bnglgan.inference.noise import chip_noise, draw_codes
from rs_bnglgan.models.archive import Model, save_model
from rs_bnglgan.models.card import Scores
from rs_bnglgan.models.weights import load_networks
from rs_bnglgan.training.pairs import find_pairs, read_pairs
from rs_bnglgan.training.sampling import Picture

BUILDING, GROUND = (243, 240, 233), (232, 229, 222)
FLAT_MAPS = {"park": (203, 223, 172), "water": (178, 209, 255)}
PROTOCOL = (
    "{count} validation pairs at 600 px, one seed a tile. FID uses timm/inception_v3.tv_in1k, not "
    "the TensorFlow weights of published FIDs; FD-DINO uses timm/vit_small_patch14_dinov2.lvd142m"
)


def translate_all(model: Model, maps: Sequence[Picture]) -> list[Picture]:
    """Each map through the public function, with its index as the seed."""
    pictures = []
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "map.tif"), Path(folder, "out.tif")
        for seed, picture in enumerate(maps):
            Image.fromarray(picture).save(source)
            rs_bnglgan.translate(source, out, model=model, seed=seed, overwrite=True)
            pictures.append(np.array(Image.open(out)))
    return pictures


def for_inception(image: Tensor) -> Tensor:
    return functional.interpolate(image, 299, mode="bicubic", antialias=True).clamp(0, 1) * 2 - 1


def for_dino(image: Tensor) -> Tensor:
    top, left = ((size - 224) // 2 for size in image.shape[2:])
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    normalised: Tensor = (image[..., top : top + 224, left : left + 224] - mean) / deviation
    return normalised


@torch.inference_mode()
def frechet_distance(
    network: torch.nn.Module, prepare: Callable[[Tensor], Tensor], *sets: Sequence[Picture]
) -> float:
    network.eval()
    first, second = (
        torch.cat(
            [network(prepare(torch.tensor(p).permute(2, 0, 1)[None] / 255)) for p in pictures]
        )
        for pictures in sets
    )
    a, b = ((f.double() - f.double().mean(0)) / (len(f) - 1) ** 0.5 for f in (first, second))
    # With covariances a'a and b'b, the trace of the root of their product is ab's nuclear norm.
    spread = a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum()
    return float((first.mean(0) - second.mean(0)).square().sum() + spread)


def roof_fit(maps: Sequence[Picture], pictures: Sequence[Picture]) -> str:
    """How much brighter footprints are than open ground, and the shift at which that peaks."""
    grey = np.stack([picture.mean(axis=2, dtype=np.float32) for picture in pictures])
    roofs, ground = (
        np.stack([np.abs(m - np.array(colour, np.int16)).max(axis=2) <= 3 for m in maps])
        for colour in (BUILDING, GROUND)
    )

    def contrast(shift: tuple[int, int]) -> float:
        moved = np.roll(grey, (-shift[0], -shift[1]), axis=(1, 2))
        return float(moved[roofs].mean() - moved[ground].mean())

    best = max(((down, across) for down in range(-3, 4) for across in range(-3, 4)), key=contrast)
    return f"{contrast((0, 0)):.1f} grey levels brighter than the ground, best at a shift of {best}"


def strongest_repeat(picture: Picture) -> float:
    """The largest autocorrelation at any distance over 128 px. A tiled pattern scores near 1."""
    grey = picture.mean(axis=2)
    correlation = np.fft.irfft2(np.abs(np.fft.rfft2(grey - grey.mean())) ** 2)
    lags = [np.abs(np.fft.fftfreq(size, 1 / size)) for size in grey.shape]
    return float(correlation[np.hypot.outer(*lags) > 128].max() / correlation[0, 0])


@torch.inference_mode()
def code_effects(model: Model, maps: Sequence[Picture]) -> NDArray[np.float64]:
    """Mean change in grey levels when one code is drawn again and all else is kept."""
    card, generator = model.card, load_networks(model).generator
    chip = Box(0, 0, 368, 368)
    size, _ = chip.grown(generator.halo).shape
    changes = []
    for seed, picture in enumerate(maps):
        source = card.source.standardise(picture[:size, :size].transpose(2, 0, 1))
        noise = chip_noise(seed, chip, card.geometry, card)
        first, second = (torch.tensor(draw_codes(card, 2 * seed + n)[:2]) for n in (0, 1))
        codes = first.repeat(3, 1, 1)
        codes[1, 0], codes[2, 1] = second
        outputs = generator(
            torch.from_numpy(source)[None], codes.flatten(1), torch.tensor(noise[None])
        )
        base, *others = card.target.restore(outputs.numpy())
        changes.append([np.abs(other - base).mean() for other in others])
    return np.asarray(np.mean(changes, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--model", default="map2sat")
    parser.add_argument("--record", action="store_true", help="write the scores into the card")
    arguments = parser.parse_args()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import timm

    model = rs_bnglgan.load_model(arguments.model)
    pairs = read_pairs(find_pairs(arguments.pairs)[0], "right")
    made = translate_all(model, pairs.sources)
    inception = timm.create_model("inception_v3.tv_in1k", True, num_classes=0)
    dino = timm.create_model("vit_small_patch14_dinov2.lvd142m", True, num_classes=0, img_size=224)
    values = {
        "FID": round(frechet_distance(inception, for_inception, made, pairs.targets), 1),
        "FD-DINO": round(frechet_distance(dino, for_dino, made, pairs.targets), 1),
    }
    print(values)
    print("Generated roofs:", roof_fit(pairs.sources, made))
    print("Real roofs:", roof_fit(pairs.sources, pairs.targets))
    flat = [np.full((2048, 2048, 3), colour, np.uint8) for colour in FLAT_MAPS.values()]
    for name, picture in zip(FLAT_MAPS, translate_all(model, flat), strict=True):
        print(f"Strongest repeat in plain {name}: {strongest_repeat(picture):.3f}")
    print("Grey levels moved by z_s and z_t:", code_effects(model, pairs.sources[::5]).round(1))
    if arguments.record:
        scores = Scores(protocol=PROTOCOL.format(count=len(made)), values=values)
        save_model(model.path, model.card.model_copy(update={"scores": scores}), model.members)


if __name__ == "__main__":
    main()
