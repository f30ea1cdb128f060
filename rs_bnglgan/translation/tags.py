"""The tags that mark an output as synthetic and say how to make it again."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .. import __version__
from ..cartography.style import OPENSTREETMAP
from ..geo.lattice import Lattice
from ..models.archive import Model

if TYPE_CHECKING:
    from ..inference.scene import SceneConstants

PREFIX = "RSGAN_"
_NAMED_SOURCES = 8


def provenance_tags(
    model: Model,
    seed: int,
    lattice: Lattice,
    precision: str,
    survey: "SceneConstants | None",
    credit: str | None = None,
) -> dict[str, str]:
    """``credit`` is the one that the source asks for."""
    facts = {
        "SYNTHETIC": "YES",
        "MODEL": _printable(model.card.name) or "unnamed",
        "MODEL_SHA256": model.sha256,
        "SEED": str(seed),
        "PRECISION": precision,
        "SCALE": ",".join(f"{scale:g}" for scale in lattice.scale),
    }
    credits = [model.card.training.credit_line, credit]
    if survey is not None:
        codes = dict(survey.versions)[seed]
        texts = (",".join(f"{value:.6f}" for value in code) for code in codes.reshape(2, -1))
        facts["CODE_S"], facts["CODE_T"] = texts
        facts |= {"REPAINTED": "YES"} if survey.repainted else {}
        facts |= {"TINT": survey.tint.text} if survey.tint else {}
        credits.append(OPENSTREETMAP if survey.openstreetmap else None)
    notice = {}
    if due := _printable(". ".join(dict.fromkeys(each.rstrip(".") for each in credits if each))):
        notice["TIFFTAG_COPYRIGHT"] = facts["CREDIT"] = due
    return (
        notice
        | {
            "TIFFTAG_IMAGEDESCRIPTION": "Synthetic pixels from a GAN, not an observation.",
            "TIFFTAG_SOFTWARE": f"rsgan {__version__}",
        }
        | {PREFIX + key: value for key, value in facts.items()}
    )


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
