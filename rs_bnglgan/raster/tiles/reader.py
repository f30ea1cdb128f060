"""The last zoom of a set of map tiles as one georeferenced raster."""

import io
import warnings
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from ...errors import InputError, OptionError, RsganWarning
from ...files import is_file
from ...geo.box import Box
from ...geo.web_mercator import WebTile, box_around, tiles_over, world
from ..folders import is_tile_folder
from ..gdal import damaged, why_too_large
from ..interface import Patch, Raster, Values
from .formats import FOLDER, MBTILES, container_of
from .metadata import credit_in
from .sets import CODECS, ORDERS, SIDES, TileSet, find_tiles

_KEPT_BYTES = 64 << 20
_PAIRS_TRIED = 24
_CLEARLY_BETTER, _NOISE = 0.7, 0.5


def names_tiles(name: str) -> bool:
    return container_of(name) is not None or is_tile_folder(Path(name))


def tiles_named(name: str) -> TileSet | None:
    """None unless ``name`` is a set of tiles that GDAL does not read as well.

    GDAL reads MBTiles, but takes its ``bounds`` on trust, and many a town's say the whole world.
    """
    container = container_of(name)
    if container is None:
        return find_tiles(name) if is_tile_folder(Path(name)) else None
    if container == FOLDER and (is_file(name) or "<" in name):  # Or GDAL's XML for a web service.
        return None
    if container != MBTILES:
        return find_tiles(name)
    try:
        tiles = find_tiles(name) if is_file(name) else None
        if tiles is None or tiles.metadata.get("format") == "pbf":
            return None
        zoom, stated = max(tiles.zooms), tiles.metadata["bounds"].split(",")
        box = box_around(np.array(stated, float).reshape(2, 2), zoom)
    except (InputError, KeyError, ValueError, AttributeError):
        return None
    return None if box.clipped(_around(tiles.at(zoom), 256).grown(256)) == box else tiles


class TiledMap(Raster):
    """RGB bytes. A tile that is missing is invalid, as are transparent pixels.

    ``bands`` and ``nodata`` are as for a file.
    """

    masked = True

    def __init__(
        self, tiles: TileSet, bands: Sequence[int] | None = None, nodata: float | None = None
    ) -> None:
        self._set, self._zoom, self._nodata = tiles, max(tiles.zooms), nodata
        if bands and not (len(bands) in (1, 3) and set(bands) <= {1, 2, 3}):
            raise OptionError("Map tiles have the bands 1, 2 and 3. Give --bands one or three.")
        self._bands = np.resize(np.subtract(bands or (1, 2, 3), 1), 3)
        self.credit, self._loaders = credit_in(tiles.metadata), tiles.at(self._zoom)
        if not self._loaders:
            raise InputError(f"There are no map tiles in {tiles.name}.")
        if stray := [
            each for each in self._loaders if not 0 <= min(each) <= max(each[1:]) < 2**each.z
        ]:
            raise InputError(f"{self._title(stray[0])} is not on the Web Mercator tile grid.")
        self._side = 0
        self._side = self._decode(next(iter(self._loaders))).shape[1]
        self._order = tiles.order or self._likeliest_order()
        placed = ORDERS[self._order]
        self._named = {placed(tile): tile for tile in self._loaders}
        self._extent = _around(self._named, self._side)
        self.grid = world(self._zoom, self._side).cropped(self._extent)
        self._decoded = lru_cache(_KEPT_BYTES // (4 * self._side**2))(self._decode)

    @cached_property
    def files(self) -> Collection[Path]:  # type: ignore[override]
        return self._set.files()

    def read(self, box: Box) -> Patch:
        box, side = box.moved(*self._extent[:2]), self._side
        pixels = np.zeros((4, *box.shape), np.uint8)
        for tile in tiles_over(box, self._zoom, side):
            if tile in self._named:
                place = _around([tile], side)
                shared = place.clipped(box)
                decoded = self._decoded(self._named[tile])
                pixels[:, *shared.inside(box)] = decoded[:, *shared.inside(place)]
        values, valid = pixels[self._bands], pixels[3] > 0
        if self._nodata is not None:
            valid &= (values != self._nodata).any(axis=0)
        return Patch(values, valid)

    def valid_share(self) -> float:
        return len(self._named) * self._side**2 / self._extent.area

    def fingerprint(self) -> list[str]:
        return [*super().fingerprint(), repr(sorted(self._named.items())), str(self.credit)]

    def check_output(self, box: Box) -> None:
        if problem := why_too_large(*box.shape):
            raise InputError(f"The ground under {self._set.name} {problem} Cut it with --bounds.")

    def warn_of_lost_ground(self) -> None:
        """A cache of tiles may have its last zoom only here and there."""
        above = max((zoom for zoom in self._set.zooms if zoom < self._zoom), default=None)
        if above is None:
            return
        levels = self._zoom - above
        covered = {WebTile(above, x >> levels, y >> levels) for _, x, y in self._loaders}
        if lost := len(self._set.at(above).keys() - covered):
            warnings.warn(
                f"Only the last zoom of {self._set.name}, {self._zoom}, is read. It has nothing "
                f"under {lost:,} tiles of zoom {above}. Of a folder, give one zoom's own folder to "
                "read that instead.",
                RsganWarning,
                stacklevel=2,
            )

    def _decode(self, tile: WebTile) -> Values:
        """RGBA planes of the tile that is stored under these numbers."""
        from PIL import Image, UnidentifiedImageError

        try:
            with Image.open(io.BytesIO(self._loaders[tile]()), formats=CODECS) as image:
                sides = (self._side,) if self._side else SIDES
                if image.width != image.height or image.width not in sides:
                    raise InputError(
                        f"{self._title(tile)} is {image.width} x {image.height} px. A tile must "
                        f"be {' or '.join(map(str, sides))} px square."
                    )
                if image.mode.startswith("I"):
                    raise InputError(
                        f"{self._title(tile)} has 16-bit values, so it is no map tile."
                    )
                return np.array([np.asarray(band) for band in image.convert("RGBA").split()])
        except UnidentifiedImageError:
            raise InputError(
                f"{self._title(tile)} is no PNG, JPEG or WebP picture. It is damaged, or vector "
                "data, which must be drawn first."
            ) from None
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(damaged(self._title(tile), str(error))) from error

    def _title(self, tile: WebTile) -> str:
        return f"Tile {'/'.join(map(str, tile))} of {self._set.name}"

    def _likeliest_order(self) -> str:
        """Names do not tell XYZ from TMS, but the edges of tiles that follow each other do."""
        usual, flipped, turned = ORDERS
        pairs = [(a, b) for a in self._loaders if (b := a._replace(y=a.y + 1)) in self._loaders]
        gaps = dict.fromkeys(ORDERS, _NOISE)
        for pair in islice(
            pairs, len(pairs) // (2 * _PAIRS_TRIED), None, 1 + len(pairs) // _PAIRS_TRIED
        ):
            one, other = (self._decode(tile).astype(np.int16) for tile in pair)
            gaps[usual] += float(abs(one[:, -1] - other[:, 0]).mean())
            gaps[flipped] += float(abs(one[:, 0] - other[:, -1]).mean())
            gaps[turned] += float(abs(one[..., -1] - other[..., 0]).mean())
        stated = flipped if self._set.metadata.get("scheme") == "tms" else usual
        best = min(gaps, key=gaps.__getitem__)
        return best if gaps[best] < _CLEARLY_BETTER * gaps[stated] else stated


def _around(tiles: Collection[WebTile], side: int) -> Box:
    """The world's pixels around tiles of one zoom."""
    _, xs, ys = zip(*tiles, strict=True)
    return Box(min(ys) * side, min(xs) * side, (max(ys) + 1) * side, (max(xs) + 1) * side)
