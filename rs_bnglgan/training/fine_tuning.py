"""Fine-tuning: what a new run takes over from the model that it starts from."""

import logging
from collections.abc import Sequence

import numpy as np
from torch import nn

from ..models.archive import Model
from ..models.bands import Bands
from ..models.weights import load_discriminator, load_networks
from ..networks.bnglgan import BnGLGAN
from ..networks.discriminators import Discriminators
from ..raster.datasets.names import match_names, real_names, spelling
from .settings import Tables

_MOST_DEVIATIONS = 5

_log = logging.getLogger(__name__)


def inherited_tables(parent: Model) -> list[Tables]:
    """The settings that must match the parent's weights, or that were chosen for them."""
    card, patch = parent.card, load_discriminator(parent)
    return [
        {
            "data": {"kinds": card.palette is not None},
            "model": card.model_dump(include={"style_centre", "style_spread", "layout_spread"})
            | {"description": f"Fine-tuned from {card.name}."},
            "run": {"variant": card.variant, "pretrained_encoder": False},
            "architecture": card.architecture.model_dump(),
            "recipe": {} if patch is None else {"patch_width": patch.width},
        }
    ]


def in_order_of(parent: Bands, side: Bands, asked: Sequence[int] | None) -> Bands:
    """``side``, not yet scaled, with its bands in the parent's order if they have its names."""
    names = real_names(parent.names)
    if asked is not None or side.is_picture or not all(names) or len(names) != len(side.names):
        return side
    order = match_names(names, real_names(side.names)) or range(1, len(names) + 1)
    ordered = {
        field: tuple(values[band - 1] for band in order)
        for field in ("names", "numbers", "scales")
        if (values := getattr(side, field))
    }
    return side.model_copy(update=ordered)


def inherit_scaling(parent: Bands, fitted: Bands) -> Bands:
    """The scaling or classes that the parent's weights expect, if the new side is of its kind."""
    same = list(map(spelling, parent.names)) == list(map(spelling, fitted.names))
    if not same or parent.dtype != fitted.dtype:
        return fitted
    if parent.classes or fitted.classes:
        known = fitted.classes and set(fitted.classes) <= set(parent.classes)
        kept = parent.model_dump(include={"classes", "colours"}) if known else {}
        return fitted.model_copy(update=kept)
    if not (fitted.is_picture or _similar_values(parent, fitted)):
        return fitted
    return fitted.model_copy(update={"centre": parent.centre, "spread": parent.spread})


def _similar_values(parent: Bands, fitted: Bands) -> bool:
    """Bands of one name and type may still be in other units, which would fall off the scale."""
    shifts = np.subtract(fitted.centre, parent.centre) / parent.spread
    ratios = np.divide(fitted.spread, parent.spread)
    return bool(np.max([abs(shifts), ratios, 1 / ratios]) <= _MOST_DEVIATIONS)


def inherit_weights(parent: Model, model: BnGLGAN, discriminators: Discriminators | None) -> None:
    """Copy every weight that fits. With other bands, the first or last layers start afresh."""
    _copy(load_networks(parent), model)
    if discriminators is not None and (patch := load_discriminator(parent)) is not None:
        _copy(patch, discriminators.patch)


def _copy(old: nn.Module, new: nn.Module) -> None:
    shapes = {name: tensor.shape for name, tensor in new.state_dict().items()}
    fitting = {name: t for name, t in old.state_dict().items() if shapes.get(name) == t.shape}
    _log.debug("Took over %d of %d tensors", len(fitting), len(shapes))
    new.load_state_dict(fitting, strict=False)
