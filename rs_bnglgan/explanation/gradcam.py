"""Grad-CAM (Selvaraju et al. 2017) of a whole scene, with no seams.

A first pass sums the score's gradient over tiles that the scene alone places. That fixes one
weight for each channel, and one colour scale. Any box can then be painted by itself.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError, ModelError, RsganWarning, needs_extra
from ..geo.box import Box
from ..geo.lattice import Pixels
from ..inference import feathering
from ..inference.codes import chip_noise
from ..inference.coverage import Coverage
from ..inference.runtimes import resolve_device
from ..inference.scene import Scene
from ..models.archive import WEIGHTS, Model
from ..models.bands import as_picture
from ..parallel import in_order
from ..progress import Progress, silent
from ..raster.interface import Values
from ..translation.tags import PREFIX
from .focus import DEFAULT_FOCUS, Focus
from .heat_colours import blended

if TYPE_CHECKING:
    from .cam_network import CamNetwork, Inputs, Reading

TILE = 640
SURVEYED_PIXELS = 32 * TILE**2
"""The first pass stops after this many valid pixels. Up to here it is exact."""

_JUDGE_REACH = 32  # A score of the PatchGAN sees 31 px beyond its own cell, and is padded there.
_SCALE_SAMPLES = 50_000
_SCALE_PERCENTILES = (1, 99)
_COST = 6  # In translations by ONNX Runtime, to weigh against starting a GPU.
_GOLDEN = 0.6180339887

_latest: dict[tuple[bytes, str, str], "CamNetwork"] = {}
_opening = threading.Lock()


class GradCam:
    """``score`` is the mean of what is explained, or None if the scene has no valid pixel."""

    def __init__(
        self, scene: Scene, focus: Focus = DEFAULT_FOCUS, progress: Progress = silent
    ) -> None:
        self._scene, self._focus, self._progress = scene, focus, progress
        self._geometry, extent = scene.model.card.geometry, scene.lattice.extent
        self._bounds = extent.snapped(self._geometry.stride)
        self._network = _network(
            scene.model, resolve_device(scene.options.device, _COST * extent.area)
        )
        self.score_name = self._network.score_name(focus)
        self.score: float | None = None

        whole = readings = self._survey(Coverage(scene.source, scene.lattice), self._bounds)
        if focus.region is not None:
            cutline = focus.region.on(scene.grid)
            inside = Coverage(scene.source, scene.lattice, cutline.mask)
            readings = self._survey(inside, scene.lattice.needed_for(cutline.box))
            if not readings:
                raise InputError("The region holds no valid pixel of the input.")
        if readings:
            pixels = sum(count for count, _ in readings)
            self.score = sum(reading.score for _, reading in readings) / pixels
            self._weights = np.sum([reading.gradient for _, reading in readings], axis=0) / pixels
            self._low, self._high = self._scale(np.vstack([each.features for _, each in whole]))

    @property
    def tags(self) -> dict[str, str]:
        facts = {"SCORE": self.score_name, "LAYER": self._focus.layer}
        if self.score is not None:
            facts["RANGE"] = f"{self._low:.6g},{self._high:.6g}"
        return {f"{PREFIX}GRADCAM_{key}": value for key, value in facts.items()}

    def paint(self, where: Box) -> Pixels:
        """One plane of heat over a box of the lattice: 0 is coldest, and about 1 % is above 1."""
        if self.score is None:
            return np.zeros((1, *where.shape), np.float32)
        if self._geometry.feathered:
            return feathering.feathered(self._paint, where)
        return self._paint(where)

    def overlay(self, heat: Pixels, box: Box) -> Values:
        """Heat on a box of the raster, in colour over the input."""
        scene = self._scene
        return blended(heat[0], as_picture(scene.model.card.source, scene.source.read(box).values))

    def _paint(self, where: Box) -> Pixels:
        chip = where.snapped(self._geometry.stride)
        heat = self._network.heat(self._focus.layer, self._inputs(chip), self._weights)
        scaled = (heat[:, *where.inside(chip)] - self._low) / (self._high - self._low)
        return np.maximum(scaled, 0, dtype=np.float32)

    def _inputs(self, chip: Box) -> "Inputs":
        scene = self._scene
        noise = chip_noise(scene.options.seed, chip, self._geometry, scene.model.card)
        (source,) = scene.input.read_each(chip.grown(self._geometry.halo), [scene.options.seed])
        return source, scene.codes, noise

    def _survey(self, coverage: Coverage, box: Box) -> list[tuple[float, "Reading"]]:
        """For each tile that was read, how many pixels count in it and what it gave."""
        tiles = list(self._tiles(coverage, box))
        total = sum(count for count, _ in tiles)

        def read(job: tuple[float, Box]) -> tuple[float, "Reading"]:
            count, tile = job
            chip = tile.grown(_JUDGE_REACH).clipped(self._bounds)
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

    def _tiles(self, coverage: Coverage, box: Box) -> Iterator[tuple[float, Box]]:
        """Tiles of ``box`` that count, in an order that spreads them evenly over it."""
        side = feathering.STEP if self._geometry.feathered else TILE
        tiles = list(box.snapped(self._geometry.stride).clipped(self._bounds).chips(side, side))
        found = 0.0
        for index in np.argsort(np.arange(len(tiles)) * _GOLDEN % 1):
            if count := float(coverage.read(tiles[index]).sum()):
                yield count, tiles[index]
                if (found := found + count) >= SURVEYED_PIXELS:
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
                "here, so the heat map is cold all over. Try another --layer.",
                RsganWarning,
                stacklevel=3,
            )
            high = float(abs(heat).max()) or 1
        return low, high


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
