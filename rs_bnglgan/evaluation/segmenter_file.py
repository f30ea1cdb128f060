"""A segmenter as one safetensors file: a segmentation-models-pytorch network and its card."""

import warnings
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import safetensors.torch
import torch
from pydantic import Field, PositiveFloat, ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from ..errors import ModelError, needs_extra
from ..files import is_file, write_whole
from ..models.record import Record
from ..raster.interface import Values
from .legend import Labels, Legend

_KEY = "rsgan_segmenter"
_STRIDE = 32
# Others would reach timm, which can be told to unpickle a file or to fetch one.
_Option = Annotated[str, Field(pattern=r"^(decoder_\w+|encoder_depth|encoder_output_stride)$")]


class SegmenterCard(Record):
    """The arguments of ``smp.create_model``, and what the network takes and gives.

    It takes each band as ``(value - centre) / spread``. The default is ImageNet's, for RGB bytes.
    """

    architecture: str = "Unet"
    encoder: str = Field(pattern=r"^[\w.-]+$")
    options: dict[_Option, int | str | bool | tuple[int, ...]] = {}  # noqa: RUF012
    legend: Legend
    centre: tuple[float, ...] = (123.675, 116.28, 103.53)
    spread: tuple[PositiveFloat, ...] = (58.395, 57.12, 57.375)

    def build(self, weights: str | None = None) -> nn.Module:
        """An untrained network, but for a timm encoder whose ``weights`` file is given."""
        with needs_extra("A segmenter", "evaluate"):
            from segmentation_models_pytorch import create_model

        start: dict[str, Any] = {"encoder_weights": None}
        if weights:
            start = {"encoder_weights": True, "pretrained_cfg_overlay": {"file": weights}}
        with warnings.catch_warnings(action="ignore"):
            network: nn.Module = create_model(
                self.architecture,
                self.encoder,
                in_channels=len(self.centre),
                classes=len(self.legend.names),
                **start | self.options,
            )
        return network

    def standardise(self, images: Tensor) -> Tensor:
        centre, spread = torch.tensor([self.centre, self.spread]).to(images.device)[..., None, None]
        standardised: Tensor = (images - centre) / spread
        return standardised.contiguous(memory_format=torch.channels_last)


@dataclass(frozen=True)
class Segmenter:
    name: str
    card: SegmenterCard
    network: nn.Module

    def labels(self, image: Values) -> Labels:
        device, (height, width) = next(self.network.parameters()).device, image.shape[1:]
        batch = torch.tensor(image.astype("float32"), device=device)[None]
        batch = functional.pad(batch, (0, -width % _STRIDE, 0, -height % _STRIDE), "replicate")
        logits = self.network(self.card.standardise(batch))[0, :, :height, :width]
        labels: Labels = logits.max(dim=0).indices.short().cpu().numpy()
        return labels


def save_segmenter(path: str | PathLike[str], network: nn.Module, card: SegmenterCard) -> None:
    """Write ``network`` as a file for ``--segmenter``."""
    tensors = {name: each.cpu().contiguous() for name, each in network.state_dict().items()}
    write_whole(Path(path), safetensors.torch.save(tensors, {_KEY: card.model_dump_json()}))


def load_segmenter(path: Path, device: torch.device) -> Segmenter:
    if not is_file(path):
        raise ModelError(f"There is no segmenter {path}. rsgan segmenter trains one.")
    remedy = "Make one with rsgan segmenter, or save yours as docs/evaluate.md shows."
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get(_KEY)
        if text is None:
            raise ModelError(f"{path} does not say what network it holds. {remedy}")
        card = SegmenterCard.model_validate_json(text)
        if len(card.centre) != len(card.spread):
            raise ModelError(f"{path} has a damaged card: centre and spread differ in length.")
        network = card.build()
        network.load_state_dict(safetensors.torch.load_file(path))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ModelError(f"{path} has a damaged card: {place}: {first['msg']}.") from error
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{path} is not a whole safetensors file. {remedy}") from error
    except (RuntimeError, LookupError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise ModelError(f"{path} has weights that do not match its card ({cause}).") from error
    return Segmenter(path.name, card, network.eval().to(device))
