"""The ``.rsgan`` file: a zip of a JSON card, safetensors weights and ONNX graphs."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from ..errors import ModelError
from ..files import is_file, write_whole
from . import DEFAULT_MODEL
from .card import FORMAT_VERSION, Card, has_dgnrl, has_npil

CARD = "card.json"
WEIGHTS = "weights.safetensors"
ENCODER = "encoder.onnx"
DECODER = "decoder.onnx"
DRAFT_ENCODER = "draft_encoder.onnx"
TARGET_ENCODER = "target_encoder.onnx"
INTEGER_ENCODER = "encoder_int8.onnx"
INTEGER_DECODER = "decoder_int8.onnx"
ANCESTORS = "ancestors.txt"
GENERATOR = "generator.onnx"
"""Format 1 holds the generator as this one graph, and E_t only among the weights."""

_EXTERNAL_DATA_KEY = b"\n\x08location"  # As protobuf writes it.
_STARTERS = Path(__file__).parent
_INTEGER_GRAPHS = INTEGER_ENCODER, INTEGER_DECODER
_MAX_BYTES = {
    **dict.fromkeys((CARD, ANCESTORS), 1 << 20),
    **dict.fromkeys((WEIGHTS, GENERATOR, ENCODER, DECODER, *_INTEGER_GRAPHS), 1 << 30),
    **dict.fromkeys((DRAFT_ENCODER, TARGET_ENCODER), 1 << 26),
}


@dataclass(frozen=True)
class Model:
    """A model file in memory. ``sha256`` is the hash of the whole file."""

    card: Card
    path: Path
    sha256: str
    members: Mapping[str, bytes] = field(repr=False)

    @property
    def precisions(self) -> tuple[str, ...]:
        """What its generator can compute in, the fastest first."""
        return ("int8", "float32") if INTEGER_DECODER in self.members else ("float32",)

    @property
    def lineage(self) -> list[str]:
        """Its hash, and those of the files it was refined from. A code means the same to all."""
        return [self.sha256, *self.members.get(ANCESTORS, b"").decode(errors="replace").split()]

    def refined_from(self, earlier: "Model") -> "Model":
        ancestors = "\n".join(earlier.lineage).encode()
        return replace(self, members={**self.members, ANCESTORS: ancestors})

    @property
    def argument(self) -> str:
        """What names it in a command that is run in its folder. It may be on another machine."""
        return self.path.stem if self.path.match("rs_bnglgan/models/*") else self.path.name


def starter_names() -> list[str]:
    """The models that ship in the package."""
    return sorted(path.stem for path in _STARTERS.glob("*.rsgan"))


def load_model(model: str | PathLike[str] = DEFAULT_MODEL) -> Model:
    """Open a starter model by name, or a model file by path."""
    path = _STARTERS / f"{model}.rsgan" if model in starter_names() else Path(model)
    if not is_file(path):
        raise ModelError(
            f"There is no model {model}. Give a .rsgan file, or one of: "
            f"{', '.join(starter_names())}."
        )
    try:
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            with zipfile.ZipFile(file) as archive:
                card = _parse_card(_read(archive, CARD), path)
                names = _needed(card, archive.namelist())
                return Model(card, path, sha256, {name: _read(archive, name) for name in names})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ModelError(f"{path} has a damaged card: {place}: {first['msg']}.") from error
    except (OSError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ModelError(f"{path} is not a whole rsgan model: {error}.") from error


def save_model(path: Path, card: Card, members: Mapping[str, bytes]) -> None:
    """Write a model file. The same card and members always give the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(CARD), card.model_dump_json(indent=2))
        for name, member in members.items():
            packing = zipfile.ZIP_DEFLATED if name in _INTEGER_GRAPHS else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), member, packing)
    write_whole(path, content.getvalue())


def _needed(card: Card, present: list[str]) -> list[str]:
    whole = GENERATOR in present
    names = [WEIGHTS, GENERATOR] if whole else [WEIGHTS, ENCODER, DECODER]
    if has_dgnrl(card.variant):
        names.append(DRAFT_ENCODER)
    if has_npil(card.variant) and not whole:
        names.append(TARGET_ENCODER)
    if INTEGER_DECODER in present:
        names += _INTEGER_GRAPHS
    return names + [ANCESTORS] * (ANCESTORS in present)


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """Members are read by fixed name into memory, so no path in the archive reaches the disk."""
    if name not in archive.namelist():
        raise ValueError(f"it has no {name}")
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is neither stored nor deflated")
    if entry.file_size > _MAX_BYTES[name]:
        raise ValueError(f"{name} is larger than {_MAX_BYTES[name] >> 20} MB")
    with archive.open(entry) as member:
        content = member.read(entry.file_size + 1)
    if name.endswith(".onnx") and _EXTERNAL_DATA_KEY in content:
        raise ValueError(f"{name} points to data outside the file")
    return content


def _parse_card(text: bytes, path: Path) -> Card:
    fields = json.loads(text)
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ModelError(
            f"{path} is in model format {version}, and this rsgan reads up to {FORMAT_VERSION}. "
            "Upgrade rsgan."
        )
    return Card.model_validate(fields)
