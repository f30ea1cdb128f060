"""Between torch networks and the safetensors member of a model file."""

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

from ..errors import ModelError
from ..networks.bnglgan import BnGLGAN
from .archive import WEIGHTS, Model
from .card import Architecture, Variant, has_dgnrl, has_npil

_DISCRIMINATOR = "discriminator."


def build_networks(
    architecture: Architecture, variant: Variant, source_bands: int, target_bands: int
) -> BnGLGAN:
    """Untrained networks of the given size and variant."""
    return BnGLGAN(
        source_bands,
        target_bands,
        architecture.encoder_widths,
        architecture.decoder_widths,
        architecture.decoder_depths,
        npil=has_npil(variant),
        dgnrl=has_dgnrl(variant),
    )


def pack_weights(networks: BnGLGAN, discriminator: nn.Module) -> bytes:
    """Serialise the networks and the PatchGAN, with convolution kernels in half precision."""
    tensors: dict[str, Tensor] = networks.state_dict()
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
    bands = len(card.source.names), len(card.target.names)
    try:
        networks = build_networks(card.architecture, card.variant, *bands)
        return unpack_weights(networks, model.members[WEIGHTS])
    except (SafetensorError, RuntimeError) as error:
        raise ModelError(f"{model.path} has weights that do not match its card.") from error
