"""From what the user asked for to the pairs, each with the grid on which it is read."""

import hashlib
import os
import re
import statistics
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from affine import Affine

from ..cartography.canvas import DrawnMap
from ..cartography.kinds import Purpose
from ..errors import InputError, OptionError, RsganWarning
from ..geo.grid import Grid
from ..inference.resolution import choose_lattice
from ..models.card import Card
from ..raster.align import affine_of
from ..raster.folders import is_vector
from .ground import is_placed
from .layouts import find_layout
from .partners import drawn_on, halves, partners
from .views import LatticeWindow, Pair, View, views_in

Name = str | os.PathLike[str]

_MOST_NAMED = 5


@dataclass(frozen=True)
class PairRequest:
    """Where the pairs are. ``source_side`` is for ``data``: left means A, and right B.

    Vectors are drawn as ``for_model`` saw them, if that is given. With ``kinds`` they are read
    for the kind raster.
    """

    data: Path | None = None
    source: tuple[str, ...] = ()
    target: str | None = None
    source_side: Literal["left", "right"] = "left"
    aoi: Path | None = None
    mapping: Path | None = None
    pixel_size: float | None = None
    for_model: Card | None = None
    kinds: bool = False

    def __post_init__(self) -> None:
        given = self.data is not None, bool(self.source), self.target is not None
        if given not in ((True, False, False), (False, True, True)):
            raise OptionError("Give either --data, or both --source and --target.")

    @classmethod
    def of(
        cls,
        data: Name | None,
        source: Name | Sequence[Name] | None,
        target: Name | None,
        *,
        aoi: Name | None = None,
        mapping: Name | None = None,
    ) -> Self:
        sources = [source] if isinstance(source, str | os.PathLike) else source or ()
        return cls(
            None if data is None else Path(data),
            tuple(os.fspath(name) for name in sources),
            None if target is None else os.fspath(target),
            aoi=None if aoi is None else Path(aoi),
            mapping=None if mapping is None else Path(mapping),
        )


@dataclass(frozen=True)
class Matches:
    """``validation`` has the pairs that the data itself sets apart. Sizes are in metres."""

    pairs: Sequence[Pair]
    validation: Sequence[Pair]
    unmatched: Sequence[str]
    pixel_size: float | None

    @property
    def drawn(self) -> DrawnMap | None:
        """The sources, if they are vectors."""
        source = self.pairs[0].source
        return source if isinstance(source, DrawnMap) else None

    @property
    def fingerprint(self) -> str:
        """The same for the same pairs, wherever they are kept."""
        facts = [(pair.name, pair.grid.box, pair.corner) for pair in self.pairs]
        area = self.pairs[0].area
        outline = b"" if area is None else area.geometry.wkb
        return hashlib.sha256(ascii(facts).encode() + outline).hexdigest()[:16]


def match_pairs(request: PairRequest) -> Matches:
    """Every pair, on its source's grid, or at the common pixel size if its own is far off."""
    unmatched: list[str] = []
    if request.data is None:
        assert request.target is not None
        parts = [_match(request, views_in(request.target, request.source), unmatched), []]
    else:
        layout = find_layout(request.data)
        turn = 1 if request.source_side == "left" else -1
        parts = [
            _from_layout(folders[::turn], request.source_side, unmatched)
            for folders in (layout.training, layout.validation)
        ]
    if unmatched:
        more = f" and {len(unmatched) - _MOST_NAMED} more" * (len(unmatched) > _MOST_NAMED)
        listing = ", ".join(unmatched[:_MOST_NAMED]) + more
        warnings.warn(f"These have no partner, and are left out: {listing}.", RsganWarning, 2)
    size = request.pixel_size or _common_size(parts[0])
    if request.aoi is None:
        parts = [[at_pixel_size(pair, size) for pair in part] for part in parts]
    else:
        parts = _within(parts, request.aoi, size)
    return Matches(parts[0], parts[1], unmatched, size)


def _from_layout(folders: Sequence[Path], side: str, unmatched: list[str]) -> list[Pair]:
    found = [views_in(folder, subfolders=len(folders) == 2) for folder in folders]
    if len(found) != 2:
        return [halves(view, side) for views in found for view in views]
    sources, targets = (
        [replace(view, key=re.sub("_[AB]$", "", view.key)) for view in views] for views in found
    )
    return partners(sources, targets, unmatched)


def _match(request: PairRequest, targets: Sequence[View], unmatched: list[str]) -> list[Pair]:
    sources, mapping = request.source, request.mapping
    if all(map(is_vector, sources)):
        card = request.for_model
        purpose: Purpose = "map" if card else "training map"
        if request.kinds or (card and card.palette):
            purpose = "kinds"
        return drawn_on(targets, sources, mapping, card and card.mapping, purpose, unmatched)
    if mapping is not None or any(map(is_vector, sources)):
        raise OptionError("--source takes rasters or vectors, not both; --mapping is for vectors.")
    views = [view for name in sources for view in views_in(name, [request.target or name])]
    return partners(views, targets, unmatched)


def _common_size(pairs: Sequence[Pair]) -> float | None:
    sample = pairs[:: 1 + len(pairs) // 100]
    sizes = list(filter(None, (pair.grid.ground_size() for pair in sample)))
    return float(f"{statistics.median_low(map(max, sizes)):.3g}") if sizes else None


def at_pixel_size(pair: Pair, size: float | None) -> Pair:
    """``pair`` on the pixels that a model of ``size`` metres sees when it translates the source.

    With None, or a size near the source's, those are the source's own. ``pair`` may be at any size.
    """
    if not is_placed(overlap := pair.overlap or pair.grid):
        return pair
    lattice = choose_lattice(pair.source.grid, size, "auto")
    (down, across), scaled = lattice.scale, overlap
    if not lattice.is_native:
        # The shape and the fingerprint are measured from the overlap's corner. Stored runs and
        # cards find their validation ground by them, so they must not change.
        shape = max(1, int(overlap.height * down)), max(1, int(overlap.width * across))
        scaled = Grid(*shape, overlap.crs, affine_of(overlap) @ Affine.scale(1 / across, 1 / down))
    box = scaled.box if pair.area is None else pair.area.on(scaled).box
    if lattice.is_native:
        return replace(pair, grid=overlap.cropped(box), overlap=overlap, window=None)
    top, left = overlap.world_origin()
    where = box.moved(round(top * down), round(left * across))
    window = LatticeWindow(lattice, where, scaled.cropped(box).world_origin())
    return replace(pair, grid=lattice.grid_of(where), overlap=overlap, window=window)


def _within(parts: Sequence[Sequence[Pair]], aoi: Path, size: float | None) -> list[list[Pair]]:
    from ..raster.vectors import read_area

    area, kept = read_area(aoi), [list[Pair]() for _ in parts]
    for part, inside in zip(parts, kept, strict=True):
        for pair in part:
            if not is_placed(pair.grid):
                raise OptionError(f"--aoi needs a CRS, and the pair {pair.name} has none.")
            with suppress(InputError):
                inside.append(at_pixel_size(replace(pair, area=area), size))
    if not kept[0]:
        raise InputError(f"{aoi} does not overlap any pair.")
    return kept
