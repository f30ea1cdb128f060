"""The tags that mark an output as synthetic and say how to make it again."""

from .. import __version__
from ..geo.lattice import Lattice
from ..models.archive import Model
from .runtimes import Codes

PREFIX = "RSGAN_"


def provenance_tags(model: Model, seed: int, codes: Codes, lattice: Lattice) -> dict[str, str]:
    z_s, z_t = (",".join(f"{value:.6f}" for value in code) for code in codes.reshape(2, -1))
    facts = {
        "SYNTHETIC": "YES",
        "MODEL": "".join(filter(str.isprintable, model.card.name)).strip() or "unnamed",
        "MODEL_SHA256": model.sha256,
        "SEED": str(seed),
        "CODE_S": z_s,
        "CODE_T": z_t,
        "SCALE": ",".join(f"{scale:g}" for scale in lattice.scale),
    }
    return {
        "TIFFTAG_IMAGEDESCRIPTION": "Synthetic pixels from a GAN, not an observation.",
        "TIFFTAG_SOFTWARE": f"rsgan {__version__}",
    } | {PREFIX + key: value for key, value in facts.items()}
