"""Several files of one footprint as the bands of one scene, on the grid of the finest."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import Any, Self

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from ...errors import InputError
from ...geo.box import Box
from ...geo.grid import Grid
from ...redaction import redact
from ..bands import find_alpha
from ..interface import Values
from .names import SPECTRAL, band_names, is_spectral
from .scales import declared_scales
from .view import DatasetView, Window


class Stack(str):
    """The name of a scene whose bands are in ``files``. ``open_dataset`` opens it as any other.

    Its text is that of a shell's braces, such as ``scene_{B02,B03}.tif``.
    """

    files: tuple[str, ...]

    def __new__(cls, files: Sequence[str]) -> Self:
        start, middles, end = differing_parts(list(map(redact, files)))
        text = f"{start}{{{','.join(middles)}}}{end}" if files[1:] else start
        stack = super().__new__(cls, text)
        stack.files = tuple(files)
        return stack

    def __reduce__(self) -> tuple[type[Self], tuple[tuple[str, ...]]]:
        return type(self), (self.files,)


def files_of(name: str) -> tuple[str, ...]:
    """Those of a stack, or else the name itself."""
    return name.files if isinstance(name, Stack) else (name,)


def absolute_name(name: str) -> str:
    """The name by which a process in another folder finds the same scene."""
    whole = [os.path.abspath(each) if os.path.lexists(each) else each for each in files_of(name)]  # noqa: PTH100
    return Stack(whole) if isinstance(name, Stack) else whole[0]


def differing_parts(texts: Sequence[str]) -> tuple[str, list[str], str]:
    """The words that all the texts begin with, the rest of each, and the words that end all."""
    words = [re.findall(r"[^\W_]+|.", text, re.S) for text in texts]
    start = _shared(words)
    end = _shared([each[start:][::-1] for each in words])
    middles = ["".join(each[start : len(each) - end]) for each in words]
    return "".join(words[0][:start]), middles, "".join(words[0][len(words[0]) - end :])


def band_in_name(name: str) -> re.Match[str] | None:
    """Where a file's path names a sensor's band, in its own name or its folder's."""
    if PurePath(name).name.startswith("MSK_"):  # Sentinel-2's masks of each band.
        return None
    folder = max(0, len(name) - len(PurePath(name).name) - len(PurePath(name).parent.name) - 1)
    return next(reversed(list(SPECTRAL.finditer(name, folder))), None)


def same_footprint(one: Grid, other: Grid) -> bool:
    """To within most of a coarser pixel. Landsat's panchromatic band is a quarter of one off."""
    if one.transform is None or other.transform is None:
        places = ([(p.row, p.col, p.x, p.y) for p in grid.gcps] for grid in (one, other))
        alike = one.transform is other.transform and next(places) == next(places)
        return alike and one.box == other.box
    if one.crs != other.crs or one.transform.is_degenerate or other.transform.is_degenerate:
        return False
    coarse, fine = sorted((one, other), key=lambda grid: grid.box.area)
    corners = np.array([(0, 0), (1, 0), (0, 1)], float)
    placed = coarse.to_pixels(fine.to_world(corners * (fine.width, fine.height)))
    slack = 0.25 if one.box == other.box else 1
    return bool(np.abs(placed - corners * (coarse.width, coarse.height)).max() < slack)


class StackDataset(DatasetView):
    """A coarser band repeats its nearest pixel, so that its classes and its fill stay exact.

    Attributes:
        loosely_named: The bands' names are only those of their files, and no sensor's.
    """

    driver = "STACK"

    def __init__(self, name: Stack, parts: Sequence[DatasetReader]) -> None:
        finest = max(parts, key=lambda part: part.height * part.width)
        super().__init__([finest, *(part for part in parts if part is not finest)])
        for part in parts:
            if not same_footprint(Grid.of(part), Grid.of(finest)):
                raise InputError(
                    f"{part.name} and {finest.name} do not cover the same ground in one CRS, so "
                    "they are not bands of one scene. Warp them to one grid, with gdalwarp."
                )
        self.name, self.files = name, [file for part in parts for file in part.files]
        alphas = [find_alpha(part, None) for part in parts]
        self._bands = [
            (part, band)
            for part, alpha in zip(parts, alphas, strict=True)
            for band in part.indexes
            if band != alpha
        ]
        self.count, self.indexes = len(self._bands), tuple(range(1, len(self._bands) + 1))
        self.dtypes = (np.result_type(*self._each("dtypes")).name,) * self.count
        self.nodatavals, self.units = self._each("nodatavals"), self._each("units")
        scales = (declared_scales(part)[band - 1] for part, band in self._bands)
        self.scales, self.offsets = zip(*scales, strict=True)
        self.colorinterp = (ColorInterp.undefined,) * self.count
        self.descriptions = tuple(_names(parts, alphas))
        described = any(name for part in parts for name in band_names(part))
        self.loosely_named = not (described or any(map(is_spectral, self.descriptions)))
        # No flag at all means that a band has a mask of its own.
        self.mask_flag_enums = [
            [] if _has_mask(part, band, alphas[parts.index(part)]) else [MaskFlags.all_valid]
            for part, band in self._bands
        ]
        self.block_shapes = [max(self._each("block_shapes"), key=lambda shape: shape[1])]

    def tags(self, band: int = 0, ns: str | None = None) -> dict[str, str]:
        part, own = self._bands[band - 1] if band else (self.parts[0], 0)
        return dict(part.tags(own, ns))

    def read(self, bands: int | Sequence[int], window: Window) -> Values:
        return self._gathered("read", bands, window).astype(self.dtypes[0], copy=False)

    def read_masks(self, bands: int | Sequence[int], window: Window) -> Values:
        return self._gathered("read_masks", bands, window)

    def _each(self, fact: str) -> tuple[Any, ...]:
        return tuple(getattr(part, fact)[band - 1] for part, band in self._bands)

    def _gathered(self, method: str, bands: int | Sequence[int], window: Window) -> Values:
        if isinstance(bands, int):
            return np.asarray(self._gathered(method, [bands], window)[0])
        planes = []
        for part, band in (self._bands[each - 1] for each in bands):
            read = getattr(part, method)
            if part.shape == self.shape:
                planes.append(read(band, window=window))
                continue
            onto = ~part.transform @ self.transform
            axes = zip(window, (onto.e, onto.a), (onto.f, onto.c), part.shape, strict=True)
            # The nudge keeps a centre on the very edge of a coarser pixel to one side of it.
            rows, columns = (
                ((np.arange(*span) + 0.5) * step + start + 1e-6).astype(np.int64).clip(0, size - 1)
                for span, step, start, size in axes
            )
            box = Box.around(rows, columns)
            plane = read(band, window=box.ranges)
            planes.append(plane.take(rows - box.top, 0).take(columns - box.left, 1))
        return np.stack(planes)


def _shared(texts: Sequence[Sequence[str]]) -> int:
    """How many words all begin with."""
    alike = takewhile(lambda words: len(set(words)) == 1, zip(*texts, strict=False))
    return len(list(alike))


def _names(parts: Sequence[DatasetReader], alphas: Sequence[int | None]) -> Iterator[str | None]:
    """A lone band is named by the sensor's band in its file's name, by its header, or else by
    what sets its file's name apart.
    """
    paths = [redact(part.name) for part in parts]
    spectral = [found and found[1] for found in map(band_in_name, paths)]
    headers = [band_names(part) for part in parts]
    stems = [PurePath(path).stem for path in paths]
    folders = [PurePath(path).parent.name for path in paths]
    loose = differing_parts(stems if len(set(stems)) == len(stems) else folders)[1]
    for place, (names, alpha) in enumerate(zip(headers, alphas, strict=True)):
        kept = [name for band, name in enumerate(names, 1) if band != alpha]
        if len(kept) > 1:
            yield from kept
        elif is_spectral(kept[0]) and headers.count(names) == 1:
            yield kept[0]
        elif spectral[place] and spectral.count(spectral[place]) == 1:
            yield spectral[place]
        else:
            yield kept[0] if kept[0] and headers.count(names) == 1 else loose[place]


def _has_mask(part: DatasetReader, band: int, alpha: int | None) -> bool:
    flags = set(part.mask_flag_enums[band - 1])
    if MaskFlags.alpha in flags:
        return alpha is not None
    return flags not in ({MaskFlags.all_valid}, {MaskFlags.nodata})
