"""Proves that a written file is whole.

GDAL writes its last blocks while closing a file, and rasterio does not raise if that fails.
"""

from collections.abc import Mapping
from pathlib import Path

import rasterio

from .gdal import GDAL_ERRORS

_CUT_SHORT = "part of it did not reach the disk, which may be full or over a quota"


def check_tiff(
    path: Path, *, masked: bool = False, overviews: int = 0, sparse: bool = False
) -> None:
    """Raise OSError unless every block of the image, its mask and its overviews is in the file."""
    size = path.stat().st_size
    try:
        for directory in range(1, (1 + masked) * (1 + overviews) + 1):
            with rasterio.open(f"GTIFF_DIR:{directory}:{path}") as image:
                for (row, column), _ in image.block_windows(image.count):
                    offset, length = (
                        int(image.get_tag_item(f"{key}_{column}_{row}", "TIFF", image.count) or 0)
                        for key in ("BLOCK_OFFSET", "BLOCK_SIZE")
                    )
                    if offset + length > size or not (length or sparse):
                        raise OSError(_CUT_SHORT)
    except GDAL_ERRORS as error:
        raise OSError(_CUT_SHORT) from error


def check_copy(path: Path, tags: Mapping[str, str], *, masked: bool, sparse: bool) -> None:
    """Raise OSError unless a converted file has its tags, its mask and its last pixel."""
    with rasterio.open(path) as image:
        corner = (image.height - 1, image.height), (image.width - 1, image.width)
        image.read(window=corner)
        image.read_masks(1, window=corner)
        flags = [flag.name for flag in image.mask_flag_enums[0]]
        if not tags.items() <= image.tags().items() or (masked and flags == ["all_valid"]):
            raise OSError(_CUT_SHORT)
        if image.driver == "GTiff":
            has_mask = flags == ["per_dataset"]
            check_tiff(path, masked=has_mask, overviews=len(image.overviews(1)), sparse=sparse)
