"""Redraws one site, a tile at a time, so that its size does not matter to memory."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from ...cartography.kinds import Tier
from ...errors import InputError
from ...geo.box import Box
from ...inference.painter import Version
from ...raster.bands import full_scale
from ...raster.interface import Mask, Patch, to_type
from ...raster.writer import marked
from .filters import Cells, Floats, blur_reach
from .lighting import Exposure, Turn, in_photos_light, shadow_direction
from .matching import Comparison, Match, SiteTile, detail_scales
from .open_ground import OpenGround, has_open_ground
from .photo import Photo
from .placing import Painting, PlacedScene
from .rays import DEPTH, MARGIN
from .seam import blend_of, joined
from .sites import BLEND, Site, box_around, tiles_of
from .surroundings import TIERS, FittedKinds, SiteSurvey, Surroundings, is_dry

LIGHT_METRES = 130
"""The farthest from a site that the photo is read: for its light."""

_COLOUR_METRES, _FAR_WEIGHT = 45, 0.25
_RING_METRES, _LEAST_RING = 16, 2 * BLEND
_TILE, _LIGHT_TILE, _LIGHT_TILES = 512, 256, 16
_LEAST_KNOWN = 64
_SHADOW_METRES = 2.5


class Redrawing:
    """Making it reads the ``site``'s surroundings, or refuses a site that has none.

    ``chips`` counts those that the network has painted, and ``undrawn`` the pixels of the site
    that the source does not cover. Both are summed over the versions.
    """

    def __init__(self, photo: Photo, placed: PlacedScene, site: Site) -> None:
        self._photo, self._placed, self._site = photo, placed, site
        self._target, self._metres = placed.scene.model.card.target, min(photo.ground)
        self.chips, self.undrawn, self.white = 0, 0, 255
        fineness = 1 / max(placed.scene.lattice.scale)
        # A tile of a coarse photo covers many of the model's pixels, and shows no furrows.
        self._side = min(_TILE, math.ceil(2 * _TILE * fineness))
        self._is_coarse = fineness < 0.4
        self._step, self._scales = max(1, round(fineness)), detail_scales(fineness)
        self._ring_width = max(_LEAST_RING, _RING_METRES / self._metres)
        self._own, self._near = site.within(1), site.within(self._ring_width)
        self._ring = site.around(self._ring_width)
        self._cells = Cells(box_around(placed.on_lattice(self._near.pixels)))
        self._exposure, shadows = self._light()
        self._turn, self._open_ground = Turn(), OpenGround()
        self._surroundings: Surroundings | None = None
        if placed.kind_input:
            self._surroundings = self._surveyed()
            self._turn = Turn.between(shadows, shadows and placed.shadow_direction)

    def patches(
        self, version: Version, scratch: Path, progress: Callable[[float], None]
    ) -> Iterator[tuple[Box, Patch]]:
        """Boxes with all the photo's bands, as stored. They are valid where they were redrawn."""
        placed = self._placed
        kinds: FittedKinds | None = None
        paint = placed.plain_painter(version)
        if placed.kind_input and self._surroundings:
            kinds = FittedKinds(placed.kind_input, self._surroundings, version.seed)
            paint = placed.painter(version, kinds, self._turn)
        painting = Painting(placed, self._near, paint, scratch)
        for done, _ in enumerate(painting.paint(), 1):
            self.chips += 1
            progress(0.6 * done / len(painting.chips))

        tile_of = lru_cache(1)(partial(self._tile, painting, kinds))  # Most sites have one.
        cores = list(tiles_of(self._near, self._side))
        comparison = Comparison(self._cells, self._scales, len(self._target.names))
        for core in cores:
            if not self._target.classes and self._ring.mask(core).any():
                comparison.add(tile_of(core), core)
        match = Match(comparison, any_contrast=kinds is None)
        for done, core in enumerate(cores, 1):
            tile = tile_of(core)
            levels = tile.painted if self._target.classes else match.applied(tile, version.seed)
            if kinds:
                buildings = TIERS[tile.kinds] == Tier.BUILDING
                levels = in_photos_light(levels, buildings, _SHADOW_METRES / self._metres)
                if has_open_ground(tile) and not self._is_coarse:
                    self._add_real_texture(levels, tile, core, kinds)
            yield from self._finished(tile, core, levels)
            progress(0.6 + 0.4 * done / len(cores))

    def _real(self, box: Box, step: int = 1) -> Patch:
        """The only way to the photo's pixels for fitting. Those of all sites are 0 and invalid."""
        values, valid = self._photo.read(box)
        valid = (valid & ~self._site.hidden(box))[::step, ::step]
        values = values[self._photo.drawn, ::step, ::step]
        return Patch(np.where(valid, values, 0).astype(np.float32), valid)

    def _light(self) -> tuple[Exposure, complex]:
        """The exposure, and the direction of the shadows."""
        photo, target, step = self._photo, self._target, self._step
        ring = self._ring
        counts = ((self._real(box).valid & ring.mask(box)).sum() for box in tiles_of(ring, _TILE))
        if not any(count >= _LEAST_KNOWN for count in counts):
            left, bottom, right, top = photo.grid.cropped(self._near.box).bounds()
            raise InputError(
                f"{photo.name} has no valid pixels around the site within {left:.9g},{bottom:.9g},"
                f"{right:.9g},{top:.9g}, so there is nothing to fit it to. Choose a site beside "
                "some imagery. To paint it all anew, give --like in place of --into."
            )
        if not target.is_picture:
            return Exposure.of_bands(target, photo.conversion), 0j
        wide = self._site.around(max(self._ring_width, LIGHT_METRES / self._metres))
        boxes = list(tiles_of(wide, _LIGHT_TILE * step))
        turns = math.ceil(len(boxes) / _LIGHT_TILES)
        for first in range(turns):  # Some may be all nodata.
            read = (self._real(box, step) for box in boxes[first::turns])
            if samples := [each for each in read if each.valid[::2, ::2].any()]:
                break
        values = np.concatenate([band[valid][::3] for bands, valid in samples for band in bands])
        sample = partial(values.astype, photo.dtype)
        self.white = white = full_scale(photo.dataset, photo.drawn[0] + 1, sample)
        if not self._placed.kind_input:
            return Exposure.of(white / 255), 0j
        exposure = Exposure.of_photo(samples, white)
        levels = [Patch(exposure.levels(values), valid) for values, valid in samples]
        return exposure, shadow_direction(levels)

    def _surveyed(self) -> Surroundings:
        placed, step, survey = self._placed, self._step, SiteSurvey(self._cells)
        assert placed.kind_input
        wide = self._site.around(max(self._ring_width, _COLOUR_METRES / self._metres))
        for box in tiles_of(wide, self._side * min(step, 4)):
            values, known = self._real(box, step)
            known &= (wide.mask(box) & placed.covers(box))[::step, ::step]
            weights = known * np.where(self._near.mask(box)[::step, ::step], 1, _FAR_WEIGHT)
            places = placed.places(box, step)
            patch = placed.kinds_at(placed.kind_input.kinds, places)
            survey.add(patch, self._exposure.levels(values), known, weights.astype("f4"), places)
        return Surroundings(survey)

    def _tile(self, painting: Painting, kinds: FittedKinds | None, core: Box) -> SiteTile:
        placed = self._placed
        box = core.grown(blur_reach(self._scales[-1]) + 3 * BLEND).clipped(self._near.box)
        places, painted = placed.places(box), self._near.mask(box) & placed.covers(box)
        values, known = self._real(box)
        known &= painted
        photo, inside = self._exposure.levels(values) * known, self._inside(box) & painted
        numbers, comparable = np.zeros(box.shape, np.uint8), known
        if kinds:
            patch = placed.kinds_at(kinds, places)
            numbers = patch.kinds[patch.objects]
            comparable = known & ~kinds.surroundings.is_unseen(patch)[patch.objects]
            comparable &= ~((TIERS[numbers] == Tier.WATER) & is_dry(photo))
        return SiteTile(
            box, places, photo, painting.levels(box), inside, known, comparable, numbers
        )

    def _inside(self, box: Box) -> Mask:
        """The pixels of this site, and of no other."""
        return self._site.hidden(box) & self._own.mask(box)

    def _add_real_texture(
        self, levels: Floats, tile: SiteTile, core: Box, kinds: FittedKinds
    ) -> None:
        box = core.grown(MARGIN).clipped(self._near.box.grown(DEPTH)).clipped(self._site.whole)
        if not self._ring.mask(box).any():
            return
        values, known = self._real(box)
        real = Patch(self._exposure.levels(values), known & self._placed.covers(box))
        patch = self._placed.kinds_at(kinds, self._placed.places(box))
        self._open_ground.apply(levels, tile, box, real, patch)

    def _finished(self, tile: SiteTile, core: Box, levels: Floats) -> Iterator[tuple[Box, Patch]]:
        photo, within = self._photo, core.inside(tile.box)
        self.undrawn += int(self._inside(core).sum() - tile.inside[within].sum())
        redrawn = tile.inside
        if not self._target.classes:
            blend = blend_of(tile)
            levels, redrawn = joined(tile, levels, blend), redrawn | blend
        if (redrawn := redrawn[within]).any():
            values, new = photo.stored(core).values, self._exposure.stored(levels[:, *within])
            new = to_type(new, photo.dtype)
            values[photo.drawn] = marked(Patch(new, redrawn), photo.nodata)
            if photo.alpha is not None:
                values[photo.alpha][tile.inside[within]] = photo.opaque
            yield core, Patch(values, redrawn)
