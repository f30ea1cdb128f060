"""Finds the tiles of a ``{z}/{x}/{y}`` folder, an MBTiles file or a PMTiles file."""

import gzip
import json
import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...files import read_sqlite
from ...geo.web_mercator import MAX_ZOOM, WebTile
from ..gdal import damaged
from .archives import ONE_TILE
from .formats import MBTILES, PMTILES, container_of

CODECS = ("PNG", "JPEG", "WEBP")
SIDES = (256, 512, 768, 1024)

ORDERS: dict[str, Callable[[WebTile], WebTile]] = {
    "{z}/{x}/{y}": lambda tile: tile,
    "{z}/{x}/{-y}": lambda tile: tile.flipped,
    "{z}/{y}/{x}": lambda tile: WebTile(tile.z, tile.y, tile.x),
}
"""From the three numbers in a file's path to its tile."""

_NUMBER = re.compile(r"0|[1-9][0-9]*")
_FILE = re.compile(r"(0|[1-9][0-9]*)(@[2-4]x)?\.(png|jpe?g|webp)", re.I)

Loaders = dict[WebTile, Callable[[], bytes]]


@dataclass(frozen=True)
class TileSet:
    """``at`` lists the tiles of one of the ``zooms``, each with what loads it on any thread.

    Attributes:
        order: One of ``ORDERS``, or None for a folder that does not state it.
    """

    name: str
    zooms: Collection[int]
    at: Callable[[int], Loaders]
    files: Callable[[], Collection[Path]]
    metadata: Mapping[str, Any] = field(default_factory=dict)
    order: str | None = "{z}/{x}/{y}"


def find_tiles(name: str) -> TileSet:
    """``name`` is an archive, a folder of tiles, or a template such as ``DIR/{z}/{x}/{-y}.png``."""
    path, container = Path(name), container_of(name)
    try:
        if container in (MBTILES, PMTILES):
            tiles = (_in_mbtiles if container == MBTILES else _in_pmtiles)(name)
        else:
            tiles = _in_template(name) if container else _in_folder(name, zoom_folders(path))
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    if not tiles.zooms:
        raise InputError(f"There are no map tiles in {name}.")
    return tiles


def zoom_folders(folder: Path) -> dict[int, Path]:
    """Those in ``folder`` that hold tiles or, if it is one zoom's own, itself."""
    with suppress(OSError):
        for named in _numbered(folder), {Path(os.path.abspath(folder)).name: folder}:  # noqa: PTH100
            zooms = {int(z): path for z, path in named.items() if _NUMBER.fullmatch(z)}
            if found := {z: path for z, path in zooms.items() if _holds_tiles(z, path)}:
                return found
    return {}


def _numbered(folder: Path) -> dict[str, Path]:
    return {p.name: p for p in folder.iterdir() if _NUMBER.fullmatch(p.name) and p.is_dir()}


def _tile_files(zoom: int, folder: Path) -> Iterator[tuple[WebTile, Path]]:
    for column, inner in sorted(_numbered(folder).items()):
        for path in sorted(inner.iterdir()):
            if match := _FILE.fullmatch(path.name):
                yield WebTile(zoom, int(column), int(match[1])), path


def _holds_tiles(zoom: int, folder: Path) -> bool:
    """By its first file, which must not be a picture with a place of its own."""
    if zoom > MAX_ZOOM or (first := next(_tile_files(zoom, folder), None)) is None:
        return False
    tile, path = first
    suffix = path.suffix.lower()
    endings = ".wld", f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w"
    if max(tile[1:]) >= 2**zoom or any(path.with_suffix(each).exists() for each in endings):
        return False
    from PIL import Image

    try:
        with Image.open(path, formats=CODECS) as image:
            return image.width == image.height and image.width in SIDES
    except Image.DecompressionBombError:
        return False
    except OSError:  # Reading it will say that it is damaged.
        return True


def _in_template(name: str) -> TileSet:
    path = Path(name)
    if "://" in name:
        raise InputError("rsgan fetches no tiles from a server. Save them in a folder first.")
    if (order := "/".join(path.parts[-3:]).partition(".")[0]) not in ORDERS:
        raise InputError(f"Tiles are named as in {', '.join(ORDERS)}, and not as {name}.")
    return _in_folder(name, zoom_folders(path.parents[2]), order, path.suffix)


def _in_folder(
    name: str, folders: Mapping[int, Path], order: str | None = None, suffix: str = ""
) -> TileSet:
    def paths(zoom: int) -> dict[WebTile, Path]:
        found: dict[WebTile, Path] = {}
        for tile, path in _tile_files(zoom, folders[zoom]):
            if path.name.endswith(suffix) and found.setdefault(tile, path) != path:
                raise InputError(
                    f"{found[tile]} and {path.name} are the same tile. Choose one kind with a "
                    'source such as "DIR/{z}/{x}/{y}.png", or move the others away.'
                )
        return found

    root, metadata = next(iter(folders.values()), Path()).absolute().parent, dict[str, Any]()
    for described in "metadata.json", "tiles.json":
        with suppress(OSError, ValueError, TypeError):  # It only adds a credit.
            metadata |= json.loads((root / described).read_bytes())
    if metadata.get("scheme") == "tms" or (root / "tilemapresource.xml").exists():
        metadata["scheme"] = "tms"
    return TileSet(
        name,
        folders.keys(),
        lambda zoom: {tile: path.read_bytes for tile, path in paths(zoom).items()},
        lambda: [path.resolve() for path in paths(max(folders)).values()],
        metadata,
        order,
    )


def _in_mbtiles(name: str) -> TileSet:
    path = Path(name).resolve(strict=True)

    def query(text: str, *values: int) -> list[Any]:
        try:
            with read_sqlite(path, immutable=False) as database:
                return database.execute(text, values).fetchall()
        except sqlite3.Error as error:
            raise InputError(damaged(name, str(error))) from error

    def content(tile: WebTile) -> bytes:
        return bytes(query(ONE_TILE, *tile)[0][0] or b"")

    def at(zoom: int) -> Loaders:
        rows = query("SELECT tile_column, tile_row FROM tiles WHERE zoom_level = ?", zoom)
        return {(tile := WebTile(zoom, *row)).flipped: partial(content, tile) for row in rows}

    first = "SELECT 1 FROM tiles WHERE zoom_level = ? LIMIT 1"
    zooms = [zoom for zoom in range(MAX_ZOOM + 1) if query(first, zoom)]
    metadata = dict(query("SELECT name, value FROM metadata"))
    return TileSet(name, zooms, at, lambda: [path], metadata)


def _in_pmtiles(name: str) -> TileSet:
    from pmtiles import tile as spec

    path = Path(name).resolve(strict=True)

    def part(offset: int, length: int) -> bytes:
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def entries(offset: int, length: int, depth: int = 0) -> Iterator[Any]:
        for entry in spec.deserialize_directory(part(offset, length)):
            if entry.run_length:
                yield entry
            elif depth < 3:
                yield from entries(leaves + entry.offset, entry.length, depth + 1)

    def at(zoom: int) -> Loaders:
        low, high = ((4**each - 1) // 3 for each in (zoom, zoom + 1))
        return {
            WebTile(*spec.tileid_to_zxy(number)): partial(part, data + each.offset, each.length)
            for each in listed
            for number in range(max(each.tile_id, low), min(each.tile_id + each.run_length, high))
        }

    faults = spec.MagicNumberNotFound, spec.SpecVersionUnsupported, gzip.BadGzipFile, zlib.error
    try:
        header = spec.deserialize_header(part(0, 127))
        leaves, data = header["leaf_directory_offset"], header["tile_data_offset"]
        if data + header["tile_data_length"] > path.stat().st_size:
            raise EOFError
        listed = list(entries(header["root_offset"], header["root_length"]))
        text = gzip.decompress(part(header["metadata_offset"], header["metadata_length"]))
        metadata = dict(json.loads(text or b"{}"))
    except (*faults, EOFError, IndexError, TypeError, ValueError) as error:
        raise InputError(damaged(name, "it is no whole PMTiles 3 archive")) from error
    zooms = range(header["min_zoom"], min(header["max_zoom"], MAX_ZOOM) + 1) if listed else ()
    return TileSet(name, zooms, at, lambda: [path], metadata)
