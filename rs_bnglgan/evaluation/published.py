"""Reads the weights that other projects published as torch pickles."""

import hashlib
import io
from pathlib import Path

import torch
from torch import Tensor

_KNOWN_SHA256 = {
    # lpips/weights/v0.1/vgg.pth
    "a78928a0af1e5f0fcb1f3b9e8f8c3a2a5a3de244d830ad5c1feddc79b8432868",
    # pt_inception-2015-12-05-6726825d.pth
    "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
}


def load_tensors(path: Path) -> dict[str, Tensor]:
    """torch's safe loader refuses its old, non-zip format. Only a known file goes without it."""
    content = path.read_bytes()  # Once, so that what is hashed is what is loaded.
    known = hashlib.sha256(content).hexdigest() in _KNOWN_SHA256
    return dict(torch.load(io.BytesIO(content), "cpu", weights_only=not known))
