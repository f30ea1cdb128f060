"""Features on a grid, drawn a window at a time: as a street map, or as a kind raster."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from ..geo.box import Box
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..raster.interface import Patch, Raster
from .features import POLYGON, Features, Geometries, Rows
from .grids import footprint, pixel_metres
from .kinds import (
    KINDS,
    LEVELS,
    NO_COLOUR,
    NUMBERS,
    PENS,
    KindPatch,
    KindRaster,
    Tier,
    building_kinds,
)
from .outlines import MITRE_LIMIT, Edges, Points, Segments
from .scanlines import fill, topmost
from .style import GROUND, Pen, Style, channels

_TILE = 640
_SHORE_METRES = 8
_MOST_SHORE_PIXELS = 64

_TIERS = np.array([kind.tier for kind in KINDS])
_WIDTHS = np.array([kind.width or KINDS[NUMBERS["service"]].width for kind in KINDS])
_EVERYWHERE = Edges(*np.array([[-np.inf] * 2, [np.inf] * 2]).view(complex))


class _Layer(NamedTuple):
    """Sorts from the lowest to the highest."""

    level: int
    height: float
    colour: str
    shore: str


class DrawnMap(Raster):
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
        on_bridge = self._shapes.levels[rows[0]] % LEVELS > 0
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


class DrawnKinds:
    """The ``KindRaster`` of a map's features, on its grid. ``origin`` numbers the first pixel.

    Each straight piece of a line is an object of its own, since it has its own direction.
    """

    def __init__(self, drawn: DrawnMap, origin: tuple[int, int] = (0, 0)) -> None:
        self._drawn, self._origin, self._shapes = drawn, origin, drawn.features.divided
        self._reach = max(drawn.features.widest, _WIDTHS.max()) / 2 + drawn.pixel_metres

    def read(self, box: Box) -> KindPatch:
        box = box.moved(-self._origin[0], -self._origin[1])
        shapes, drawn = self._shapes, self._drawn
        near = np.sort(drawn.near(box, self._reach))
        filled = shapely.get_type_id(shapes.geometries[near]) == POLYGON
        polygons, lines = near[filled], near[~filled]

        rings, owners = shapely.get_rings(shapes.geometries[polygons], return_index=True)
        sides = drawn.segments(rings)
        owners = owners[sides.owners]
        areas, outlines, axes = _measured(sides, owners, len(polygons))
        pieces = drawn.segments(shapes.geometries[lines])
        of_pieces = lines[pieces.owners]
        rows = np.concatenate([polygons, of_pieces])
        kinds = shapes.numbers[rows]
        untyped = np.flatnonzero(kinds[: len(polygons)] == NUMBERS["building"])
        kinds[untyped] = building_kinds(areas[untyped], outlines[untyped])

        widths = shapes.widths[of_pieces] - shapes.verges[of_pieces]
        widths = np.where(np.isnan(widths), _WIDTHS[shapes.numbers[of_pieces]], widths)
        bars = pieces.stroked(widths.clip(drawn.pixel_metres) / 2, _EVERYWHERE, flat_ends=False)
        of_bars = np.arange(len(widths)).repeat(len(bars.starts) // max(1, len(widths)))

        keys, tiers = drawn.features.places[shapes.wholes[rows]], _TIERS[kinds]
        sizes = np.concatenate([areas.round(1), np.zeros(len(widths))])
        ways = kinds * (tiers == Tier.WAY)
        order = np.lexsort((kinds, keys, -sizes, ways, tiers, shapes.levels[rows]))
        ranks = 1 + np.argsort(order)
        edges = Edges(
            drawn.pixels(np.concatenate([sides.starts, bars.starts])),
            drawn.pixels(np.concatenate([sides.ends, bars.ends])),
        )
        objects = topmost(edges, ranks[np.concatenate([owners, len(polygons) + of_bars])], box)

        def listed[T: np.generic](ground: float, values: NDArray[T]) -> NDArray[T]:
            return np.insert(values[order], 0, ground)

        return KindPatch(
            objects,
            listed(NUMBERS["ground"], kinds),
            listed(0, keys),
            listed(0, np.concatenate([axes, pieces.headings**2])),
            listed(NO_COLOUR, shapes.colours[rows]),
        )


def _measured(
    sides: Segments, owners: Rows, count: int
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.complex128]]:
    """Each polygon's area, perimeter and long axis. Long straight sides decide the axis."""

    def summed(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(owners, values, count), np.float64)

    steps = sides.ends - sides.starts
    areas = abs(summed((sides.starts.conj() * steps).imag)) / 2
    squares = steps**2
    axes = (summed(squares.real) + 1j * summed(squares.imag)) / (summed(abs(squares)) + 1e-9)
    return areas, summed(abs(steps)), axes / np.maximum(abs(axes), 0.5)
