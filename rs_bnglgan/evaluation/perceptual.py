"""LPIPS (Zhang et al. 2018), to the real picture and between two versions.

The ``lpips`` package would download its own VGG, cannot leave nodata out, and would read the
generated picture twice. So only its linear layers are used, on timm's copy of the same VGG.
"""

from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from ..errors import ModelError, needs_extra
from .backbones import VGG, imagenet_scaled, metric_weights, resized
from .meter import Meter
from .published import load_tensors
from .sets import GENERATED, MIN_SIDE, REAL
from .tiles import Tile

SIZE = 256
_TAPS = (3, 8, 15, 22, 29)
_SECOND = 2


def linear_layers() -> list[Tensor]:
    """The weight of each channel at each tap. Found without the cost of importing ``lpips``."""
    with needs_extra("LPIPS", "evaluate"):
        if (package := find_spec("lpips")) is None or package.origin is None:
            raise ModuleNotFoundError(name="lpips")
    path = Path(package.origin).parent / "weights" / "v0.1" / "vgg.pth"
    try:
        layers = load_tensors(path)
    except Exception as error:  # A damaged pickle can raise almost anything.
        raise ModelError(f"{path} is missing or is not LPIPS 0.1's. Reinstall lpips.") from error
    return [layers[f"lin{tap}.model.1.weight"][0] for tap in range(len(_TAPS))]


def vgg_convolutions() -> nn.Module:
    """VGG-16 without its classifier, which is nine tenths of the file."""
    from torchvision.models import vgg

    network: nn.Module = vgg.make_layers(vgg.cfgs["D"])[: _TAPS[-1] + 1]
    with safe_open(metric_weights(VGG), "pt") as file:
        network.load_state_dict({k: file.get_tensor(f"features.{k}") for k in network.state_dict()})
    return network


class Perceptual(Meter):
    needs = f"a tile of {MIN_SIDE} px or more"

    def __init__(self, names: Collection[str], device: torch.device) -> None:
        super().__init__()
        self._device = device
        self._weights = [layer.to(device) for layer in linear_layers()]
        self._network = vgg_convolutions().to(device)
        method = f"timm/{VGG} with LPIPS 0.1's linear layers, reduced to {SIZE} px"
        methods = {"lpips": method, "diversity-lpips": f"between two seeds; {method}"}
        self.methods = {name: methods[name] for name in names}

    def measure(self, tile: Tile) -> dict[str, float]:
        others = {"lpips": REAL, **({} if tile.second is None else {"diversity-lpips": _SECOND})}
        others = {name: side for name, side in others.items() if name in self.methods}
        if not others or min(tile.box.shape) < MIN_SIDE:
            return {}
        scale = min(1, SIZE / min(tile.box.shape))
        pictures = torch.from_numpy(tile.pictures[[GENERATED, *others.values()]]).to(self._device)
        features = imagenet_scaled(
            resized(pictures, tuple(round(n * scale) for n in tile.box.shape))
        )
        features = features.contiguous(memory_format=torch.channels_last)
        valid = torch.tensor(tile.valid, device=self._device)[None].float()
        distances = torch.zeros(len(others), device=self._device)
        for index, layer in enumerate(self._network.children()):
            features = layer(features)
            if index in _TAPS:
                unit = features / (features.square().sum(dim=1, keepdim=True).sqrt() + 1e-10)
                apart = functional.conv2d(
                    (unit[1:] - unit[:1]).square_(), self._weights[_TAPS.index(index)][None]
                )
                share = functional.adaptive_avg_pool2d(valid, (apart.shape[2], apart.shape[3]))
                distances += (apart * share).sum(dim=(1, 2, 3)) / share.sum()
        return dict(zip(others, distances.tolist(), strict=True))
