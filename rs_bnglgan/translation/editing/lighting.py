"""A photo's light near a site: its exposure and haze, and the way that its shadows fall."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...cartography.kinds import NUMBERS, KindPatch, KindRaster
from ...geo.box import Box
from ...models.bands import Bands
from ...raster.datasets.units import Conversion
from ...raster.interface import Mask, Patch, Values
from .filters import Floats, blurred, greenness, local_mean, ramp

# The deepest shadow and the brightest roof, in a clear photo and in what a model of kinds paints.
_BLACK, _WHITE = np.array([14, 27, 30]), np.array([240, 241, 240])
_LEAST_GAIN, _BEYOND = 0.3, 12
_CENTRE, _SPREAD = 100, 50

_DARK, _DIM, _SHADED, _LIT, _PLAIN, _BRIGHT, _UNKNOWN = range(7)
# Away from the sun come a tree's lit side, its shaded side, its shadow, and then lit ground.
_ORDER = (
    *((_LIT, _SHADED), (_SHADED, _DIM), (_DIM, _DARK)),
    *((_DARK, _LIT), (_DARK, _PLAIN), (_DIM, _PLAIN)),
)
_STEPS = (0, 3), (3, 0), (2, 2), (2, -2), (0, 7), (7, 0), (5, 5), (5, -5)
_FEW_PAIRS, _FAINTEST = 10_000, 0.008
_LEAST_GAINED = math.radians(30)


@dataclass(frozen=True)
class Exposure:
    """A photo stores ``gain * level + offset``. Levels are like a clear photo's bytes.

    Sites are fitted in levels, so that nothing else needs to know of depth, units or haze.
    """

    gain: Floats
    offset: Floats

    @classmethod
    def of(cls, gain: object, offset: object = 0) -> Self:
        return cls(*(np.array(each, np.float32).reshape(-1, 1, 1) for each in (gain, offset)))

    @classmethod
    def of_bands(cls, bands: Bands, conversion: Conversion | None = None) -> Self:
        """That of a model's own output, or of a raster that a ``conversion`` makes like it."""
        if bands.is_picture or bands.classes:
            return cls.of(1)
        gain = np.divide(bands.spread, _SPREAD)
        gains, biases, _ = conversion or ((1,), (0,), None)
        return cls.of(gain / gains, (bands.centre - _CENTRE * gain - biases) / gains)

    @classmethod
    def of_photo(cls, samples: Sequence[Patch], white: int) -> Self:
        """From the darkest and the brightest pixels, as far as they are shadows and roofs.

        The mean would tell of the ground and not of the light: a field is no grey card.
        """
        unit = np.float32(white / 255)
        samples = [Patch(values[:, ::2, ::2], valid[::2, ::2]) for values, valid in samples]
        flat = ((values.reshape(3, -1), valid) for values, valid in samples)
        pixels = (
            np.hstack([values.compress(valid.ravel(), axis=1) for values, valid in flat]) / unit
        )
        nearby = [local_mean(values.mean(axis=0), valid, 1.5)[valid] for values, valid in samples]
        brightness = pixels.mean(axis=0)
        low, middle, high = np.quantile(brightness, [0.004, 0.5, 0.996])
        darkest = brightness <= low
        black, top = pixels[:, darkest].mean(axis=1), pixels[:, brightness >= high].mean(axis=1)

        # A shadow is darker than what is beside it and than most else, and not green or brown.
        depth = np.mean(np.concatenate(nearby)[darkest] / unit - brightness[darkest])
        is_shadow = ramp(depth, 1, 4) * ramp(middle - low, 10, 18)
        is_shadow *= ramp(greenness(black), 16, 9) * ramp(black[0] - black[2], 35, 20)
        black = is_shadow * black + (1 - is_shadow) * np.minimum(black, _BLACK + 0.15 * low)

        lit = pixels - black[:, None]
        grey = np.ptp(lit / (top - black).clip(1)[:, None], axis=0) < 0.15
        built = np.mean(grey & (brightness > max(middle, (low + high) / 2)))
        is_roof = ramp(built, 0.01, 0.06) * ramp(np.ptp(top) / max(top.mean(), 1), 0.2, 0.1)
        top = is_roof * top + (1 - is_roof) * np.maximum(top, (3 * _WHITE + top.mean()) / 4)
        gain = np.maximum((top - black) / (_WHITE - _BLACK), _LEAST_GAIN)
        return cls.of(gain * unit, (black - gain * _BLACK) * unit)

    def levels(self, stored: Values) -> Floats:
        return np.asarray((stored - self.offset) / self.gain, np.float32)

    def stored(self, levels: Floats) -> Floats:
        return levels * self.gain + self.offset


def in_photos_light(levels: Floats, buildings: Mask, reach: float) -> Floats:
    """Painted ``levels`` within the photo's black and white, and with its hue in shadows.

    The shadows of ``buildings`` lie within about ``reach`` pixels of them.
    """
    black = _BLACK.astype(np.float32)[:, None, None]
    if buildings.any():
        brightness, beside = levels.mean(axis=0), ramp(blurred(buildings, reach), 0.02, 0.15)
        shadow = beside * ramp(brightness, 65, 40)
        levels = levels + np.float32(0.7) * shadow * (brightness + black - black.mean() - levels)
    return levels.clip(black - _BEYOND, np.float32(_WHITE.max() + _BEYOND))


def shadow_direction(samples: Sequence[Patch]) -> complex:
    """Columns plus ``1j`` rows, from RGB levels at about 0.5 m. It is 0 where none shows."""
    pull, pairs = 0j, 0
    forwards = [7 * first + second for first, second in _ORDER]
    backwards = [7 * second + first for first, second in _ORDER]
    for levels, valid in samples:
        light = levels - _BLACK.astype(np.float32)[:, None, None]
        brightness, green = light.mean(axis=0), greenness(light) > 8
        limits = ~valid, brightness < 14, brightness < 35, green & (brightness < 60), green
        names = _UNKNOWN, _DARK, _DIM, _SHADED, _LIT, _PLAIN
        tones = np.select([*limits, brightness < 130], names, _BRIGHT).astype(np.uint8)
        whole = Box(0, 0, *tones.shape)
        for down, across in _STEPS if min(whole.shape) > 8 else ():
            here = whole.clipped(whole.moved(-down, -across))
            there = tones[here.moved(down, across).inside(whole)]
            counts = np.bincount((7 * tones[here.inside(whole)] + there)[::2].ravel(), minlength=49)
            along, against = int(counts[forwards].sum()), int(counts[backwards].sum())
            pull += (along - against) * complex(across, down) / math.hypot(across, down)
            pairs += along + against
    direction = pull / (pairs + _FEW_PAIRS)
    return direction if abs(direction) >= _FAINTEST else 0j


class Turn(NamedTuple):
    """One of the eight ways to lay a square down: axes are ``swapped`` after they are flipped."""

    swapped: bool = False
    upside_down: bool = False
    mirrored: bool = False

    @classmethod
    def between(cls, photo: complex, model: complex) -> Self:
        """What takes the direction of the photo's shadows nearest to that of the model's."""
        if not (photo and model):
            return cls()

        def miss(turn: Turn) -> float:
            return abs(cmath.phase(turn.vector(photo) / model))

        best = min((cls(*flags) for flags in product((False, True), repeat=3)), key=miss)
        return best if miss(best) < miss(cls()) - _LEAST_GAINED else cls()

    @property
    def undone(self) -> "Turn":
        return Turn(True, self.mirrored, self.upside_down) if self.swapped else self

    def vector(self, vector: complex) -> complex:
        x, y = vector.real * (-1) ** self.mirrored, vector.imag * (-1) ** self.upside_down
        return complex(y, x) if self.swapped else complex(x, y)

    def box(self, box: Box) -> Box:
        top, bottom = (-box.bottom, -box.top) if self.upside_down else (box.top, box.bottom)
        left, right = (-box.right, -box.left) if self.mirrored else (box.left, box.right)
        return Box(left, top, right, bottom) if self.swapped else Box(top, left, bottom, right)

    def pixels[Value: np.generic](self, pixels: NDArray[Value]) -> NDArray[Value]:
        flipped = pixels[..., :: (-1) ** self.upside_down, :: (-1) ** self.mirrored]
        return np.ascontiguousarray(flipped.swapaxes(-1, -2) if self.swapped else flipped)


@dataclass(frozen=True)
class TurnedKinds:
    """A ``KindRaster`` after a ``turn``. The picture of it is turned back, shadows and all."""

    kinds: KindRaster
    turn: Turn

    def read(self, box: Box) -> KindPatch:
        turn = self.turn
        patch = self.kinds.read(turn.undone.box(box))
        directions = patch.directions.conj() if sum(turn) % 2 else patch.directions
        directions = -directions if turn.swapped else directions
        return patch._replace(objects=turn.pixels(patch.objects), directions=directions)


class LoneBuildings:
    """The ``KindRaster`` of square buildings on pale ground. Its picture shows a model's sun."""

    box = Box(0, 0, 96, 96)

    def read(self, box: Box) -> KindPatch:
        return KindPatch(
            (np.abs(self._offsets(box)[..., None].view(float)).max(axis=2) < 12).astype(np.intp),
            np.array([NUMBERS["farmland"], NUMBERS["building"]], np.uint8),
            np.arange(2, dtype=np.uint64),
            np.zeros(2, np.complex128),
            np.full(2, 0x969082, np.int32),
        )

    def shadow_direction(self, picture: Floats) -> complex:
        """The side of the buildings on which the picture of ``box`` is dark, if there is one."""
        offsets, brightness = self._offsets(self.box), picture.mean(axis=0)
        beside = (self.read(self.box).objects == 0) & (np.abs(offsets) < 18)
        direction = -np.mean((brightness * offsets / np.abs(offsets))[beside]) / brightness.mean()
        return complex(direction) if abs(direction) >= _FAINTEST else 0j

    def _offsets(self, box: Box) -> NDArray[np.complex128]:
        """From the middle of the nearest building."""
        rows, columns = (np.arange(*span) % 48 - 23.5 for span in box.ranges)
        return np.asarray(np.add.outer(1j * rows, columns))
