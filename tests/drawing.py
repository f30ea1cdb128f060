"""Tiny vector files for the tests of drawing, and ways to look at what is drawn."""

import geopandas
import numpy as np
import pyproj
import shapely
from affine import Affine
from rasterio.crs import CRS

from rs_bnglgan.cartography.canvas import DrawnKinds
from rs_bnglgan.cartography.kinds import KINDS
from rs_bnglgan.cartography.style import GROUND, STYLE, channels
from rs_bnglgan.geo.box import Box
from rs_bnglgan.geo.grid import Grid

UTM = CRS.from_epsg(32635)
EAST, NORTH = 500_000, 6_600_000
SHEET = Grid(200, 200, UTM, Affine(1, 0, EAST, 0, -1, NORTH + 200))
COLOURS = {kind: channels(pen.coats[-1].colour) for kind, pen in STYLE.items()}
COLOURS["ground"] = channels(GROUND)


def placed(shape):
    """From metres east and north of the sheet's lower left corner."""
    return shapely.transform(shape, lambda xy: xy + np.array([EAST, NORTH]))


def box(*bounds):
    return placed(shapely.box(*bounds))


def line(*points):
    return placed(shapely.LineString(points))


def save(path, *rows, crs=UTM, **options):
    """Each row is a shape and its fields."""
    shapes, fields = zip(*rows, strict=True)
    frame = geopandas.GeoDataFrame(list(fields), geometry=list(shapes), crs=UTM)
    (frame.to_crs(crs) if crs else frame.set_crs(None, allow_override=True)).to_file(
        path, **options
    )
    return path


def save_osm(path, *ways, bounds=None, relations=""):
    """Each way is its points and its tags, and is numbered from 1. Nodes are out of order."""
    degrees = pyproj.Transformer.from_crs(UTM, "EPSG:4326", always_xy=True).transform
    numbers, text = {}, ""
    for number, (points, tags) in enumerate(ways, 1):
        text += f'<way id="{number}">'
        text += "".join(f'<nd ref="{numbers.setdefault(p, 9999 - len(numbers))}"/>' for p in points)
        text += "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items()) + "</way>"
    head = ""
    if bounds:
        (west, east), (south, north) = degrees(
            np.add(bounds[::2], EAST), np.add(bounds[1::2], NORTH)
        )
        head = f'<bounds minlon="{west}" minlat="{south}" maxlon="{east}" maxlat="{north}"/>'
    for (x, y), number in numbers.items():
        lon, lat = degrees(x + EAST, y + NORTH)
        head += f'<node id="{number}" lon="{lon:.7f}" lat="{lat:.7f}"/>'
    path.write_text(f'<?xml version="1.0"?><osm version="0.6">{head}{text}{relations}</osm>')
    return path


def ring(left, bottom, right, top):
    """Anticlockwise."""
    return [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]


def pixels(drawn):
    return drawn.read(drawn.grid.box).values


def colour_at(drawn, x, y):
    world = pyproj.Transformer.from_crs(UTM, drawn.grid.crs, always_xy=True)
    column, row = map(int, ~drawn.grid.transform @ world.transform(x + EAST, y + NORTH))
    return tuple(drawn.read(Box(row, column, row + 1, column + 1)).values.ravel().tolist())


def shows(drawn, kind, x, y):
    return colour_at(drawn, x, y) == COLOURS[kind]


def kind_at(drawn, x, y):
    """Of features that were drawn on ``SHEET``."""
    patch = DrawnKinds(drawn).read(Box(199 - y, x, 200 - y, x + 1))
    return KINDS[patch.kinds[patch.objects.item()]].name
