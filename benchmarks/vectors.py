"""Measures how the roofs in a translation of vectors lie on their footprints.

python benchmarks/vectors.py [EXTRACT.osm.pbf]

With no extract, it takes the example town.
"""

import argparse
import tempfile
import warnings
from itertools import product
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import rasterio.features
from affine import Affine
from numpy.typing import NDArray
from scenes import TOWN

from rs_bnglgan.cartography.render import render
from rs_bnglgan.translation.translate import translate

Plane = NDArray[np.float64]

ROOF = np.array([243, 240, 233])
SUBPIXELS, REACH, PART = 5, 4, 400


def footprint_shares(source: Path, raster: rasterio.DatasetReader) -> Plane:
    """The share of each pixel under a building, by GDAL's rasteriser and none of rsgan's code."""
    layer = "multipolygons" if source.suffix == ".pbf" else 0
    with warnings.catch_warnings(action="ignore"):  # An extract's edge cuts rings short.
        features = geopandas.read_file(source, layer=layer, on_invalid="fix")
    shapes = features.geometry[features.building.notna()].dropna().to_crs(raster.crs)
    height, width = raster.shape
    fine = rasterio.features.rasterize(
        shapes[shapes.area > 0],
        (height * SUBPIXELS, width * SUBPIXELS),
        transform=raster.transform @ Affine.scale(1 / SUBPIXELS),
        dtype="uint8",
    )
    return np.asarray(fine.reshape(height, SUBPIXELS, width, SUBPIXELS).mean(axis=(1, 3)))


def offset(picture: Plane, footprints: Plane) -> tuple[float, float]:
    """How far right and down the picture's edges lie from the footprints', to part of a pixel."""
    seen, true = (np.array(np.gradient(plane)) for plane in (picture, footprints))
    inner = np.s_[:, REACH:-REACH, REACH:-REACH]
    shifts = range(-REACH, REACH + 1)
    fits = np.array(
        [[(np.roll(true, (y, x), (1, 2)) * seen)[inner].sum() for x in shifts] for y in shifts]
    )
    row, column = np.add(np.unravel_index(fits[1:-1, 1:-1].argmax(), (2 * REACH - 1,) * 2), 1)

    def peak(scores: Plane, at: int) -> float:
        before, top, after = scores[at - 1 : at + 2]
        return float(at - REACH + (before - after) / (2 * (before - 2 * top + after)))

    return peak(fits[row], column), peak(fits[:, column], row)


def report_roofs(source: Path, folder: Path) -> None:
    with rasterio.open(render(source, folder / "map.tif").output) as drawn:
        shares = footprint_shares(source, drawn)
        roofs = (drawn.read().transpose(1, 2, 0) == ROOF).all(axis=2).astype(float)
    pictures = {"The drawn map": roofs}
    for seed in range(3):
        with rasterio.open(
            translate(source, folder / f"{seed}.tif", model="map2sat", seed=seed).output
        ) as image:
            pictures[f"The image, seed {seed}"] = image.read().mean(axis=0)
    corners = product(*(range(0, side - PART + 1, PART) for side in shares.shape))
    parts = [np.s_[top : top + PART, left : left + PART] for top, left in corners]
    parts = [part for part in parts if shares[part].mean() > 0.1]
    print(f"| Roofs in | Right, px | Down, px | Worst of {len(parts)} parts | Roofs | The rest |")
    print("|---|---|---|---|---|---|")
    for label, picture in pictures.items():
        right, down = offset(picture, shares)
        worst = max(np.hypot(*offset(picture[part], shares[part])) for part in parts)
        on, off = picture[shares == 1].mean(), picture[shares == 0].mean()
        print(f"| {label} | {right:.2f} | {down:.2f} | {worst:.2f} | {on:.3g} | {off:.3g} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extract", nargs="?", type=Path, default=TOWN)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report_roofs(arguments.extract, Path(folder))


if __name__ == "__main__":
    main()
