"""Writes a trained repainter as the ONNX file that the package ships."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from ...cartography.style import GROUND, STYLE, channels
from ...files import write_whole
from ...models.tracing import onnx_graph
from ...networks.repainter import CLASSES, HALO, Colours, Reader, Repainter
from ..quantising.coding import Coding
from ..quantising.rewriting import in_integers
from .sheets import Sheet

_SIDE = 512 + 2 * HALO


def own_colours() -> Colours:
    shadow, wall, _ = STYLE["building"].coats
    colours = {name: STYLE[name].coats[-1].colour for name in (*CLASSES[1:], "rail")}
    colours |= {"ground": GROUND, "shadow": shadow.colour, "wall": wall.colour}
    colours |= {"casing": STYLE["street"].coats[0].colour, "path": STYLE["path"].coats[0].colour}
    return {name: channels(colour) for name, colour in colours.items()}


def export(reader: Reader, sheets: Iterable[Sheet], path: Path) -> None:
    """From bytes to bytes, in integers that are calibrated on ``sheets``."""
    picture = torch.zeros(1, 3, 64 + 2 * HALO, 96 + 2 * HALO, dtype=torch.uint8)
    model = onnx_graph(Repainter(reader, own_colours()).eval(), {"picture": picture})
    corners = (sheet[:_SIDE, :_SIDE, :3].transpose(2, 0, 1) for sheet in sheets)
    runs = ({"picture": np.ascontiguousarray(corner[None])} for corner in corners)
    model = in_integers(model, runs, {"output": Coding(np.ones(3), np.zeros(3))}, as_bytes=True)
    write_whole(path, model.SerializeToString())
