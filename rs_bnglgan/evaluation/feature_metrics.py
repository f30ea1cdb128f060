"""Metrics of a pretrained network's features.

FID, KID and FD-DINO compare all the generated pictures with all the real ones. LPIPS compares two.
"""

import copy
from collections.abc import Collection
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from ..errors import ModelError, needs_extra
from .backbones import VGG, FeatureExtractor, imagenet_scaled, load_tensors, metric_weights, resized
from .metrics import Score
from .tiles import Meter, Tile

MIN_VALID, MIN_SIDE = 0.75, 32
REAL, GENERATED = 0, 1
LPIPS_SIZE = 256

_KID_SIZE, _KID_DRAWS = 1000, 20
_TAPS = (3, 8, 15, 22, 29)
_SECOND = 2
_PICTURES_KEPT = 7
"""Enough that a real picture, and the mean one, still have their features at the next tile."""


class SetDistances(Meter):
    """The metrics ``names``, which share a backbone."""

    needs = f"2 tiles of {MIN_SIDE} px or more that are {MIN_VALID:.0%} valid"

    def __init__(
        self, backbone: FeatureExtractor, names: Collection[str], device: torch.device
    ) -> None:
        super().__init__()
        self._sets = _Features(backbone, device), _Features(backbone, device)
        self.methods, self._is_baseline = dict.fromkeys(names, backbone.method), False

    def for_baseline(self, baseline: str) -> "SetDistances | None":
        """It shares the real features. Real against real needs no more than those."""
        if baseline == "real":
            return None
        meter = copy.copy(self)
        meter._sets, meter._is_baseline = (self._sets[REAL], self._sets[REAL].another()), True
        return meter

    def measure(self, tile: Tile) -> dict[str, float]:
        for side in (REAL, GENERATED):
            self.add_to(side, tile)
        return {}

    def add_to(self, side: int, tile: Tile) -> None:
        """Add one side alone, as for folders that are not paired."""
        if _is_whole_enough(tile) and not (self._is_baseline and side == REAL):
            self._sets[side].add(torch.from_numpy(tile.pictures[side]))

    def scores(self) -> dict[str, Score]:
        real, generated = (len(each.shapes) for each in self._sets)
        if min(real, generated) < 2:
            return {}
        features = [each.all() for each in self._sets]
        scores, count = {}, min(real, generated) // 2
        for name, method in self.methods.items():
            distance = kernel_distance if name == "kid" else frechet_distance
            method += f"; against {real} real tiles" * (real != generated)
            scores[name] = Score.over(self._sets[GENERATED].shapes, distance(*features), method)
            if count >= 2 and not self._is_baseline:
                # Fewer tiles and other ground both raise a distance, so the model gets them too.
                others = features[REAL][1::2][:count]
                halves = (distance(others, each[::2][:count]) for each in features)
                figures = dict(zip(("real", "halved"), halves, strict=True))
                scores[name] = scores[name].model_copy(update=figures)
        return scores


class Perceptual(Meter):
    """LPIPS (Zhang et al. 2018), to the real picture and between two versions.

    The ``lpips`` package would download its own VGG, cannot leave nodata out, and would read the
    generated picture twice. So only its linear layers are used, on timm's copy of the same VGG.
    """

    needs = f"a tile of {MIN_SIDE} px or more"

    def __init__(self, names: Collection[str], device: torch.device) -> None:
        super().__init__()
        self._device = device
        self._weights = [layer.to(device) for layer in linear_layers()]
        network = vgg_convolutions().to(device)
        self._features = lru_cache(_PICTURES_KEPT)(partial(_unit_features, network, device))
        method = f"timm/{VGG} with LPIPS 0.1's linear layers, reduced to {LPIPS_SIZE} px"
        methods = {"lpips": method, "diversity-lpips": f"between two seeds; {method}"}
        self.methods = {name: methods[name] for name in names}

    def measure(self, tile: Tile) -> dict[str, float]:
        others = {"lpips": REAL, **({} if tile.second is None else {"diversity-lpips": _SECOND})}
        others = {name: side for name, side in others.items() if name in self.methods}
        if not others or min(tile.box.shape) < MIN_SIDE:
            return {}
        ours = self._features(tile.pictures[GENERATED].tobytes(), tile.box.shape)
        valid = torch.tensor(tile.valid)[None].float()
        # On the CPU: an Apple GPU pools only by whole factors.
        shares = [
            functional.adaptive_avg_pool2d(valid, (tap.shape[2], tap.shape[3])).to(self._device)
            for tap in ours
        ]
        distances = {}
        for name, side in others.items():
            theirs = self._features(tile.pictures[side].tobytes(), tile.box.shape)
            taps = [
                (functional.conv2d((b - a).square_(), weights[None]) * share).sum() / share.sum()
                for a, b, weights, share in zip(ours, theirs, self._weights, shares, strict=True)
            ]
            distances[name] = float(torch.stack(taps).sum())
        return distances


def _unit_features(
    network: nn.Module, device: torch.device, pixels: bytes, shape: tuple[int, int]
) -> list[Tensor]:
    """At each tap, of a picture's RGB planes. They come as bytes so that they can key a cache."""
    picture = torch.frombuffer(bytearray(pixels), dtype=torch.uint8).view(1, 3, *shape)
    scale = min(1, LPIPS_SIZE / min(shape))
    features = imagenet_scaled(resized(picture.to(device), tuple(round(n * scale) for n in shape)))
    features, taps = features.contiguous(memory_format=torch.channels_last), []
    for index, layer in enumerate(network.children()):
        features = layer(features)
        if index in _TAPS:
            taps.append(features / (features.square().sum(dim=1, keepdim=True).sqrt() + 1e-10))
    return taps


class _Features:
    """One set's features. Pictures wait, already cut down, until they fill a batch.

    One that repeats the last, as the mean picture does, is not read again.
    """

    def __init__(self, backbone: FeatureExtractor, device: torch.device) -> None:
        self._backbone, self._device = backbone, device
        self._batch = 4 if device.type == "cpu" else 64
        self._waiting: list[Tensor] = []
        self._done: list[Tensor] = []
        self._last: Tensor | None = None
        self._counts: list[int] = []
        self.shapes: list[tuple[int, int]] = []

    def another(self) -> "_Features":
        return _Features(self._backbone, self._device)

    def add(self, picture: Tensor) -> None:
        self.shapes.append((picture.shape[1], picture.shape[2]))
        if self._last is not None and torch.equal(picture, self._last):
            self._counts[-1] += 1
            return
        self._last = picture
        self._counts.append(1)
        prepared = self._backbone.prepare(picture[None].to(self._device))
        if self._waiting and prepared.shape != self._waiting[0].shape:
            self._flush()
        self._waiting.append(prepared)
        if len(self._waiting) == self._batch:
            self._flush()

    def all(self) -> Tensor:
        if self._waiting:
            self._flush()
        return torch.cat(self._done).repeat_interleave(torch.tensor(self._counts), dim=0)

    def _flush(self) -> None:
        batch = torch.cat(self._waiting).contiguous(memory_format=torch.channels_last)
        self._done.append(self._backbone.network(batch).cpu().clone())
        self._waiting.clear()


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """The Fréchet distance between Gaussians fitted to two sets of features, one row a picture.

    The usual way takes the root of a 2,048-square matrix, which is slow and, with fewer pictures
    than features, singular. This is exact for any number of them.
    """
    first, second = first.double(), second.double()
    a, b = (
        torch.linalg.qr((each - each.mean(0)) / (len(each) - 1) ** 0.5, mode="r").R
        for each in (first, second)
    )
    # With covariances a'a and b'b, the trace of the root of their product is ab's nuclear norm.
    spread = a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum()
    return max(0.0, float((first.mean(0) - second.mean(0)).square().sum() + spread))


def kernel_distance(first: Tensor, second: Tensor) -> float:
    """KID: the unbiased squared MMD with a cubic kernel. Large or unequal sets are subsampled."""
    from torchmetrics.image.kid import poly_mmd

    size = min(len(first), len(second), _KID_SIZE)
    random = torch.Generator().manual_seed(0)

    def drawn(features: Tensor) -> Tensor:
        return features[torch.randperm(len(features), generator=random)[:size]].double()

    draws = 1 if len(first) == len(second) == size else _KID_DRAWS
    return sum(float(poly_mmd(drawn(first), drawn(second))) for _ in range(draws)) / draws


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


def _is_whole_enough(tile: Tile) -> bool:
    return tile.valid_share >= MIN_VALID and min(tile.box.shape) >= MIN_SIDE
