"""Reads ``--style``: codes from a reference picture through NPIL, or from an output's tags."""

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader

from ..errors import InputError, OptionError, RsganWarning
from ..files import Name
from ..geo.box import Box
from ..geo.grid import Grid
from ..inference.codes import Codes
from ..inference.preprocessing import Coverage, PixelInput, reader_for
from ..inference.resolution import lattice_for
from ..inference.style import ReferenceStyle, StylePhoto, Tint, within
from ..models.archive import Model
from ..models.bands import Bands
from ..models.card import has_npil
from ..networks import CODE_SIZE
from ..progress import Progress, silent
from ..raster.align import Aligned
from ..raster.gdal import files_behind, gdal_session, open_dataset
from ..raster.interface import Patch
from .tags import PREFIX

_PROBE_SIZE = 256  # About the crops that E_t learns from.
_LEAST_SIZE = 64
_PROBES_A_SIDE = 4
_FARTHEST = 3.0  # From the prior's centre. An unfamiliar picture can get a code far beyond it.
_FARTHEST_WITH_TINT = 0.5  # The palette then gives the colours, and the code only the rest.


def read_style(name: Name, model: Model, progress: Progress = silent) -> ReferenceStyle:
    """Both codes of an earlier output of this model, or else the z_t that a picture shows."""
    with gdal_session(), open_dataset(os.fspath(name)) as dataset:
        tags, files = dataset.tags(), frozenset(files_behind(dataset))
        if tags.get(f"{PREFIX}MODEL_SHA256") in model.lineage:
            z_t, z_s = (_tagged(tags, key, dataset.name) for key in ("CODE_T", "CODE_S"))
            return ReferenceStyle(z_t, z_s, None, files, _tagged_tint(tags, dataset.name))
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
) -> ReferenceStyle:
    """E_t's mean over probes of the picture, at the model's scale."""
    from ..inference.onnx_runtime import OnnxRuntime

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
    photo, runtime = PixelInput(reader, lattice, card.target), OnnxRuntime(model, threads=1)
    pictures, z_t = list(map(photo.read, probes)), np.array(card.style_centre, np.float32)
    if has_npil(card.variant):
        z_t = np.mean(list(map(runtime.infer, pictures)), axis=0)
    if card.palette:
        pixels = np.hstack([card.target.restore(each).reshape(3, -1) for each in pictures])
        name = os.path.abspath(dataset.name) if os.path.lexists(dataset.name) else dataset.name  # noqa: PTH100
        tint = Tint.of_photo(pixels, card.target)
        again = StylePhoto(reader.grid, partial(_read_on, name, card.target))
        return ReferenceStyle(within(z_t, _FARTHEST_WITH_TINT), None, None, files, tint, again)
    colour = np.mean([each.mean(axis=(1, 2)) for each in pictures], axis=0)
    return ReferenceStyle(
        within(z_t, _FARTHEST), None, None if card.target.classes else colour, files
    )


def _read_on(name: str, target: Bands, grids: Sequence[Grid]) -> list[Patch]:
    with gdal_session(), open_dataset(name) as dataset:
        reader = reader_for(dataset, target, None, silent)
        return [
            Aligned(reader, reader.grid, grid, centre=target.centre).read(grid.box)
            for grid in grids
        ]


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
