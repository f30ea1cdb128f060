"""Grids of a given pixel size on the ground: for ``--pixel-size``, and for drawing vectors."""

import math
from dataclasses import replace

import numpy as np
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC

from ..errors import OptionError
from .grid import Grid

TRUE_SCALE = 0.01
"""A CRS whose unit is this close to its length on the ground is taken at its word."""

Pair = tuple[float, float]
"""Down, then across."""


def check_pixel_size(metres: float | None, like: object, flag: str = "--pixel-size") -> None:
    if metres is not None and not 0 < metres < math.inf:
        raise OptionError(f"{flag} must be metres above 0, such as 0.5, not {metres}.")
    if metres is not None and like is not None:
        raise OptionError(f"--like sets the pixel size, so leave {flag} out.")


def drawing_size(pixel_size: float | None, resolution: str | float | None) -> float | None:
    """For vectors, metres given to ``--resolution`` are the output's pixel size too."""
    if resolution is None or isinstance(resolution, str):
        return pixel_size
    if pixel_size not in (None, resolution):
        raise OptionError(
            "For vectors, --resolution and --pixel-size are both the output's pixel size. Give "
            "only --pixel-size."
        )
    return resolution


def nominal_size(grid: Grid) -> Pair | None:
    """A pixel's height and width in metres by its transform, if that is true to scale."""
    if not (
        grid.crs and grid.crs.is_projected and grid.transform and (ground := grid.ground_size())
    ):
        return None
    a, b, _, d, e, _ = grid.transform[:6]
    unit = grid.crs.linear_units_factor[1]
    nominal = math.hypot(b, e) * unit, math.hypot(a, d) * unit
    return nominal if np.allclose(nominal, ground, rtol=TRUE_SCALE, atol=0) else None


def pixel_steps(crs: CRS, unit: Pair, metres: float) -> Pair:
    """A pixel of ``metres`` in the units of ``crs``, each of which is ``unit`` metres here.

    It has as few digits as keep it within 1%, so that neighbouring ground gets the same grid.
    """
    if not crs.is_geographic and np.allclose(unit, crs.units_factor[1], TRUE_SCALE, atol=0):
        return (metres / crs.units_factor[1],) * 2
    # Web Mercator's stretch differs by up to 0.7% between its axes, and its pixels are square.
    if not crs.is_geographic and math.isclose(*unit, rel_tol=TRUE_SCALE):
        unit = (math.sqrt(math.prod(unit)),) * 2
    return _rounded(metres / unit[0]), _rounded(metres / unit[1])


def at_pixel_size(grid: Grid, metres: float, ground: Pair) -> tuple[Grid, Affine]:
    """``grid``, whose pixels are ``ground`` metres, with pixels of ``metres``.

    Also gives the transform from the new pixels to the old. The CRS and any rotation stay. Pixels
    are counted from the origin of the CRS, and one belongs to the grid if its centre lay in it, so
    sheets that adjoined still do.
    """
    own = grid.transform or Affine.identity()
    sides = math.hypot(own.b, own.e), math.hypot(own.a, own.d)
    unit = ground[0] / sides[0], ground[1] / sides[1]
    if grid.crs and grid.transform is not None:
        down, across = pixel_steps(grid.crs, unit, metres)
    else:
        down, across = metres / unit[0], metres / unit[1]
    a, d = (across * (each / sides[1]) for each in (own.a, own.d))
    b, e = (down * (each / sides[0]) for each in (own.b, own.e))
    axes = Affine(a, b, 0, d, e, 0)
    corners = (~axes @ own @ corner for corner in ((0, 0), (grid.width, grid.height)))
    (left, top), (right, bottom) = ([math.floor(x + 0.4999) for x in each] for each in corners)
    transform = axes @ Affine.translation(left, top)
    sized = replace(grid, height=max(1, bottom - top), width=max(1, right - left))
    if grid.transform is not None:
        return replace(sized, transform=transform), ~own @ transform
    gcps = (
        GroundControlPoint(**gcp.asdict() | {"row": gcp.row / down, "col": gcp.col / across})
        for gcp in grid.gcps
    )
    rpcs = grid.rpcs and _scaled_rpcs(grid.rpcs, down, across)
    return replace(sized, gcps=tuple(gcps), rpcs=rpcs), transform


def _scaled_rpcs(rpcs: RPC, down: float, across: float) -> RPC:
    """Their offsets count from the centre of the first pixel."""
    fields = rpcs.to_dict()
    for axis, step in ("line", down), ("samp", across):
        fields[f"{axis}_off"] = (fields[f"{axis}_off"] + 0.5) / step - 0.5
        fields[f"{axis}_scale"] /= step
    return RPC(**fields)


def _rounded(step: float) -> float:
    short = float(f"{step:.2g}")
    return short if math.isclose(short, step, rel_tol=TRUE_SCALE) else float(f"{step:.3g}")
