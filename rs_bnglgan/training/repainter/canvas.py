"""Draws with Anti-Grain Geometry, as the renderer of OpenStreetMap's tiles does."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import shapely
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgb
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray

from .plan import Town

Picture = NDArray[np.uint8]
"""Rows, columns, RGB."""


class Ink(NamedTuple):
    """One pass over a kind's features, in pixels. It covers all inks of a lower ``height``.

    With a ``width`` it follows lines and outlines, or dots points; without, it fills areas.
    A ``pattern`` is a mark, the distance between marks, and how far they stray.
    """

    height: float
    colour: str
    width: float = 0
    dashes: tuple[float, ...] = ()
    opacity: float = 1
    grow: float = 0
    shift: tuple[float, float] = (0, 0)
    round_ends: bool = True
    pattern: tuple[Path, float, float] | None = None


Inks = Mapping[str, Sequence[Ink]]


class Canvas:
    """``size`` pixels a side, y upwards, with ``density`` dots to each of them."""

    def __init__(self, size: float, ground: str, density: int = 1, *, smooth: bool = True) -> None:
        self.size, self._density, self._smooth = size, density, smooth
        dots = round(size * density)
        untyped: Any = RendererAgg
        self._renderer = untyped(dots, dots, 72 * dots / size)
        self._transform = Affine2D().scale(dots / size)
        self._pixels = np.asarray(self._renderer.buffer_rgba())
        self._pixels.view(np.uint32)[:] = np.frombuffer(bytes.fromhex(f"{ground[1:]}ff"), np.uint32)

    def picture(self) -> Picture:
        return np.ascontiguousarray(self._pixels[..., :3])

    def draw_town(self, town: Town, inks: Inks, pixel_size: float) -> None:
        drawn = [kind for kind in town if inks.get(kind)]
        scaled = {kind: shapely.transform(town[kind], lambda xy: xy / pixel_size) for kind in drawn}
        passes = [(ink, kind) for kind in drawn for ink in inks[kind]]
        whole = cache(lambda kind: _path(scaled[kind][shapely.get_dimensions(scaled[kind]) > 0]))
        for ink, kind in sorted(passes, key=lambda each: each[0].height):
            shapes = scaled[kind]
            dimensions = shapely.get_dimensions(shapes)
            if ink.pattern:
                self._scatter(shapely.multipolygons(shapes[dimensions == 2]), ink, *ink.pattern)
            elif kind == "tree":
                self._stamp(Path.circle(radius=ink.width / 2), shapely.get_coordinates(shapes), ink)
            elif ink.width or (not ink.grow and (dimensions == 2).all()):
                self.draw(whole(kind), ink)
            else:
                areas = shapes[dimensions == 2]
                if ink.grow:
                    areas = shapely.buffer(areas, ink.grow, join_style="mitre")
                self.draw(_path(shapely.get_parts(areas)), ink)

    def draw(self, path: Path, ink: Ink) -> None:
        shift = Affine2D().translate(ink.shift[0], -ink.shift[1])
        fill = None if ink.width else (*to_rgb(ink.colour), ink.opacity)
        self._renderer.draw_path(self._pen(ink), path, shift + self._transform, fill)

    def _scatter(self, area: Any, ink: Ink, mark: Path, step: float, stray: float) -> None:
        steps = np.arange(0, self.size, step)
        places = np.stack(np.meshgrid(steps, steps), axis=-1)
        places[::2, :, 0] += step / 2
        places = places.reshape(-1, 2)
        places += np.random.default_rng(len(steps)).uniform(-stray, stray, places.shape)
        _, inside = shapely.STRtree(shapely.points(places)).query(area.geoms, "intersects")
        self._stamp(mark, places[inside], ink)

    def _stamp(self, mark: Path, places: NDArray[np.float64], ink: Ink) -> None:
        if len(places):
            vertices = (places[:, None] + np.asarray(mark.vertices)).reshape(-1, 2)
            codes = np.tile(np.asarray(mark.codes), len(places))
            self.draw(Path(vertices, codes), ink._replace(width=0))

    def _pen(self, ink: Ink) -> Any:
        pen = self._renderer.new_gc()
        pen.set_foreground((*to_rgb(ink.colour), ink.opacity))
        pen.set_linewidth(ink.width)
        pen.set_joinstyle("round")
        pen.set_capstyle("round" if ink.round_ends and not ink.dashes else "butt")
        pen.set_dashes(0, ink.dashes or None)
        pen.set_antialiased(self._smooth)
        pen.set_snap(False)
        return pen


def _path(shapes: NDArray[Any]) -> Path:
    """Lines and the rings of polygons as one path, in which holes wind the other way."""
    is_area = shapely.get_dimensions(shapes) == 2
    rings = shapely.get_rings(shapely.orient_polygons(shapes[is_area]))
    vertices, owners = shapely.get_coordinates([*rings, *shapes[~is_area]], return_index=True)
    starts = np.diff(owners, prepend=-1) > 0
    path = Path(vertices, np.where(starts, Path.MOVETO, Path.LINETO))
    path.should_simplify = False
    return path
