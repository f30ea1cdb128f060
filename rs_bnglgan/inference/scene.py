"""``Scene``: a raster, a model and options, ready to paint any box."""

import hashlib
import logging
import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ..cartography.kinds import Drawn
from ..geo.box import Box
from ..geo.lattice import Lattice, Pixels
from ..models.archive import Model
from ..models.card import Card
from ..parallel import usable_cores
from ..raster.interface import FILL_REACH, Patch, Raster, Values, to_type
from ..raster.regrid import Rescalable, original
from ..raster.writer import BLOCK
from . import map_kinds, map_reader
from .input_check import is_openstreetmap, needs_repainting, sample_boxes, take_sample
from .kind_planes import MARGIN, KindInput
from .map_kinds import MapKinds
from .map_reader import RepaintedInput
from .options import Options
from .painter import Painter, Version, reach
from .preprocessing import PixelInput
from .resolution import working_size
from .runtimes import (
    chip_side,
    choose_precision,
    resolve_device,
    runtime_for,
    workers_for,
)
from .style import ReferenceStyle, Tint

_MOST_VALUES = 32 << 20
"""In all the samples of one chip."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SceneConstants:
    """All that is decided once for a scene. With them, a box needs only the pixels around it."""

    versions: tuple[Version, ...]
    repainted: bool = False
    openstreetmap: bool = False
    tint: Tint | None = None


class Scene:
    """Without ``constants`` it finds them. ``workers`` is how many chips to paint at once.

    That reads only what ``probed_boxes`` lists, unless those show too few valid pixels.
    """

    def __init__(
        self,
        model: Model,
        options: Options,
        source: Raster,
        lattice: Lattice,
        constants: SceneConstants | None = None,
    ) -> None:
        self.model, self.options, self.source = model, options, source
        self.lattice, self.grid, card = lattice, lattice.grid, model.card
        self.pixel_size = working_size(self.grid, card, options.resolution) or 1
        pixels = lattice.extent.area * options.samples * options.scenes
        self.precision = precision = choose_precision(model, options.precision, options.device)
        self.device = "cpu" if precision == "int8" else resolve_device(options.device, pixels)
        self.chip_shape = chip_shape(card, options, lattice, chip_side(self.device))
        sides = zip(self.grid.box.shape, self.chip_shape, strict=True)
        chips = math.prod(math.ceil(side / chip) for side, chip in sides)
        self.workers = min(workers_for(self.device, precision), chips * options.scenes)
        _log.debug("Chips of %s on %s, %d at once", self.chip_shape, self.device, self.workers)

        self.runtime = runtime_for(model, self.device, self.workers, precision)
        known = constants or check_source(source, card)
        self.input = plain = self._input(known)
        if isinstance(plain, KindInput) and constants is None and (tint := self._tint(plain)):
            known, self.input = replace(known, tint=tint), replace(plain, tint=tint)
        self.painter = Painter(model, self.runtime, self.input, options.seed)
        self.constants = constants or replace(
            known, versions=tuple(self.painter.versions(options.samples, _style(options)))
        )
        self.versions = self.constants.versions
        self.codes = self.versions[0].codes

    def _input(self, constants: SceneConstants) -> PixelInput | KindInput:
        card, source, lattice = self.model.card, self.source, self.lattice
        if isinstance(source, Rescalable):
            source, lattice = source.on_lattice(lattice)
        threads = max(1, usable_cores() - self.workers + 1)
        if card.palette is None:
            if constants.repainted:
                return RepaintedInput(source, lattice, card.source, threads)
            return PixelInput(source, lattice, card.source)
        size = self.pixel_size
        if isinstance(source, Drawn):
            drawn, knows_codes = source.kinds_on(lattice), card.mapping is not None
            return KindInput(drawn, card.palette, size, constants.tint, knows_codes)
        own_style = not constants.repainted
        kinds = MapKinds(source, lattice, card.source, threads, size, own_style=own_style)
        return KindInput(kinds, card.palette, size, constants.tint)

    def _tint(self, kinds: KindInput) -> Tint | None:
        style = _style(self.options)
        if style and style.tint and style.photo:
            return style.photo.by_kind(style.tint, kinds.kinds, self.lattice, kinds.palette)
        return style.tint if style else None

    def paint(self, where: Box) -> Pixels:
        """The standardised target over a box of the lattice."""
        return self.painter.paint(where, self.codes)

    def stored(self, pixels: Pixels) -> Values:
        """Standardised pixels as a file stores them."""
        target = self.model.card.target
        return to_type(target.restore(pixels), target.dtype)

    def read(self, box: Box) -> Patch:
        """The finished output over a box of the raster, made in one piece."""
        where = self.lattice.needed_for(box)
        values = self.stored(self.lattice.to_raster(self.paint(where), where, box))
        return Patch(values, self.source.read(box).valid)


def check_source(source: Raster, card: Card) -> SceneConstants:
    """What a sample of the source shows. It has no versions yet."""
    source = original(source)
    if isinstance(source, Drawn) and (card.palette or card.street_map):
        return SceneConstants(())
    sample = take_sample(source, source.grid.box, search=True)
    foreign = needs_repainting(sample, card)
    return SceneConstants((), foreign, foreign and is_openstreetmap(sample))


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
    beyond += map_kinds.REACH if card.palette else map_reader.REACH * card.street_map
    if not lattice.is_native:  # Cubic resampling reads two coarser pixels, there and back.
        beyond = max(math.ceil((beyond + 6) / scale) + 6 for scale in lattice.scale)
    return beyond + 2 * FILL_REACH * masked


def probed_boxes(card: Card, options: Options, lattice: Lattice, *, masked: bool) -> list[Box]:
    """The boxes of the raster that are read to find the ``SceneConstants``."""
    margin = context(card, options, lattice, masked=masked)
    style = _style(options)
    boxes = style.photo.probes(lattice) if style and style.photo else []
    painted = [lattice.under(box).grown(margin).clipped(lattice.grid.box) for box in boxes]
    return painted + sample_boxes(lattice.grid.box)


def map_reader_sha256(card: Card, source: Raster) -> str | None:
    """Of the network that may read ``source`` for the model. It ships with rsgan, not the model."""
    may_read = not isinstance(source, Drawn) if card.palette else card.street_map
    if not may_read:
        return None
    graph = map_reader.GRAPHS / ("reader.onnx" if card.palette else "repainter.onnx")
    return _sha256(graph)


@cache
def _sha256(graph: Path) -> str:
    return hashlib.sha256(graph.read_bytes()).hexdigest()


def _style(options: Options) -> ReferenceStyle | None:
    return options.style.value if options.style else None
