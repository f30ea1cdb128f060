"""Translates bands, rows and columns in memory: at once, or block by block as Dask asks."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from ..errors import InputError
from ..geo.box import Box
from ..geo.grid import Grid
from ..geo.lattice import Lattice
from ..inference.options import Options
from ..inference.resolution import lattice_for
from ..inference.runtimes import chip_side
from ..inference.scene import Scene, SceneConstants, chip_shape, context, probed_boxes
from ..models.archive import Model
from ..progress import Progress, silent
from ..raster.array_dataset import ArrayDataset
from ..raster.bands import alpha_samples
from ..raster.datasets.scales import Scale
from ..raster.fill.survey import RasterSurvey, surveyed_boxes
from ..raster.interface import Values
from ..raster.reader import RANGE_SAMPLES, RasterReader
from ..raster.writer import marked
from .outputs import Picture
from .pipeline import Pipeline

Pieces = Sequence[tuple[Box, Values]]


@dataclass(frozen=True)
class ArrayScene:
    """Invalid pixels come out as ``fill``, or masked. ``settled`` finds the last two fields."""

    model: Model
    options: Options
    dataset: ArrayDataset
    lattice: Lattice
    masked: bool
    nodata: float | None
    fill: float | None = None
    white: int | None = None
    constants: SceneConstants | None = None

    @classmethod
    def of(
        cls,
        pixels: Any,
        grid: Grid,
        names: Sequence[str],
        nodata: float | None,
        model: Model,
        options: Options,
        scales: Sequence[Scale] = (),
    ) -> Self:
        """It reads no pixel, and refuses what it can."""
        if pixels.dtype.kind not in "uif" or not math.prod(pixels.shape) > 0:
            raise InputError(
                f"The array holds {pixels.dtype} in the shape {pixels.shape}. Give one of known "
                "size that holds real numbers."
            )
        has_mask = np.ma.isMaskedArray(getattr(pixels, "_meta", pixels))
        descriptions = tuple(names) or (None,) * len(pixels)
        dataset = ArrayDataset(
            grid, pixels.dtype.name, descriptions, nodata, has_mask, scaling=scales
        )
        side = model.card.source
        likely = dataset.as_rgba() if side.is_picture and dataset.may_be_rgba else dataset
        reader = options.reader(likely, side)
        lattice = lattice_for(grid, model.card, options.resolution)
        return cls(model, options, dataset, lattice, reader.masked, reader.nodata)

    def settled(self, pixels: Any) -> Self:
        """With all that is scene-wide. Of a lazy array, it computes the chunks that this takes."""
        if not hasattr(pixels, "dask"):
            return self._settled([], pixels, pixels)
        from dask.base import compute

        boxes, wanted = self._probes(pixels)
        rest = _OnDemand(pixels, client := _client_of(pixels))
        return self._settled(boxes, rest, *compute(*wanted, scheduler=client))  # type: ignore[no-untyped-call]

    def run(self, pixels: Any, progress: Progress) -> Any:
        """The output, which is lazy if ``pixels`` are."""
        if hasattr(pixels, "dask"):
            return self._lazily(pixels)
        whole, settled = self.lattice.grid.box, self if self.constants else self.settled(pixels)
        return settled._paint(whole, [(whole, pixels)], progress)

    def _reader(self, pieces: Pieces) -> RasterReader:
        dataset = replace(self.dataset, pieces=pieces)
        reader = self.options.reader(dataset, self.model.card.source)
        reader.white = self.white
        return reader

    def _settled(
        self, boxes: Sequence[Box], whole: Any, sample: Values | None, *parts: Values
    ) -> Self:
        """With all that is scene-wide. ``sample`` shows the range, if the type does not.

        The ``whole`` is read only if the ``parts``, which lie in ``boxes``, show too little.
        """
        array, pieces = self, [*zip(boxes, parts, strict=True), (self.lattice.grid.box, whole)]
        if self.model.card.source.is_picture and self.dataset.may_be_rgba:
            found = replace(self.dataset, pieces=pieces).with_alpha_found(self.options.bands)
            array = replace(array, dataset=replace(found, pieces=()))
        surveying = replace(array, dataset=replace(array.dataset, survey=None))._reader(pieces)
        dataset = array.dataset.with_survey(survey := surveying.survey)
        array = replace(array, dataset=dataset, masked=array.masked or survey.masks)
        if sample is not None:
            grid = Grid(*sample.shape[1:])
            small = replace(
                array, dataset=replace(dataset, grid=grid, survey=RasterSurvey(survey.fills))
            )
            array = replace(array, white=small._reader([(grid.box, sample)]).white)
        scene = Scene(array.model, array.options, array._reader(pieces), array.lattice)
        return replace(array, constants=scene.constants)

    def _paint(self, box: Box, pieces: Pieces, progress: Progress) -> Values:
        target = self.model.card.target
        scene = Scene(self.model, self.options, self._reader(pieces), self.lattice, self.constants)
        values = np.full((len(target.names), *box.shape), self.fill or 0, target.dtype)
        valid, done = np.zeros(box.shape if self.masked else 0, bool), 0
        for part, patches in Pipeline(scene, [Picture()]).patches(box):
            place = part.inside(Box(0, 0, 0, 0))
            if patch := patches.get(Picture()):
                values[:, *place] = marked(patch, self.fill)
                if self.masked:
                    valid[place] = patch.valid
            done += part.area
            progress(done / box.area, "Translating")
        if not self.masked or self.fill is not None:
            return values
        return np.ma.MaskedArray(values, np.repeat(~valid[None], len(values), axis=0))

    def _probes(self, pixels: Any) -> tuple[list[Box], list[Any]]:
        """The boxes that ``_settled`` is sure to read, and its lazy sample and parts."""
        card, whole = self.model.card, self.lattice.grid.box
        boxes = probed_boxes(card, self.options, self.lattice, masked=self.masked)
        boxes += alpha_samples(whole) if self.dataset.may_be_rgba else []
        boxes += surveyed_boxes(whole, self.dataset.dtype)
        step = 1 + math.isqrt(whole.area // RANGE_SAMPLES)
        sample = (
            pixels[:, ::step, ::step]
            if card.source.is_picture and pixels.dtype != np.uint8
            else None
        )
        return boxes, [sample, *(pixels[:, *box.inside(whole)] for box in boxes)]

    def _settling(self, pixels: Any) -> Any:
        """A Dask task that gives the settled scene."""
        if self.constants:
            return _task(replace, self)()
        if _client_of(
            pixels
        ):  # A task cannot reach persisted chunks, and they cost little to read.
            return _task(replace, self.settled(pixels))()
        boxes, wanted = self._probes(pixels)
        return _task(self._settled, boxes, _OnDemand(pixels, "synchronous"))(*wanted)

    def _lazily(self, pixels: Any) -> Any:
        """Each block depends on the chunks around it, and on the scene's constants."""
        from dask.array.core import map_blocks
        from dask.array.overlap import overlap

        card, options, lattice = self.model.card, self.options, self.lattice
        whole = lattice.grid.box
        settled = self._settling(pixels)
        # Until it is settled, it may turn out to have a collar.
        margin = context(card, options, lattice, masked=self.masked or not self.constants)
        shape = chip_shape(card, options, lattice, chip_side(options.device))
        chunks = [
            _chunks(size, side, margin) for size, side in zip(whole.shape, shape, strict=True)
        ]
        depth = {axis: margin * (len(each) > 1) for axis, each in enumerate(chunks, 1)}
        windows = overlap(pixels.rechunk((-1, *chunks)), depth, "none")  # type: ignore[no-untyped-call]
        spans = [list(pairwise(accumulate(each, initial=0))) for each in chunks]
        meta = np.empty((0, 0, 0), card.target.dtype)
        return map_blocks(  # type: ignore[no-untyped-call]
            _LazyBlock(spans, margin),
            windows,
            settled,
            chunks=((len(card.target.names),), *chunks),
            meta=np.ma.MaskedArray(meta) if self.masked and self.fill is None else meta,
            name=f"rsgan-{settled.key}",
        )


@dataclass(frozen=True)
class _LazyBlock:
    spans: Sequence[Sequence[tuple[int, int]]]
    margin: int

    def __call__(self, window: Values, array: ArrayScene, block_id: tuple[int, int, int]) -> Values:
        (top, bottom), (left, right) = self.spans[0][block_id[1]], self.spans[1][block_id[2]]
        box = Box(top, left, bottom, right)
        held = box.grown(self.margin).clipped(array.lattice.grid.box)
        return array._paint(box, [(held, window)], silent)


class _OnDemand:
    """A Dask array that computes what is indexed, and that Dask does not take for an argument."""

    def __init__(self, pixels: Any, scheduler: Any) -> None:
        self._pixels, self._scheduler = pixels, scheduler

    def __getitem__(self, place: Any) -> Any:
        return self._pixels[place].compute(scheduler=self._scheduler)


def _task(function: Callable[..., ArrayScene], *first: object) -> Any:
    """A Dask task with its first arguments bound, so that Dask does not search them for arrays."""
    from dask.delayed import delayed

    return delayed(partial(function, *first), name="rsgan-constants", pure=False)


def _client_of(pixels: Any) -> Any:
    """The Dask client that holds a persisted array's chunks. It need not be the default one."""
    distributed = sys.modules.get("distributed")
    futures = distributed.futures_of(pixels) if distributed else []
    return futures[0].client if futures else None


def _chunks(size: int, side: int, least: int) -> tuple[int, ...]:
    """Dask takes a margin only from the next chunk, so none may be smaller than that."""
    count, rest = divmod(size, side := max(side, least))
    if count and rest < least:
        return (*[side] * (count - 1), side + rest)
    return (*[side] * count, rest)
