"""Tells whether an existing output is what this run would make. Its own tags say."""

import hashlib
import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rasterio.enums import Compression, MaskFlags

from ..errors import InputError, OutputError
from ..parallel import in_order, usable_cores
from ..progress import Progress, silent
from ..raster.earlier_outputs import tags_of
from ..raster.gdal import GDAL_ERRORS, check_copy, gdal_session, open_dataset, tiff_blocks
from ..raster.interface import Raster
from ..raster.reader import RasterReader
from .tags import PREFIX, SOFTWARE

_SOURCE, _NEIGHBOURS = f"{PREFIX}SOURCE_SHA256", f"{PREFIX}NEIGHBOURS"
_SHORT = 10
_JPEG_END = b"\xff\xd9"
_DIFFERENCES = {
    "MODEL_SHA256": "by another model",
    "SEED": "with another seed",
    "PRECISION": "with --precision {}",
    "SETTINGS_SHA256": "with other options",
    "SOURCE_SHA256": "from another input",
}
# A GIS writes these as it shows a file. What they may change in reading it is in ``traits``.
_VIEWING = (".aux.xml", ".ovr", ".aux", ".rrd")


def source_digest(raster: Raster, progress: Progress) -> str:
    """Of the content, so that a copied input is the same and an edited one is not."""
    inner = (path for each in raster.files for path in (each, *each.glob("*")) if path.is_file())
    paths = sorted(path for path in inner if not path.name.lower().endswith(_VIEWING))
    digest = hashlib.sha256(repr(raster.fingerprint()).encode())
    with closing(in_order(_file_digest, paths, usable_cores())) as digests:
        for index, each in enumerate(digests):
            digest.update(each)
            progress(index / len(paths), "Checking the input")
    return digest.hexdigest()


@dataclass(frozen=True)
class Neighbourhood:
    """Short hashes of what a sheet shares with its map, and of each neighbour that it reads."""

    shared: str = ""
    neighbours: frozenset[str] = frozenset()

    @classmethod
    def of(cls, shared: object, digests: Iterable[str]) -> Self:
        whole = hashlib.sha256(repr(shared).encode()).hexdigest()
        return cls(whole[:_SHORT], frozenset(digest[:_SHORT] for digest in digests))

    @classmethod
    def from_tags(cls, tags: Mapping[str, str]) -> Self:
        shared, *neighbours = tags.get(_NEIGHBOURS, "").split(" ")
        return cls(shared, frozenset(neighbours))

    @property
    def tags(self) -> dict[str, str]:
        words = self.shared, *sorted(self.neighbours)
        return {_NEIGHBOURS: " ".join(words)} if self.shared else {}


def is_finished(path: Path, expected: Mapping[str, str], *, overwrite: bool, listed: bool) -> bool:
    """Whether the file at ``path`` is whole, and as the ``expected`` tags describe it.

    If not, it may be replaced, or this raises. Without ``overwrite``, that holds only for this
    very output, when it is damaged or has a new neighbour. ``listed`` says that the folder's
    index has it, which tells whose it is when its tags are lost.
    """
    tags = tags_of(path)
    if how := _difference(tags, expected):
        lost_tags = _SOURCE not in tags
        damaged = lost_tags and not overwrite and path.is_file() and not _is_whole(path)
        if overwrite or (damaged and listed):
            return False
        state = "and is damaged or not a raster" if damaged else f"made {how}"
        raise OutputError(f"{path} exists, {state}. Add --overwrite to replace it.")
    then, now = Neighbourhood.from_tags(tags), Neighbourhood.from_tags(expected)
    # A run over some of the sheets must not put seams into what a run over all of them made.
    narrower = now.neighbours < then.neighbours
    from_before_sheets = tags.get("TIFFTAG_SOFTWARE") == "rsgan 0.3.0"
    if now != then and (overwrite or not (narrower or from_before_sheets)):
        return False
    return _is_whole(path)


def _difference(tags: dict[str, str], expected: Mapping[str, str]) -> str | None:
    """How a file was made otherwise than ``expected`` says, if it was."""
    if _SOURCE not in tags:
        return "by something other than a run over a folder"
    precision = tags.setdefault(f"{PREFIX}PRECISION", "float32")
    changed = (key for key in _DIFFERENCES if tags.get(PREFIX + key) != expected[PREFIX + key])
    if (key := next(changed, None)) is None:
        return None
    how, software = _DIFFERENCES[key].format(precision), tags.get("TIFFTAG_SOFTWARE", SOFTWARE)
    # The settings' hash also covers the map reader, which may change with a release.
    return f"{how}, or by {software}" if key == "SETTINGS_SHA256" and software != SOFTWARE else how


def _is_whole(path: Path) -> bool:
    """Whether every pixel decodes, with its mask and any overviews."""
    try:
        with gdal_session(), closing(open_dataset(str(path))) as dataset:
            if dataset.driver == "GTiff":
                check_copy(path, {}, masked=False, sparse=True)
            if dataset.driver == "GTiff" and dataset.compression == Compression.deflate:
                has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
                _inflate(path, (1 + has_mask) * (1 + len(dataset.overviews(1))))
                return True
            reader = RasterReader(dataset, dataset.indexes, dataset.descriptions, silent)
            for box in reader.scan(""):
                reader.read(box)
            if dataset.driver == "JPEG" and dataset.mask_flag_enums[0] == [MaskFlags.all_valid]:
                with path.open("rb") as file:  # A mask would follow the image.
                    file.seek(-len(_JPEG_END), os.SEEK_END)
                    return file.read() == _JPEG_END
    except (InputError, OSError, zlib.error, *GDAL_ERRORS):
        return False
    return True


def _inflate(path: Path, directories: int) -> None:
    """Test each block's checksum. GDAL stops at a block's last pixel, and so never reaches it."""
    with path.open("rb") as file:
        for offset, length in tiff_blocks(path, directories):
            if length:
                file.seek(offset)
                zlib.decompress(file.read(length))


def _file_digest(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
