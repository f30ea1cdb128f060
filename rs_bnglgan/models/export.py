"""Writes trained torch networks as a model file, with ONNX graphs exported from them."""

from pathlib import Path

import onnx
import torch
from torch import nn

from ..networks import CODE_SIZE
from ..networks.bnglgan import AnyGenerator, BnGLGAN
from ..networks.generator import LAYOUT_BANDS, NOISE_BANDS, STRIDE, Generator
from .archive import DECODER, DRAFT_ENCODER, ENCODER, TARGET_ENCODER, WEIGHTS, Model, save_model
from .card import FORMAT_VERSION, Card, Geometry
from .graphs import onnx_graph, split, tune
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
    _export(path, card, pack_weights(networks, discriminator))


def export_again(path: Path, model: Model) -> None:
    """Write a model of any format to ``path`` in the present one, with the same weights."""
    _export(path, model.card, model.members[WEIGHTS])


def _export(path: Path, card: Card, weights: bytes) -> None:
    sources, targets = card.generator_input.channels, card.target.channels
    stored = build_networks(card.architecture, card.variant, sources, targets)
    generator = generator_graph(unpack_weights(stored, weights).generator, sources)
    if isinstance(stored.generator, Generator):
        tune(generator)
    graphs = dict(zip((ENCODER, DECODER), split(generator, "source"), strict=True))
    picture = torch.zeros(1, targets, *_TRACE_SIZE)
    if stored.draft_encoder is not None:
        graphs[DRAFT_ENCODER] = onnx_graph(stored.draft_encoder, {"draft": picture})
    if stored.target_encoder is not None:
        graphs[TARGET_ENCODER] = onnx_graph(stored.target_encoder, {"target": picture})
    members = {name: graph.SerializeToString() for name, graph in graphs.items()}
    card = card.model_copy(update={"format_version": FORMAT_VERSION})
    save_model(path, card, {WEIGHTS: weights, **members})


def generator_graph(generator: AnyGenerator, channels: int) -> onnx.ModelProto:
    inputs = {
        "source": torch.zeros(1, channels, *(size + 2 * generator.halo for size in _TRACE_SIZE)),
        "codes": torch.zeros(1, 2 * CODE_SIZE),
        "noise": torch.zeros(1, NOISE_BANDS, *map(generator.noise_cells, _TRACE_SIZE)).byte(),
    }
    return onnx_graph(generator, inputs, reads_sizes=not isinstance(generator, Generator))
