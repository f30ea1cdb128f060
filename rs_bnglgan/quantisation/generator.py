"""A model's generator in integers, calibrated on crops of its own kind of source."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..geo.box import Box
from ..geo.lattice import Pixels
from ..inference.codes import chip_noise, draw_codes
from ..inference.onnx_runtime import OnnxRuntime
from ..models.archive import INTEGER_DECODER, INTEGER_ENCODER, Model
from ..models.bands import Bands
from ..models.card import Card
from ..models.export import generator_graph
from ..models.graphs import split
from ..models.weights import load_networks
from ..training.augment import exposed
from .calibration import Coding, Inputs
from .rewriting import in_integers

CROP = Box(0, 0, 256, 256)

_WIDEST_SPREAD = 1.3
"""``--style`` reaches codes that no seed does, and the ranges must hold for those too."""


def with_integers(model: Model, sources: Sequence[Pixels]) -> Model:
    """``sources`` are as the generator takes them, and cover ``CROP`` and its halo."""
    card = model.card
    graph = generator_graph(load_networks(model).generator, card.generator_input.channels)
    codings = {"source": _grey_levels(card.generator_input), "output": _grey_levels(card.target)}
    packed = ["source"] if card.palette else []
    graph = in_integers(graph, _runs(card, sources), codings, packed=packed)
    encoder, decoder = split(graph, "source")
    graphs = {
        INTEGER_ENCODER: encoder.SerializeToString(),
        INTEGER_DECODER: decoder.SerializeToString(),
    }
    return replace(model, members={**model.members, **graphs})


def difference(model: Model, sources: Sequence[Pixels]) -> float:
    """The root mean square difference between the two precisions, in grey levels."""
    card, squares = model.card, []
    runtimes = OnnxRuntime(model, 1), OnnxRuntime(model, 1, "int8")
    for seed, source in enumerate(sources):
        codes = runtimes[1].rounded(draw_codes(card, seed)[:2].ravel())
        noise = chip_noise(seed, CROP, card.geometry, card)
        floats, integers = (
            card.target.restore(each.encode(source)(codes, noise)).clip(0, 255) for each in runtimes
        )
        squares.append(np.square(floats - integers).mean())
    return float(np.sqrt(np.mean(squares)))


def _grey_levels(side: Bands) -> Coding:
    return Coding(1 / np.array(side.spread), -np.divide(side.centre, side.spread))


def _runs(card: Card, sources: Sequence[Pixels]) -> Iterator[Inputs]:
    wide = card.model_copy(update={"style_spread": max(card.style_spread, _WIDEST_SPREAD)})
    for seed, source in enumerate(sources):
        if card.palette and seed % 3 == 1:  # A style photo also moves the colours of kinds.
            source = exposed(source, seed)
        yield {
            "source": (card.generator_input.standardise(source) if card.palette else source)[None],
            "codes": draw_codes(wide if seed % 3 == 0 else card, seed)[:2].reshape(1, -1),
            "noise": chip_noise(seed, CROP, card.geometry, card)[None],
        }
