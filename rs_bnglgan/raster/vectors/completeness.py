"""Finds files that were cut short, in the formats of which GDAL would read a part in silence."""

import json
import zipfile
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

import pyogrio

from .layer import GdalLayer, damaged, reading_vectors

_COMPANIONS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id"),
    ".mif": (".mid",),
    ".gdbtable": (".gdbtablx",),
}
_TAIL_BYTES = 256
_RECORD_SEPARATOR = b"\x1e"


def files_of(path: Path) -> list[Path]:
    """A file or folder, and the other files that hold its shapes, fields or CRS."""
    if path.is_dir():
        return [path, *sorted(filter(Path.is_file, path.iterdir()))]
    endings = _COMPANIONS.get(path.suffix.lower(), ())
    named = (path.with_suffix(each) for ending in endings for each in (ending, ending.upper()))
    return [path, *filter(Path.is_file, named)]


def check_files(path: Path) -> None:
    """Compare each file's length with what its header promises, or its end with its format's."""
    with reading_vectors(path, OSError, zlib.error, RuntimeError):
        for name, size, opened in _members(path):
            if (is_whole := _TESTS.get(name.suffix.lower())) and not name.name.startswith("."):
                with opened() as file:
                    if not is_whole(file, size):
                        raise damaged(path, f"{name.name} is incomplete")


def check_layer(layer: GdalLayer) -> None:
    """Where only the count of features tells. A window might never reach the missing ones."""
    source, path = layer.source, Path(layer.file)
    with reading_vectors(path, ValueError):
        if source.lower().endswith(".fgb"):
            count = pyogrio.read_info(source)["features"]
            if count > 0 and not len(pyogrio.read_bounds(source, skip_features=count - 1)[0]):
                raise damaged(path, f"it lacks some of its {count:,} features")
        elif path.suffix.lower() == ".mif" and (fields := files_of(path)[1:]):
            with fields[0].open("rb") as file:
                count = sum(1 for line in file if line.strip())
            if pyogrio.read_info(source, force_feature_count=True)["features"] < count:
                raise damaged(path, f"it lacks some of the {count:,} features of its .mid file")


def _members(path: Path) -> Iterator[tuple[PurePath, int, Callable[[], IO[Any]]]]:
    if path.suffix.lower() in (".zip", ".shz"):
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                yield PurePath(member.filename), member.file_size, partial(archive.open, member)
    else:
        for file in filter(Path.is_file, files_of(path)):
            yield file, file.stat().st_size, partial(file.open, "rb")


def _shapes(file: IO[bytes], size: int) -> bool:
    return size >= max(100, 2 * int.from_bytes(file.read(28)[24:], "big"))


def _dbase(file: IO[bytes], size: int) -> bool:
    head = file.read(12)
    rows, start, each = (
        int.from_bytes(part, "little") for part in (head[4:8], head[8:10], head[10:])
    )
    return size >= max(32, start + rows * each)


def _geodatabase_table(file: IO[bytes], size: int) -> bool:
    return size >= max(40, int.from_bytes(file.read(32)[24:], "little"))


def _geodatabase_offsets(file: IO[bytes], size: int) -> bool:
    head = file.read(16)
    blocks, each = (int.from_bytes(part, "little") for part in (head[4:8], head[12:]))
    return size >= 16 + 1024 * blocks * each


def _sqlite(file: IO[bytes], size: int) -> bool:
    """SQLite itself counts a part of the last page as a page."""
    page = int.from_bytes(file.read(18)[16:], "big")
    return page < 512 or size % page == 0


def _dxf(file: IO[bytes], size: int) -> bool:
    file.seek(max(0, size - _TAIL_BYTES))
    return b"EOF" in file.read()


def _json(file: IO[bytes], size: int) -> bool:
    """In a sequence of features, the last must be whole. One document fails to parse anyway."""
    first = file.readline(1 << 24)
    if first.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        first.decode()  # Raises, and so names the encoding. GDAL would only call the file unknown.
    if first.startswith(_RECORD_SEPARATOR):
        last = (first + file.read()).rpartition(_RECORD_SEPARATOR)[2]
    elif b'"features"' not in first and _is_json(first):
        last = deque(chain([first], filter(bytes.strip, file)), 1).pop()
    else:
        return True
    return _is_json(last)


def _is_json(text: bytes) -> bool:
    try:
        json.loads(text.decode("utf-8-sig", "replace"), strict=False)
    except ValueError:
        return False
    return True


_TESTS: dict[str, Callable[[IO[bytes], int], bool]] = {
    ".shp": _shapes,
    ".shx": _shapes,
    ".dbf": _dbase,
    ".gdbtable": _geodatabase_table,
    ".gdbtablx": _geodatabase_offsets,
    ".gpkg": _sqlite,
    ".dxf": _dxf,
} | dict.fromkeys((".geojson", ".geojsonl", ".geojsons", ".json", ".jsonl", ".ndjson"), _json)
