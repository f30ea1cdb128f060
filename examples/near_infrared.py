"""Predict near-infrared from red, green and blue, and compare with the best linear fit.

    python examples/near_infrared.py CHIPS OUT [--minutes 5] [--fold 0]

CHIPS holds four-band GeoTIFFs, such as NAIP's. Every fifth, from number FOLD on, is held out.
"""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray

import rs_bnglgan


def pixels(paths: Sequence[Path]) -> NDArray[np.float64]:
    """One row a pixel, one column a band."""
    bands = []
    for path in paths:
        with rasterio.open(path) as chip:
            bands.append(chip.read().reshape(chip.count, -1))
    return np.hstack(bands).T.astype(float)


def linear_prediction(known: NDArray[np.float64], new: NDArray[np.float64]) -> NDArray[np.float64]:
    """The plane with the least absolute error, by reweighted least squares."""
    colours, infrared = np.c_[known[:, :3], np.ones(len(known))], known[:, 3]
    weights = np.ones(len(known))
    for _ in range(20):
        plane = np.linalg.solve(colours.T * weights @ colours, colours.T * weights @ infrared)
        weights = 1 / np.maximum(np.abs(colours @ plane - infrared), 0.1)
    return np.asarray(new[:, :3] @ plane[:3] + plane[3])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chips", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--fold", type=int, choices=range(5), default=0)
    arguments = parser.parse_args()
    chips, out = sorted(arguments.chips.glob("*.tif")), arguments.out
    held_out = chips[arguments.fold :: 5]
    training = [chip for chip in chips if chip not in held_out]
    (out / "chips").mkdir(parents=True)
    for chip in training:
        shutil.copy(chip, out / "chips")

    rs_bnglgan.train(
        source=out / "chips",
        source_bands=[1, 2, 3],
        target=out / "chips",
        target_bands=[4],
        preset="bands",
        minutes=arguments.minutes,
        out=out / "run",
    )
    model = rs_bnglgan.load_model(out / "run" / "model.rsgan")
    made = [rs_bnglgan.translate(c, out / "nir" / c.name, model=model).output for c in held_out]

    real = pixels(held_out)
    ours = np.abs(pixels(made)[:, 0] - real[:, 3]).mean()
    linear = np.abs(linear_prediction(pixels(training), real) - real[:, 3]).mean()
    print(f"Mean error on {len(held_out)} chips: {ours:.2f} grey levels.")
    print(f"The best linear fit: {linear:.2f}. Ratio: {ours / linear:.3f}.")


if __name__ == "__main__":
    main()
