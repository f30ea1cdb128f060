"""Reads pix2pix's layout: each file holds a source and its target side by side."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import InputError
from ..models.bands import Bands
from .sampling import Picture

_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp")


@dataclass(frozen=True)
class Pairs:
    """Sources and their targets, in the same order."""

    sources: Sequence[Picture]
    targets: Sequence[Picture]


def find_pairs(data: Path) -> tuple[list[Path], list[Path]]:
    """The files to train on and to preview: ``train/`` and ``val/``, or else ``data`` itself."""
    if not data.is_dir():
        raise InputError(f"There is no folder {data}.")
    folder = data / "train" if (data / "train").is_dir() else data
    training = _pictures_in(folder)
    if not training:
        raise InputError(f"{folder} holds no pairs: no file ends in {', '.join(_SUFFIXES)}.")
    return training, _pictures_in(data / "val") or training


def read_pairs(files: Sequence[Path], source_side: str) -> Pairs:
    with ThreadPoolExecutor() as pool:
        lefts, rights = zip(*pool.map(_read_halves, files), strict=True)
    return Pairs(lefts, rights) if source_side == "left" else Pairs(rights, lefts)


def measure_bands(pictures: Sequence[Picture]) -> Bands:
    """Each band's median and deviation. A map's classes may differ by only a few grey levels."""
    sample = np.concatenate([picture[::16, ::16].reshape(-1, 3) for picture in pictures])
    return Bands(
        names=("red", "green", "blue"),
        dtype="uint8",
        centre=np.median(sample, axis=0).tolist(),
        spread=np.maximum(sample.std(axis=0), 1).round(2).tolist(),
    )


def _pictures_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _SUFFIXES)


def _read_halves(path: Path) -> tuple[Picture, Picture]:
    try:
        with Image.open(path) as image:
            if image.mode.startswith(("I", "F")):
                raise InputError(f"{path} has more than 8 bits a band. Pairs must be 8-bit.")
            pixels = np.array(image.convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the pair {path}: {error}.") from error
    width = pixels.shape[1]
    if width % 2:
        raise InputError(f"{path} is {width} px wide, so it is not two equal halves side by side.")
    return pixels[:, : width // 2], pixels[:, width // 2 :]
