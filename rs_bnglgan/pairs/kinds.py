"""Pairs of vectors and photos, for a model of kinds.

Each object's colour is measured in the photos, and the model's palette is made from those colours.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..cartography.canvas import DrawnKinds, DrawnMap
from ..cartography.kinds import KINDS, Kind, KindPatch, Tier
from ..geo.box import Box
from ..inference.kind_planes import MARGIN, is_coded, kind_planes, object_colours, outline_planes
from ..inference.resolution import working_size
from ..inference.style import Colours, median_colours
from ..models.bands import Bands, kind_bands
from ..models.card import Palette, Profile
from ..parallel import in_order, usable_cores
from ..progress import Progress
from ..raster.interface import Patch
from .reader import Block, PairReader, PairSample

_MOST_WORKERS = 8
_LEAST_PIXELS = 8
_LEAST_SHARE, _LEAST_KIND_PIXELS = 0.001, 8000
_VARIANTS = 64
_LIGHTNESS_KEPT = (0.04, 0.96)
_LEAFY = 5
"""Where green is this far above red and blue, a roof or a road lies under trees."""


@dataclass(frozen=True)
class Measurements:
    """A row for each object that the photos show enough of, in the order of its ``ids``."""

    ids: NDArray[np.uint64]
    colours: Colours
    pixels: NDArray[np.float64]

    @property
    def kinds(self) -> NDArray[np.uint8]:
        return self.ids.astype(np.uint8)

    def find(self, patch: KindPatch) -> tuple[NDArray[np.bool_], Colours]:
        """Which objects of a patch were measured, and the colours of those."""
        ids = _ids(patch)
        rows = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        found = self.ids[rows] == ids
        return found, self.colours[rows[found]]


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

    def read_preprocessed(self, block: Block, margin: int) -> PairSample:
        """The vectors go on past the photo's edge, so nothing is mirrored."""
        top, left, _, _ = block.box
        height, width = (max(side, self._least_side) for side in block.box.shape)
        around = Box(top, left, top + height, left + width).grown(margin)
        patch = kinds_of(block).read(around.grown(MARGIN))
        colours = object_colours(patch, self._palette, seed=0)
        if self._measured:
            found, measured = self._measured.find(patch)
            coded = is_coded(patch)
            colours[found & ~coded] = measured[~coded[found]]
        size = working_size(block.pair.grid, self._profile, "auto")
        assert size is not None
        planes = kind_planes(patch, outline_planes(patch), colours, self._palette, size)
        source = Patch(planes, np.broadcast_to(True, around.shape))
        return PairSample(source, self.read_target(block), block.box, around)


def measure(blocks: Sequence[Block], reader: PairReader, progress: Progress) -> Measurements:
    """The median of each object's valid pixels, averaged over the blocks that it lies in."""

    def in_block(block: Block) -> tuple[NDArray[np.uint64], Colours, NDArray[np.intp]]:
        patch, (values, valid) = kinds_of(block).read(block.box), reader.read_target(block)
        ids, owners = np.unique(_ids(patch), return_inverse=True)
        return ids, *median_colours(owners[patch.objects[valid]], values[:, valid], len(ids))

    found = []
    for each in in_order(in_block, blocks, min(_MOST_WORKERS, usable_cores())):
        found.append(each)
        progress(len(found) / len(blocks), "Measuring the objects")
    ids, colours, counts = map(np.concatenate, zip(*found, strict=True))
    ids, owners = np.unique(ids, return_inverse=True)
    pixels = np.bincount(owners, counts).astype(np.float64)
    sums = np.stack([np.bincount(owners, band * counts) for band in colours.T], axis=1)
    seen = pixels >= min(_LEAST_PIXELS, pixels.max())
    return Measurements(ids[seen], sums[seen] / pixels[seen, None], pixels[seen])


def kinds_of(block: Block) -> DrawnKinds:
    drawn = block.pair.source
    assert isinstance(drawn, DrawnMap)
    return DrawnKinds(drawn.on(block.pair.grid))


def fit_palette(found: Measurements, parent: Palette | None, untypical: Collection[str]) -> Palette:
    """A kind that is ``untypical`` or rare keeps its earlier colours, moved as the others' were."""
    before = parent or Palette(traits={"ground": KINDS[0].traits}, colours={})
    traits, fitted = dict(before.traits), dict[int, Colours]()
    least = max(_LEAST_KIND_PIXELS, _LEAST_SHARE * found.pixels.sum())
    for number, kind in enumerate(KINDS):
        own = found.kinds == number
        if found.pixels[own].sum() >= least and kind.name not in untypical:
            traits.setdefault(kind.name, kind.traits)
            fitted[number] = _usual_colours(kind, found.colours[own], found.pixels[own])
    tables = before.colour_tables
    shifts = [new.mean(axis=0) - tables[number].mean(axis=0) for number, new in fitted.items()]
    shift = np.median(shifts, axis=0) if shifts else 0
    colours = {
        kind.name: tuple(map(_hexadecimal, fitted.get(number, tables[number] + shift)))
        for number, kind in enumerate(KINDS)
    }
    return Palette(traits=traits, colours=colours, roof_offset=before.roof_offset)


def _ids(patch: KindPatch) -> NDArray[np.uint64]:
    """An object's place and, in the last byte, its kind."""
    return patch.keys << np.uint64(8) | patch.kinds


def _usual_colours(kind: Kind, colours: Colours, pixels: NDArray[np.float64]) -> Colours:
    """One median, or for a varied kind an even sample without the darkest and the lightest."""
    if kind.tier >= Tier.PAVING:
        bare = colours[:, 1] < colours[:, [0, 2]].max(axis=1) + _LEAFY
        colours, pixels = (colours[bare], pixels[bare]) if bare.any() else (colours, pixels)
    if not kind.varied:
        return np.quantile(colours, [0.5], axis=0, weights=pixels, method="inverted_cdf")
    order = np.argsort(colours.sum(axis=1), kind="stable")
    shares = np.sqrt(pixels[order]).cumsum()
    wanted = np.linspace(*_LIGHTNESS_KEPT, _VARIANTS) * shares[-1]
    return np.asarray(colours[order[np.searchsorted(shares, wanted)]])


def _hexadecimal(colour: Colours) -> str:
    return "#" + colour.round().clip(0, 255).astype(np.uint8).tobytes().hex()
