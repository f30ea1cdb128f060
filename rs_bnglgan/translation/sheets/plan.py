"""What the sheets of a map settle together, and what each then needs to be painted by itself.

A sheet gets the pixels that it would have in one file of the whole map. So it takes that file's
grid, and with it the scale, and what a sample of the whole shows: the style of the map, its white,
and the colours of a style photo.
"""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ...errors import InputError, NoOverlapError
from ...geo.box import Box
from ...inference.options import Options
from ...inference.resolution import lattice_of, output_resolution
from ...inference.scene import Scene, SceneConstants, check_source, context
from ...models.archive import Model
from ...models.card import Card
from ...parallel import usable_cores
from ...progress import Progress, silent
from ...raster.folders import is_vector
from ...raster.gdal import gdal_session, open_dataset
from ...raster.interface import FILL_REACH, Mask, Raster
from ...raster.mosaic import MakeReader, Mosaic, MosaicSheet, describe_sheet, has_gaps, with_collars
from ...raster.parts import Part
from ...raster.regrid import Regridded
from ...raster.tiles.formats import container_of
from ..batch import attempt_each, overheard
from ..output_grid import on_output_grid, part_on
from ..resume import Neighbourhood, source_digest
from .grouping import group_sheets
from .halo import Neighbour, SheetPlace, SheetWithHalo

_KERNEL = 6
"""More source pixels than resampling onto another grid reads beyond a box."""


@dataclass(frozen=True)
class SheetPlan:
    """All that one sheet needs of its map. ``digest`` is the sheet's own.

    ``is_uniform`` says that all the map's sheets store their colours alike.
    """

    place: SheetPlace
    constants: SceneConstants
    digest: str
    neighbourhood: Neighbourhood
    is_uniform: bool

    @contextmanager
    def opened(
        self, name: str, model: Model, options: Options, progress: Progress
    ) -> Iterator[tuple[Raster, Part]]:
        """The map as far as the sheet sees it, and the part of it to write."""
        card = model.card
        alone, collars = partial(options.reader, side=card.source), self.place.collars
        make_reader = with_collars(alone, collars)
        with gdal_session(), open_dataset(name) as dataset:
            reader = with_collars(partial(alone, progress=progress), collars)(dataset)
            check = partial(_check, card=card, is_uniform=self.is_uniform)
            sheet = SheetWithHalo(reader, self.place, make_reader, check)
            raster = on_output_grid(sheet, card, options, name)
            part = part_on(raster, sheet.part())
            yield raster, _on_all_of(raster, part) if options.like else part


class SheetPlanner:
    """Finds the maps among ``names``. Each is settled when the first of its sheets is asked for."""

    def __init__(
        self, names: Sequence[str], model: Model, options: Options, progress: Progress
    ) -> None:
        self._model, self._options = model, options
        self._make_reader = make_reader = partial(options.reader, side=model.card.source)
        names = (
            [name for name in names if not (is_vector(name) or container_of(name))]
            if names[1:]
            else []
        )
        found = attempt_each(
            names,
            lambda name, _: describe_sheet(name, make_reader),
            usable_cores(),
            lambda done, _: progress(done, "Finding the sheets"),
        )
        self._maps: dict[str, _SheetMap] = {}
        self._group({name: it.result for name, it in zip(names, found, strict=True) if it.result})

    def plan(self, name: str, progress: Progress) -> SheetPlan | None:
        """None for a scene that stands alone. Any number of threads may call this."""
        while (whole := self._maps.get(name)) and self._is_wanted(whole.sheets[name]):
            with whole.lock, gdal_session(), overheard():  # Each sheet gives its own warnings.
                if self._maps.get(name) is not whole:
                    continue
                try:
                    whole.settle(self._model, self._options, progress)
                except InputError as error:
                    self._regroup(whole, error, progress)
                    continue
            with gdal_session(), overheard():
                return whole.plan(name)
        return None

    def _is_wanted(self, sheet: MosaicSheet) -> bool:
        """A sheet outside the area is spared the hashing of itself and its neighbours."""
        try:
            if self._options.aoi and not (self._options.like or self._options.pixel_size):
                with gdal_session(), overheard():
                    self._options.aoi.value.on(sheet.grid)
        except NoOverlapError:
            return False
        return True

    def _group(self, sheets: Mapping[str, MosaicSheet]) -> None:
        names = list(sheets)
        for numbers in group_sheets(names, [each.grid for each in sheets.values()]):
            members = {names[number]: sheets[names[number]] for number in numbers}
            self._maps |= dict.fromkeys(members, _SheetMap(members, self._make_reader))

    def _regroup(self, whole: "_SheetMap", error: InputError, progress: Progress) -> None:
        """Leave out the sheets that fail by themselves, or all of them if none does."""
        sound = {}
        for name, sheet in () if isinstance(error, NoOverlapError) else whole.sheets.items():
            progress(0, "Checking the sheets")
            if self._is_sound(name, is_uniform=whole.is_uniform):
                sound[name] = sheet
        if len(sound) < len(whole.sheets):
            self._group(sound)
        for name in whole.sheets:
            if self._maps[name] is whole:
                del self._maps[name]

    def _is_sound(self, name: str, *, is_uniform: bool) -> bool:
        try:
            with closing(open_dataset(name)) as dataset:
                reader = self._make_reader(dataset)
                for box in reader.scan(""):
                    reader.read(box)
                _check(reader, self._model.card, is_uniform=is_uniform)
        except InputError:
            return False
        return True


class _SheetMap:
    """Adjoining sheets, by name. Call ``settle`` under the ``lock``, and then ``plan``."""

    def __init__(self, sheets: Mapping[str, MosaicSheet], make_reader: MakeReader) -> None:
        self.sheets, self.lock = sheets, threading.Lock()
        self._make_reader, self._names = make_reader, list(sheets)
        self._numbers = {name: number for number, name in enumerate(sheets)}
        self.is_uniform = len({sheet.depth for sheet in sheets.values()}) == 1
        self._constants: SceneConstants | None = None
        self._digest = cache(partial(_digest, make_reader=make_reader))

    def settle(self, model: Model, options: Options, progress: Progress) -> None:
        if self._constants:
            return
        card = model.card
        make_reader = partial(self._make_reader, progress=progress)  # type: ignore[call-arg]
        self._mosaic = mosaic = Mosaic(list(self.sheets.values()), make_reader)
        raster = on_output_grid(mosaic, card, options, self._names[0])
        lattice = lattice_of(raster, card, options.resolution)
        resolution = output_resolution(raster, options.resolution)
        options = replace(options, overlap=0, resolution=resolution)
        with raster.opened(0, None) as ready:
            scene = Scene(model, options, ready, lattice)
        self._margin = context(card, options, lattice, masked=False)
        constants, pixel = scene.constants, None
        if isinstance(raster, Regridded):  # The source's gaps are filled, and then the grid's.
            wide = context(card, options, lattice, masked=True) + _KERNEL
            self._margin = math.ceil(wide * max(raster.ratio)) + _KERNEL
            pixel = f"{raster.grid.transform and raster.grid.transform.determinant:.6g}"
        tint = constants.tint and constants.tint.text
        self._shared = lattice.scale, scene.pixel_size, pixel, constants.repainted, tint
        self._constants = constants

    def plan(self, name: str) -> SheetPlan:
        assert self._constants is not None
        mosaic, own = self._mosaic, self._numbers[name]
        box, whole = mosaic.boxes[own], mosaic.grid.box
        window = box.grown(self._margin).clipped(whole)
        near = mosaic.sheets_in(window)
        masked = any(mosaic.sheets[each].masked for each in near) or has_gaps(
            [mosaic.boxes[each].clipped(window) for each in near], window
        )
        if masked:
            window = window.grown(2 * FILL_REACH).clipped(whole)
            near = mosaic.sheets_in(window)
        others = [Neighbour(self._names[each], mosaic.boxes[each]) for each in near if each != own]
        depths = sorted({mosaic.sheets[each].depth or "" for each in near})
        whites = [mosaic.whites.get(depth) for depth in depths]
        names = (mosaic.sheets[each].name for each in near)
        collars = {each: mosaic.collars[each] for each in names if each in mosaic.collars}
        # Counted from the CRS's origin, so that a sheet which is added far away moves nothing.
        frame = window.moved(*mosaic.grid.world_origin()), self._shared, whites, len(collars)
        return SheetPlan(
            SheetPlace(mosaic.grid, box, window, masked, others, mosaic.whites, collars),
            self._constants,
            self._digest(name),
            Neighbourhood.of(frame, filter(None, (self._digest(each.name) for each in others))),
            self.is_uniform,
        )


def _check(sheet: Raster, card: Card, *, is_uniform: bool) -> None:
    """A sheet gives its own warnings. Alone, one of open sea may look like heights, and is not."""
    with suppress(*[InputError] * is_uniform):
        check_source(sheet, card)


def _digest(name: str, make_reader: MakeReader) -> str:
    """Empty if it cannot be read."""
    try:
        with closing(open_dataset(name)) as dataset:
            return source_digest(make_reader(dataset), silent)
    except InputError:
        return ""


def _on_all_of(raster: Raster, part: Part) -> Part:
    """``--like`` gives each output the whole of its grid."""

    def valid(box: Box) -> Mask:
        mask, inner = np.zeros(box.shape, bool), box.clipped(part.box)
        if min(inner.shape) > 0:
            mask[inner.inside(box)] = part.mask(inner)
        return mask

    whole = raster.grid.box
    return part if part.box == whole else Part(raster.grid, whole, True, (valid,))
