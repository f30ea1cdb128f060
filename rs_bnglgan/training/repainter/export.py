"""Writes a trained repainter as the ONNX file that the package ships."""

from pathlib import Path

import torch

from ...cartography.style import GROUND, STYLE, channels
from ...files import write_whole
from ...models.graph_tuning import tune
from ...models.tracing import onnx_graph
from ...networks.repainter import CLASSES, HALO, Colours, Reader, Repainter


def own_colours() -> Colours:
    shadow, wall, _ = STYLE["building"].coats
    colours = {name: STYLE[name].coats[-1].colour for name in (*CLASSES[1:], "rail")}
    colours |= {"ground": GROUND, "shadow": shadow.colour, "wall": wall.colour}
    colours |= {"casing": STYLE["street"].coats[0].colour, "path": STYLE["path"].coats[0].colour}
    return {name: channels(colour) for name, colour in colours.items()}


def export(reader: Reader, path: Path) -> None:
    picture = torch.zeros(1, 3, 64 + 2 * HALO, 96 + 2 * HALO)
    model = onnx_graph(Repainter(reader, own_colours()).eval(), {"picture": picture})
    tune(model)
    write_whole(path, model.SerializeToString())
