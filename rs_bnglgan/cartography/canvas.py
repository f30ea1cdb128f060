"""A map of features on a grid, drawn a window at a time."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from ..geo.chips import Box
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..raster.reader import Patch
from .features import Features
from .kinds import PENS, KindRaster
from .objects import DrawnKinds
from .outlines import MITRE_LIMIT, Edges, Points, Segments
from .placing import footprint, pixel_metres
from .scanlines import fill
from .shapes import POLYGON, Geometries, Rows
from .style import GROUND, Pen, Style, channels

_TILE = 640
_SHORE_METRES = 8
_MOST_SHORE_PIXELS = 64


class _Layer(NamedTuple):
    """Sorts from the lowest to the highest."""

    level: int
    height: float
    colour: str
    shore: str


class DrawnMap:
    """RGB bytes, to be read on any thread. ``style`` replaces that of the features.

    ``mapping`` is the text of the rules that were given or guessed, for a model to carry.
    """

    masked = False

    def __init__(self, features: Features, grid: Grid, style: Style | None = None) -> None:
        self._down, self._across = pixel_metres(grid)
        assert grid.transform is not None
        self.grid, self.files, self.mapping = grid, set(features.files), features.mapping
        self.credit = features.credit
        self._source, self._style = features, style or features.style
        self.features = features.to_crs(grid.crs)
        self._shapes = self.features.divided
        self._index = self._shapes.index
        self._mirrored: bool = grid.transform.determinant < 0
        columns, rows = np.reshape((~grid.transform)[:6], (2, 3))
        self._to_metres = columns * self._across + 1j * rows * self._down
        pens = self._style.values()
        self._reach = max(self.features.widest, *(pen.width for pen in pens)) / 2 + max(
            MITRE_LIMIT * abs(coat.grow) + math.hypot(*coat.shift)
            for pen in pens
            for coat in pen.coats
        )
        self._shores = {kind: pen for kind, pen in self._style.items() if pen.shore}

    def on(self, grid: Grid) -> "DrawnMap":
        """The same features on another grid. Grids in one CRS share the index."""
        return DrawnMap(self._source, grid, self._style)

    def kinds_on(self, lattice: Lattice) -> KindRaster:
        """Vectors are drawn straight on the lattice, and go on past the grid's edge."""
        extent = lattice.extent
        drawn = self if lattice.is_native else self.on(lattice.grid_of(extent))
        return DrawnKinds(drawn, extent[:2])

    @property
    def is_blank(self) -> bool:
        """Whether no feature touches the grid."""
        return not self._index.query(self._footprint(self.grid.box, 0), "intersects").size

    def valid_share(self) -> float:
        return 1

    def read(self, box: Box) -> Patch:
        values = np.empty((3, *box.shape), np.uint8)
        even = (math.ceil(side / math.ceil(side / _TILE)) if side else 1 for side in box.shape)
        for tile in box.chips(*even):
            values[:, *tile.inside(box)] = self._draw(tile)
        return Patch(values, np.ones(box.shape, bool))

    def _draw(self, box: Box) -> NDArray[np.uint8]:
        layers = self._layers(box, self._style)
        colours = [(*channels(GROUND), 0)]
        colours += [(*channels(layer.colour), 255 * bool(layer.shore)) for layer in layers]
        pixels = fill(list(layers.values()), np.array(colours, np.uint8), box)
        rgb, wet = pixels[:3], pixels[3]
        if shored := next((layer for layer in layers if layer.shore), None):
            shallow = self._shallowness(box)
            near = np.flatnonzero((wet > 0) & (shallow > 0))
            share = wet.ravel()[near] / 255 * shallow.ravel()[near] / 255
            change = np.subtract(channels(shored.shore), channels(shored.colour))[:, None]
            flat = rgb.reshape(3, -1)
            flat[:, near] = np.rint(flat[:, near] + change * share).clip(0, 255)
        return rgb

    def _shallowness(self, box: Box) -> NDArray[np.uint8]:
        """How much land is near each pixel, from 0 to 255."""
        radii = [
            min(_SHORE_METRES / size, _MOST_SHORE_PIXELS) for size in (self._across, self._down)
        ]
        around = box.grown(3 * math.ceil(max(radii) + 1))  # Pillow blurs with three boxes.
        water = list(self._layers(around, self._shores).values())
        colours = np.zeros((len(water) + 1, 4), np.uint8)
        colours[0] = 255
        land = fill(water, colours, around)[0]
        if land.any():
            land = np.asarray(Image.fromarray(land).filter(ImageFilter.GaussianBlur(radii)))
        return np.asarray(land[box.inside(around)])

    def _layers(self, box: Box, style: Style) -> dict[_Layer, Edges]:
        """The outlines in pixels of all that may touch ``box``, lowest first."""
        features = self._shapes
        rows = self.near(box, self._reach)
        is_polygon = shapely.get_type_id(features.geometries[rows]) == POLYGON
        groups = defaultdict(list)
        keys = zip(features.kinds[rows], features.levels[rows].tolist(), is_polygon, strict=True)
        for row, key in zip(rows.tolist(), keys, strict=True):
            groups[key].append(row)
        found = defaultdict(list)
        for (kind, level, filled), members in groups.items():
            if pen := style.get(PENS.get(kind) or kind):
                group = np.array(members)
                shapes = self._fills(group, pen) if filled else self._strokes(group, pen, box)
                for coat, edges in zip(pen.coats, shapes, strict=True):
                    moved = [points + complex(*coat.shift) for points in edges]
                    found[_Layer(level, coat.height, coat.colour, pen.shore or "")].append(moved)
        return {
            layer: Edges(*(self.pixels(np.concatenate(end)) for end in zip(*parts, strict=True)))
            for layer, parts in sorted(found.items())
        }

    def _fills(self, rows: Rows, pen: Pen) -> Iterator[Edges]:
        rings = shapely.get_rings(self._shapes.geometries[rows])
        segments = self.segments(rings, backwards=self._mirrored)
        return (segments.grown(coat.grow) for coat in pen.coats)

    def _strokes(self, rows: Rows, pen: Pen, box: Box) -> Iterator[Edges]:
        segments = self.segments(self._shapes.geometries[rows])
        widths = np.nan_to_num(self._shapes.widths[rows], nan=pen.width)[segments.owners]
        corners = np.array([[box.left, box.top], [box.right, box.bottom]])
        low, high = (corners * (self._across, self._down)).view(complex)
        on_bridge = self._shapes.levels[rows[0]] > 0
        for coat in pen.coats:
            near = Edges(low - complex(*coat.shift), high - complex(*coat.shift))
            # A bridge's casing would otherwise close round its ends, across the road.
            flat_ends = on_bridge and coat.grow > 0
            yield segments.stroked((widths / 2 + coat.grow).clip(0), near, flat_ends=flat_ends)

    @property
    def pixel_metres(self) -> float:
        return max(self._down, self._across)

    def near(self, box: Box, metres: float) -> Rows:
        """The rows of the divided features that may come within ``metres`` of ``box``."""
        return np.asarray(self._index.query(self._footprint(box, metres)))

    def segments(self, lines: Geometries, *, backwards: bool = False) -> Segments:
        """In metres along the grid's columns and rows."""
        coordinates, owners = shapely.get_coordinates(lines, return_index=True)
        east, north, origin = self._to_metres
        points = east * coordinates[:, 0] + north * coordinates[:, 1] + origin
        step = -1 if backwards else 1
        return Segments.between(points[::step], owners[::step])

    def pixels(self, points: Points) -> Points:
        """Turns metres into pixels, in place."""
        points.real /= self._across
        points.imag /= self._down
        return points

    def _footprint(self, box: Box, metres: float) -> shapely.Polygon:
        return footprint(self.grid, box.grown(math.ceil(metres / min(self._down, self._across))))
