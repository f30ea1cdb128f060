"""From a ``PairSpec`` to the pairs, each with the grid on which it is read.

A source and its target are matched by footprint, by name, or as the halves of one file.
"""

import hashlib
import re
import statistics
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from affine import Affine

from ..cartography.canvas import DrawnMap
from ..cartography.kinds import Purpose
from ..errors import InputError, OptionError, RsganWarning
from ..files import Name
from ..geo.grid import Grid
from ..inference.resolution import choose_lattice
from ..models.card import Card
from ..raster.align import affine_of
from ..raster.folders import is_vector
from .footprints import Footprints, is_placed
from .pair import LatticeWindow, Pair, RasterFile, find_rasters, stacked
from .spec import PairSpec, Side, find_layout

_MOST_NAMED = 5
_SLIVER = 8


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


def match_pairs(
    spec: PairSpec,
    default_side: Side = "left",
    *,
    pixel_size: float | None = None,
    for_model: Card | None = None,
    kinds: bool = False,
) -> Matches:
    """Every pair, on its source's grid, or at the common pixel size if its own is far off.

    Vectors are drawn as ``for_model`` saw them, if that is given. With ``kinds`` they are read
    for the kind raster.
    """
    unmatched: list[str] = []
    if spec.data is None:
        parts = [_match(spec, for_model, unmatched, kinds=kinds), []]
    else:
        layout, side = find_layout(spec.data), spec.source_side or default_side
        parts = [
            _from_layout(folders if side == "left" else folders[::-1], side, unmatched)
            for folders in (layout.training, layout.validation)
        ]
    if unmatched:
        more = f" and {len(unmatched) - _MOST_NAMED} more" * (len(unmatched) > _MOST_NAMED)
        listing = ", ".join(unmatched[:_MOST_NAMED]) + more
        warnings.warn(f"These have no partner, and are left out: {listing}.", RsganWarning, 2)
    size = pixel_size or _common_size(parts[0])
    if spec.aoi is None:
        parts = [[at_pixel_size(pair, size) for pair in part] for part in parts]
    else:
        parts = _within(parts, spec.aoi, size)
    return Matches(parts[0], parts[1], unmatched, size)


def match_for_model(spec: PairSpec, card: Card) -> Matches:
    """The pairs at a model's pixel size, by default with the source on the side that it learnt."""
    return match_pairs(spec, _trained_side(card), pixel_size=card.pixel_size, for_model=card)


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


def pair_up(
    sources: Sequence[RasterFile], targets: Sequence[RasterFile], unmatched: list[str]
) -> list[Pair]:
    footprints = Footprints([file.grid for file in targets], [file.grid for file in sources])
    namesakes: dict[str, list[RasterFile]] = {}
    for target in targets:
        namesakes.setdefault(target.key.casefold(), []).append(target)
    pairs: list[Pair] = []
    for source in sources:
        named = namesakes.get(source.key.casefold(), [])
        named = list(targets) if len(sources) == len(targets) == 1 else named
        loose = [file for file in named if not (is_placed(file.grid) and is_placed(source.grid))]
        if len(loose) > 1:
            raise InputError(f"{source.path} matches both {loose[0].path} and {loose[1].path}.")
        pairs += (
            map(_laid_over, [source], loose) if loose else _overlaps(source, targets, footprints)
        )
    if not pairs:
        if touching := next((file for file in sources if footprints.overlapping(file.grid)), None):
            raise InputError(
                f"{touching.path} overlaps a target by fewer than {_SLIVER} of its own pixels. "
                "Give rasters that share more ground, or resample it to finer pixels."
            )
        raise InputError(
            f"The sources and targets do not overlap, and share no name. One source is "
            f"{_whereabouts(sources[0])}, and one target is {_whereabouts(targets[0])}."
        )
    used = {
        file.path for p in pairs for file in (p.source, p.target) if isinstance(file, RasterFile)
    }
    unmatched += [file.path for file in (*sources, *targets) if file.path not in used]
    return pairs


def _from_layout(folders: Sequence[Path], side: str, unmatched: list[str]) -> list[Pair]:
    found = [find_rasters(folder, subfolders=len(folders) == 2) for folder in folders]
    if len(found) != 2:
        return [_side_by_side(file, side) for files in found for file in files]
    sources, targets = (
        [replace(file, key=re.sub("_[AB]$", "", file.key)) for file in files] for files in found
    )
    return pair_up(sources, targets, unmatched)


def _match(spec: PairSpec, card: Card | None, unmatched: list[str], *, kinds: bool) -> list[Pair]:
    assert spec.target is not None
    sources, mapping = spec.source, spec.mapping
    targets = stacked(find_rasters(spec.target, sources))
    if all(map(is_vector, sources)):
        purpose: Purpose = "map" if card else "training map"
        if kinds or (card and card.palette):
            purpose = "kinds"
        return _pair_with_vectors(
            targets, sources, mapping, card.mapping if card else None, purpose, unmatched
        )
    if mapping is not None or any(map(is_vector, sources)):
        raise OptionError("--source takes rasters or vectors, not both; --mapping is for vectors.")
    files = [file for name in sources for file in find_rasters(name, [spec.target])]
    # Sources that each have a target of their own name are dates, and not bands.
    dated = {file.key.casefold() for file in files} <= {file.key.casefold() for file in targets}
    listed = len(files) == len(sources) > 1 and (spec.stack or not dated)
    return pair_up(stacked(files, listed=listed, asked=spec.stack), targets, unmatched)


def _common_size(pairs: Sequence[Pair]) -> float | None:
    sample = pairs[:: 1 + len(pairs) // 100]
    sizes = list(filter(None, (pair.grid.ground_size() for pair in sample)))
    return float(f"{statistics.median_low(map(max, sizes)):.3g}") if sizes else None


def _within(parts: Sequence[Sequence[Pair]], aoi: Name, size: float | None) -> list[list[Pair]]:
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


def _side_by_side(file: RasterFile, source_side: str) -> Pair:
    height, width = file.grid.box.shape
    if is_placed(file.grid) and width != 2 * height:
        raise InputError(
            f"{file.path} is a georeferenced raster, not a pair side by side as --data takes "
            "them. Give --source and --target."
        )
    if width % 2:
        raise InputError(
            f"{file.path} is {width} px wide, so it is not two equal halves side by side."
        )
    left, right = (
        replace(file, grid=Grid(height, width, transform=Affine.translation(-start, 0)))
        for start in (0, width // 2)
    )
    grid = Grid(height, width // 2, transform=Affine.identity())
    return Pair(file.key, *((left, right) if source_side == "left" else (right, left)), grid)


def _pair_with_vectors(
    targets: Sequence[RasterFile],
    sources: Sequence[str],
    mapping: Path | None,
    carried: str | None,
    purpose: Purpose,
    unmatched: list[str],
) -> list[Pair]:
    if loose := [file.path for file in targets if not is_placed(file.grid)]:
        raise InputError(f"{loose[0]} has no CRS and transform, so vectors cannot be drawn on it.")
    from ..cartography.reading import open_drawn

    drawn = open_drawn(
        sources,
        mapping=mapping,
        like=[file.grid for file in targets],
        carried=carried,
        purpose=purpose,
    )
    maps = {file: drawn.on(file.grid) for file in targets}
    unmatched += [file.path for file in targets if maps[file].is_blank]
    pairs = [Pair(file.key, on, file, file.grid) for file, on in maps.items() if not on.is_blank]
    if not pairs:
        raise InputError(f"The features of {', '.join(sources)} do not overlap any target.")
    return pairs


def _overlaps(
    source: RasterFile, targets: Sequence[RasterFile], footprints: Footprints
) -> Iterator[Pair]:
    boxes = {
        targets[index]: box
        for index, box in footprints.overlapping(source.grid).items()
        if min(box.shape) >= _SLIVER
    }
    # Scenes of several dates cover the same ground, and then the name tells which belong together.
    covering = [file for file, box in boxes.items() if box.area > 0.9 * source.grid.box.area]
    if named := [file for file in covering if file.key.casefold() == source.key.casefold()]:
        boxes = {file: boxes[file] for file in named}
    elif len(covering) > 1:
        warnings.warn(
            "Several targets cover one source, and it is paired with them all. To pair scenes by "
            "date, give each source and its target the same name.",
            RsganWarning,
            stacklevel=1,
        )
    for target, box in boxes.items():
        name = source.key if target.key == source.key else f"{source.key} + {target.key}"
        yield Pair(name, source, target, source.grid.cropped(box))


def _laid_over(source: RasterFile, target: RasterFile) -> Pair:
    """Rasters that are not both georeferenced are taken to show the same ground, edge to edge."""
    if source.grid.crs == target.grid.crs and source.grid.transform and target.grid.transform:
        return Pair(source.key, source, target, source.grid)
    (height, width), (down, across) = source.grid.box.shape, target.grid.box.shape
    if abs(height * across - width * down) > 0.01 * width * down:
        raise InputError(
            f"{source.path} is {width} x {height} px and {target.path} is {across} x {down} px. "
            "Unless both have a CRS and a transform, a pair must have the same proportions."
        )
    guide = next((v.grid for v in (source, target) if is_placed(v.grid)), Grid(height, width))

    def placed(file: RasterFile) -> RasterFile:
        rows, columns = file.grid.box.shape
        stretch = Affine.scale(guide.width / columns, guide.height / rows)
        transform = affine_of(guide) @ stretch
        return replace(file, grid=Grid(rows, columns, guide.crs, transform))

    return Pair(source.key, placed(source), placed(target), placed(source).grid)


def _whereabouts(file: RasterFile) -> str:
    grid = file.grid
    if not is_placed(grid):
        return f"{file.path}, with no CRS and transform"
    x, y = affine_of(grid) @ (grid.width / 2, grid.height / 2)
    return f"{file.path}, around {x:.7g}, {y:.7g} in {grid.crs}"


def _trained_side(card: Card) -> Side:
    """A card from before fingerprints does not say, but there were only two presets then."""
    training = card.training
    if card.palette:  # It learnt from vectors, and pix2pix's street maps are on the right.
        return "right"
    if training.fingerprint is None and "--preset sat2map" not in training.command:
        return training.source_side or "right"
    return training.source_side or "left"
