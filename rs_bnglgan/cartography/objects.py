"""Features as a kind raster: which object lies on top at the centre of each pixel."""

from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import NDArray

from ..geo.chips import Box
from .kinds import KINDS, NO_COLOUR, NUMBERS, KindPatch, Tier, building_kinds
from .outlines import Edges, Segments
from .scanlines import topmost
from .shapes import POLYGON, Rows

if TYPE_CHECKING:
    from .canvas import DrawnMap

_TIERS = np.array([kind.tier for kind in KINDS])
_WIDTHS = np.array([kind.width or KINDS[NUMBERS["service"]].width for kind in KINDS])
_EVERYWHERE = Edges(*np.array([[-np.inf] * 2, [np.inf] * 2]).view(complex))


class DrawnKinds:
    """The ``KindRaster`` of a map's features, on its grid. ``origin`` numbers the first pixel.

    Each straight piece of a line is an object of its own, since it has its own direction.
    """

    def __init__(self, drawn: "DrawnMap", origin: tuple[int, int] = (0, 0)) -> None:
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
