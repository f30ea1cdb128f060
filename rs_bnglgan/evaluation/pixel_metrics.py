"""Metrics of the stored values themselves, which need no pretrained network."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torchmetrics.functional.image import spectral_angle_mapper, structural_similarity_index_measure

from ..models.bands import Bands
from .metrics import Score, Table
from .tiles import Meter, Tile

MAX_PSNR = 100
_WINDOW = 11
_STRIPS = 16


def value_limits(bands: Bands) -> NDArray[np.float64]:
    """The least and greatest value of each band, as two rows. PSNR and SSIM scale by them."""
    if bands.dtype == "uint8":
        return np.tile([[0.0], [255.0]], len(bands.names))
    low, high = np.array(bands.limits).T if bands.limits else _around_centre(bands)
    return np.array([low, np.where(high > low, high, low + 1)])


def _around_centre(bands: Bands) -> NDArray[np.float64]:
    return np.asarray(bands.centre + np.outer([-3, 3], bands.spread))


def _scale(bands: Bands) -> str:
    return "range 255" if bands.dtype == "uint8" else "each band scaled by its fitted range"


def _units(bands: Bands) -> str:
    return "grey levels" if bands.dtype == "uint8" else "stored units"


class Errors(Meter):
    """PSNR, and the error of each band."""

    def __init__(self, bands: Bands) -> None:
        super().__init__()
        self._bands, self._ranges = bands, np.ptp(value_limits(bands), axis=0)
        self._sums, self._pixels = np.zeros((3, len(bands.names))), 0
        self.methods = {
            "psnr": f"dB, {_scale(bands)}, mean of tiles",
            "error": f"absolute, in {_units(bands)}, mean of all bands and pixels",
        }

    def for_baseline(self, baseline: str) -> "Errors":
        return Errors(self._bands)

    def measure(self, tile: Tile) -> dict[str, float]:
        errors = np.subtract(tile.generated, tile.real, dtype=np.float64).reshape(
            len(tile.real), -1
        )
        errors = errors if tile.valid_share == 1 else errors[:, tile.valid.ravel()]
        absolute, square, _ = means = np.mean([abs(errors), errors**2, errors], axis=2)
        self._sums += means * errors.shape[1]
        self._pixels += errors.shape[1]
        relative = max(np.mean(square / self._ranges**2), 10 ** (-MAX_PSNR / 10))
        return {"psnr": float(-10 * np.log10(relative)), "error": float(absolute.mean())}

    def scores(self) -> dict[str, Score]:
        if not self._pixels:
            return {}
        scores, pooled = super().scores(), float(self._sums[0].mean() / self._pixels)
        return scores | {"error": scores["error"].model_copy(update={"value": pooled})}

    def table(self) -> Table:
        if not self._pixels:
            return {}
        absolute, square, bias = (self._sums / self._pixels).tolist()
        return {
            f"{index + 1} ({name})": {
                "mean_error": absolute[index],
                "rms_error": square[index] ** 0.5,
                "bias": bias[index],
            }
            for index, name in enumerate(self._bands.names)
        }


class Similarity(Meter):
    """SSIM, over the windows that lie wholly on valid pixels."""

    needs = f"a tile with {_WINDOW} x {_WINDOW} valid pixels"

    def __init__(self, bands: Bands, device: torch.device) -> None:
        super().__init__()
        self._low, high = value_limits(bands)[..., None, None]
        self._range, self._device = high - self._low, device
        self.methods = {"ssim": f"Gaussian window of {_WINDOW} px, {_scale(bands)}, mean of tiles"}

    def measure(self, tile: Tile) -> dict[str, float]:
        if min(tile.box.shape) < _WINDOW:
            return {}
        real, generated = (
            torch.tensor((side - self._low) / self._range, dtype=torch.float32, device=self._device)
            for side in tile.filled[:2]
        )
        inner = torch.stack(list(map(_ssim_map, generated, real))).mean(dim=0).cpu()
        if tile.valid_share < 1:
            gaps = functional.max_pool2d(torch.tensor(~tile.valid)[None].float(), _WINDOW, 1)
            inner = inner[gaps[0] == 0]
        return {"ssim": float(inner.mean())} if inner.numel() else {}


def _ssim_map(generated: Tensor, real: Tensor) -> Tensor:
    """The SSIM of each window that lies within one band.

    The band goes in as overlapping strips, one a channel: with few channels, torch's convolution
    leaves most of the CPU's vector lanes empty.
    """
    half, rows = _WINDOW // 2, len(real) - _WINDOW + 1
    step = -(-rows // _STRIPS)
    padded = (functional.pad(band, (0, 0, 0, step * _STRIPS - rows)) for band in (generated, real))
    ours, theirs = (band.unfold(0, step + 2 * half, step).mT[None].contiguous() for band in padded)
    _, full = structural_similarity_index_measure(
        ours, theirs, data_range=1.0, return_full_image=True
    )
    return full[0, :, half:-half, half:-half].flatten(0, 1)[:rows]


class SpectralAngle(Meter):
    needs = "a valid pixel that is not 0 in every band"

    def __init__(self) -> None:
        super().__init__()
        self.methods = {"spectral-angle": "degrees between a pixel's two spectra, mean of tiles"}

    def measure(self, tile: Tile) -> dict[str, float]:
        pointed = tile.valid & tile.real.any(axis=0) & tile.generated.any(axis=0)
        if not pointed.any():
            return {}
        generated, real = (
            torch.from_numpy(side[:, pointed].astype(np.float64))[None, :, None]
            for side in (tile.generated, tile.real)
        )
        return {"spectral-angle": float(spectral_angle_mapper(generated, real).rad2deg())}


class Diversity(Meter):
    """How far two versions of one tile are apart. A collapsed model scores 0."""

    def __init__(self, bands: Bands) -> None:
        super().__init__()
        what = f"mean absolute difference in {_units(bands)}"
        self.methods = {
            "diversity": f"{'share of pixels changed' if bands.classes else what} between two seeds"
        }

    def for_baseline(self, baseline: str) -> None:
        return None

    def measure(self, tile: Tile) -> dict[str, float]:
        if tile.second is None:
            return {}
        change = abs(np.subtract(tile.generated, tile.second, dtype=np.float64))
        change = (change > 0 if tile.bands.classes else change).mean(axis=0)
        return {"diversity": float(change[tile.valid].mean())}
