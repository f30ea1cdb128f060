"""Gathers the files of products that have a file for each band, such as Sentinel-2 and Landsat."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from ...errors import InputError, RsganWarning
from ...geo.grid import Grid
from ..bands import find_alpha
from ..folders import Found, is_vector
from ..gdal import open_dataset
from .names import band_names, is_spectral, match_names, real_names, spelling
from .stack import Stack, band_in_name, differing_parts, files_of, same_footprint

_MOST_NAMED = 5
# What else differs among the bands of one product: Sentinel-2's resolution, Sentinel-1's count.
_OF_THE_BAND = re.compile(r"(?<![a-z0-9])r?\d0m(?![a-z0-9])|-00\d(?=\.tiff?$)", re.I)
_AUXILIARY = re.compile(
    r"(?<![a-z0-9])(tci|pvi|scl|aot|wvp|msk|[a-z]*mask|b?qa|[sv][az]a|st_[a-z]{4,}|thumb\w*)(?![a-z0-9])",
    re.I,
)


@dataclass(frozen=True, eq=False)
class _BandFile:
    """``band`` is the sensor's band that it holds, if its path or its header tells."""

    name: str
    grid: Grid
    band: str | None
    product: str
    is_single: bool


def stacks_among(names: Sequence[str], *, loosely: bool, joining: bool = False) -> list[str]:
    """``names``, with the band files of each product as one ``Stack`` in the place of the first.

    Files of one footprint are a product if their names differ only by a sensor's band. With
    ``loosely`` any other files of one band and one footprint are too, folder by folder. Such
    files beside a product are left out, as its masks and previews are, unless ``joining``.
    """
    files = [
        file
        for name in names
        if (loosely or band_in_name(name)) and not is_vector(name) and (file := _described(name))
    ]
    stacks: dict[str, str | None] = {}
    for same in _by_footprint(files):
        single = [file for file in same if file.is_single]
        named = _grouped((file for file in single if file.band), lambda file: file.product)
        products = [group for group in named if len({file.band for file in group}) > 1]
        if not (loosely or same[0].grid.transform or same[0].grid.gcps):
            continue
        if products:
            for file in (file for file in same if loosely and not file.band):
                beside = [g for g in products if _home(g) in Path(file.name).absolute().parents]
                auxiliary = _AUXILIARY.search(PurePath(file.name).stem)
                if beside and (auxiliary or file.is_single):
                    stacks[file.name] = None
                    for group in beside if joining and not auxiliary else ():
                        group.append(file)
        elif loosely and not any(count > 1 for count in _band_counts(single)):
            folders = _grouped(single, lambda file: PurePath(file.name).parent)
            products = [single] if len(folders) == len(single) else folders
        for group in (group for group in products if group[1:]):
            kept = _finest(group)
            stacks |= dict.fromkeys(file.name for file in group)
            stacks[kept[0].name] = Stack([file.name for file in kept])
    return [scene for name in names if (scene := stacks.get(name, name))]


def for_model(
    found: Sequence[Found],
    given: Sequence[str],
    wanted: Sequence[str] | None,
    *,
    asked: bool,
    picture: bool,
) -> list[Found]:
    """The scenes, once band files are stacked: if that was ``asked``, or the model needs it.

    Args:
        given: What the user named. Files that are named one by one keep that order.
        wanted: The names of the model's bands, or None if --bands chooses them by number.
        picture: The model takes one. Grey files then need the names of colours to be stacked.
    """
    by_name = {each.name: each for each in found}
    names = [str(Path(name)) if os.path.lexists(name) else name for name in given]
    listed = set(names) == by_name.keys() and len(names) == len(by_name)
    names = names if listed else in_band_order(by_name)
    if not names[1:] or not (asked or wanted is None or wanted[1:]):
        return list(found)
    loosely = (
        asked
        or not picture
        or any(
            isinstance(name, Stack) and _needed(name, wanted)
            for name in stacks_among(names, loosely=False)
        )
    )
    joining = asked or any(name and not is_spectral(name) for name in real_names(wanted or ()))
    stacked = stacks_among(names, loosely=loosely, joining=joining) if loosely else names
    needs_all = not picture and len(names) == len(wanted or ())
    if listed and (asked or needs_all) and (whole := as_one_stack(names, singles=not asked)):
        stacked = [whole]
    scenes = []
    for name in stacked:
        if not isinstance(name, Stack):
            scenes.append(by_name[name])
        elif (needed := _needed(name, wanted)) or asked or not picture:
            scenes.append(Found(needed or name, _output_stem([by_name[f] for f in name.files])))
        else:
            scenes += (by_name[file] for file in name.files)
    if not any(isinstance(scene.name, Stack) for scene in scenes):
        return list(found)
    warn_of_unused(names, (scene.name for scene in scenes))
    return _named_apart(sorted(scenes, key=lambda scene: scene.relative))


def as_one_stack(names: Sequence[str], *, singles: bool) -> Stack | None:
    """All the files, if they have one footprint, no band twice and, if ``singles``, a band each."""
    files = [file for file in map(_described, names) if file and (file.is_single or not singles)]
    twice = any(count > 1 for count in _band_counts(files))
    alike = len(files) == len(names) > 1 and len(_by_footprint(files)) == 1
    return Stack(names) if alike and not twice else None


def in_band_order(names: Iterable[str]) -> list[str]:
    """As a sensor counts: B2 before B10, and B8A after B8."""

    def place(name: str) -> tuple[int, str, str]:
        band = spelling(found[1]) if (found := band_in_name(name)) else ""
        number = re.fullmatch(r"b(\d+)(a?)", band)
        if number:
            return int(number[1]), number[2], name
        return 100 + (band in ("vh", "hv")), "", name

    return sorted(names, key=place)


def stem_of(stems: Sequence[PurePath]) -> Path:
    """What a stack is called: what the ``stems`` of its files share, or else their folder."""
    start, _, end = differing_parts([_OF_THE_BAND.sub("", stem.name) for stem in stems])
    folder = Path(os.path.commonpath([stem.parent for stem in stems]))
    shared = "_".join(filter(None, (each.strip("_-. ") for each in (start, end))))
    return folder / shared if shared else folder


def warn_of_unused(names: Iterable[str], scenes: Iterable[str]) -> None:
    used = {file for scene in scenes for file in files_of(scene)}
    if unused := [PurePath(name).name for name in names if name not in used]:
        more = f" and {len(unused) - _MOST_NAMED} more" * (len(unused) > _MOST_NAMED)
        listing = ", ".join(unused[:_MOST_NAMED]) + more
        message = f"These files of a product are not among the bands that are used: {listing}."
        warnings.warn(message, RsganWarning, stacklevel=3)


def _described(name: str) -> _BandFile | None:
    """None if it cannot be opened. It then fails later, under its own name."""
    with suppress(InputError), closing(open_dataset(name)) as dataset:
        single = dataset.count - (dataset.count == 2 and bool(find_alpha(dataset, None))) == 1
        band, product = band_names(dataset)[0], str(PurePath(name).parent)
        if found := band_in_name(name):
            rest = re.sub(rf"(?<![^\W_]){re.escape(found[0])}(?![^\W_])", "", name)
            band, product = found[1], _OF_THE_BAND.sub("", rest)
        band = spelling(band) if band and single and is_spectral(band) else None
        return _BandFile(name, Grid.of(dataset), band, product, single)
    return None


def _by_footprint(files: Sequence[_BandFile]) -> list[list[_BandFile]]:
    """Only files near each other in rough order of place are compared, as there may be many."""

    def west_and_north(file: _BandFile) -> tuple[float, float, float]:
        grid = file.grid
        if grid.transform is None:
            return (grid.gcps[0].x, grid.gcps[0].y, 0) if grid.gcps else (0, 0, 0)
        return grid.transform.c, grid.transform.f, 1.5 * abs(grid.transform.determinant) ** 0.5

    groups: list[list[_BandFile]] = []
    places = {file: west_and_north(file) for file in files}
    reach = max((size for _, _, size in places.values()), default=0)
    for file in sorted(files, key=lambda file: places[file][0]):
        x, y, _ = places[file]
        for group in reversed(groups):
            west, north, _ = places[group[0]]
            if x - west > reach:
                groups.append([file])
                break
            if abs(y - north) <= reach and same_footprint(group[0].grid, file.grid):
                group.append(file)
                break
        else:
            groups.append([file])
    order = {file: place for place, file in enumerate(files)}
    return [sorted(group, key=order.__getitem__) for group in groups]


def _grouped(
    files: Iterable[_BandFile], key: Callable[[_BandFile], Hashable]
) -> list[list[_BandFile]]:
    groups: dict[Hashable, list[_BandFile]] = {}
    for file in files:
        groups.setdefault(key(file), []).append(file)
    return list(groups.values())


def _band_counts(files: Iterable[_BandFile]) -> Iterable[int]:
    """A band that comes twice is of two dates."""
    return Counter(file.band for file in files if file.band).values()


def _home(product: Sequence[_BandFile]) -> Path:
    """The folder that has the product's other files, such as its masks and previews."""
    folder = Path(os.path.commonpath([Path(file.name).absolute().parent for file in product]))
    return next((each for each in folder.parents if each.parent.name == "GRANULE"), folder)


def _finest(product: Sequence[_BandFile]) -> list[_BandFile]:
    """Sentinel-2 has some bands at several resolutions."""
    same = _grouped(product, lambda file: file.band or file.name)
    return [max(files, key=lambda file: file.grid.box.area) for files in same]


def _needed(stack: Stack, wanted: Sequence[str] | None) -> Stack | None:
    """Only the files with the ``wanted`` bands, so that no other sets the pixel size."""
    names = real_names(wanted or ())
    with suppress(InputError), closing(open_dataset(stack)) as dataset:
        given = band_names(dataset)
        if names and all(names) and dataset.count == len(stack.files):
            found = match_names(names, given)
            if found and all(given[band - 1] for band in found):
                return Stack([stack.files[band - 1] for band in sorted(found)])
    return None


def _output_stem(files: Sequence[Found]) -> Path:
    stem = stem_of([file.relative for file in files])
    return stem if stem.name else Path(Path(files[0].name).absolute().parent.name or "scene")


def _named_apart(scenes: Sequence[Found]) -> list[Found]:
    """A stack's name gives way to a file's."""
    taken = {scene.relative for scene in scenes if not isinstance(scene.name, Stack)}
    apart = []
    for scene in scenes:
        stem, number = scene.relative, 1
        while isinstance(scene.name, Stack) and stem in taken:
            stem = Path(f"{scene.relative}_{(number := number + 1)}")
        taken.add(stem)
        apart.append(scene._replace(relative=stem))
    return apart
