"""Everything that one pass over a scene makes: samples, their deviation and a Grad-CAM."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..geo.box import Box
from ..geo.lattice import Pixels
from ..inference.scene import Scene
from ..raster.interface import Values
from .deviation import Deviation

if TYPE_CHECKING:
    from ..explanation.gradcam import GradCam


@dataclass(frozen=True)
class Products:
    """The ``paint`` and ``finish`` of a pipeline. The first ``kept`` versions are outputs."""

    scene: Scene
    kept: int = 1
    deviation: bool = False
    cam: "GradCam | None" = None
    heat: bool = False

    def paint(self, where: Box) -> Pixels:
        """The channels of each version in turn, and then the heat."""
        scene, channels = self.scene, self.scene.model.card.target.channels
        if self.cam and not self.kept:
            return self.cam.paint(where)
        if len(scene.versions) == 1 and not self.cam:
            return scene.paint(where)
        count = len(scene.versions) * channels + bool(self.cam)
        planes = np.empty((count, *where.shape), np.float32)
        for index, pixels in enumerate(scene.painter.paint_each(where, scene.versions)):
            planes[index * channels :][:channels] = pixels
        if self.cam:
            planes[-1:] = self.cam.paint(where)
        return planes

    def finish(self, planes: Pixels, box: Box) -> list[Values]:
        scene = self.scene
        versions = np.split(planes[:-1] if self.cam else planes, len(scene.versions))
        results = [scene.finish(pixels, box)[0] for pixels in versions[: self.kept]]
        if self.deviation:
            deviation = Deviation(scene.model.card.target)
            for pixels in versions:
                deviation.add(pixels)
            results.append(deviation.result())
        if self.cam:
            results.append(self.cam.overlay(planes[-1:], box))
        if self.heat:
            results.append(planes[-1:].clip(min=0))  # Resampling overshoots.
        return results
