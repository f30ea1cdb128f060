"""Writes a trained map reader as the ONNX file that the package ships."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from ..cartography.map_classes import HALO, SCORE_STEPS, SCORE_ZERO
from ..files import write_whole
from ..models.graphs import onnx_graph
from ..networks.reader import CHANNELS, KindReader, as_blocks
from ..training.repainter.sheets import PICTURE, TrainingSheet
from .calibration import Coding
from .rewriting import in_integers

_SIDE = 512 + 2 * HALO


def export(reader: KindReader, sheets: Sequence[TrainingSheet], folder: Path) -> None:
    """It goes from bytes to bytes, in integers that are calibrated on ``sheets``."""
    pictures = np.stack([sheet.pixels[:_SIDE, :_SIDE, PICTURE] for sheet in sheets])
    hints = np.stack([sheet.hints for sheet in sheets])
    blocks = as_blocks(torch.from_numpy(pictures).permute(0, 3, 1, 2), torch.from_numpy(hints))
    blocks = blocks.contiguous()
    model = onnx_graph(_folded(reader), {"blocks": blocks[:1, :, :49, :57].contiguous()})
    scores = Coding(np.ones(1), np.zeros(1), 1 / SCORE_STEPS, SCORE_ZERO)
    codings = {
        output.name: scores.rearranged(
            partial(np.repeat, repeats=output.type.tensor_type.shape.dim[1].dim_value)
        )
        for output in model.graph.output
    }
    codings["blocks"] = Coding(np.ones(CHANNELS), np.zeros(CHANNELS))
    runs = ({"blocks": each[None].numpy()} for each in blocks)
    model = in_integers(model, runs, codings, as_bytes=True, packed=["blocks"])
    for output in model.graph.output:  # Scores come with their channels last.
        output.type.tensor_type.ClearField("shape")
    write_whole(folder / "reader.onnx", model.SerializeToString())


def _folded(reader: KindReader) -> KindReader:
    """A copy with no batch norm after a transposed convolution, as the exporter leaves those."""
    reader = deepcopy(reader).eval()
    for block in reader.modules():
        if isinstance(block, nn.Sequential) and isinstance(block[0], nn.ConvTranspose2d):
            doubling, norm = block[0], block[1]
            assert isinstance(norm, nn.BatchNorm2d)
            block[0], block[1] = fuse_conv_bn_eval(doubling, norm, transpose=True), nn.Identity()
    return reader
