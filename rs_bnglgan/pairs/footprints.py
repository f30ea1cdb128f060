"""The footprints of grids, and which of them overlap."""

from collections.abc import Sequence

import rasterio.warp
import shapely
import shapely.affinity
from rasterio.crs import CRS

from ..errors import InputError
from ..geo.area import Area
from ..geo.box import Box
from ..geo.grid import Grid
from ..raster.align import affine_of
from ..raster.gdal import GDAL_ERRORS

_POINTS_A_SIDE = 16
_WORLD = shapely.box(-180, -90, 180, 90)


def is_placed(grid: Grid) -> bool:
    return bool(grid.crs) and grid.transform is not None


class Footprints:
    """The footprints of some grids, in the CRS that they share with ``others``, or in degrees."""

    def __init__(self, grids: Sequence[Grid], others: Sequence[Grid] = ()) -> None:
        self._grids = grids
        placed = [grid for grid in (*grids, *others) if is_placed(grid)]
        alike = placed and all(grid.crs == placed[0].crs for grid in placed)
        self._crs = placed[0].crs if alike else CRS.from_epsg(4326)
        self._tree = shapely.STRtree([self.footprint(grid) for grid in grids])

    def footprint(self, grid: Grid) -> shapely.Geometry:
        """Empty for a grid that is not georeferenced."""
        if not is_placed(grid):
            return shapely.Polygon()
        outline = shapely.box(0, 0, grid.width, grid.height)
        outline = outline.segmentize(max(grid.box.shape) / _POINTS_A_SIDE)
        outline = shapely.affinity.affine_transform(outline, affine_of(grid).to_shapely())
        if grid.crs == self._crs:
            return self._folded(outline)
        try:
            moved = rasterio.warp.transform_geom(grid.crs, self._crs, outline)
        except GDAL_ERRORS as error:
            raise InputError(
                f"The rasters are in several CRSs, and {grid.crs} cannot be converted to the "
                "others. Give them one CRS first."
            ) from error
        return self._folded(shapely.make_valid(shapely.geometry.shape(moved)))

    def _folded(self, outline: shapely.Geometry) -> shapely.Geometry:
        """With what lies past 180 degrees moved to the other side."""
        if not (self._crs and self._crs.is_geographic) or _WORLD.covers(outline):
            return outline
        turned = (shapely.affinity.translate(outline, turn) for turn in (-360, 0, 360))
        return shapely.union_all([each & _WORLD for each in turned])

    def overlapping(self, grid: Grid, *, on_own: bool = False) -> dict[int, Box]:
        """The grids that overlap ``grid``, by index, each with the box that holds the overlap.

        The boxes are of ``grid``'s pixels, or with ``on_own`` of each grid's own.
        """
        footprint, boxes = self.footprint(grid), {}
        for index in sorted(self._tree.query(footprint, "intersects").tolist()):
            overlap = footprint & self._tree.geometries[index]
            if overlap.area > 1e-9 * footprint.area:
                pixels = self._grids[index] if on_own else grid
                try:
                    boxes[index] = Area(overlap, self._crs).on(pixels).box
                except InputError:  # A sliver that holds no pixel.
                    continue
        return boxes
