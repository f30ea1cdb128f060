"""Which files are rasters or vectors, and the scenes in folders and globs, each named apart."""

import glob
import os
import re
import sqlite3
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import rasterio

from ..errors import InputError, OptionError
from ..files import Name, folded
from ..redaction import redact
from .arguments import frame_of
from .gdal import GDAL_ERRORS

_WILDCARD = re.compile(r"[*?[]")
_NOT_A_PATH = re.compile(r"/vsi|\w\w+:")


_VECTOR_SUFFIXES = {".pbf", ".osm", ".shp", ".geojson", ".json", ".geojsonl", ".geojsons", ".fgb"}
_VECTOR_SUFFIXES |= {".gml", ".tab", ".mif", ".dxf", ".shz", ".gdb", ".gdbtable"}
_ZIPPED_RASTERS = {".tif", ".tiff", ".jp2", ".img", ".png", ".jpg", ".jpeg"}

INDEX_NAME = "rsgan_index.gpkg"
"""It lists the scenes of a folder run, and so marks a folder of outputs."""

MARK_NAME = ".rsgan_outputs"
"""It marks a folder that was made for outputs, and has no index."""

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


class Found(NamedTuple):
    """``relative`` is where the scene's outputs go within a folder, without their suffix."""

    name: str
    relative: Path

    def output(self, folder: Path, suffix: str) -> Path:
        return folder / f"{self.relative}{suffix}"


def find_scenes(sources: Sequence[str | PathLike[str]], outs: Collection[Path] = ()) -> list[Found]:
    """Each scene once, in order of name, leaving out what lies in the output folders ``outs``."""
    texts, folders = [os.fspath(each) for each in sources], [_absolute(out) for out in outs]
    roots = [_absolute(_root(text)) for text in texts if not _NOT_A_PATH.match(text)]
    try:
        root = Path(os.path.commonpath(roots))
    except ValueError:  # There are none, or they are on different drives.
        root = None
    inner = [folder for folder in folders if not (root and root.is_relative_to(folder))]
    places: dict[str, tuple[str, Path]] = {}
    for text in texts:
        if _NOT_A_PATH.match(text) and not os.path.lexists(text):
            leaf = re.split(r"[/\\]", redact(text).partition("?")[0])[-1]
            places[text] = text, Path(re.sub(r"[^\w.-]+", "_", leaf).strip("._") or "scene")
            continue
        for path in _expanded(text, folders, alone=len(texts) == 1):
            full = _absolute(path)
            if not any(map(full.is_relative_to, inner)):
                relative = full.relative_to(root or full.anchor)
                places.setdefault(str(full), (str(path), relative))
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
    return [p for match in matches for p in (every_raster_in(match) if match.is_dir() else [match])]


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


def rasters_in(folder: Path, skipping: Collection[Path] = ()) -> list[Path]:
    """The rasters at any depth, sorted, but for those under ``skipping`` or in earlier outputs."""
    return list(_walk(folder, {path.resolve() for path in skipping} | {folder.resolve()}))


def every_raster_in(folder: Path) -> list[Path]:
    """Those in folders of outputs too."""
    return list(_walk(folder, {folder.resolve()}, outputs=True))


def looks_like_raster(path: Path) -> bool:
    """By its extension alone."""
    return bool(_RASTER.fullmatch(path.suffix) or _RASTER_OR_NOT.fullmatch(path.suffix))


def is_vector(name: Name) -> bool:
    """Whether ``name`` is vector data. A GeoPackage or an archive with a raster in it is not."""
    if frame_of(name) is not None:
        return True
    path = Path(name)
    suffix = path.suffix.lower()
    try:
        if suffix == ".gpkg":
            address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
            with closing(sqlite3.connect(address, uri=True)) as database:
                held = {kind for (kind,) in database.execute("SELECT data_type FROM gpkg_contents")}
            return "features" in held and not held & {"tiles", "2d-gridded-coverage"}
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                held = {Path(member).suffix.lower() for member in archive.namelist()}
            return (
                bool(held & {*_VECTOR_SUFFIXES, ".gpkg"} - {".json"}) and not held & _ZIPPED_RASTERS
            )
    except (OSError, ValueError, sqlite3.Error, zipfile.BadZipFile):
        return False
    return suffix in _VECTOR_SUFFIXES


def is_sidecar(path: Path) -> bool:
    """Whether a file describes data, or is the litter of some program, and so is not data."""
    return _is_litter(path) or bool(_SIDECAR.fullmatch(path.suffix)) or path.name == INDEX_NAME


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
    return path if _is_folder(path) else path.parent


def _is_folder(path: Path) -> bool:
    """A file geodatabase is one scene."""
    return path.is_dir() and path.suffix.lower() != ".gdb"


def _expanded(text: str, outs: Collection[Path], *, alone: bool) -> list[Path]:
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
    return [
        path
        for match in matches
        if alone or not is_sidecar(_absolute(match))
        for path in (rasters_in(match, outs) if _is_folder(match) else [match])
    ]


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


def _walk(folder: Path, seen: set[Path], *, outputs: bool = False) -> Iterator[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    for path in entries:
        if _is_litter(path):
            continue
        if not path.is_dir():
            if _is_raster(path):
                yield path
        elif (real := path.resolve()) not in seen and (outputs or not _holds_outputs(path)):
            seen.add(real)
            yield from _walk(path, seen, outputs=outputs)


def _holds_outputs(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (INDEX_NAME, MARK_NAME))


def _is_litter(path: Path) -> bool:
    system = ("__MACOSX", "lost+found", "$RECYCLE.BIN", "System Volume Information")
    return path.name.startswith(".") or path.name in system or path.suffix == ".partial"


def _is_raster(path: Path) -> bool:
    if not _RASTER_OR_NOT.fullmatch(path.suffix):
        return bool(_RASTER.fullmatch(path.suffix))
    try:
        rasterio.open(path).close()
    except (*GDAL_ERRORS, UnicodeEncodeError):
        return False
    return True
