"""Which source goes with which target: by footprint, by name, or within one file."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from affine import Affine

from ..cartography.kinds import Purpose
from ..errors import InputError, RsganWarning
from ..geo.grid import Grid
from ..raster.align import affine_of
from .ground import Ground, is_placed
from .views import Pair, View

_SLIVER = 8


def halves(view: View, source_side: str) -> Pair:
    height, width = view.grid.box.shape
    if is_placed(view.grid) and width != 2 * height:
        raise InputError(
            f"{view.path} is a georeferenced raster, not a pair side by side as --data takes "
            "them. Give --source and --target."
        )
    if width % 2:
        raise InputError(
            f"{view.path} is {width} px wide, so it is not two equal halves side by side."
        )
    left, right = (
        replace(view, grid=Grid(height, width, transform=Affine.translation(-start, 0)))
        for start in (0, width // 2)
    )
    grid = Grid(height, width // 2, transform=Affine.identity())
    return Pair(view.key, *((left, right) if source_side == "left" else (right, left)), grid)


def drawn_on(
    targets: Sequence[View],
    sources: Sequence[str],
    mapping: Path | None,
    carried: str | None,
    purpose: Purpose,
    unmatched: list[str],
) -> list[Pair]:
    if loose := [view.path for view in targets if not is_placed(view.grid)]:
        raise InputError(f"{loose[0]} has no CRS and transform, so vectors cannot be drawn on it.")
    from ..cartography.reading import open_drawn

    drawn = open_drawn(
        sources,
        mapping=mapping,
        like=[view.grid for view in targets],
        carried=carried,
        purpose=purpose,
    )
    maps = {view: drawn.on(view.grid) for view in targets}
    unmatched += [view.path for view in targets if maps[view].is_blank]
    pairs = [Pair(view.key, on, view, view.grid) for view, on in maps.items() if not on.is_blank]
    if not pairs:
        raise InputError(f"The features of {', '.join(sources)} do not overlap any target.")
    return pairs


def partners(sources: Sequence[View], targets: Sequence[View], unmatched: list[str]) -> list[Pair]:
    ground = Ground([view.grid for view in targets], [view.grid for view in sources])
    namesakes: dict[str, list[View]] = {}
    for target in targets:
        namesakes.setdefault(target.key.casefold(), []).append(target)
    pairs: list[Pair] = []
    for source in sources:
        named = namesakes.get(source.key.casefold(), [])
        named = list(targets) if len(sources) == len(targets) == 1 else named
        loose = [view for view in named if not (is_placed(view.grid) and is_placed(source.grid))]
        if len(loose) > 1:
            raise InputError(f"{source.path} matches both {loose[0].path} and {loose[1].path}.")
        pairs += map(_laid_over, [source], loose) if loose else _overlaps(source, targets, ground)
    if not pairs:
        if touching := next((view for view in sources if ground.shared(view.grid)), None):
            raise InputError(
                f"{touching.path} overlaps a target by fewer than {_SLIVER} of its own pixels. "
                "Give rasters that share more ground, or resample it to finer pixels."
            )
        raise InputError(
            f"The sources and targets do not overlap, and share no name. One source is "
            f"{_whereabouts(sources[0])}, and one target is {_whereabouts(targets[0])}."
        )
    used = {view.path for p in pairs for view in (p.source, p.target) if isinstance(view, View)}
    unmatched += [view.path for view in (*sources, *targets) if view.path not in used]
    return pairs


def _overlaps(source: View, targets: Sequence[View], ground: Ground) -> Iterator[Pair]:
    boxes = {
        targets[index]: box
        for index, box in ground.shared(source.grid).items()
        if min(box.shape) >= _SLIVER
    }
    # Scenes of several dates cover the same ground, and then the name tells which belong together.
    covering = [view for view, box in boxes.items() if box.area > 0.9 * source.grid.box.area]
    if named := [view for view in covering if view.key.casefold() == source.key.casefold()]:
        boxes = {view: boxes[view] for view in named}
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


def _laid_over(source: View, target: View) -> Pair:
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

    def placed(view: View) -> View:
        rows, columns = view.grid.box.shape
        stretch = Affine.scale(guide.width / columns, guide.height / rows)
        transform = affine_of(guide) @ stretch
        return replace(view, grid=Grid(rows, columns, guide.crs, transform))

    return Pair(source.key, placed(source), placed(target), placed(source).grid)


def _whereabouts(view: View) -> str:
    grid = view.grid
    if not is_placed(grid):
        return f"{view.path}, with no CRS and transform"
    x, y = affine_of(grid) @ (grid.width / 2, grid.height / 2)
    return f"{view.path}, around {x:.7g}, {y:.7g} in {grid.crs}"
