"""Builds torch networks, and loads their weights from a model file or the Hugging Face hub."""

from collections.abc import Callable

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

from ..errors import ModelError, RsganError, needs_extra
from ..networks.bnglgan import AnyGenerator, BnGLGAN
from ..networks.detail_generator import DetailGenerator
from ..networks.discriminators import PatchDiscriminator
from ..networks.generator import Generator
from ..networks.smp_generator import SmpGenerator
from .archive import WEIGHTS, Model
from .card import Architecture, Variant, has_dgnrl, has_npil

_DISCRIMINATOR = "discriminator."
_DAY = 24 * 60 * 60


def build_networks(
    architecture: Architecture,
    variant: Variant,
    source_bands: int,
    target_bands: int,
    *,
    pretrained: bool = False,
) -> BnGLGAN:
    """Networks of the given size and variant: untrained, but for a ``pretrained`` smp encoder."""
    generator: AnyGenerator
    if encoder := architecture.smp_encoder:
        with needs_extra(f"The {encoder} generator"):
            generator = SmpGenerator(
                source_bands,
                target_bands,
                encoder,
                architecture.decoder_widths,
                pretrained=pretrained,
            )
    elif architecture.detail_width:
        generator = DetailGenerator(source_bands, target_bands, architecture.detail_width)
    else:
        generator = Generator(
            source_bands,
            target_bands,
            architecture.encoder_widths,
            architecture.decoder_widths,
            architecture.decoder_depths,
        )
    return BnGLGAN(generator, target_bands, npil=has_npil(variant), dgnrl=has_dgnrl(variant))


def pack_weights(networks: BnGLGAN, discriminator: nn.Module | None) -> bytes:
    """Serialise the networks and the PatchGAN, with convolution kernels in half precision."""
    tensors: dict[str, Tensor] = networks.state_dict()
    if discriminator is not None:
        tensors |= discriminator.state_dict(prefix=_DISCRIMINATOR)
    return safetensors.torch.save(
        {
            name: (tensor.half() if tensor.ndim == 4 else tensor).cpu().contiguous()
            for name, tensor in tensors.items()
        }
    )


def unpack_weights(networks: BnGLGAN, packed: bytes) -> BnGLGAN:
    """Load packed weights into ``networks``, and return those ready for inference."""
    tensors = safetensors.torch.load(packed)
    networks.load_state_dict({k: v for k, v in tensors.items() if not k.startswith(_DISCRIMINATOR)})
    return networks.requires_grad_(False).eval()


def load_networks(model: Model) -> BnGLGAN:
    """A model's generator and encoders, on the CPU."""
    card = model.card
    bands = card.generator_input.channels, card.target.channels
    try:
        networks = build_networks(card.architecture, card.variant, *bands)
        return unpack_weights(networks, model.members[WEIGHTS])
    except (SafetensorError, RuntimeError, KeyError) as error:
        raise ModelError(f"{model.path} has weights that do not match its card.") from error


def load_discriminator(model: Model) -> PatchDiscriminator | None:
    """A model's PatchGAN, on the CPU. A model trained with no adversarial loss has none."""
    card = model.card
    try:
        tensors = {
            name.removeprefix(_DISCRIMINATOR): tensor
            for name, tensor in safetensors.torch.load(model.members[WEIGHTS]).items()
            if name.startswith(_DISCRIMINATOR)
        }
        if not tensors:
            return None
        width = len(tensors["fine.0.0.bias"])
        patch = PatchDiscriminator(card.generator_input.channels + card.target.channels, width)
        patch.load_state_dict(tensors)
    except (SafetensorError, RuntimeError, KeyError) as error:
        raise ModelError(f"{model.path} has weights that do not match its card.") from error
    return patch.requires_grad_(False).eval()


def with_pretrained[Network](
    what: str,
    build: Callable[[], Network],
    remedy: str = "",
    failure: type[RsganError] = ModelError,
) -> Network:
    """Call ``build``, which loads the weights named ``what``: from the cache, or else the hub.

    Once they are cached, no connection is made.
    """
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    # The environment may set any timeout, but the HTTP client overflows at about 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY)
    offline, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
    try:
        return build()
    except OSError:
        pass
    except Exception as error:  # It got as far as it did without the hub, so that is not the cause.
        raise failure(
            f"Cannot build the pretrained network {what} ({_cause(error)}). Check its name and "
            f"layers, and that its files in {constants.HF_HUB_CACHE} are whole."
        ) from error
    finally:
        constants.HF_HUB_OFFLINE = offline
    try:
        return build()
    except Exception as error:  # The hub's HTTP client has errors of its own.
        raise failure(
            f"Cannot load the pretrained weights {what}, which the first use downloads from "
            f"huggingface.co ({_cause(error)}). Without a connection, "
            f"copy {constants.HF_HUB_CACHE} from a machine that has them. {remedy}".strip()
        ) from error


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
