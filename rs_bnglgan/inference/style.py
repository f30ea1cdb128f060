"""``--style``: codes from a reference picture through NPIL, or from an earlier output's tags."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReader

from ..errors import InputError, OptionError, RsganWarning
from ..geo.box import Box
from ..models.archive import Model
from ..models.card import has_npil
from ..networks import CODE_SIZE
from ..progress import Progress, silent
from ..raster.gdal import files_behind, gdal_session, open_dataset
from ..translation.tags import PREFIX
from .coverage import Coverage
from .preprocessing import PixelInput, reader_for
from .resolution import lattice_for
from .runtimes import Codes
from .tint import Photo, Tint
from .tone import within

_PROBE_SIZE = 256  # About the crops that E_t learns from.
_LEAST_SIZE = 64
_PROBES_A_SIDE = 4
_FARTHEST = 3.0  # From the prior's centre. An unfamiliar picture can get a code far beyond it.
_FARTHEST_WITH_TINT = 1.5  # The palette then gives the colours, and the code only the rest.


@dataclass(frozen=True)
class Style:
    """``z_s`` is None where the seed still chooses it. ``files`` are those that were read.

    ``colour`` is a reference picture's mean in each standardised channel, to steer towards. A
    model of kinds gets a ``tint`` instead, which the ``photo`` refines where it covers the scene.
    """

    z_t: Codes
    z_s: Codes | None
    colour: NDArray[np.float32] | None
    files: frozenset[Path]
    tint: Tint | None = None
    photo: Photo | None = None

    @property
    def content(self) -> list[object]:
        """What tells it from another style."""
        codes = [None if x is None else x.tolist() for x in (self.z_t, self.z_s, self.colour)]
        return [
            *codes,
            *([self.tint.text, self.photo and self.photo.grid.profile()] if self.tint else []),
        ]


def read_style(name: str | PathLike[str], model: Model, progress: Progress = silent) -> Style:
    """Both codes of an earlier output of this model, or else the z_t that a picture shows."""
    with gdal_session(), open_dataset(os.fspath(name)) as dataset:
        tags, files = dataset.tags(), frozenset(files_behind(dataset))
        if tags.get(f"{PREFIX}MODEL_SHA256") in model.lineage:
            z_t, z_s = (_tagged(tags, key, dataset.name) for key in ("CODE_T", "CODE_S"))
            return Style(z_t, z_s, None, files, _tagged_tint(tags, dataset.name))
        if not (has_npil(model.card.variant) or model.card.palette):
            raise OptionError(
                f"{model.card.name} was trained without NPIL, so it cannot read a style from a "
                "picture. Give --style one of its own outputs, or try another --seed."
            )
        return _inferred(dataset, model, progress, files)


def _tagged(tags: Mapping[str, str], key: str, name: str) -> Codes:
    try:
        code = np.array(tags.get(PREFIX + key, "").split(","), np.float32)
        if code.shape == (CODE_SIZE,) and np.isfinite(code).all():
            return code
    except ValueError:
        pass
    raise InputError(
        f"The tag {PREFIX}{key} of {name} is not {CODE_SIZE} numbers. Give --style another file."
    )


def _tagged_tint(tags: Mapping[str, str], name: str) -> Tint | None:
    try:
        return Tint.from_text(text) if (text := tags.get(f"{PREFIX}TINT")) else None
    except ValueError:
        raise InputError(
            f"The tag {PREFIX}TINT of {name} is damaged. Give --style another file."
        ) from None


def _inferred(
    dataset: DatasetReader, model: Model, progress: Progress, files: frozenset[Path]
) -> Style:
    """E_t's mean over probes of the picture, at the model's scale."""
    from .onnx_runtime import OnnxRuntime

    card = model.card
    try:
        reader = reader_for(dataset, card.target, None, progress)
    except InputError as error:
        raise InputError(
            f"--style takes a raster like the model's output ({', '.join(card.target.names)}), "
            f"and it cannot tell which bands of {dataset.name} those are. Copy them into a file "
            "of their own: gdal_translate -b 3 -b 2 -b 1."
        ) from error
    # A reference of unknown scale still has its colours, and nothing is drawn from it.
    with warnings.catch_warnings(action="ignore", category=RsganWarning):
        lattice = lattice_for(reader.grid, card, "auto")
    probes = _valid_probes(Coverage(reader, lattice), lattice.extent)
    if not probes:
        raise InputError(f"{dataset.name} has no valid pixel, so --style finds no style in it.")
    feed, runtime = PixelInput(reader, lattice, card.target), OnnxRuntime(model, threads=1)
    pictures, z_t = list(map(feed.read, probes)), np.array(card.style_centre, np.float32)
    if has_npil(card.variant):
        z_t = np.mean(list(map(runtime.infer, pictures)), axis=0)
    if card.palette:
        pixels = np.hstack([card.target.restore(each).reshape(3, -1) for each in pictures])
        name = os.path.abspath(dataset.name) if os.path.lexists(dataset.name) else dataset.name  # noqa: PTH100
        tint, photo = Tint.of_photo(pixels, card.target), Photo(name, reader.grid)
        return Style(within(z_t, _FARTHEST_WITH_TINT), None, None, files, tint, photo)
    colour = np.mean([each.mean(axis=(1, 2)) for each in pictures], axis=0)
    return Style(within(z_t, _FARTHEST), None, None if card.target.classes else colour, files)


def _valid_probes(coverage: Coverage, extent: Box) -> list[Box]:
    """Evenly spread boxes that are nearly all valid: smaller ones if need be, or else the best."""

    def share(box: Box) -> float:
        return float(coverage.read(box).mean())

    for size in (_PROBE_SIZE, _PROBE_SIZE // 2, _LEAST_SIZE):
        boxes = extent.samples(_PROBES_A_SIDE * _PROBE_SIZE // size, size)
        if probes := [box for box in boxes if share(box) >= 0.95]:
            break
    else:
        best = max(extent.chips(_PROBE_SIZE, _PROBE_SIZE), key=share)
        best = max(best.chips(_LEAST_SIZE, _LEAST_SIZE), key=share)
        probes = [best] if share(best) else []
    # E_t has no padding, so a tiny picture is mirrored outwards.
    return [box.grown(max(0, _LEAST_SIZE + 1 - min(box.shape)) // 2) for box in probes]
