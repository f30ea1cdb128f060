"""The sites of a photo: the polygons of an area, or its gaps, in groups that lie apart."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import rasterio.features
import shapely
from affine import Affine

from ...errors import InputError, RsganWarning
from ...geo.area import Area, Cutline, merged_polygons
from ...geo.box import Box
from ...progress import Progress
from ...raster.interface import Mask
from .photo import Photo

BLEND = 16
"""No pixel that is farther from a site than this many is changed."""

_GAP_STEP, _SCAN_SHAPE = 8, (512, 4096)


@dataclass(frozen=True)
class Site:
    """What is fitted as one. All is in the pixels of the photo, which cover ``whole``.

    ``outline`` holds its pixels, and perhaps a few more. ``hidden`` gives the pixels of all sites
    in a box, whose real values are never used.
    """

    outline: shapely.Geometry
    hidden: Callable[[Box], Mask]
    whole: Box

    def within(self, pixels: float) -> Cutline:
        """The site, and the photo up to that many ``pixels`` from it."""
        shape = self.outline.buffer(pixels, quad_segs=4)
        shapely.prepare(shape)
        return Cutline(box_around(shape).clipped(self.whole), shape)

    def around(self, pixels: float) -> Cutline:
        """As ``within``, without the middle of the site."""
        near = self.within(pixels)
        shape = near.pixels - self.outline.buffer(-2 * _GAP_STEP)
        shapely.prepare(shape)
        return Cutline(near.box, shape)


def box_around(shape: shapely.Geometry) -> Box:
    left, top, right, bottom = shape.bounds
    return Box(math.floor(top), math.floor(left), math.ceil(bottom), math.ceil(right))


def tiles_of(part: Cutline, side: int) -> Iterator[Box]:
    """Boxes of at most ``side`` that cover ``part`` once, and little else."""
    even = (math.ceil(length / math.ceil(length / side)) for length in part.box.shape)
    for tile in part.box.chips(*even):
        square = shapely.box(tile.left, tile.top, tile.right, tile.bottom)
        if part.pixels.intersects(square) and (shared := part.pixels & square).area:
            yield box_around(shared).clipped(tile)


def find_sites(photo: Photo, area: Area | None, progress: Progress) -> list[Site]:
    """Those of ``area``, or else the gaps. Two whose blends might meet are one."""
    hidden: Callable[[Box], Mask]
    if area:
        cutline = area.on(photo.grid)
        outlines, hidden = cutline.pixels, cutline.mask
        parts = shapely.get_num_geometries([merged_polygons(area.geometry), outlines])
        if parts[0] > parts[1]:
            warnings.warn(
                f"{parts[0] - parts[1]} of the {parts[0]} sites in {area.name} lie off "
                f"{photo.name}, so they were left out.",
                RsganWarning,
                stacklevel=2,
            )
    else:
        outlines, hidden = _gaps(photo, progress), photo.gaps
    pieces = shapely.get_parts(outlines)
    groups = shapely.get_parts(shapely.union_all(shapely.buffer(pieces, 2 * BLEND, quad_segs=2)))
    tree = shapely.STRtree(pieces)
    members = (pieces[np.sort(tree.query(group, "intersects"))] for group in groups)
    sites = [Site(shapely.multipolygons(each), hidden, photo.grid.box) for each in members]
    return sorted(sites, key=lambda site: box_around(site.outline))


def _gaps(photo: Photo, progress: Progress) -> shapely.Geometry:
    """The squares of ``_GAP_STEP`` that hold an invalid pixel."""
    shapes = []
    for box in photo.grid.box.chips(*_SCAN_SHAPE) if photo.masked else ():
        progress(box.top / photo.grid.height, "Finding the gaps")
        if (valid := ~photo.gaps(box)).all():
            continue
        for axis, length in enumerate(box.shape):
            valid = np.logical_and.reduceat(valid, np.arange(0, length, _GAP_STEP), axis)
        place = Affine.translation(box.left, box.top) @ Affine.scale(_GAP_STEP)
        found = rasterio.features.shapes(valid.view(np.uint8), ~valid, transform=place)
        shapes += [shapely.geometry.shape(shape) for shape, _ in found]
    if not shapes:
        raise InputError(
            f"{photo.name} has no nodata to fill. Name the site to redraw with --aoi FILE, or "
            "with --bounds L,B,R,T."
        )
    return merged_polygons(shapes)
