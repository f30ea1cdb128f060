"""The classes of a source: the values of a class raster, or the flat colours of a map."""

from collections.abc import Iterable
from itertools import product
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ..errors import InputError
from ..models.bands import MAX_BANDS
from ..models.record import Record
from ..raster.interface import Patch

Labels = NDArray[np.int16]
"""Rows, columns of places in a legend, or ``UNLABELLED``."""

UNLABELLED = -1

_SAME_COLOUR = 6
_REACH = 16
_RAREST = 0.002
_MOST_COLOURS = 32
_LEAST_COVER = 0.25
_Colour = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]


class Legend(Record):
    """One value or one colour for each class, in the order of a segmenter's channels."""

    values: tuple[int, ...] = Field(default=(), max_length=MAX_BANDS)
    colours: tuple[_Colour, ...] = Field(default=(), max_length=MAX_BANDS)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.values) == bool(self.colours) or len(set(self.names)) < len(self.names):
            raise ValueError("give either values or colours, each of them once")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, self.values or self.colours))

    def labels(self, patch: Patch) -> Labels:
        """A map's pixel is of a class if it is near that colour, and far nearer than to another.

        That leaves out outlines, lettering and the blended pixels between two classes.
        """
        labels = np.full(patch.valid.shape, UNLABELLED, np.int16)
        for index, value in enumerate(self.values):
            labels[patch.values[0] == value] = index
        colours = np.array([list(bytes.fromhex(each[1:])) for each in self.colours], np.int16)
        for index, colour in enumerate(colours):
            nearest = np.delete(abs(colours - colour).max(axis=1), index).min(initial=255)
            away = abs(patch.values - colour[:, None, None]).max(axis=0)
            labels[away <= min(_REACH, (nearest - 1) // 2)] = index
        labels[~patch.valid] = UNLABELLED
        if self.colours:  # A hairline in a class's colour is not that class.
            padded, (rows, columns) = np.pad(labels, 1, "edge"), patch.valid.shape
            around = [
                padded[i : i + rows, j : j + columns] == labels
                for i, j in product(range(3), repeat=2)
            ]
            labels[np.sum(around, axis=0, dtype=np.uint8) < 4] = UNLABELLED
        return labels


def legend_of_colours(maps: Iterable[Patch]) -> Legend:
    """The colours that fill areas of these maps, commonest first."""
    samples, looked_at = [], 0
    for values, valid in maps:
        rows, columns = (size // 4 for size in valid.shape)
        cells = values[:, : 4 * rows, : 4 * columns].reshape(3, rows, 4, columns, 4)
        corners = np.stack([cells[:, :, down, :, across] for down in (0, 2) for across in (0, 2)])
        inside = valid[: 4 * rows : 4, : 4 * columns : 4]
        samples.append(
            corners[0][:, inside & (np.ptp(corners, axis=0).max(axis=0) <= _SAME_COLOUR)]
        )
        looked_at += int(inside.sum())
    flat = np.concatenate(samples, axis=1).astype(np.int32)
    codes, counts = np.unique(flat[0] << 16 | flat[1] << 8 | flat[2], return_counts=True)
    channels = np.stack([codes >> 16, codes >> 8 & 255, codes & 255])

    colours: list[str] = []
    left = counts.copy()
    while left.any() and len(colours) < _MOST_COLOURS:
        commonest = int(left.argmax())
        away = abs(channels - channels[:, [commonest]]).max(axis=0)
        # Compression scatters a colour, so the rim of one that is taken is not another class.
        is_peak = counts[commonest] >= counts[away <= _SAME_COLOUR].max()
        if left[commonest] < _RAREST * counts.sum() / 20:
            break
        if is_peak and left[away <= _SAME_COLOUR].sum() >= _RAREST * counts.sum():
            colours.append(f"#{codes[commonest]:06x}")
        left[away <= _SAME_COLOUR] = 0
    if len(colours) < 2 or counts.sum() - left.sum() < _LEAST_COVER * looked_at:
        raise InputError(
            "The sources are not made of a few flat colours, so they give no classes. A segmenter "
            "needs maps, label pictures or class rasters. If the sides are swapped, give "
            "--source-side; if they are class rasters, --source-kind classes."
        )
    return Legend(colours=tuple(colours))
