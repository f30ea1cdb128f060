"""Writes tiles into one file: MBTiles 1.3, or PMTiles 3 by way of it."""

import sqlite3
from pathlib import Path

from ...geo.web_mercator import WebTile
from .metadata import TileMetadata

# The file is renamed into place only when it is whole, so it needs no journal.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA application_id = 0x4d504258;
CREATE TABLE metadata (name text, value text);
CREATE TABLE tiles (zoom_level integer, tile_column integer, tile_row integer, tile_data blob);
CREATE UNIQUE INDEX name ON metadata (name);
CREATE UNIQUE INDEX tile_index ON tiles (zoom_level, tile_column, tile_row);
"""
ONE_TILE = "SELECT tile_data FROM tiles WHERE zoom_level = ? AND tile_column = ? AND tile_row = ?"


class MBTilesStore:
    """``put`` each tile, then ``finish``, which gives the file. Always ``close`` it."""

    def __init__(self, scratch: Path, metadata: TileMetadata) -> None:
        self._path, self._metadata = scratch / "tiles.partial", metadata
        self._database = sqlite3.connect(self._path)
        self._database.executescript(_SCHEMA)

    def put(self, tile: WebTile, content: bytes) -> None:
        self._database.execute("INSERT INTO tiles VALUES (?, ?, ?, ?)", (*tile.flipped, content))

    def finish(self) -> Path:
        rows = (
            (key, ",".join(map(str, value)) if isinstance(value, tuple) else str(value))
            for key, value in self._metadata.fields().items()
        )
        self._database.executemany("INSERT INTO metadata VALUES (?, ?)", rows)
        self._database.commit()
        self.close()
        return self._path

    def close(self) -> None:
        self._database.close()


class PMTilesStore(MBTilesStore):
    """Tiles come row by row, and a clustered archive has them along a Hilbert curve.

    The library's own writer keeps a copy in the system's temporary folder, which may be memory.
    """

    def finish(self) -> Path:
        from pmtiles.tile import Compression, Entry, TileType, tileid_to_zxy, zxy_to_tileid
        from pmtiles.writer import finalize_header

        metadata, database = self._metadata, self._database
        listed = "SELECT zoom_level, tile_column, tile_row, length(tile_data) FROM tiles"
        sizes = (
            (zxy_to_tileid(*WebTile(*place).flipped), size)
            for *place, size in database.execute(listed)
        )
        entries, offset = [], 0
        for number, size in sorted(sizes):
            entries.append(Entry(number, offset, size, 1))
            offset += size

        *centre, zoom = metadata.centre
        fields = metadata.fields()
        names = "min_lon", "min_lat", "max_lon", "max_lat", "center_lon", "center_lat"
        places = zip(names, (*metadata.bounds, *centre), strict=True)
        header = {f"{name}_e7": round(degrees * 1e7) for name, degrees in places} | {
            "center_zoom": zoom,
            "tile_compression": Compression.NONE,
            "tile_type": TileType[fields["format"].upper().replace("JPG", "JPEG")],
        }
        path, count = self._path.with_name("archive.partial"), len(entries)
        with path.open("wb") as file:
            file.writelines(finalize_header(header, count, entries, count, fields, True, offset))
            for entry in entries:
                tile = WebTile(*tileid_to_zxy(entry.tile_id))
                file.write(database.execute(ONE_TILE, tile.flipped).fetchone()[0])
        return path
