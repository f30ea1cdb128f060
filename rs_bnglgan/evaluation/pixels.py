"""Metrics of the stored values themselves, which need no pretrained network."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional
from torchmetrics.functional.image import spectral_angle_mapper, structural_similarity_index_measure

from ..models.bands import Bands
from .meter import Meter
from .results import Score, Table
from .tiles import Tile

MAX_PSNR = 100
_WINDOW = 11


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
        self._names, self._ranges = bands.names, np.ptp(value_limits(bands), axis=0)
        self._sums, self._pixels = np.zeros((3, len(bands.names))), 0
        self.methods = {
            "psnr": f"dB, {_scale(bands)}, mean of tiles",
            "error": f"absolute, in {_units(bands)}, mean of all bands and pixels",
        }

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
            for index, name in enumerate(self._names)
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
        # Bands as a batch, four at a time: memory stays small however many there are.
        real, generated = (
            torch.tensor((side - self._low) / self._range, dtype=torch.float32)[:, None].split(4)
            for side in tile.filled[:2]
        )
        total = sum(
            structural_similarity_index_measure(
                ours.to(self._device).transpose(0, 1),
                theirs.to(self._device).transpose(0, 1),
                data_range=1.0,
                return_full_image=True,
            )[1][0].sum(dim=0)
            for ours, theirs in zip(generated, real, strict=True)
        )
        half = _WINDOW // 2
        inner = torch.as_tensor(total)[half:-half, half:-half].cpu() / len(tile.real)
        if tile.valid_share < 1:
            gaps = functional.max_pool2d(torch.tensor(~tile.valid)[None].float(), _WINDOW, 1)
            inner = inner[gaps[0] == 0]
        return {"ssim": float(inner.mean())} if inner.numel() else {}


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

    def measure(self, tile: Tile) -> dict[str, float]:
        if tile.second is None:
            return {}
        change = abs(np.subtract(tile.generated, tile.second, dtype=np.float64))
        change = (change > 0 if tile.bands.classes else change).mean(axis=0)
        return {"diversity": float(change[tile.valid].mean())}
