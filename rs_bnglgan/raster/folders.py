"""Which files are rasters or vectors, and the scenes in folders and globs, each named apart."""

import glob
import os
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import rasterio

from ..errors import InputError, OptionError, RsganWarning
from ..files import folded
from ..redaction import redact
from .arguments import frame_of
from .earlier_outputs import INDEX_NAME, OutputFolder, holds_outputs
from .gdal import GDAL_ERRORS
from .vector_formats import PICTURE_SUFFIXES
from .vector_formats import is_vector as is_vector

_WILDCARD = re.compile(r"[*?[]")
_NOT_A_PATH = re.compile(r"/vsi|\w\w+:")


_RASTER = re.compile(
    r"\.(asc|bi[lp]|bmp|bsq|ecw|gif|g?tiff?|img|j2k|jp2|jpe?g|kap|ni?tf|png|sid|vrt|webp)", re.I
)
_RASTER_OR_NOT = re.compile(r"\.(dat|gpkg|mbtiles|nc|pmtiles)", re.I)
_SIDECAR = re.compile(
    r"\.(aux|hdr|imd|msk|ovr|prj|rpb|rrd|tab|xml"  # Of rasters,
    r"|wld|(bp|gf|j2|jg|jpe?g|pg|png|tf|tiff?)w"  # world files,
    r"|cpg|dbf|qix|sb[nx]|shx"  # of Shapefiles,
    r"|csv|db|html?|ini|json|log|lyrx?|md|qg[sz]|qlr|qm[dl]|sld|toml|txt)",  # styles and notes.
    re.I,
)
_SYSTEM_FOLDERS = ("__MACOSX", "lost+found", "$RECYCLE.BIN", "System Volume Information")
_MOST_NAMED = 10


class Found(NamedTuple):
    """``relative`` is where the scene's outputs go within a folder, without their suffix."""

    name: str
    relative: Path

    def output(self, folder: Path, suffix: str) -> Path:
        return folder / f"{self.relative}{suffix}"


def find_scenes(sources: Sequence[str | PathLike[str]], outs: Collection[Path] = ()) -> list[Found]:
    """Each scene once, in order of name. ``outs`` are the run's own output folders.

    A warning names each other file that may be data, unless it is an output in one of ``outs``.
    """
    texts = [os.fspath(each) for each in sources]
    roots = [_absolute(_root(text)) for text in texts if not _NOT_A_PATH.match(text)]
    try:
        root = Path(os.path.commonpath(roots))
    except ValueError:  # There are none, or they are on different drives.
        root = None
    folders = [_absolute(out) for out in outs]
    inner = [folder for folder in folders if not (root and root.is_relative_to(folder))]
    own = {out.resolve(): OutputFolder(out.resolve()) for out in inner}
    search = _Search(own, whole_pyramids=True)
    places: dict[str, tuple[str, Path]] = {}
    for text in texts:
        if frame_of(text) is not None:
            raise OptionError(
                f"A {text} has no file to name its output after. Give it to translate instead."
            )
        if _NOT_A_PATH.match(text) and not os.path.lexists(text):
            leaf = re.split(r"[/\\]", redact(text).partition("?")[0])[-1]
            places[text] = text, Path(re.sub(r"[^\w.-]+", "_", leaf).strip("._") or "scene")
            continue
        for path in _expanded(text, folders, search, alone=len(texts) == 1):
            full = _absolute(path)
            places.setdefault(str(full), (str(path), full.relative_to(root or full.anchor)))
    search.warn(places)
    if not places:
        raise InputError(
            f"There is no raster in {', '.join(texts)}. A folder is searched for the usual "
            "extensions, such as .tif, .png and .jp2. Name other files, or give a glob."
        )
    names, paths = zip(*sorted(places.values(), key=lambda place: place[1]), strict=True)
    return list(map(Found, names, _unique_stems(paths)))


def files_among(sources: Sequence[str]) -> list[Path]:
    """All that the sources take in, with what ``find_scenes`` passes over as outputs."""
    matches = (match for text in sources for match in _matches(text) if match.exists())
    every = _Search(with_outputs=True).rasters_in
    return [path for match in matches for path in (every(match) if match.is_dir() else [match])]


def wants_folder(out: str, sources: Sequence[str]) -> bool:
    """A shell may expand a glob to one file, so the way that ``out`` is written counts first."""
    if not out:
        raise OptionError("--out is empty. Give a file or a folder.")
    if looks_like_raster(Path(out)) and not out.endswith(("/", os.sep)):
        return False
    several = len(sources) > 1 or is_glob(sources[0]) or os.path.isdir(sources[0])  # noqa: PTH112
    return several or out.endswith(("/", os.sep)) or os.path.isdir(out)  # noqa: PTH112


def is_glob(name: str) -> bool:
    """A name that a shell left for rsgan to expand. A file of that very name comes first."""
    return bool(_WILDCARD.search(name)) and not (os.path.lexists(name) or _NOT_A_PATH.match(name))


def rasters_in(folder: Path) -> list[Path]:
    """The rasters at any depth, sorted, but for earlier outputs in its subfolders."""
    return list(_Search().rasters_in(folder))


def is_tile_folder(path: Path) -> bool:
    """Whether all its rasters are map tiles, as ``{z}/{x}/{y}``. It may be one zoom's folder."""
    from .tiles.sets import zoom_folders  # It loads Pillow.

    zooms = zoom_folders(path).values()
    seen = {each.resolve() for each in (path, *zooms)}
    return bool(zooms) and (path in zooms or not any(_Search().walk(path, seen, ())))


def looks_like_raster(path: Path) -> bool:
    """By its extension alone."""
    return bool(_RASTER.fullmatch(path.suffix) or _RASTER_OR_NOT.fullmatch(path.suffix))


def _matches(text: str) -> list[Path]:
    if not is_glob(text):
        return [Path(text)] if os.path.lexists(text) else []
    return sorted(map(Path, glob.glob(text, recursive=True)))  # noqa: PTH207


def _absolute(path: str | Path) -> Path:
    """Links are not followed, so that a folder of links is mirrored as it looks."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _root(text: str) -> Path:
    """The folder that a source is counted from."""
    path = Path(text)
    if is_glob(text):
        return Path(*takewhile(lambda part: not _WILDCARD.search(part), path.parts))
    return path if _is_folder(path) else _absolute(path).parent


def _is_folder(path: Path) -> bool:
    """A file geodatabase is one scene, and so is a folder of map tiles."""
    return path.is_dir() and path.suffix.lower() != ".gdb" and not is_tile_folder(path)


def _expanded(text: str, outs: Collection[Path], search: "_Search", *, alone: bool) -> list[Path]:
    """Of several names, a shell's glob may have brought some that the user never meant."""
    matches = _matches(text)
    if is_glob(text):
        alone = False
        if not matches:
            raise InputError(f"No file matches {text}.")
    else:
        if not matches:
            raise InputError(f"There is no file or folder {text}.")
        if any(matches[0].resolve() == out.resolve() for out in outs):
            raise OptionError(
                f"{text} is both the source and an output folder, so a second run would take "
                f"outputs for scenes. Write to another, such as {Path(text, 'translated')}."
            )
    paths: list[Path] = []
    for match in matches:
        if alone or search.is_meant(match, typed=not is_glob(text)):
            paths += search.rasters_in(match) if _is_folder(match) else [match]
    return paths


def _unique_stems(paths: Sequence[Path]) -> list[Path]:
    """a.tif beside a.png become a_tif and a_png. Names that differ only in case are numbered."""
    stems = [path.with_suffix("") for path in paths]
    counts = Counter(map(folded, stems))
    taken = {key for key, count in counts.items() if count == 1}
    for index, (path, stem) in enumerate(zip(paths, stems, strict=True)):
        if counts[folded(stem)] > 1:
            first = chosen = f"{stem}_{path.suffix[1:]}"
            number = 1
            while folded(chosen) in taken:
                number += 1
                chosen = f"{first}_{number}"
            taken.add(folded(chosen))
            stems[index] = Path(chosen)
    return stems


@dataclass
class _Search:
    """Notes what it passes over. ``outs`` are the run's output folders, with links resolved.

    With ``whole_pyramids``, a folder of map tiles is found as one scene.
    """

    outs: Mapping[Path, OutputFolder] = field(default_factory=dict)
    with_outputs: bool = False
    whole_pyramids: bool = False
    _outputs: list[Path] = field(default_factory=list)
    _others: list[Path] = field(default_factory=list)

    def rasters_in(self, folder: Path) -> Iterator[Path]:
        return self.walk(folder, {folder.resolve()}, ())

    def is_meant(self, path: Path, *, typed: bool) -> bool:
        """Of one name among several. A shell's glob brings sidecars, but no hidden file."""
        full = _absolute(path)
        if _is_litter(full) and not (typed and re.match(r"\.[^_]", full.name)):
            return False
        if _is_folder(path):
            return True
        if _is_sidecar(path):
            if path.name == INDEX_NAME or not is_vector(path) or _has_a_raster(path):
                return False
            self._others.append(path)
            return _has_shapes(path)
        return not self._is_own_output(path)

    def warn(self, taken: Collection[str]) -> None:
        reasons = {
            "Earlier outputs are passed over: {}. To translate them, name their own folder.": (
                self._outputs
            ),
            "These are passed over, as they do not look like scenes: {}. Name any that is one.": (
                self._others
            ),
        }
        for message, paths in reasons.items():
            if left := [str(p) for p in dict.fromkeys(paths) if str(_absolute(p)) not in taken]:
                rest = len(left) - _MOST_NAMED
                names = ", ".join(left[:_MOST_NAMED]) + f" and {rest:,} more" * (rest > 0)
                warnings.warn(message.format(names), RsganWarning, stacklevel=3)

    def walk(
        self, folder: Path, seen: set[Path], earlier: Sequence[OutputFolder]
    ) -> Iterator[Path]:
        """``earlier`` are the folders of outputs that it has gone into."""
        try:
            entries = sorted(path for path in folder.iterdir() if not _is_litter(path))
        except OSError as error:
            raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
        for path in entries:
            if self.whole_pyramids and path.is_dir() and is_tile_folder(path):
                if holds_outputs(path):
                    self._outputs.append(path)
                else:
                    yield path
            elif path.is_dir() and path.suffix.lower() != ".gdb":
                if (real := path.resolve()) not in seen:
                    seen.add(real)
                    marked = holds_outputs(path) and not self.with_outputs
                    yield from self.walk(
                        path, seen, [*earlier, OutputFolder(path)] if marked else earlier
                    )
            elif _is_sidecar(path):
                continue
            elif not _is_raster(path):
                self._others.append(path)
            elif self._is_own_output(path):
                continue
            elif any(each.is_output(path) for each in earlier):
                self._outputs.append(path)
            else:
                yield path

    def _is_own_output(self, path: Path) -> bool:
        real = path.parent.resolve() / path.name if self.outs else path
        return any(real.is_relative_to(out) and it.is_output(real) for out, it in self.outs.items())


def _is_sidecar(path: Path) -> bool:
    """Whether a file's name says that it describes data."""
    return bool(_SIDECAR.fullmatch(path.suffix)) or path.name == INDEX_NAME


def _has_a_raster(sidecar: Path) -> bool:
    endings = (each for ending in PICTURE_SUFFIXES for each in (ending, ending.upper()))
    return any(sidecar.with_suffix(each).exists() for each in endings)


def _has_shapes(path: Path) -> bool:
    """A .json or a .tab may be vector data, or something else."""
    from .vectors import layers_of

    try:
        return bool(layers_of(path))
    except InputError:
        return False


def _is_litter(path: Path) -> bool:
    return path.name.startswith(".") or path.name in _SYSTEM_FOLDERS or path.suffix == ".partial"


def _is_raster(path: Path) -> bool:
    """A container that opens as neither raster nor vectors is taken, and so fails by its name."""
    if not _RASTER_OR_NOT.fullmatch(path.suffix):
        return bool(_RASTER.fullmatch(path.suffix))
    try:
        rasterio.open(path).close()
    except (*GDAL_ERRORS, UnicodeEncodeError):
        return path.suffix.lower() != ".dat" and not is_vector(path)
    return True
