"""Translates bands, rows and columns in memory: at once, or block by block as Dask asks."""

import math
from collections.abc import Sequence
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
from ..inference.preprocessing import reader_for
from ..inference.resolution import lattice_for
from ..inference.runtimes import chip_side
from ..inference.scene import Scene, SceneConstants, chip_shape, context, surveyed
from ..models.archive import Model
from ..progress import Progress, silent
from ..raster.array_dataset import ArrayDataset
from ..raster.bands import alpha_samples
from ..raster.interface import Values
from ..raster.reader import RANGE_SAMPLES, RasterReader
from ..raster.writer import marked
from .pipeline import Pipeline

Pieces = Sequence[tuple[Box, Values]]


@dataclass(frozen=True)
class ArrayJob:
    """Invalid pixels come out as ``fill``, or masked. ``white`` and ``survey`` are found first."""

    model: Model
    options: Options
    dataset: ArrayDataset
    lattice: Lattice
    masked: bool
    fill: float | None = None
    white: int | None = None
    survey: SceneConstants | None = None

    @classmethod
    def of(
        cls,
        pixels: Any,
        grid: Grid,
        names: Sequence[str],
        nodata: float | None,
        model: Model,
        options: Options,
    ) -> Self:
        """It reads no pixel, and refuses what it can."""
        if pixels.dtype.kind not in "uif" or not math.prod(pixels.shape) > 0:
            raise InputError(
                f"The array holds {pixels.dtype} in the shape {pixels.shape}. Give one of known "
                "size that holds real numbers."
            )
        has_mask = np.ma.isMaskedArray(getattr(pixels, "_meta", pixels))
        descriptions = tuple(names) or (None,) * len(pixels)
        dataset = ArrayDataset(grid, pixels.dtype.name, descriptions, nodata, has_mask)
        side = model.card.source
        likely = dataset.as_rgba() if side.is_picture and dataset.may_be_rgba else dataset
        masked = reader_for(likely, side, options.bands, silent).masked
        lattice = lattice_for(grid, model.card, options.resolution)
        return cls(model, options, dataset, lattice, masked)

    def run(self, pixels: Any, progress: Progress) -> tuple[Any, SceneConstants | None]:
        """The output, and its survey unless it is lazy."""
        if hasattr(pixels, "dask"):
            return self._lazily(pixels), None
        whole = self.lattice.grid.box
        job = self._settled([whole], pixels, pixels)
        return job._paint(whole, [(whole, pixels)], progress), job.survey

    def _reader(self, pieces: Pieces) -> RasterReader:
        dataset = replace(self.dataset, pieces=pieces)
        reader = reader_for(dataset, self.model.card.source, self.options.bands, silent)
        reader.white = self.white
        return reader

    def _settled(self, boxes: Sequence[Box], sample: Values | None, *parts: Values) -> Self:
        """With all that is scene-wide. ``sample`` shows the range, if the type does not."""
        job, pieces = self, list(zip(boxes, parts, strict=True))
        if self.model.card.source.is_picture and self.dataset.may_be_rgba:
            found = replace(self.dataset, pieces=pieces).with_alpha_found(self.options.bands)
            job = replace(job, dataset=replace(found, pieces=()))
        if sample is not None:
            grid = Grid(*sample.shape[1:])
            small = replace(job, dataset=replace(job.dataset, grid=grid))
            job = replace(job, white=small._reader([(grid.box, sample)]).white)
        in_hand = self.lattice.grid.box in boxes
        scene = Scene(job.model, job.options, job._reader(pieces), job.lattice, search=in_hand)
        return replace(job, survey=scene.survey)

    def _paint(self, box: Box, pieces: Pieces, progress: Progress) -> Values:
        target = self.model.card.target
        scene = Scene(self.model, self.options, self._reader(pieces), self.lattice, self.survey)
        values = np.full((len(target.names), *box.shape), self.fill or 0, target.dtype)
        valid, done = np.zeros(box.shape if self.masked else 0, bool), 0
        pipeline = Pipeline(scene, scene.paint, scene.finish)
        for part, patches in pipeline.patches(box):
            place = part.inside(Box(0, 0, 0, 0))
            for patch in patches:
                values[:, *place] = marked(patch, self.fill)
                if self.masked:
                    valid[place] = patch.valid
            done += part.area
            progress(done / box.area, "Translating")
        if not self.masked or self.fill is not None:
            return values
        return np.ma.MaskedArray(values, np.repeat(~valid[None], len(values), axis=0))

    def _lazily(self, pixels: Any) -> Any:
        """Each block depends on the chunks around it, and on one survey of a few samples."""
        from dask.array.core import map_blocks
        from dask.array.overlap import overlap
        from dask.delayed import delayed

        card, options, lattice, whole = (
            self.model.card,
            self.options,
            self.lattice,
            self.lattice.grid.box,
        )
        boxes = surveyed(card, options, lattice, masked=self.masked)
        boxes += alpha_samples(whole) if self.dataset.may_be_rgba else []
        step = 1 + math.isqrt(whole.area // RANGE_SAMPLES)
        sample = (
            pixels[:, ::step, ::step]
            if card.source.is_picture and pixels.dtype != np.uint8
            else None
        )
        parts = [pixels[:, *box.inside(whole)] for box in boxes]
        settle = delayed(partial(self._settled, boxes), name="rsgan-survey", pure=False)
        settled = settle(sample, *parts)

        margin = context(card, options, lattice, masked=self.masked)
        shape = chip_shape(card, options, lattice, chip_side(options.device))
        chunks = [
            _chunks(size, side, margin) for size, side in zip(whole.shape, shape, strict=True)
        ]
        depth = {axis: margin * (len(each) > 1) for axis, each in enumerate(chunks, 1)}
        windows = overlap(pixels.rechunk((-1, *chunks)), depth, "none")  # type: ignore[no-untyped-call]
        spans = [list(pairwise(accumulate(each, initial=0))) for each in chunks]
        meta = np.empty((0, 0, 0), card.target.dtype)
        return map_blocks(  # type: ignore[no-untyped-call]
            _Block(spans, margin),
            windows,
            settled,
            chunks=((len(card.target.names),), *chunks),
            meta=np.ma.MaskedArray(meta) if self.masked and self.fill is None else meta,
            name=f"rsgan-{settled.key}",
        )


@dataclass(frozen=True)
class _Block:
    spans: Sequence[Sequence[tuple[int, int]]]
    margin: int

    def __call__(self, window: Values, job: ArrayJob, block_id: tuple[int, int, int]) -> Values:
        (top, bottom), (left, right) = self.spans[0][block_id[1]], self.spans[1][block_id[2]]
        box = Box(top, left, bottom, right)
        held = box.grown(self.margin).clipped(job.lattice.grid.box)
        return job._paint(box, [(held, window)], silent)


def _chunks(size: int, side: int, least: int) -> tuple[int, ...]:
    """Dask takes a margin only from the next chunk, so none may be smaller than that."""
    count, rest = divmod(size, side := max(side, least))
    if count and rest < least:
        return (*[side] * (count - 1), side + rest)
    return (*[side] * count, rest)
