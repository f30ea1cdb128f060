"""Remake the manual's pictures with the installed default model.

Usage: python examples/pictures.py [FOLDER]      (needs pyrosm, for its OpenStreetMap extracts)

The script prints each picture's credit, which must stand beside it wherever it is shown.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyrosm
from PIL import Image

import rs_bnglgan

ROOT = Path(__file__).parent.parent

# The size of each half of a picture, whose proportions every box below has.
PANEL, GAP = (864, 480), 8
# Left, bottom, right and top, in metres.
FINLAND = "EPSG:32635"
HELSINKI = 385_600, 6_672_200, 386_410, 6_672_650
SUBURB = 496_750, 6_710_580, 497_290, 6_710_880
# Left, top, right and bottom, in pixels of the example map.
TOWN = 330, 60, 1410, 660


def save(path: Path, left: Path, right: Path, box: tuple[int, int, int, int] | None = None) -> None:
    """Two rasters side by side. ``right`` is a translation, whose tags hold the credit."""
    first, second = (
        np.asarray(Image.open(x).convert("RGB").resize(PANEL, box=box)) for x in (left, right)
    )
    gap = np.full((PANEL[1], GAP, 3), 255, np.uint8)
    credit = rs_bnglgan.info(right)["generated"]["credit"]
    Image.fromarray(np.hstack([first, gap, second])).save(path, quality=82, comment=credit)
    print(f"{path}: {credit}")


def helsinki(path: Path, work: Path) -> None:
    """Vectors, drawn as a map by ``render``, beside their translation on the same grid."""
    vectors = pyrosm.get_data("helsinki_pbf")
    picture, drawn = work / "helsinki.png", work / "helsinki_map.png"
    rs_bnglgan.translate(vectors, picture, bounds=HELSINKI, bounds_crs=FINLAND)
    rs_bnglgan.render(vectors, drawn, like=picture)
    save(path, drawn, picture)


def example(path: Path, work: Path) -> None:
    """A street map beside its translation."""
    drawn, picture = ROOT / "examples/map.tif", work / "example.png"
    rs_bnglgan.translate(drawn, picture)
    save(path, drawn, picture, TOWN)


def seeds(path: Path, work: Path) -> None:
    """One suburb with seeds 0 and 1."""
    vectors = pyrosm.get_data("test_pbf")
    rs_bnglgan.translate(vectors, work / "seed.png", bounds=SUBURB, bounds_crs=FINLAND, samples=2)
    save(path, work / "seed.png", work / "seed_sample2.png")


def main() -> None:
    parser = argparse.ArgumentParser(description="Remake the manual's pictures.")
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "docs")
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as work:
        for make in helsinki, example, seeds:
            make(folder / f"{make.__name__}.jpg", Path(work))


if __name__ == "__main__":
    main()
