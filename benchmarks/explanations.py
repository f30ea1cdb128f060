"""Measures whether Grad-CAM, --std and --style do what they say.

    python benchmarks/explanations.py maps/val [--model FILE] [--every N] [--sheet styles.png]

The folder holds pix2pix's Maps pairs: the aerial picture on the left, and the map on the right.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from rs_bnglgan.explanation.gradcam import GradCam
from rs_bnglgan.explanation.sheets import sheet
from rs_bnglgan.inference.codes import chip_noise
from rs_bnglgan.inference.options import Options
from rs_bnglgan.inference.scene import Scene
from rs_bnglgan.models.archive import Model, load_model
from rs_bnglgan.models.card import has_npil
from rs_bnglgan.models.weights import load_discriminator
from rs_bnglgan.networks.generator import trim
from rs_bnglgan.parallel import in_order
from rs_bnglgan.translation.outputs import DEFAULT_SAMPLES, deviation
from rs_bnglgan.translation.sources import open_scene
from rs_bnglgan.translation.style_files import read_style

Array = NDArray[Any]
SIDE, CELL = 592, 16  # The most of a 600 px tile that is whole strides.
STYLED_TILES = 8


def halves(path: Path, *, from_maps: bool) -> tuple[Array, Array]:
    """The source and the target, as rows, columns and RGB."""
    aerial, street_map = (h[:SIDE, :SIDE] for h in np.hsplit(np.asarray(Image.open(path)), 2))
    return (street_map, aerial) if from_maps else (aerial, street_map)


def saved(picture: Array, path: Path) -> Path:
    Image.fromarray(picture).save(path, compress_level=0)
    return path


def cell_means(values: Array) -> Array:
    return np.asarray(values.reshape(-1, CELL, SIDE // CELL, CELL).mean(axis=(1, 3)))


def top_tenth(values: Array, random: np.random.Generator) -> Array:
    order = np.lexsort((random.random(values.size), -values.ravel()))
    return np.asarray(order.argsort() < values.size // 10).reshape(values.shape)


def blanking(scene: Scene, judge: torch.nn.Module, random: np.random.Generator) -> dict[str, float]:
    """How the realism score moves when a tenth of the input takes the model's neutral colour."""
    card, box = scene.model.card, scene.grid.box
    halo = card.geometry.halo
    source = next(scene.input.read_each(box.grown(halo), [0])).source
    noise = chip_noise(scene.options.seed, box, card.geometry, card)

    def score(blanked: Array) -> float:
        seen = source * ~np.pad(blanked, halo, "symmetric")
        image = torch.tensor(scene.runtime.encode(seen)(scene.codes, noise)[None])
        scores = judge(trim(torch.tensor(seen[None]), halo), image)
        return float(np.mean([each.mean() for each in scores]))

    cam = GradCam(scene)
    hottest = top_tenth(cam.paint(box)[0], random)
    masks = {
        "the hottest tenth": hottest,
        "a random tenth": top_tenth(np.zeros(box.shape), random),
        "the hottest tenth's shapes, moved at random": np.roll(
            hottest[::-1], random.integers(SIDE, size=2).tolist(), (0, 1)
        ),
    }
    assert cam.score is not None
    return {name: score(mask) - cam.score for name, mask in masks.items()}


def deviation_and_error(scene: Scene, real: Array) -> tuple[Array, Array]:
    """What --std writes, and the root mean square error of the output beside it."""
    box, painter = scene.grid.box, scene.painter
    versions = painter.versions(DEFAULT_SAMPLES)
    pictures = [pixels.copy() for pixels in painter.paint_each(box, versions)]
    error = scene.stored(pictures[0]).astype(np.float32) - real.transpose(2, 0, 1)
    return deviation(scene.model.card.target, pictures)[0], np.sqrt(np.square(error).mean(axis=0))


def correlation(first: Any, second: Any) -> float:
    return float(np.corrcoef(np.ravel(first), np.ravel(second))[0, 1])


def greenness(picture: Array) -> float:
    """Green less red, in grey levels."""
    return float(picture[..., 1].mean() - picture[..., 0].mean())


def measure_styles(model: Model, files: list[Path], folder: Path, picture: Path | None) -> None:
    """References are the greenest and the driest of all the real pictures that show no water."""
    pairs = (halves(path, from_maps=True) for path in files)
    land = {
        greenness(real): real
        for street_map, real in pairs
        if np.mean(street_map[..., 2] > street_map[..., 0].astype(int) + 40) < 0.02
    }
    references = {"green": land[max(land)], "dry": land[min(land)]}
    styles = {
        name: read_style(saved(real, folder / "reference.png"), model)
        for name, real in references.items()
    }
    outputs = defaultdict(list)
    for seed, path in enumerate(files[:: max(1, len(files) // STYLED_TILES)][:STYLED_TILES]):
        source = saved(halves(path, from_maps=True)[0], folder / "source.png")
        with open_scene(source, model, Options(seed, device="cpu")) as scene:
            box = scene.grid.box
            for name, style in {"no": None, **styles}.items():
                pixels = scene.painter.paint(box, scene.painter.versions(1, style)[0].codes)
                outputs[name].append(scene.stored(pixels).transpose(1, 2, 0))
    print("\n| Style | Green less red: reference | Output | Brightness: reference | Output |")
    print("|---|---|---|---|---|")
    for name, made in outputs.items():
        real, fake = references.get(name), np.stack(made)
        green, bright = (
            ("", "") if real is None else (f"{greenness(real):.1f}", f"{real.mean():.0f}")
        )
        print(
            f"| {name} reference | {green} | {greenness(fake):.1f} | {bright} | {fake.mean():.0f} |"
        )
    if picture:
        blank = np.full((SIDE, SIDE, 3), 255, np.uint8)
        rows = [(f"{k} reference", [references.get(k, blank), *v[:3]]) for k, v in outputs.items()]
        picture.write_bytes(sheet(rows, 1))


def measure_quality(model: Model, files: list[Path], folder: Path, *, from_maps: bool) -> None:
    judge = load_discriminator(model)
    assert judge is not None

    def measure(seed: int) -> tuple[dict[str, float], float, Array, Array]:
        source, real = halves(files[seed], from_maps=from_maps)
        options = Options(seed, precision="float32")  # As Grad-CAM's own score is.
        with open_scene(saved(source, folder / f"{seed}.png"), model, options) as scene:
            moves = blanking(scene, judge, np.random.default_rng(seed))
            deviation, error = deviation_and_error(scene, real)
        return moves, correlation(deviation, error), cell_means(deviation), cell_means(error)

    moves, within, deviations, errors = zip(*in_order(measure, range(len(files)), 2), strict=True)
    print(f"{len(files)} pairs\n\n| Blanked | Mean move | Signed | Tiles where the hottest wins |")
    print("|---|---|---|---|")
    signed = {name: np.array([each[name] for each in moves]) for name in moves[0]}
    for name, values in signed.items():
        wins = np.mean(abs(signed["the hottest tenth"]) > abs(values))
        share = f"{wins:.0%}" * (name != "the hottest tenth")
        print(f"| {name} | {abs(values).mean():.3f} | {values.mean():+.3f} | {share} |")
    print(
        f"\nDeviation against error (Pearson): {np.mean(within):.2f} by pixel within a tile "
        f"(above 0 in {np.mean(np.array(within) > 0):.0%} of tiles); "
        f"{correlation(deviations, errors):.2f} by {CELL} px cell over all tiles. "
        f"Mean deviation {np.mean(deviations):.1f}, mean error {np.mean(errors):.1f} grey levels."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--model", default="map2sat")
    parser.add_argument("--source", choices=("map", "aerial"), default="map")
    parser.add_argument("--every", type=int, default=5, help="use every Nth pair")
    parser.add_argument("--sheet", type=Path, help="draw the styles in this PNG")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model, files = load_model(arguments.model), sorted(arguments.pairs.glob("*.jpg"))
        from_maps = arguments.source == "map"
        measure_quality(model, files[:: arguments.every], Path(folder), from_maps=from_maps)
        if from_maps and has_npil(model.card.variant):
            measure_styles(model, files, Path(folder), arguments.sheet)


if __name__ == "__main__":
    main()
