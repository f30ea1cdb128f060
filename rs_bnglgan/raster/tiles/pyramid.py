"""Cuts a stream of patches into tiles, and averages those into each zoom above, in fixed memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from ...geo.box import Box
from ...geo.web_mercator import TILE, WebTile, tiles_over, zoomed_out
from ..interface import Patch

Finished = Iterator[tuple[WebTile, Image.Image]]
"""Tiles in RGB or, if some of their pixels are not opaque, in RGBA."""

MOST_HELD = 128
"""Unfinished tiles in memory, at 256 kB each. A scene that is wider keeps the rest on disk."""


class Pyramid:
    """``extent`` is the box of the world's pixels at the last of ``zooms`` that patches will cover.

    A pixel is the mean of the four below it, so no tile depends on where its neighbour begins.
    """

    def __init__(self, extent: Box, zooms: range, scratch: Path) -> None:
        self._extent, self._zooms, self._scratch = extent, zooms, scratch
        self._awaited: dict[WebTile, int] = {}
        self._held: dict[WebTile, Image.Image] = {}
        self._on_disk: set[WebTile] = set()

    def add(self, box: Box, patch: Patch) -> Finished:
        """The tiles that ``box``, counted from the extent's corner, completes. None is empty."""
        box = box.moved(*self._extent[:2])
        for tile in tiles_over(box, self._zooms[-1]):
            shared = tile.box.clipped(box)
            place = shared.inside(box)
            piece = _picture(Patch(patch.values[:, *place], patch.valid[place]))
            yield from self._lay(tile, shared, piece, shared.area)

    def _lay(self, tile: WebTile, box: Box, piece: Image.Image | None, area: int) -> Finished:
        """``piece`` goes in ``box``, and stands for ``area`` pixels of the last zoom."""
        levels = self._zooms[-1] - tile.z
        due = Box(*(edge << levels for edge in tile.box)).clipped(self._extent).area
        awaited = self._awaited.pop(tile, due) - area
        picture = self._take(tile)
        if box == tile.box:
            picture = piece
        elif piece:
            picture = picture or Image.new("RGBA", (TILE, TILE))
            picture.paste(piece, (box.left % TILE, box.top % TILE))
        if awaited:
            self._awaited[tile] = awaited
            if picture:
                self._hold(tile, picture)
            return
        if picture and picture.mode == "RGBA" and _is_opaque(picture):
            picture = picture.convert("RGB")
        half = picture.reduce(2) if picture and tile.z > self._zooms[0] else None
        if picture:
            yield tile, picture
        if tile.z > self._zooms[0]:
            yield from self._lay(tile.parent, zoomed_out(tile.box, 1), half, due)

    def _hold(self, tile: WebTile, picture: Image.Image) -> None:
        self._held[tile] = picture
        if len(self._held) > MOST_HELD:
            oldest = next(iter(self._held))
            self._file(oldest).write_bytes(self._held.pop(oldest).tobytes())
            self._on_disk.add(oldest)

    def _take(self, tile: WebTile) -> Image.Image | None:
        if tile not in self._on_disk:
            return self._held.pop(tile, None)
        self._on_disk.remove(tile)
        picture = Image.frombytes("RGBA", (TILE, TILE), self._file(tile).read_bytes())
        self._file(tile).unlink()
        return picture

    def _file(self, tile: WebTile) -> Path:
        return self._scratch / f"{tile.z}-{tile.x}-{tile.y}.rgba"


def _picture(patch: Patch) -> Image.Image | None:
    """Of one band or three. None if nothing is valid."""
    values, valid = patch
    if not valid.any():
        return None
    bands = [*values] * (3 // len(values))
    if not valid.all():
        bands = [*(band * valid for band in bands), valid * np.uint8(255)]
    return Image.merge("RGBA"[: len(bands)], [Image.fromarray(band) for band in bands])


def _is_opaque(picture: Image.Image) -> bool:
    return bool(picture.getchannel("A").getextrema()[0] == 255)
