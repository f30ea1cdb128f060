"""Runs every raster in a folder through the CLI, checks each result, and draws a contact sheet.

python benchmarks/rasters.py FOLDER SHEET.png

Each must give an output on its own grid with its own mask, or an error with no traceback.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image, ImageDraw
from rasterio.io import DatasetReader
from timing import RSGAN

NOT_RASTERS = {".jgw", ".msk", ".ovr", ".prj", ".rpb", ".tfw", ".tsv", ".xml"}
CELL, COLUMNS = 150, 6


def digits(values: Iterable[float]) -> list[str]:
    """GDAL passes some numbers through text, which keeps 15 digits."""
    return [f"{value:.11g}" for value in values]


def georeferencing(dataset: DatasetReader) -> dict[str, object]:
    gcps, gcp_crs = dataset.gcps
    rpcs = dataset.rpcs.to_dict() if dataset.rpcs else {}
    return {
        "size": dataset.shape,
        "CRS": gcp_crs if gcps else dataset.crs,
        "transform": digits(dataset.transform),
        "GCPs": [(point.row, point.col, point.x, point.y) for point in gcps],
        "RPCs": digits(np.hstack([v for k, v in rpcs.items() if not k.startswith("err")] or [0])),
        "pixel-is-point": dataset.tags().get("AREA_OR_POINT") == "Point",
    }


def faults(source: DatasetReader, output: DatasetReader) -> list[str]:
    """What differs. The mask is checked against GDAL's own, with NaN and infinity taken out."""
    theirs, ours = georeferencing(source), georeferencing(output)
    valid = (source.dataset_mask() > 0) & np.isfinite(source.read(1))
    wrong = [name for name in theirs if theirs[name] != ours[name]]
    return wrong + ["mask"] * (not np.array_equal(valid, output.dataset_mask() > 0))


def thumbnail(dataset: DatasetReader) -> Image.Image:
    """A rough picture of any raster, with invalid pixels in magenta."""
    shape = tuple(max(1, size * CELL // max(dataset.shape)) for size in dataset.shape)
    pixels = np.nan_to_num(
        dataset.read([1, 2, 3] if dataset.count > 2 else [1] * 3, out_shape=shape)
    )
    valid = dataset.dataset_mask(out_shape=shape) > 0
    if dataset.colorinterp[0].name == "palette":
        pixels = np.array(list(dataset.colormap(1).values()), np.uint8).T[:3, pixels[0]]
    if pixels.dtype != np.uint8:
        pixels = (pixels * valid / pixels[:, valid].max(initial=1) * 255).clip(0, 255)
    shown = np.where(valid[..., None], pixels.transpose(1, 2, 0), (255, 0, 255))
    return Image.fromarray(shown.astype(np.uint8))


def try_raster(path: Path, out: Path, cell: Image.Image) -> bool:
    command = [*RSGAN, "translate", path.name, "--out", str(out), "--overwrite", "--quiet"]
    run = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, check=False)
    ImageDraw.Draw(cell).text((2, CELL), path.name[-40:], "black")
    if run.returncode:
        print(f"refused {path.name}\n  {run.stderr.strip()}")
        return "Traceback" not in run.stderr and run.stderr.startswith("Error: ")
    with rasterio.open(path) as source, rasterio.open(out) as output:
        cell.paste(thumbnail(source), (0, 0))
        cell.paste(thumbnail(output), (CELL, 0))
        wrong = faults(source, output)
    print(f"{'WRONG ' + ', '.join(wrong) if wrong else 'ok'} {path.name} {run.stderr[:70].strip()}")
    return not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sheet", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    with tempfile.TemporaryDirectory() as scratch:
        for path in arguments.folder.glob("*.*"):  # Work on copies: GDAL may write sidecars.
            shutil.copyfile(path, Path(scratch, path.name))
        paths = sorted(p for p in Path(scratch).iterdir() if p.suffix.lower() not in NOT_RASTERS)
        width, height = 2 * CELL + 6, CELL + 14
        sheet = Image.new("RGB", (COLUMNS * width, -(-len(paths) // COLUMNS) * height), "white")
        failed = []
        for index, path in enumerate(paths):
            cell = Image.new("RGB", (width, height), "white")
            if not try_raster(path, Path(scratch, "out", "out.tif"), cell):
                failed.append(path.name)
            sheet.paste(cell, (index % COLUMNS * width, index // COLUMNS * height))
    sheet.save(arguments.sheet)
    print(f"{len(paths) - len(failed)} passed, {len(failed)} failed", *failed)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
