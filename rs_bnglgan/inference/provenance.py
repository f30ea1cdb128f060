"""The tags that mark an output as synthetic and say how to make it again."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from ..geo.lattice import Lattice
from ..models.archive import Model
from .runtimes import Codes

PREFIX = "RSGAN_"
_NAMED_SOURCES = 8


def provenance_tags(
    model: Model, seed: int, codes: Codes | None, lattice: Lattice, precision: str
) -> dict[str, str]:
    facts = {
        "SYNTHETIC": "YES",
        "MODEL": _printable(model.card.name) or "unnamed",
        "MODEL_SHA256": model.sha256,
        "SEED": str(seed),
        "PRECISION": precision,
        "SCALE": ",".join(f"{scale:g}" for scale in lattice.scale),
    }
    if codes is not None:
        texts = (",".join(f"{value:.6f}" for value in code) for code in codes.reshape(2, -1))
        facts["CODE_S"], facts["CODE_T"] = texts
    return {
        "TIFFTAG_IMAGEDESCRIPTION": "Synthetic pixels from a GAN, not an observation.",
        "TIFFTAG_SOFTWARE": f"rsgan {__version__}",
    } | {PREFIX + key: value for key, value in facts.items()}


def command_line(
    sources: Sequence[str], model: Model, seed: int, words: Sequence[str], verb: str = "translate"
) -> str:
    """The command that makes an output again, but for ``--out``."""
    names = list(map(leaf, sources)) if len(sources) <= _NAMED_SOURCES else ["SHEETS"]
    options = f"--model={model.argument}", f"--seed={seed}", *words
    return shlex.join(map(_printable, ["rsgan", verb, *names, *options]))


def leaf(name: str) -> str:
    """A file's own name. Outputs get passed on, and folders or a URL may say too much."""
    if not os.path.lexists(name):
        return "SOURCE"
    own = Path(name).absolute().name
    return f"./{own}" if own.startswith("-") else own


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text)).strip()
