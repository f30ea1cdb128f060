"""Checks a map-to-aerial model in the ways that ``rsgan evaluate`` does not.

    python benchmarks/quality.py MAPS/val [--model FILE] [--record]

``--record`` also measures FID and FD-DINO, and writes them into the model's card.
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from cards import record_scores
from numpy.typing import NDArray
from PIL import Image

import rs_bnglgan
from rs_bnglgan.evaluation.evaluate import evaluate
from rs_bnglgan.evaluation.generation import generate
from rs_bnglgan.evaluation.metrics import DEFAULT_TILE, METRICS
from rs_bnglgan.evaluation.selection import select
from rs_bnglgan.geo.box import Box
from rs_bnglgan.inference.codes import chip_noise, draw_codes
from rs_bnglgan.models.archive import Model
from rs_bnglgan.models.weights import load_networks
from rs_bnglgan.pairs.spec import PairSpec
from rs_bnglgan.raster.gdal import gdal_session

Picture = NDArray[np.uint8]
"""Rows, columns, RGB."""

BUILDING, GROUND = (243, 240, 233), (232, 229, 222)
FLAT_MAPS = {"park": (203, 223, 172), "water": (178, 209, 255)}


def pictures_of(model: Model, pairs: Path) -> list[list[Picture]]:
    """The maps, the real pictures, and what ``rsgan evaluate`` generates."""
    with gdal_session():
        request = PairSpec(pairs, source_side="right")
        selection = select(request, model.card, DEFAULT_TILE, everything=False)
        tiles = generate(model, selection, "cpu")
        sides = [(t.source.values, t.real, t.generated) for t in tiles if t and t.source]
    return [[each.transpose(1, 2, 0) for each in side] for side in zip(*sides, strict=True)]


def plain(model: Model, colour: tuple[int, int, int], seed: int) -> Picture:
    """What the model makes of a map of one colour."""
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "map.tif"), Path(folder, "out.tif")
        Image.new("RGB", (2048, 2048), colour).save(source)
        rs_bnglgan.translate(source, out, model=model, seed=seed)
        return np.array(Image.open(out))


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


def record(model: Model, pairs: Path) -> None:
    result = evaluate(model, data=pairs, source_side="right", metrics="fid,fd-dino")
    values = {METRICS[name].label: round(each.value, 1) for name, each in result.scores.items()}
    print(values)
    pictures = f"{result.scores['fid'].tiles} validation pairs at 600 px, one seed a tile"
    record_scores(model, values, pictures, str(result.precision))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--model", default="map2sat")
    parser.add_argument("--record", action="store_true", help="write the scores into the card")
    arguments = parser.parse_args()

    model = rs_bnglgan.load_model(arguments.model)
    maps, real, made = pictures_of(model, arguments.pairs)
    print("Generated roofs:", roof_fit(maps, made))
    print("Real roofs:", roof_fit(maps, real))
    for seed, (name, colour) in enumerate(FLAT_MAPS.items()):
        repeat = strongest_repeat(plain(model, colour, seed))
        print(f"Strongest repeat in plain {name}: {repeat:.3f}")
    print("Grey levels moved by z_s and z_t:", code_effects(model, maps[::5]).round(1))
    if arguments.record:
        record(model, arguments.pairs)


if __name__ == "__main__":
    main()
