"""Grad-CAM (Selvaraju et al. 2017) of a whole scene, with no seams.

A first pass sums the score's gradient over tiles that the scene alone places. That fixes one
weight for each channel, and one colour scale. Any box can then be painted by itself.
"""

import json
import threading
import warnings
from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError, ModelError, OptionError, RsganWarning, needs_extra
from ..geo.box import Box
from ..geo.lattice import Pixels
from ..inference.codes import chip_noise
from ..inference.options import LAST, Focus
from ..inference.painter import FEATHERED_STEP, feathered
from ..inference.preprocessing import Coverage
from ..inference.runtimes import resolve_device
from ..inference.scene import Scene
from ..models.archive import WEIGHTS, Model
from ..models.bands import as_picture
from ..models.card import Card
from ..parallel import in_order
from ..progress import Progress, silent
from ..raster.interface import Values
from . import band_shares

if TYPE_CHECKING:
    from .cam_network import CamNetwork, ChipGradient, Inputs

SHARES_TAG = "BAND_SHARES"
TILE = 640
WEIGHED_PIXELS = 32 * TILE**2
"""The first pass stops after this many valid pixels. Up to here it is exact."""

_SCORE_REACH = 32  # A score of the PatchGAN sees 31 px beyond its own cell, and is padded there.
_SCALE_SAMPLES = 50_000
_SCALE_PERCENTILES = (1, 99)
_COST = 6  # In translations by ONNX Runtime, to weigh against starting a GPU.
_GOLDEN = 0.6180339887

# Heat as colour: blue is low, and red is high.
_STOPS = (
    (30, 30, 130),
    (30, 110, 235),
    (40, 210, 200),
    (150, 235, 70),
    (255, 210, 40),
    (250, 110, 20),
    (200, 10, 10),
)
_STEPS = 1024
_OPACITY = 0.6
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_RAMP = np.array(
    [
        np.interp(np.linspace(0, len(_STOPS) - 1, _STEPS), range(len(_STOPS)), band)
        for band in zip(*_STOPS, strict=True)
    ],
    np.float32,
)

_latest: dict[tuple[bytes, str, str], "CamNetwork"] = {}
_opening = threading.Lock()


def layer_names(card: Card) -> list[str]:
    """The feature maps on offer, from input to output."""
    other = card.architecture.smp_encoder or card.architecture.detail_width
    parts = ("decoder",) if other else ("encoder", "decoder")
    return [*(f"{part}{level}" for part in parts for level in range(1, 5)), LAST]


def check_gradcam(card: Card, focus: Focus) -> None:
    """Refuse now what would fail after the work had begun."""
    target = card.target
    if focus.layer not in layer_names(card):
        raise OptionError(
            f"{card.name} has no layer {focus.layer}. Use one of {', '.join(layer_names(card))}."
        )
    classes = ", ".join(map(str, target.classes))
    if focus.score_band is not None and classes:
        raise OptionError(
            f"{card.name} makes classes, not bands. Give --score-class one of {classes}."
        )
    if focus.score_class is not None and not classes:
        raise OptionError(f"{card.name} makes bands, not classes. Use --score-band.")
    if focus.score_class not in (None, *target.classes):
        raise OptionError(f"--score-class must be one of {classes}, not {focus.score_class}.")
    if focus.score_band is not None and not 1 <= focus.score_band <= len(target.names):
        bands = ", ".join(f"{number} ({name})" for number, name in enumerate(target.names, 1))
        raise OptionError(
            f"--score-band must be one of the output's {bands}, not {focus.score_band}."
        )
    with needs_extra("Grad-CAM"):
        for package in ("torch", "safetensors"):
            if not find_spec(package):
                raise ModuleNotFoundError(name=package)


class GradCam:
    """``score`` is the mean of what is explained, or None if the scene has no valid pixel.

    With ``sheet``, only that box of the raster is weighed. ``band_shares`` says how much each
    source band counted. It is measured only for a ``focus``, as ``explain`` gives.
    """

    def __init__(
        self,
        scene: Scene,
        focus: Focus | None = None,
        progress: Progress = silent,
        sheet: Box | None = None,
    ) -> None:
        explaining, focus = focus is not None, focus or Focus()
        self._scene, self._focus, self._progress = scene, focus, progress
        self._geometry, extent = scene.model.card.geometry, scene.lattice.extent
        self._bounds = extent.snapped(self._geometry.stride)
        extent = scene.lattice.needed_for(sheet) if sheet else extent
        self._network = _network(
            scene.model, resolve_device(scene.options.device, _COST * extent.area)
        )
        self.score_name = self._network.score_name(focus)
        self.score: float | None = None
        self.band_shares: dict[str, float] = {}

        coverage = Coverage(scene.source, scene.lattice)
        whole = readings = self._first_pass(coverage, extent)
        if focus.region is not None:
            cutline = focus.region.value.on(scene.grid)
            coverage = Coverage(scene.source, scene.lattice, cutline.mask)
            extent = scene.lattice.needed_for(cutline.box)
            readings = self._first_pass(coverage, extent)
            if not readings:
                raise InputError("The region holds no valid pixel of the input.")
        if readings:
            pixels = sum(count for count, _ in readings)
            self.score = sum(reading.score for _, reading in readings) / pixels
            self._weights = np.sum([reading.gradient for _, reading in readings], axis=0) / pixels
            self._low, self._high = self._scale(np.vstack([each.features for _, each in whole]))
        if readings and explaining:
            enough = band_shares.pixels_to_sample(scene.model.card)
            tiles = (tile for _, tile in self._tiles(coverage, extent, band_shares.TILE, enough))
            self.band_shares = band_shares.band_shares(scene, focus, coverage, tiles)

    @property
    def facts(self) -> dict[str, str]:
        """For the tags of an output."""
        facts = {"SCORE": self.score_name, "LAYER": self._focus.layer}
        if self.score is not None:
            facts["RANGE"] = f"{self._low:.6g},{self._high:.6g}"
        tags = {f"GRADCAM_{key}": value for key, value in facts.items()}
        return tags | {SHARES_TAG: json.dumps(self.band_shares)} if self.band_shares else tags

    @property
    def caption(self) -> str:
        """For a preview."""
        shares = f" Share of each input: {band_shares.listed(self.band_shares)}."
        subject = f"Grad-CAM of {self.score_name}, at the layer {self._focus.layer}."
        return subject + shares * bool(self.band_shares)

    def paint(self, where: Box) -> Pixels:
        """One plane of heat over a box of the lattice: 0 is coldest, and about 1 % is above 1."""
        if self.score is None:
            return np.zeros((1, *where.shape), np.float32)
        if self._geometry.feathered:
            return feathered(self._paint, where)
        return self._paint(where)

    def _paint(self, where: Box) -> Pixels:
        chip = where.snapped(self._geometry.stride)
        heat = self._network.heat(self._focus.layer, self._inputs(chip), self._weights)
        scaled = (heat[:, *where.inside(chip)] - self._low) / (self._high - self._low)
        return np.maximum(scaled, 0, dtype=np.float32)

    def _inputs(self, chip: Box) -> "Inputs":
        scene = self._scene
        (given,) = scene.input.read_each(chip.grown(self._geometry.halo), [scene.options.seed])
        noise = chip_noise(scene.options.seed, chip, self._geometry, scene.model.card)
        return given.source, scene.codes, noise

    def _first_pass(self, coverage: Coverage, box: Box) -> list[tuple[float, "ChipGradient"]]:
        """For each tile that was read, how many pixels count in it and what it gave."""
        side = FEATHERED_STEP if self._geometry.feathered else TILE
        tiles = list(self._tiles(coverage, box, side, WEIGHED_PIXELS))
        total = sum(count for count, _ in tiles)

        def read(job: tuple[float, Box]) -> tuple[float, "ChipGradient"]:
            count, tile = job
            chip = tile.grown(_SCORE_REACH).clipped(self._bounds)
            shares = np.zeros((1, *chip.shape), np.float32)
            shares[:, *tile.inside(chip)] = coverage.read(tile)
            places = np.flatnonzero(shares >= shares.max() / 2)
            wanted = int(np.ceil(_SCALE_SAMPLES * count / total))
            sampled = np.divmod(np.random.default_rng(0).choice(places, wanted), chip.shape[1])
            return count, self._network.read(
                self._focus, self._inputs(chip), shares, np.stack(sampled)
            )

        readings = []
        with closing(in_order(read, tiles, 2)) as results:
            for reading in results:
                readings.append(reading)
                self._progress(len(readings) / len(tiles), "Weighing channels")
        return readings

    def _tiles(
        self, coverage: Coverage, box: Box, side: int, enough: int
    ) -> Iterator[tuple[float, Box]]:
        """Tiles of ``box`` that count, spread evenly over it, until they hold ``enough`` pixels."""
        tiles = list(box.snapped(self._geometry.stride).clipped(self._bounds).chips(side, side))
        found = 0.0
        for index in np.argsort(np.arange(len(tiles)) * _GOLDEN % 1):
            if count := float(coverage.read(tiles[index]).sum()):
                yield count, tiles[index]
                if (found := found + count) >= enough:
                    return

    def _scale(self, features: Pixels) -> tuple[float, float]:
        heat = features @ self._weights
        if not np.isfinite(heat).all():
            raise ModelError(
                f"{self._scene.model.path} gave gradients that are not finite. The model is "
                "damaged, or the input is far outside the range it was trained on."
            )
        low, high = map(float, np.percentile(heat.clip(min=0), _SCALE_PERCENTILES))
        if high <= low:
            low, high = 0, float(heat.max())
        if high <= 0:
            warnings.warn(
                f"Nothing in the {self._focus.layer} layer raises the {self.score_name} score "
                "here, so the heat map is cold all over. Try another, with rsgan explain --layer.",
                RsganWarning,
                stacklevel=3,
            )
            high = float(abs(heat).max()) or 1
        return low, high


def overlay(scene: Scene, heat: Pixels, box: Box) -> Values:
    """RGB from heat on a box of the raster. The input under it is grey, so hue means heat alone."""
    return coloured(heat[0], as_picture(scene.model.card.source, scene.source.read(box).values))


def coloured(heat: Pixels, picture: Values) -> Values:
    """RGB planes, from rows and columns of heat over rows, columns and RGB."""
    steps = (heat.clip(0, 1) * (_STEPS - 1)).astype(np.intp)
    colours = (_OPACITY * _RAMP + 0.5).take(steps, axis=1)
    colours += np.einsum("ijk,k->ij", picture, (1 - _OPACITY) * _LUMA)
    return np.asarray(colours, np.uint8)


def _network(model: Model, device: str) -> "CamNetwork":
    """The scenes of a folder share one."""
    with needs_extra("Grad-CAM"):
        from .cam_network import CamNetwork
    key = model.members[WEIGHTS], model.card.model_dump_json(), device
    with _opening:
        if key not in _latest:
            _latest.clear()
            _latest[key] = CamNetwork(model, device)
        return _latest[key]
