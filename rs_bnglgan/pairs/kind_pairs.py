"""Reads pairs of vectors and photos for a model of kinds."""

import numpy as np

from ..cartography.kinds import KINDS, NO_COLOUR
from ..geo.box import Box
from ..inference.kind_planes import MARGIN, kind_planes, object_colours, outline_planes
from ..inference.resolution import working_size
from ..models.bands import Bands, kind_bands
from ..models.card import Palette, Profile
from ..raster.interface import Patch
from .palette_fitting import Measurements, kinds_of
from .reader import Block, PairReader, Sample

# A class that a mapping draws as a bare colour is one of these, and known by that colour alone.
_PLAIN = np.array([kind.name in ("grass", "bare") for kind in KINDS])


class KindPairReader(PairReader):
    """Objects have their ``measured`` colours. With none, the palette's, as in translation.

    The source is drawn for at least ``least_side`` pixels, so that a crop of a small pair has it.
    """

    def __init__(
        self,
        target: Bands,
        profile: Profile,
        palette: Palette,
        measured: Measurements | None = None,
        least_side: int = 0,
    ) -> None:
        super().__init__(kind_bands(), target)
        self._least_side = least_side
        self._profile, self._palette, self._measured = profile, palette, measured

    def read_fed(self, block: Block, margin: int) -> Sample:
        """The vectors go on past the photo's edge, so nothing is mirrored."""
        top, left, _, _ = block.box
        height, width = (max(side, self._least_side) for side in block.box.shape)
        around = Box(top, left, top + height, left + width).grown(margin)
        patch = kinds_of(block).read(around.grown(MARGIN))
        colours = object_colours(patch, self._palette, seed=0)
        if self._measured:
            found, measured = self._measured.find(patch)
            coded = _PLAIN[patch.kinds] & (patch.colours != NO_COLOUR)
            colours[found & ~coded] = measured[~coded[found]]
        size = working_size(block.pair.grid, self._profile, "auto")
        assert size is not None
        planes = kind_planes(patch, outline_planes(patch), colours, self._palette, size)
        source = Patch(planes, np.broadcast_to(True, around.shape))
        return Sample(source, self.read_target(block), block.box, around)
