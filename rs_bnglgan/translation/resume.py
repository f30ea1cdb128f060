"""Tells whether an existing output is what this run would make. Its own tags say."""

import hashlib
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from ..errors import InputError
from ..parallel import in_order, usable_cores
from ..progress import Progress
from ..raster.gdal import open_dataset
from ..raster.interface import Raster
from .tags import PREFIX, SOFTWARE

_DIFFERENCES = {
    "MODEL_SHA256": "by another model",
    "SEED": "with another seed",
    "PRECISION": "with --precision {}",
    "SETTINGS_SHA256": "with other options",
    "SOURCE_SHA256": "from another input",
}
# A GIS writes these as it shows a file. What they may change in reading it is in ``traits``.
_VIEWING = (".aux.xml", ".ovr", ".aux", ".rrd")


def source_digest(raster: Raster, progress: Progress) -> str:
    """Of the content, so that a copied input is the same and an edited one is not."""
    inner = (path for each in raster.files for path in (each, *each.glob("*")) if path.is_file())
    paths = sorted(path for path in inner if not path.name.lower().endswith(_VIEWING))
    digest = hashlib.sha256(repr(raster.fingerprint()).encode())
    with closing(in_order(_file_digest, paths, usable_cores())) as digests:
        for index, each in enumerate(digests):
            digest.update(each)
            progress(index / len(paths), "Checking the input")
    return digest.hexdigest()


def difference(path: Path, expected: Mapping[str, str]) -> str | None:
    """How the file at ``path`` was made otherwise than ``expected`` says, if it was."""
    tags = _tags(path)
    if f"{PREFIX}SOURCE_SHA256" not in tags:
        return "by something other than a run over a folder"
    precision = tags.setdefault(f"{PREFIX}PRECISION", "float32")
    changed = (key for key in _DIFFERENCES if tags.get(PREFIX + key) != expected[PREFIX + key])
    if (key := next(changed, None)) is None:
        return None
    how, software = _DIFFERENCES[key].format(precision), tags.get("TIFFTAG_SOFTWARE", SOFTWARE)
    # The settings' hash also covers the map reader, which may change with a release.
    return f"{how}, or by {software}" if key == "SETTINGS_SHA256" and software != SOFTWARE else how


def is_generated(path: Path) -> bool:
    """Whether its tags say that a model made it. A map that ``render`` drew has none."""
    return any(key.startswith(PREFIX) for key in _tags(path))


def _tags(path: Path) -> dict[str, str]:
    try:
        with closing(open_dataset(str(path))) as dataset:
            return dict(dataset.tags())
    except InputError:
        return {}


def _file_digest(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
