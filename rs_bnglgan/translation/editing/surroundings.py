"""What the photo around a site says of the kinds in it: colours, and what unmapped ground is."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...cartography.kinds import KINDS, NO_COLOUR, NUMBERS, KindPatch, Tier, kin
from ...geo.box import Box
from ...inference.codes import hashed
from ...inference.kind_planes import KindInput, is_coded, object_colours
from ...inference.style import Colours
from ...models.card import Palette
from ...raster.interface import Mask
from .filters import (
    SMOOTH,
    Cells,
    Floats,
    Places,
    blur_reach,
    blurred,
    greenness,
    local_mean,
    roughness,
)

TIERS = np.array([kind.tier for kind in KINDS])
HARD = TIERS >= Tier.PAVING
"""For each kind: whether it is paving, a way or a building."""

_GROUND = NUMBERS["ground"]
_LOOKS = [NUMBERS[name] for name in ("ground", "wood", "meadow", "farmland", "industrial", "water")]
"""What unmapped ground may look like."""

_LOOK_KEYS = np.arange(1, len(_LOOKS) + 2, dtype=np.uint64)
"""The last is that of gardens."""

_LEAFY = np.array([kind.tier == Tier.COVER and kind.traits[1] <= "1" for kind in KINDS])
_LEAFY[NUMBERS["farmland"]] = False
_TRAILS = np.isin(np.arange(len(KINDS)), [NUMBERS["track"], NUMBERS["path"]])
_LEAST_PLAUSIBLE = 0.3
# The pixels at which a measured colour counts as much as the one that it replaces.
_FEW_OF_AN_OBJECT, _FEW_OF_A_KIND = 20, 200
_LEAST_ROOF, _SUNLIT, _FEW_ROOFS = 30, 60, 2
_GARDEN, _BRIGHTEST_GARDEN = 10, 95


def identities(patch: KindPatch) -> list[int]:
    """A number for each object, which is the same in every box."""
    numbers: list[int] = (patch.keys * np.uint64(256) + patch.kinds).tolist()
    return numbers


class SiteSurvey:
    """Sums up the real pixels around a site, by object and by the look of unmapped ground."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.objects = defaultdict[int, NDArray[np.float64]](lambda: np.zeros((2, 4)))
        """Sums of red, green, blue and weight: of all an object's pixels, and of the plausible."""
        self.looks = np.zeros((len(_LOOKS), 4, *cells.shape), np.float32)
        """The same four, for each look and cell."""
        self.greenery = np.zeros(4)
        """And for the sunlit plants on unmapped ground."""

    def add(
        self, patch: KindPatch, levels: Floats, known: Mask, weights: Floats, places: Places
    ) -> None:
        """``levels`` are real where they are ``known``. They count by their ``weights``."""
        kinds = patch.kinds[patch.objects]
        planes = np.concatenate([levels * weights, weights[None]]).reshape(4, -1)
        # An object's plausible pixels are summed apart from its others.
        groups = (2 * patch.objects + _plausible(kinds, levels)).ravel()
        sums = np.column_stack([np.bincount(groups, each, 2 * len(patch.kinds)) for each in planes])
        sums[::2] += sums[1::2]
        for identity, rows in zip(identities(patch), sums.reshape(-1, 2, 4), strict=True):
            if rows[0, 3]:
                self.objects[identity] += rows
        if (unmapped := weights * (kinds == _GROUND)).any():
            plants = (kinds == _GROUND) & _is_leaves(levels) & (levels.mean(axis=0) > _SUNLIT)
            self.greenery += planes @ plants.ravel()
            looks = _looks(levels, known & (kinds == _GROUND))
            for index, total in enumerate(self.looks):
                if (share := unmapped * (looks == index)).any():
                    total += self.cells.summed(np.stack([*(levels * share), share]), places)


def _plausible(kinds: NDArray[np.uint8], levels: Floats) -> Mask:
    """Whether a pixel could be of its kind. A planned road's is not: it still shows the field."""
    brightness, chroma, tiers = levels.mean(axis=0), np.ptp(levels, axis=0), TIERS[kinds]
    soil = (chroma > 10 + 0.12 * brightness) & (tiers == Tier.WAY) & ~_TRAILS[kinds]
    shade = (brightness < 45) & (tiers != Tier.BUILDING)
    paving = (chroma < 14) & (brightness > 90)
    cases = HARD[kinds], _LEAFY[kinds], tiers == Tier.WATER
    fits = ~(_is_leaves(levels) | soil | shade), ~paving, ~is_dry(levels)
    return np.asarray(np.select(cases, fits, True))


def _is_leaves(levels: Floats) -> Mask:
    is_green = greenness(levels) > 7 + 0.03 * levels.mean(axis=0)
    return np.asarray(is_green & (levels[1] > levels[2]))


def is_dry(levels: Floats) -> Mask:
    """Too bright for water, unless that is as blue as a pool."""
    return np.asarray((levels.mean(axis=0) > 140) & (levels[2] < levels[0] + 15))


def _looks(levels: Floats, known: Mask) -> NDArray[np.intp]:
    """For each pixel, a place in ``_LOOKS``."""
    brightness, green = levels.mean(axis=0), greenness(levels)
    rough = roughness(brightness, known)
    grey = (np.ptp(levels, axis=0) < 18) & (brightness > 85)
    grey, brightness, green = local_mean(np.stack([grey, brightness, green]), known, 7)
    tests = {
        "industrial": grey > 0.8,
        "water": (rough < 0.7) & (brightness < 60),
        "meadow": (rough < SMOOTH) & (green > 8),
        "farmland": rough < SMOOTH,
        "wood": (brightness < 80) & (grey < 0.05),
    }
    return np.select(list(tests.values()), [_LOOKS.index(NUMBERS[name]) for name in tests], 0)


class Surroundings:
    """The conclusions of a ``SiteSurvey``."""

    def __init__(self, survey: SiteSurvey) -> None:
        self.cells = survey.cells
        whole, plausible = np.reshape(list(survey.objects.values()), (-1, 2, 4)).swapaxes(0, 1)
        kinds = np.array([identity % 256 for identity in survey.objects], np.intp)
        seen = plausible[:, 3] >= _LEAST_PLAUSIBLE * whole[:, 3]
        is_covered = HARD[kinds] | (TIERS[kinds] == Tier.WATER)  # By trees, or by bridges.
        rows = np.where((is_covered & seen)[:, None], plausible, whole)
        self._objects = dict(zip(survey.objects, rows, strict=True))
        self._unseen = {each for each, shown in zip(self._objects, seen, strict=True) if not shown}
        self._kinds = np.zeros((len(KINDS), 4))
        np.add.at(self._kinds, kinds[seen], rows[seen])
        roofs = rows[seen & (TIERS[kinds] == Tier.BUILDING) & (rows[:, 3] >= _LEAST_ROOF)]
        colours = roofs[:, :3] / roofs[:, 3:]
        self._roofs = colours[colours.mean(axis=1) > _SUNLIT]  # Others lie in shadow.
        self.has_houses = bool(self._kinds[NUMBERS["house"], 3] >= _FEW_OF_A_KIND)

        sums = survey.looks.sum(axis=(2, 3), dtype=np.float64)
        self.look_colours = sums[:, :3] / sums[:, 3:].clip(1e-6)
        # Where the source has no buildings, as in a plan alone, this look is largely of roofs.
        self.is_mixed = not len(roofs) and sums[0, :3].mean() > _BRIGHTEST_GARDEN * sums[0, 3]
        self._unseen.add(256 * int(_LOOK_KEYS[-1]) + NUMBERS["residential"])
        if self.is_mixed:
            self._kinds[_GROUND] = survey.greenery * (sums[0, 3] > sums[:, 3].sum() / 4)
            self._unseen.add(256 * int(_LOOK_KEYS[0]) + _GROUND)
        self.has_unmapped = bool(sums[:, 3].max() >= _FEW_OF_A_KIND)
        weights = np.sqrt(sums[:, 3]) * (sums[:, 3] >= _FEW_OF_A_KIND)  # The commoner spreads more.
        shares = self.cells.spread(survey.looks[:, 3] * weights[:, None, None].astype(np.float32))
        self.look_shares = shares / shares.sum(axis=0).clip(1e-20)

    def is_unseen(self, patch: KindPatch) -> NDArray[np.bool_]:
        """The objects that reach out of the site, but are not in the photo there."""
        return np.array([each in self._unseen for each in identities(patch)])

    def garden(self, palette: Palette) -> Colours:
        """The colour of gardens: that of real ones, where unmapped ground has many."""
        usual, sums = (
            palette.colour_tables[_GROUND].mean(axis=0),
            self._kinds[_GROUND] * self.is_mixed,
        )
        return np.asarray((sums[:3] + _FEW_OF_A_KIND * usual) / (sums[3] + _FEW_OF_A_KIND))

    def colours(self, patch: KindPatch, source: KindInput, seed: int) -> Colours:
        """An object's own colour in the photo, or else that of others like it."""
        colours, free = object_colours(patch, source.palette, seed), patch.colours == NO_COLOUR
        for kind in np.unique(patch.kinds[free]).tolist():
            rows = free & (patch.kinds == kind)
            if TIERS[kind] == Tier.BUILDING:
                if count := len(self._roofs):
                    draws = hashed(seed + 1 & 2**64 - 1, patch.keys) % np.uint64(count + _FEW_ROOFS)
                    rows &= draws < count
                    colours[rows] = self._roofs[draws[rows]]
                continue
            near = (NUMBERS[name] for name in kin(KINDS[kind].name))
            for other in near:
                total, weight = self._kinds[other, :3], self._kinds[other, 3]
                if TIERS[other] == TIERS[kind] and weight >= _FEW_OF_AN_OBJECT:
                    usual = source.palette.colour_tables[other].mean(axis=0)
                    colours[rows] += (total - weight * usual) / (weight + _FEW_OF_A_KIND)
                    break
        for row, identity in enumerate(identities(patch)):
            if (sums := self._objects.get(identity)) is None:
                continue
            kind, weight = patch.kinds[row], sums[3]
            few = _FEW_OF_AN_OBJECT * (1 if TIERS[kind] == Tier.BUILDING else 5)
            trust = weight / (weight + few)
            if identity in self._unseen:  # A path may be planned, or just lie under trees.
                trust *= _TRAILS[kind] / 2
            colours[row] += trust * (sums[:3] / weight - colours[row])
        return colours


@dataclass(frozen=True)
class FittedKinds:
    """The ``KindRaster`` of a site: that of ``source``, with what the photo adds to it.

    Where the source says nothing, the field, wood or yard around the site goes on into it, and
    houses keep their gardens.
    """

    source: KindInput
    surroundings: Surroundings
    seed: int

    def read(self, box: Box) -> KindPatch:
        around = box.grown(blur_reach(_GARDEN))
        patch, surroundings = self.source.kinds.read(around), self.surroundings
        colours = surroundings.colours(patch, self.source, self.seed)
        stated = np.where(
            is_coded(patch) & self.source.knows_codes, patch.colours, _packed(colours)
        )
        objects = patch.objects[box.inside(around)]
        if not surroundings.has_unmapped:
            return patch._replace(objects=objects, colours=stated)
        looks = surroundings.cells.sampled(surroundings.look_shares, Places.of(box)).argmax(axis=0)
        if not surroundings.has_houses and (houses := patch.kinds == NUMBERS["house"]).any():
            looks[blurred(houses[patch.objects], _GARDEN)[box.inside(around)] > 0.025] = len(_LOOKS)
        garden = surroundings.garden(self.source.palette)
        colours = np.vstack([surroundings.look_colours, garden])
        if surroundings.is_mixed:
            colours[0] = garden
        return KindPatch(
            np.where((patch.kinds == _GROUND)[objects], len(patch.kinds) + looks, objects),
            np.append(patch.kinds, np.array([*_LOOKS, NUMBERS["residential"]], np.uint8)),
            np.append(patch.keys, _LOOK_KEYS),
            np.append(patch.directions, np.zeros(len(colours))),
            np.append(stated, _packed(colours)),
        )


def _packed(colours: Colours) -> NDArray[np.int32]:
    return np.asarray(colours.round().clip(0, 255) @ [1 << 16, 1 << 8, 1], np.int32)
