"""Decides the scale at which the network sees a scene."""

import math
import warnings

from ..errors import OptionError, RsganWarning
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..models.card import Profile

_CLOSE = 1.25
_COARSEST = 4.5
_FINEST = 1 / 64


def check_resolution(resolution: str | float) -> str | float:
    """``auto``, ``native``, or a pixel's size on the ground in metres."""
    if resolution in ("auto", "native"):
        return resolution
    try:
        if 0 < float(resolution) < math.inf:
            return float(resolution)
    except ValueError:
        pass
    raise OptionError(
        f"--resolution must be auto, native, or metres above 0 such as 1.5, not {resolution}."
    )


def working_size(grid: Grid, model: Profile, resolution: str | float) -> float | None:
    """The model's pixel size that is nearest the scene's. With none known, its coarsest."""
    fine, coarse = model.pixel_size, model.coarse_pixel_size
    if fine is None or coarse is None:
        return fine
    ground = grid.ground_size() if isinstance(resolution, str) else (resolution, resolution)
    return fine if ground and math.prod(ground) < fine * coarse else coarse


def lattice_for(grid: Grid, model: Profile, resolution: str | float) -> Lattice:
    return choose_lattice(grid, working_size(grid, model, resolution), resolution)


def choose_lattice(grid: Grid, model_size: float | None, resolution: str | float) -> Lattice:
    """The model's own scale where the scene's is known and within reach, else the scene's."""
    if resolution == "native" or model_size is None:
        return Lattice(grid)
    ground = grid.ground_size() if isinstance(resolution, str) else (resolution, resolution)
    if ground is None:
        if grid.transform is not None:
            warnings.warn(
                "The input has no CRS that gives its pixels a size, so they were taken as the "
                f"model's {model_size:g} m. If they are not, give --resolution METRES.",
                RsganWarning,
                stacklevel=3,
            )
        return Lattice(grid)
    # Two digits, so that neighbouring sheets nearly always share one lattice.
    down, across = scale = tuple(float(f"{size / model_size:.2g}") for size in ground)
    if max(scale) > _COARSEST or min(scale) < _FINEST:
        warnings.warn(
            f"The input's pixels are {_metres(ground[1])} x {_metres(ground[0])} m and the "
            f"model's are {model_size:g} m. It ran on the input's own pixels, so what it drew is "
            f"not to scale. Export the input at about {model_size:g} m a pixel.",
            RsganWarning,
            stacklevel=3,
        )
        return Lattice(grid)
    if all(1 / _CLOSE <= each <= _CLOSE for each in scale):
        return Lattice(grid)
    return Lattice(grid, (down, across))


def _metres(size: float) -> str:
    return f"{size:,.0f}" if size >= 1000 else f"{size:.4g}"
