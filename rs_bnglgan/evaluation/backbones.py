"""The pretrained networks whose features the metrics compare, and how pictures enter them."""

import hashlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import ModelError, needs_extra
from ..files import is_file
from ..models.weights import with_pretrained

INCEPTION = "inception_v3.tv_in1k"
DINO = "vit_small_patch14_dinov2.lvd142m"
VGG = "vgg16.tv_in1k"

_DINO_SIZE = 224
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# The names under which pytorch-fid and torch-fidelity keep the same file in torch's cache.
_PUBLISHED = ("pt_inception-2015-12-05-6726825d.pth", "weights-inception-2015-12-05-6726825d.pth")
_KNOWN_SHA256 = {
    # lpips/weights/v0.1/vgg.pth
    "a78928a0af1e5f0fcb1f3b9e8f8c3a2a5a3de244d830ad5c1feddc79b8432868",
    # pt_inception-2015-12-05-6726825d.pth
    "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
}


class FeatureExtractor(NamedTuple):
    """``prepare`` takes a batch of RGB bytes, and ``network`` takes what that gives."""

    network: Callable[[Tensor], Tensor]
    prepare: Callable[[Tensor], Tensor]
    method: str


def weights_file(name: str, remedy: str) -> str:
    """A timm network's weights. No connection is made if they are in the Hugging Face cache."""
    from huggingface_hub import hf_hub_download

    repository = f"timm/{name}"
    return with_pretrained(
        repository, lambda: hf_hub_download(repository, "model.safetensors"), remedy
    )


def metric_weights(name: str) -> str:
    users = {INCEPTION: "fid and kid", DINO: "fd-dino", VGG: "lpips and diversity-lpips"}[name]
    return weights_file(name, f"To go without, leave {users} out of --metrics.")


def imagenet_scaled(pictures: Tensor) -> Tensor:
    """From the range 0 to 1."""
    mean, deviation = torch.tensor(_IMAGENET, device=pictures.device)[..., None, None]
    scaled: Tensor = (pictures - mean) / deviation
    return scaled


def resized(pictures: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Bytes to the range 0 to 1, at another size."""
    return functional.interpolate(pictures / 255, shape, mode="bicubic", antialias=True).clamp(0, 1)


def inception(device: torch.device) -> FeatureExtractor:
    return FeatureExtractor(
        _timm_network(INCEPTION, device),
        lambda pictures: resized(pictures, (299, 299)) * 2 - 1,
        f"timm/{INCEPTION} (not the TensorFlow weights of published FIDs), resized to 299 px",
    )


def dino(device: torch.device) -> FeatureExtractor:
    return FeatureExtractor(
        _timm_network(DINO, device, img_size=_DINO_SIZE),
        _middle,
        f"timm/{DINO}, on the middle {_DINO_SIZE} px",
    )


def find_published_weights(given: Path | None) -> Path | None:
    """The user's file, or the one that pytorch-fid or torch-fidelity has downloaded."""
    if given is not None and not is_file(given):
        raise ModelError(f"There is no file {given}. Give --fid-weights {_PUBLISHED[0]}.")
    cached = (Path(torch.hub.get_dir(), "checkpoints", name) for name in _PUBLISHED)
    return given or next(filter(is_file, cached), None)


def published_inception(path: Path, device: torch.device) -> FeatureExtractor:
    with needs_extra("FID with the published weights", "evaluate"):
        from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

    try:
        # torch-fidelity would unpickle anything, so it gets a copy that holds tensors alone.
        tensors = io.BytesIO()
        torch.save(load_tensors(path), tensors)
        tensors.seek(0)
        network = FeatureExtractorInceptionV3("inception", ["2048"], tensors).to(device)
    except Exception as error:  # A damaged pickle can raise almost anything.
        raise ModelError(
            f"{path} does not hold the Inception weights of published FIDs. They are the file "
            f"{_PUBLISHED[0]} of pytorch-fid."
        ) from error
    return FeatureExtractor(
        lambda pictures: network(pictures.contiguous())[0],
        lambda pictures: pictures,
        f"torch-fidelity's Inception with {path.name}, resized to 299 px as in TensorFlow",
    )


def load_tensors(path: Path) -> dict[str, Tensor]:
    """Weights that another project published as a torch pickle.

    torch's safe loader refuses its old, non-zip format. Only a known file goes without it.
    """
    content = path.read_bytes()  # Once, so that what is hashed is what is loaded.
    known = hashlib.sha256(content).hexdigest() in _KNOWN_SHA256
    return dict(torch.load(io.BytesIO(content), "cpu", weights_only=not known))


def _middle(pictures: Tensor) -> Tensor:
    """A picture that is too small for the crop is enlarged first."""
    shape = pictures.shape[2:]
    if min(shape) < _DINO_SIZE:
        pictures = resized(pictures, tuple(round(n * _DINO_SIZE / min(shape)) for n in shape)) * 255
    top, left = ((size - _DINO_SIZE) // 2 for size in pictures.shape[2:])
    return imagenet_scaled(pictures[..., top : top + _DINO_SIZE, left : left + _DINO_SIZE] / 255)


def _timm_network(name: str, device: torch.device, **options: Any) -> torch.nn.Module:
    import timm

    overlay = {"file": metric_weights(name)}
    network: Any = timm.create_model(
        name, pretrained=True, num_classes=0, pretrained_cfg_overlay=overlay, **options
    )
    placed: torch.nn.Module = network.eval().to(device, memory_format=torch.channels_last)
    return placed
