"""Carries the texture of a field, a lawn or a lake into the part of it that lies in a site.

On such even ground the eye finds any change of texture, and the network cannot know a field's
furrows. So the real texture is mirrored inwards along them.
"""

import cmath
import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...cartography.kinds import KINDS, KindPatch
from ...geo.box import Box
from ...raster.interface import Mask, Patch
from .filters import SMOOTH, Floats, agreed, blurred, broad_blur, local_mean, ramp, roughness
from .matching import SiteTile
from .rays import Rays
from .surroundings import identities

_NAMES = ("airport", "farmland", "meadow", "grass", "bare", "sand", "pitch", "water")
_OPEN = np.array([kind.name in _NAMES for kind in KINDS])
_LEAST_REAL, _LEAST_INSIDE = 1500, 1000
_MOST_APART = 24


class Furrows(NamedTuple):
    """``slope`` is rows to a column or, if they are ``steep``, columns to a row."""

    steep: bool
    slope: float

    @classmethod
    def of(cls, texture: Floats, usable: Mask) -> Self:
        down, across = np.array(np.gradient(blurred(texture, 1.2)))[:, usable]
        # Doubled angles, as a line has no front. A mean would lie between furrows and headland.
        axes = -np.square(across + 1j * down)
        axes /= np.sqrt(np.abs(axes)) + 1e-6
        angles = np.angle(axes)
        counts, edges = np.histogram(angles, 36, (-math.pi, math.pi), weights=np.abs(axes))
        commonest = edges[(counts + np.roll(counts, 1)).argmax()]
        for _ in range(2):
            commonest = cmath.phase(axes[np.cos(angles - commonest) > 0.95].sum())
        angle = commonest / 2
        steep = abs(angle) > math.pi / 4
        return cls(steep, 1 / math.tan(angle) if steep else math.tan(angle))

    def level[Value: np.generic](self, planes: NDArray[Value]) -> NDArray[Value]:
        """With the axes swapped if they are steep, there or back."""
        return np.ascontiguousarray(planes.swapaxes(-1, -2)) if self.steep else planes


class OpenGround:
    """For one site. Each field keeps the furrows that were first found in it."""

    def __init__(self) -> None:
        self._furrows: dict[int, Furrows] = {}

    def apply(
        self, levels: Floats, tile: SiteTile, box: Box, real: Patch, patch: KindPatch
    ) -> None:
        """Give the ``levels`` of a ``tile`` the ``real`` texture of the larger ``box``."""
        painted = np.zeros(box.shape, bool)
        painted[tile.box.inside(box)] = tile.inside | tile.known
        outside, inside = (
            np.bincount(patch.objects[where], minlength=len(patch.kinds))
            for where in (real.valid, painted & ~real.valid)
        )
        chosen = _OPEN[patch.kinds] & (outside >= _LEAST_REAL) & (inside >= _LEAST_INSIDE)
        numbers = identities(patch)
        for row in np.flatnonzero(chosen).tolist():
            field = patch.objects == row
            own = Box.around(*np.nonzero(field)).grown(8).moved(*box[:2]).clipped(box)
            shared, part = own.clipped(tile.box), own.inside(box)
            known = Patch(real.values[:, *part], (real.valid & field)[part])
            wanted = (field & painted)[part]
            view = levels[:, *shared.inside(tile.box)]
            self._carry(numbers[row], known, wanted, view, shared.inside(own))

    def _carry(
        self, identity: int, real: Patch, wanted: Mask, levels: Floats, within: tuple[slice, slice]
    ) -> None:
        """Change the ``wanted`` pixels of ``levels``, which lie ``within`` the ``real`` ones."""
        usable = _even_ground(real)
        if usable.sum() < max(_LEAST_REAL, real.valid.sum() / 3):
            return
        usual = real.values[:, usable].mean(axis=1)[:, None, None]
        sums = np.concatenate([(real.values - usual) * usable, usable[None]])
        near, far = broad_blur(sums, 7), broad_blur(sums, 32)
        tones = near[:-1] / (near[-1] + np.float32(1e-3))
        texture = (sums[:-1] - tones) * usable
        size = float(np.median(np.abs(texture.mean(axis=0)[usable][::7]))) + 0.1
        # A bright track would raise the tone around it, and leave a dark trace where it is dropped.
        excess = broad_blur(texture - texture.clip(-3 * size, 3 * size), 7)
        texture += usable * excess / (near[-1] + np.float32(1e-3))
        if identity not in self._furrows:
            self._furrows[identity] = Furrows.of(texture.mean(axis=0), blurred(usable, 1.5) > 0.9)
        furrows = self._furrows[identity]

        level, slope = furrows.level, furrows.slope
        rays = Rays(level(real.valid), level(wanted & ~real.valid), slope)
        planes = _along(level(texture), level(usable), slope, size)
        carried = level(rays.mirrored(planes) + np.delete(planes, -2, axis=0))[:, *within]
        # A field's tones, too, run along its furrows: one polygon often holds two crops.
        ends = level(rays.between(level(np.concatenate([tones * usable, usable[None]]))))
        tones = broad_blur(ends + sums + far / 20, 6)[:, *within]
        tones = tones[:-1] / (tones[-1] + np.float32(1e-4))

        own, found = wanted[within], carried[-1]
        # Where there is none to take, the painted texture serves, at the real one's strength.
        painted = levels - local_mean(levels, own, 2)
        strength = local_mean(np.abs(painted.mean(axis=0)), own, 3)
        painted *= ramp(local_mean(found, own, 1.5), 0.9, 0.2) * size / np.maximum(strength, size)
        made = usual + tones + carried[:-1] + painted
        # Hedges and shadows along its border stay as they were painted.
        borders = blurred(~wanted & ~real.valid, 2.5)[within]
        nearness = (30 * (far[-1] + broad_blur(ends[-1], 16)))[within].clip(max=1)
        levels += own * ramp(borders, 0.4, 0.02) * nearness * (made - levels)


def has_open_ground(tile: SiteTile) -> bool:
    return bool(_OPEN[tile.kinds[tile.inside]].sum() >= _LEAST_INSIDE)


def _even_ground(real: Patch) -> Mask:
    """The part of a field without trees, roads or anything else that the source lacks."""
    values, known = real
    values = values - np.median(values[:, known][:, ::7], axis=1)[:, None, None]
    odd = known & (np.abs(local_mean(values, known, 5)).max(axis=0) > _MOST_APART)
    other_crop = broad_blur(odd, 8) > 0.7
    odd &= broad_blur(other_crop, 8) < 0.05
    odd |= known & (roughness(values.mean(axis=0), known) > 1.3 * SMOOTH)
    return np.asarray(known & (blurred(odd, 2) < 0.1))


def _along(texture: Floats, usable: Mask, slope: float, usual: float) -> Floats:
    """Texture without what stands out across that ``slope``, its mask, and where it is whole.

    Mirrored, a track that crosses the furrows would become a zigzag.
    """
    padded, whole = np.pad(texture, ((0, 0), (12, 12), (12, 12))), Box(0, 0, *usable.shape)
    behind, ahead = np.zeros((2, *texture.shape), np.float32)
    for across in range(3, 13, 3):
        for total, step in (behind, -across), (ahead, across):
            total += padded[:, *whole.moved(round(slope * step), step).inside(whole.grown(12))]
    lines = agreed(behind, ahead) / 4
    rest = texture - lines
    kept = ramp(blurred(np.abs(rest.mean(axis=0)), 1.5), 2.8 * usual, 1.8 * usual)
    texture = lines + kept * rest  # A faint, broad strip would show too, so only detail is kept.
    planes = (texture - blurred(texture, 4)) * usable, [usable, usable * kept]
    return np.concatenate(planes, dtype=np.float32)
