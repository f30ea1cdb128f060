"""Measures what a model makes of OpenStreetMap exports.

python benchmarks/street_maps.py FOLDER [--model NAME] [--keep FOLDER]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray

import rs_bnglgan
from rs_bnglgan.models import DEFAULT_MODEL

# The fills of the standard style, so that no mask depends on the map reader.
BUILDING, WATER = ["d9d0c9"], ["aad3df"]
GREEN = ["c8facc", "cdebb0", "add19e"]


def read(path: Path) -> NDArray[np.float32]:
    with rasterio.open(path) as dataset:
        return np.asarray(dataset.read((1, 2, 3)), np.float32)


def where(picture: NDArray[np.float32], colours: list[str]) -> NDArray[np.bool_]:
    fills = np.array([list(bytes.fromhex(colour)) for colour in colours])[..., None, None]
    return np.asarray((np.abs(picture - fills).max(axis=1) <= 2).any(axis=0))


def describe(source: Path, out: Path, model: str) -> None:
    rs_bnglgan.translate(source, out, model=model, overwrite=True)
    street_map, picture = read(source), read(out)
    roofs, water, green = (where(street_map, fills) for fills in (BUILDING, WATER, GREEN))
    grey, greenness = picture.mean(axis=0), 2 * picture[1] - picture[0] - picture[2]
    grain = np.abs(np.diff(grey, axis=1, append=grey[:, -1:]))
    cells = [(grey, roofs), (grey, ~roofs), (grey, water), (grain, water), (grain, ~water)]
    cells += [(greenness, green), (greenness, roofs)]
    figures = (f"{plane[mask].mean():.1f}" if mask.any() else "" for plane, mask in cells)
    print(f"| {source.stem} | {' | '.join(figures)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="GeoTIFFs in the standard OpenStreetMap style")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--keep", type=Path, help="an existing folder for the pictures")
    arguments = parser.parse_args()
    sources = sorted(arguments.folder.glob("*.tif"))
    print("| Map | Roofs | Rest | Water | Grain of water | Of land | Green of parks | Of roofs |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for source in sources:
            describe(
                source,
                Path(arguments.keep or scratch, f"{source.stem}_aerial.tif"),
                arguments.model,
            )


if __name__ == "__main__":
    main()
