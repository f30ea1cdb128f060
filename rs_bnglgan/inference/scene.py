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

from ..cartography.kinds import Drawn
from ..errors import RsganError
from ..geo.box import Box
from ..geo.lattice import Lattice, Pixels
from ..models.archive import Model
from ..models.card import Card
from ..parallel import usable_cores
from ..progress import Progress, silent
from ..raster.interface import FILL_REACH, Patch, Raster, Values, to_type
from ..raster.writer import BLOCK
from ..translation.sources import open_input
from . import map_kinds
from .input_check import is_openstreetmap, needs_repainting
from .kind_planes import MARGIN, KindInput
from .map_kinds import MapKinds
from .options import Options
from .painter import Painter, Version, probe_boxes, reach
from .preprocessing import PixelInput
from .probes import sample_boxes, take_sample
from .resolution import lattice_for, working_size
from .runtimes import (
    Runtime,
    chip_side,
    choose_precision,
    open_runtime,
    resolve_device,
    workers_for,
)
from .street_maps import REACH, RepaintedInput
from .tint import Tint

_MOST_VALUES = 32 << 20
"""In all the samples of one chip."""

_log = logging.getLogger(__name__)
_runtimes: dict[int, dict[tuple[str, int, str], Runtime]] = {}
_opening = threading.Lock()


@dataclass(frozen=True)
class SceneConstants:
    """All that is decided once for a scene. With it, a box needs only the pixels around it."""

    versions: tuple[Version, ...]
    repainted: bool = False
    openstreetmap: bool = False
    tint: Tint | None = None


class Scene:
    """Without a ``survey`` it makes one. ``workers`` is how many chips to paint at once.

    A survey reads only what ``surveyed`` lists, unless it may ``search`` for valid pixels.
    """

    def __init__(
        self,
        model: Model,
        options: Options,
        source: Raster,
        lattice: Lattice,
        survey: SceneConstants | None = None,
        *,
        search: bool = False,
    ) -> None:
        self.model, self.options, self.source = model, options, source
        self.lattice, self.grid, card = lattice, lattice.grid, model.card
        pixels = lattice.extent.area * options.samples * options.scenes
        self.precision = precision = choose_precision(model, options.precision, options.device)
        self.device = "cpu" if precision == "int8" else resolve_device(options.device, pixels)
        self.chip_shape = chip_shape(card, options, lattice, chip_side(self.device))
        sides = zip(self.grid.box.shape, self.chip_shape, strict=True)
        chips = math.prod(math.ceil(side / chip) for side, chip in sides)
        self.workers = min(workers_for(self.device, precision), chips * options.scenes)
        _log.debug("Chips of %s on %s, %d at once", self.chip_shape, self.device, self.workers)

        self.runtime = runtime_for(model, self.device, self.workers, precision)
        known = survey or self._judged(search=search)
        self.input = feed = self._feed(known)
        if isinstance(feed, KindInput) and survey is None and (tint := self._tint(feed)):
            known, self.input = replace(known, tint=tint), replace(feed, tint=tint)
        self.painter = Painter(model, self.runtime, self.input, options.seed)
        self.survey = survey or replace(
            known,
            versions=tuple(self.painter.versions(lattice.extent, options.samples, options.style)),
        )
        self.versions = self.survey.versions
        self.codes = self.versions[0].codes

    def _judged(self, *, search: bool) -> SceneConstants:
        """What a sample of the source shows. It has no versions yet."""
        if self.model.card.palette and isinstance(self.source, Drawn):
            return SceneConstants(())
        sample = take_sample(self.source, self.grid.box, search=search)
        foreign = needs_repainting(sample, self.model.card)
        return SceneConstants((), foreign, foreign and is_openstreetmap(sample))

    def _feed(self, survey: SceneConstants) -> PixelInput | KindInput:
        card, source, lattice = self.model.card, self.source, self.lattice
        threads = max(1, usable_cores() - self.workers + 1)
        if card.palette is None:
            if survey.repainted:
                return RepaintedInput(source, lattice, card.source, threads)
            return PixelInput(source, lattice, card.source)
        size = working_size(self.grid, card, self.options.resolution) or 1
        if isinstance(source, Drawn):
            return KindInput(source.kinds_on(lattice), card.palette, size, survey.tint)
        own_style = not survey.repainted
        kinds = MapKinds(source, lattice, card.source, threads, size, own_style=own_style)
        return KindInput(kinds, card.palette, size, survey.tint)

    def _tint(self, feed: KindInput) -> Tint | None:
        style, target = self.options.style, self.model.card.target
        if style and style.tint and style.photo:
            return style.photo.by_kind(style.tint, feed.kinds, self.lattice, feed.palette, target)
        return style.tint if style else None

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
        lattice = lattice_for(source.grid, card, options.resolution)
        rows = chip_shape(card, options, lattice, chip_side(options.device))[0]
        rows += 2 * context(card, options, lattice, masked=source.masked)
        ready = stack.enter_context(source.opened(rows, scratch))
        try:
            yield Scene(model, options, ready, lattice, search=True)
        except MemoryError as error:
            raise RsganError("The device ran out of memory. Give a smaller --chip.") from error


def runtime_for(model: Model, device: str, workers: int, precision: str) -> Runtime:
    """A runtime that is opened once, and kept for as long as ``model`` is."""
    with _opening:
        if id(model) not in _runtimes:
            _runtimes[id(model)] = {}
            weakref.finalize(model, _runtimes.pop, id(model))
        known, key = _runtimes[id(model)], (device, workers * (device == "cpu"), precision)
        if key not in known:  # It gets a copy, or it would keep the model alive.
            known[key] = open_runtime(replace(model), device, workers, precision)
        return known[key]


def chip_shape(card: Card, options: Options, lattice: Lattice, usual: int) -> tuple[int, int]:
    """The raster pixels that one chip covers. By default, whole blocks of the output file."""
    roomy = math.isqrt(_MOST_VALUES // (options.samples * card.target.channels))
    size = options.chip or min(usual, max(roomy, BLOCK))
    sides = (max(1, int(size / scale)) for scale in lattice.scale)
    down, across = (side if options.chip or side < BLOCK else side - side % BLOCK for side in sides)
    return down, across


def lattice_context(card: Card, options: Options) -> int:
    """The most pixels of the lattice, or of its kinds, that are read beyond a side of a box."""
    return reach(card) + MARGIN * bool(card.palette) + max(0, options.overlap - card.geometry.halo)


def context(card: Card, options: Options, lattice: Lattice, *, masked: bool) -> int:
    """The most raster pixels beyond a side of a box that painting it reads."""
    beyond = lattice_context(card, options)
    beyond += map_kinds.REACH if card.palette else REACH * card.street_map
    if not lattice.is_native:  # Cubic resampling reads two coarser pixels, there and back.
        beyond = max(math.ceil((beyond + 6) / scale) + 6 for scale in lattice.scale)
    return beyond + 2 * FILL_REACH * masked


def surveyed(card: Card, options: Options, lattice: Lattice, *, masked: bool) -> list[Box]:
    """The boxes of the raster that making a ``SceneConstants`` reads."""
    margin = context(card, options, lattice, masked=masked)
    boxes = probe_boxes(card, lattice.extent, options.style)
    if options.style and options.style.photo:
        boxes += options.style.photo.probes(lattice)
    painted = [lattice.under(box).grown(margin).clipped(lattice.grid.box) for box in boxes]
    return painted + sample_boxes(lattice.grid.box)
