"""One source opened for one model, ready to paint any box."""

import logging
import math
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from ..errors import RsganError
from ..geo.chips import Box
from ..geo.grid import Grid
from ..geo.lattice import Lattice, Pixels
from ..geo.reader import Patch, Raster, Source
from ..geo.scaling import Values, to_type
from ..geo.staging import windowed
from ..geo.writer import BLOCK
from ..models.archive import Model
from ..progress import Progress, silent
from .feed import FILL_REACH, Feed
from .inputs import open_input
from .options import Options
from .painter import Painter
from .resolution import choose_lattice
from .runtimes import MAX_WORKERS, Codes, Runtime, open_runtime, resolve_device, usable_cores

_log = logging.getLogger(__name__)
_runtimes: dict[int, dict[tuple[str, int], Runtime]] = {}
_opening = threading.Lock()


def runtime_for(model: Model, device: str, workers: int) -> Runtime:
    """A runtime that is opened once, and kept for as long as ``model`` is."""
    with _opening:
        if id(model) not in _runtimes:
            _runtimes[id(model)] = {}
            weakref.finalize(model, _runtimes.pop, id(model))
        known, key = _runtimes[id(model)], (device, workers if device == "cpu" else 0)
        if key not in known:  # It gets a copy, or it would keep the model alive.
            known[key] = open_runtime(replace(model), device, workers)
        return known[key]


def chip_shape(lattice: Lattice, chip: int | None) -> tuple[int, int]:
    """The raster pixels that one chip covers. By default, whole blocks of the output file."""
    # Larger chips waste less on their halos, but each one in the network holds its own memory.
    size = chip or (1024 if usable_cores() <= 2 else 768)
    sides = (max(1, int(size / scale)) for scale in lattice.scale)
    down, across = (side if chip or side < BLOCK else side - side % BLOCK for side in sides)
    return down, across


@dataclass(frozen=True)
class Scene:
    """``workers`` is how many chips to paint at once."""

    model: Model
    options: Options
    source: Source
    lattice: Lattice
    device: str
    workers: int
    runtime: Runtime
    feed: Feed
    painter: Painter
    codes: Codes

    @property
    def grid(self) -> Grid:
        return self.lattice.grid

    @property
    def chip_shape(self) -> tuple[int, int]:
        return chip_shape(self.lattice, self.options.chip)

    def paint(self, where: Box) -> Pixels:
        """The standardised target over a box of the lattice."""
        return self.painter.paint(where, self.codes)

    def finish(self, pixels: Pixels, box: Box) -> list[Values]:
        """Standardised pixels as the one output stores them."""
        target = self.model.card.target
        return [to_type(target.restore(pixels), target.dtype)]

    def read(self, box: Box) -> Patch:
        """The finished output over a box of the raster, made in one piece."""
        where = self.lattice.needed_for(box)
        (values,) = self.finish(self.lattice.to_raster(self.paint(where), where, box), box)
        return Patch(values, self.source.read(box).valid)


@contextmanager
def open_scene(
    source: str | PathLike[str] | Raster,
    model: Model,
    options: Options,
    progress: Progress = silent,
    scratch: Path | None = None,
) -> Iterator[Scene]:
    """Settle all that is scene-wide. An input that needs a working copy gets it in ``scratch``."""
    card = model.card
    with ExitStack() as stack:
        if isinstance(source, str | PathLike):
            source = stack.enter_context(open_input(source, card.source, options, progress))
        grid = source.grid
        lattice = choose_lattice(grid, card.pixel_size, options.resolution)
        shape = chip_shape(lattice, options.chip)
        chips = math.ceil(grid.height / shape[0]) * math.ceil(grid.width / shape[1])
        workers = min(usable_cores(), MAX_WORKERS, chips)
        device = resolve_device(options.device, lattice.extent.area)
        runtime = runtime_for(model, device, workers)
        _log.debug("%d chips of %s on %s, %d at once", chips, shape, device, workers)

        context = max(card.geometry.halo, options.overlap)
        rows = shape[0] + 2 * math.ceil(context / lattice.scale[0]) + 4 * FILL_REACH * source.masked
        ready = stack.enter_context(windowed(source, rows, scratch))
        feed = Feed(ready, lattice, card.source)
        painter = Painter(model, runtime, feed, options.seed)
        try:
            codes = painter.scene_codes(lattice.extent)
            yield Scene(
                model, options, ready, lattice, device, workers, runtime, feed, painter, codes
            )
        except MemoryError as error:
            raise RsganError(f"The {device} ran out of memory. Give a smaller --chip.") from error
