"""Writes a trained map reader as the two ONNX files that the package ships."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from ..cartography.map_classes import HALO, SCORE_STEPS, SCORE_ZERO
from ..cartography.style import GROUND, STYLE, channels
from ..files import write_whole
from ..models.graphs import onnx_graph
from ..networks.reader import CHANNELS, KindReader, as_blocks
from ..networks.repainter import CLASSES, Colours, Reader, Repainter
from ..training.repainter.sheets import PICTURE, TrainingSheet
from .calibration import Coding
from .rewriting import in_integers

_SIDE = 512 + 2 * HALO


def own_colours() -> Colours:
    shadow, wall, _ = STYLE["building"].coats
    colours = {name: STYLE[name].coats[-1].colour for name in (*CLASSES[1:], "rail")}
    colours |= {"ground": GROUND, "shadow": shadow.colour, "wall": wall.colour}
    colours |= {"casing": STYLE["street"].coats[0].colour, "path": STYLE["path"].coats[0].colour}
    return {name: channels(colour) for name, colour in colours.items()}


def export(reader: Reader, sheets: Sequence[TrainingSheet], folder: Path) -> None:
    """Both go from bytes to bytes, in integers that are calibrated on ``sheets``."""
    reader = _folded(reader)
    pictures = np.stack([sheet.pixels[:_SIDE, :_SIDE, PICTURE] for sheet in sheets])
    hints = np.stack([sheet.hints for sheet in sheets])
    blocks = as_blocks(torch.from_numpy(pictures).permute(0, 3, 1, 2), torch.from_numpy(hints))
    blocks = blocks.contiguous()
    scores = Coding(np.ones(1), np.zeros(1), 1 / SCORE_STEPS, SCORE_ZERO)
    kinds, repainter = KindReader(reader.trunk, reader.kinds), Repainter(reader, own_colours())
    write_whole(folder / "reader.onnx", _graph(kinds, blocks, scores))
    write_whole(
        folder / "repainter.onnx", _graph(repainter, blocks, Coding(np.ones(1), np.zeros(1)))
    )


def _folded(reader: Reader) -> Reader:
    """A copy with no batch norm after a transposed convolution, as the exporter leaves those."""
    reader = deepcopy(reader).eval()
    for block in reader.modules():
        if isinstance(block, nn.Sequential) and isinstance(block[0], nn.ConvTranspose2d):
            doubling, norm = block[0], block[1]
            assert isinstance(norm, nn.BatchNorm2d)
            block[0], block[1] = fuse_conv_bn_eval(doubling, norm, transpose=True), nn.Identity()
    return reader


def _graph(network: nn.Module, blocks: torch.Tensor, coding: Coding) -> bytes:
    """Every channel of every output has the ``coding``."""
    model = onnx_graph(network.eval(), {"blocks": blocks[:1, :, :49, :57].contiguous()})
    codings = {
        output.name: coding.rearranged(
            partial(np.repeat, repeats=output.type.tensor_type.shape.dim[1].dim_value)
        )
        for output in model.graph.output
    }
    codings["blocks"] = Coding(np.ones(CHANNELS), np.zeros(CHANNELS))
    runs = ({"blocks": each[None].numpy()} for each in blocks)
    model = in_integers(model, runs, codings, as_bytes=True, packed=["blocks"])
    for output in model.graph.output:  # Scores come with their channels last.
        output.type.tensor_type.ClearField("shape")
    return bytes(model.SerializeToString())
