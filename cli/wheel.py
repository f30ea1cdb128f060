"""Packs this rsgan as a wheel again, for the QGIS plugin to carry. It needs no build tool."""

import base64
import csv
import hashlib
import io
import zipfile
from collections.abc import Collection, Iterator, Mapping
from importlib import import_module, metadata
from pathlib import Path

import rs_bnglgan
from rs_bnglgan.errors import RsganError

_WHEEL = b"Wheel-Version: 1.0\nGenerator: rsgan\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
# In a checkout these lie beside the package, and the user may have left pictures among them.
_BESIDE = {
    "cli": ["**/*.py"],
    "configs": ["*.py", "*.toml"],
    "examples": ["map.tif", "town.geojson"],
    "qgis_plugin": ["*.py", "*.svg", "metadata.txt"],
}


def installed_text(name: str) -> bytes:
    """A file of the installed package's metadata, such as ``licenses/LICENSE``."""
    # A checkout may also hold an egg-info, which lacks some.
    texts = (each.read_text(name) for each in metadata.distributions(name="rs-bnglgan"))
    text = next(filter(None, texts), None)
    if text is None:
        raise RsganError(f"The installed rsgan has no {name}. In its checkout, run: pip install .")
    return text.encode()


def zipped(contents: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            is_packed = name.endswith((".onnx", ".rsgan", ".whl"))
            archive.writestr(name, content, zipfile.ZIP_STORED if is_packed else None)
    return packed.getvalue()


def pack_wheel(starters: Collection[str]) -> tuple[str, bytes]:
    """The name and the content of a wheel that holds only these starter models."""
    stem = f"rs_bnglgan-{rs_bnglgan.__version__}"
    contents = {
        f"rs_bnglgan/{name}": path.read_bytes()
        for name, path in sorted(dict(_package_files()).items())
        if path.suffix != ".rsgan" or path.stem in starters
    }
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        contents[f"{stem}.dist-info/{name}"] = installed_text(name)
    contents[f"{stem}.dist-info/WHEEL"] = _WHEEL
    record, record_name = io.StringIO(), f"{stem}.dist-info/RECORD"
    rows = [(name, _digest(content), str(len(content))) for name, content in contents.items()]
    csv.writer(record).writerows([*rows, (record_name, "", "")])
    return f"{stem}-py3-none-any.whl", zipped(contents | {record_name: record.getvalue().encode()})


def _package_files() -> Iterator[tuple[str, Path]]:
    root = Path(rs_bnglgan.__file__).parent
    for path in root.rglob("*"):
        name = path.relative_to(root).as_posix()
        if path.is_file() and "__pycache__" not in name and not path.name.startswith("."):
            yield name, path
    for package, patterns in _BESIDE.items():
        folder = Path(next(iter(import_module(f"rs_bnglgan.{package}").__path__)))
        for path in (path for pattern in patterns for path in folder.glob(pattern)):
            yield f"{package}/{path.relative_to(folder).as_posix()}", path


def _digest(content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
    return f"sha256={digest.decode().rstrip('=')}"
