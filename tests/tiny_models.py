"""Small, untrained models. Those made in memory have no graphs, and so run in torch alone."""

from pathlib import Path

import torch

import rs_bnglgan
from rs_bnglgan.models.archive import WEIGHTS, Model
from rs_bnglgan.models.bands import Bands
from rs_bnglgan.models.card import Architecture
from rs_bnglgan.models.export import geometry_of
from rs_bnglgan.models.weights import build_networks, pack_weights
from rs_bnglgan.networks.discriminators import PatchDiscriminator

CLASSES = Bands(names=("cover",), dtype="uint8", centre=(1,), spread=(1,), classes=(1, 5, 9))


def tiny_model(variant="baseline", *, judged=True, detail=0, smp_encoder=None, **changes):
    torch.manual_seed(0)
    architecture = Architecture(
        encoder_widths=(4, 4, 8, 8),
        decoder_widths=(16, 8, 4, 4),
        decoder_depths=(1, 1, 1, 1),
        detail_width=detail,
        smp_encoder=smp_encoder,
    )
    card = rs_bnglgan.load_model("map2sat").card.model_copy(
        update={"variant": variant, "architecture": architecture, "street_map": False, **changes}
    )
    channels = card.source.channels, card.target.channels
    networks = build_networks(architecture, variant, *channels)
    for layer in networks.modules():
        if isinstance(layer, torch.nn.Conv2d) and not smp_encoder:
            torch.nn.init.kaiming_normal_(layer.weight)
    card = card.model_copy(update={"geometry": geometry_of(networks.generator)})
    weights = pack_weights(networks, PatchDiscriminator(sum(channels), 4) if judged else None)
    return Model(card, Path("tiny.rsgan"), "0" * 64, {WEIGHTS: weights})
