"""The tags that mark an output as synthetic, and say how to make it again.

What they record of the options is derived from the fields of ``Options``.
"""

import hashlib
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import Field
from numbers import Real
from pathlib import Path
from typing import Any

from .. import __version__
from ..cartography.style import OPENSTREETMAP
from ..files import Name
from ..geo.lattice import Lattice
from ..inference.options import FileOption, Focus, Options, chosen, flag_of
from ..inference.scene import SceneConstants
from ..models.archive import Model
from ..raster.datasets.stack import files_of
from ..raster.earlier_outputs import TAG_PREFIX

PREFIX = TAG_PREFIX
SOFTWARE = f"rsgan {__version__}"

_NAMED_SOURCES = 8
# Each has a place of its own in the command, and a rerun compares it by another tag or word.
_RECORDED_APART = ("seed", "samples", "precision", "mosaic")
# The hashes in finished folders hold a place for each of these files, whether it was given or not.
_ALWAYS_HASHED = ("aoi", "region", "style", "like", "mapping")
# Those of 0.3.0 cover no map reader. This is its repainter.onnx, so that they still count as done.
_UNNAMED_READER = "d4cb5ec20d13f27aa4616ee002faa4720f53b34cca8e78158685ac21a3c6f469"


def scene_tags(
    model: Model,
    options: Options,
    lattice: Lattice,
    constants: SceneConstants,
    credit: str | None = None,
) -> dict[str, str]:
    """How the version with the options' seed was painted. ``credit`` is what the source asks."""
    codes = dict(constants.versions)[options.seed].reshape(2, -1)
    code_s, code_t = (",".join(f"{value:.6f}" for value in code) for code in codes)
    facts = {
        "SYNTHETIC": "YES",
        "MODEL": _printable(model.card.name) or "unnamed",
        **_identity(model, options),
        "SCALE": ",".join(f"{scale:g}" for scale in lattice.scale),
        "CODE_S": code_s,
        "CODE_T": code_t,
    }
    facts |= {"REPAINTED": "YES"} if constants.repainted else {}
    facts |= {"TINT": constants.tint.text} if constants.tint else {}
    credits = [model.card.training.credit_line, credit, OPENSTREETMAP * constants.openstreetmap]
    tags = {
        "TIFFTAG_IMAGEDESCRIPTION": "Synthetic pixels from a GAN, not an observation.",
        "TIFFTAG_SOFTWARE": SOFTWARE,
    }
    if due := _printable(". ".join(dict.fromkeys(each.rstrip(".") for each in credits if each))):
        tags["TIFFTAG_COPYRIGHT"] = facts["CREDIT"] = due
    return tags | prefixed(facts)


def command_tags(
    model: Model,
    options: Options,
    sources: Sequence[str],
    output_words: Sequence[str],
    command: str = "translate",
) -> dict[str, str]:
    """With the command that makes an output again, but for ``--out``."""
    files = [file for name in sources for file in files_of(name)]
    words = [
        "rsgan",
        "explain" if options.focus else command,
        *(map(leaf, files) if len(sources) <= _NAMED_SOURCES else ["SHEETS"]),
        f"--model={model.argument}",
        f"--seed={options.seed}",
        *["--mosaic"] * options.mosaic,
        *_plain_words(model, options),
        *_words(pair for pair in chosen(options) if isinstance(pair[1], FileOption)),
        *output_words,
    ]
    return prefixed(_identity(model, options) | {"COMMAND": shlex.join(map(_printable, words))})


def resume_tags(
    model: Model, options: Options, digest: str, reader: str | None, output_words: Sequence[str]
) -> dict[str, str]:
    """The hashes by which a rerun knows an output. Files count by content, and not by name.

    ``digest`` is the source's hash, and ``reader`` that of any map reader which it may go through.
    """
    contents = {name: each.content for name, each in options.file_options.items()}
    content = [contents.pop(name, None) for name in _ALWAYS_HASHED] + sorted(contents.items())
    content += [] if reader in (None, _UNNAMED_READER) else [reader]
    settings = _sha256(_sha256(_plain_words(model, options), content), list(output_words))
    return prefixed({"SOURCE_SHA256": digest, "SETTINGS_SHA256": settings})


def prefixed(facts: Mapping[str, str]) -> dict[str, str]:
    return {PREFIX + key: value for key, value in facts.items()}


def leaf(name: Name) -> str:
    """A file's own name. Outputs get passed on, and folders or a URL may say too much."""
    if not os.path.lexists(name):
        return "SOURCE"
    own = Path(name).absolute().name
    return f"./{own}" if own.startswith("-") else own


def _identity(model: Model, options: Options) -> dict[str, str]:
    return {"MODEL_SHA256": model.sha256, "SEED": str(options.seed), "PRECISION": options.precision}


def _plain_words(model: Model, options: Options) -> list[str]:
    """The options that name no file, as they would be typed."""
    plain = (
        (option, value)
        for option, value in chosen(options)
        if option.name not in _RECORDED_APART and not isinstance(value, FileOption)
    )
    # In explain, --layer is the focus's.
    words = _words(plain, {"layer": "--vector-layer"} if options.focus else {})
    return [*words, *[f"--precision={options.precision}"] * (len(model.precisions) > 1)]


def _words(
    given: Iterable[tuple[Field[Any], Any]], renamed: Mapping[str, str] = {}
) -> Iterator[str]:
    for option, value in given:
        flag = renamed.get(option.name) or flag_of(option)
        digits = option.metadata.get("format", ".12g")
        match value:
            case bool():
                yield flag
            case Focus():
                yield from _words(chosen(value))
            case FileOption():
                yield from [f"{flag}={value.name}"] if value.name else []
            case dict():
                yield from sorted(f"{flag}={key.upper()}={each}" for key, each in value.items())
            case (str(), *_):
                yield from (f"{flag}={each}" for each in value)
            case tuple():
                yield f"{flag}={','.join(format(each, digits) for each in value)}"
            case _:
                yield f"{flag}={format(value, digits) if isinstance(value, Real) else value}"


def _sha256(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text)).strip()
