"""Translates every raster in a folder, checks each result, and draws a contact sheet.

python benchmarks/rasters.py FOLDER SHEET.png [--model NAME]

Each must give an output on its own grid, or be refused with one of rsgan's own errors. The output
has the input's mask, less any fill that was found, whose share is printed.
"""

import argparse
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image, ImageDraw
from rasterio.io import DatasetReader

import rs_bnglgan
from rs_bnglgan.errors import RsganError, RsganWarning
from rs_bnglgan.models import DEFAULT_MODEL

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


def faults(source: DatasetReader, output: DatasetReader) -> tuple[list[str], float]:
    """What differs, and the share that GDAL takes as valid and finite but rsgan as fill."""
    theirs, ours = georeferencing(source), georeferencing(output)
    valid, kept = (
        (source.dataset_mask() > 0) & np.isfinite(source.read(1)),
        output.dataset_mask() > 0,
    )
    wrong = [name for name in theirs if theirs[name] != ours[name]]
    return wrong + ["mask"] * bool((kept & ~valid).any()), float(np.mean(valid & ~kept))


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


def try_raster(path: Path, out: Path, model: str, cell: Image.Image) -> bool:
    ImageDraw.Draw(cell).text((2, CELL), path.name[-40:], "black")
    try:
        with warnings.catch_warnings(record=True, action="always", category=RsganWarning) as heard:
            rs_bnglgan.translate(path, out, model=model, overwrite=True)
    except RsganError as error:
        print(f"refused {path.name}\n  {error}")
        return True
    with rasterio.open(path) as source, rasterio.open(out) as output:
        cell.paste(thumbnail(source), (0, 0))
        cell.paste(thumbnail(output), (CELL, 0))
        wrong, fill = faults(source, output)
    verdict = f"WRONG {', '.join(wrong)}" if wrong else f"fill {fill:.2%}" if fill else "ok"
    print(verdict, path.name, *(str(each.message)[:60] for each in heard[:1]))
    return not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sheet", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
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
            if not try_raster(path, Path(scratch, "out", "out.tif"), arguments.model, cell):
                failed.append(path.name)
            sheet.paste(cell, (index % COLUMNS * width, index // COLUMNS * height))
    sheet.save(arguments.sheet)
    print(f"{len(paths) - len(failed)} passed, {len(failed)} failed", *failed)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
