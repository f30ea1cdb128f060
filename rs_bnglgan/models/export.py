"""Writes trained torch networks as a model file, with ONNX graphs exported from them."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from ..networks import CODE_SIZE
from ..networks.bnglgan import AnyGenerator, BnGLGAN
from ..networks.generator import LAYOUT_BANDS, NOISE_BANDS, STRIDE
from .archive import DRAFT_ENCODER, GENERATOR, WEIGHTS, save_model
from .card import Card, Geometry
from .graph_tuning import tune
from .weights import build_networks, pack_weights, unpack_weights

_TRACE_SIZE = (128, 160)


def geometry_of(generator: AnyGenerator) -> Geometry:
    return Geometry(
        halo=generator.halo,
        stride=STRIDE,
        noise_bands=NOISE_BANDS,
        layout_bands=LAYOUT_BANDS,
        feathered=not generator.local,
    )


def export_model(
    path: Path, card: Card, networks: BnGLGAN, discriminator: nn.Module | None
) -> None:
    """Write ``path``. The graphs are made from the stored weights, so both runtimes agree."""
    sources, targets = card.source.channels, card.target.channels
    weights = pack_weights(networks, discriminator)
    stored = build_networks(card.architecture, card.variant, sources, targets)
    generator = unpack_weights(stored, weights).generator
    inputs = {
        "source": torch.zeros(1, sources, *(size + 2 * generator.halo for size in _TRACE_SIZE)),
        "codes": torch.zeros(1, 2 * CODE_SIZE),
        "noise": torch.zeros(1, NOISE_BANDS, *map(generator.noise_cells, _TRACE_SIZE)).byte(),
    }
    tuned = card.architecture.smp_encoder is None
    members = {WEIGHTS: weights, GENERATOR: _graph(generator, inputs, tuned=tuned)}
    if stored.draft_encoder is not None:
        draft = torch.zeros(1, targets, *_TRACE_SIZE)
        members[DRAFT_ENCODER] = _graph(stored.draft_encoder, {"draft": draft})
    save_model(path, card, members)


def _graph(network: nn.Module, inputs: dict[str, Tensor], *, tuned: bool = False) -> bytes:
    """An ONNX graph for a batch of one, of any height and width."""
    free = dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=["output"],
            dynamic_shapes=[free if tensor.ndim == 4 else None for tensor in inputs.values()],
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    if tuned:
        tune(proto)
    graph = proto.graph
    # The exporter's notes hold stack traces, and with them the paths of the training machine.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    content: bytes = proto.SerializeToString()
    return content
