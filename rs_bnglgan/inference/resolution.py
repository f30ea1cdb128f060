"""Decides the scale at which the network sees a scene."""

import math
import warnings

from ..cartography.kinds import Drawn
from ..errors import OptionError, RsganWarning
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..geo.scaling import nominal_size
from ..models.card import Profile
from ..raster.interface import Raster
from ..raster.regrid import Regridded, original

_CLOSE = 1.25
_FINEST_ZOOM = 0.9
_COARSEST = 4.5
_FINEST = 1 / 64
_MOST_AVERAGED = 512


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
    ground = _ground(grid, resolution)
    return fine if ground and math.prod(ground) < fine * coarse else coarse


def lattice_for(grid: Grid, model: Profile, resolution: str | float) -> Lattice:
    return choose_lattice(grid, working_size(grid, model, resolution), resolution)


def lattice_of(
    source: Raster, model: Profile, resolution: str | float, *, on_tiles: bool = False
) -> Lattice:
    """For vectors and a source on another grid, the model's scale is within reach of any grid.

    A zoom that is a little finer than the model would cost up to half as much time again, so
    ``on_tiles`` the network keeps to its own scale.
    """
    grid = source.grid
    if not isinstance(source, Regridded | Drawn):
        return lattice_for(grid, model, resolution)
    resolution = output_resolution(source, resolution)
    size = working_size(grid, model, resolution)
    finest = _FINEST_ZOOM if on_tiles else 1 / _CLOSE
    if isinstance(source, Regridded) and (resolution == "native" or size is None):
        down, across = (float(f"{each:.3g}") for each in source.ratio)
        lattice = Lattice(grid, (down, across))
    else:
        lattice = choose_lattice(grid, size, resolution, any_scale=True, finest=finest)
    if size and isinstance(original(source), Drawn) and not lattice.is_native:
        # With no rounding, vectors have one lattice for every pixel size of a true-to-scale CRS.
        down, across = nominal_size(grid) or (size * each for each in lattice.scale)
        lattice = Lattice(grid, (round(down / size, 12), round(across / size, 12)))
    if max(lattice.scale) > _MOST_AVERAGED:
        raise OptionError(
            f"A pixel of the output would cover {max(lattice.scale):,.0f} of the model's a side, "
            f"and the limit is {_MOST_AVERAGED}. Give the output smaller pixels."
        )
    return lattice


def output_resolution(source: Raster, resolution: str | float) -> str | float:
    """``--resolution`` states the size of a raster's pixels. This is that of the output's."""
    if isinstance(resolution, str) or isinstance(original(source), Drawn):
        return resolution
    return resolution * math.sqrt(math.prod(source.ratio) if isinstance(source, Regridded) else 1)


def warn_if_coarse(ground: tuple[float, float], model: Profile) -> None:
    """Of a source that is enlarged to the model's scale."""
    size = model.coarse_pixel_size or model.pixel_size
    if size and max(ground) > _COARSEST * size:
        warnings.warn(
            f"The input's pixels are {_metres(ground[1])} x {_metres(ground[0])} m and the "
            f"model's are {size:g} m, so it lacks the detail that the model goes by. Export it at "
            f"about {size:g} m a pixel.",
            RsganWarning,
            stacklevel=3,
        )


def choose_lattice(
    grid: Grid,
    model_size: float | None,
    resolution: str | float,
    *,
    any_scale: bool = False,
    finest: float = 1 / _CLOSE,
) -> Lattice:
    """The model's own scale where the scene's is known and within reach, else the scene's."""
    if resolution == "native" or model_size is None:
        return Lattice(grid)
    ground = _ground(grid, resolution)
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
    if not any_scale and (max(scale) > _COARSEST or min(scale) < _FINEST):
        warnings.warn(
            f"The input's pixels are {_metres(ground[1])} x {_metres(ground[0])} m and the "
            f"model's are {model_size:g} m. It ran on the input's own pixels, so what it drew is "
            f"not to scale. Export the input at about {model_size:g} m a pixel.",
            RsganWarning,
            stacklevel=3,
        )
        return Lattice(grid)
    if all(finest <= each <= _CLOSE for each in scale):
        return Lattice(grid)
    return Lattice(grid, (down, across))


def _ground(grid: Grid, resolution: str | float) -> tuple[float, float] | None:
    """In a CRS that is true to scale, every part of a grid gets the same size."""
    if isinstance(resolution, str):
        return nominal_size(grid) or grid.ground_size()
    return resolution, resolution


def _metres(size: float) -> str:
    return f"{size:,.0f}" if size >= 1000 else f"{size:.4g}"
