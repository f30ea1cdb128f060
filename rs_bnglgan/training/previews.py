"""Preview sheets: each row is a source, two samples of it, and its real target."""

import io
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ..files import write_whole
from ..geo.chips import Box
from ..inference.noise import chip_noise, draw_codes
from ..models.bands import Bands
from ..models.card import Profile
from ..models.export import geometry_of
from ..networks.generator import Generator, trim
from .pairs import Pairs
from .sampling import PictureStore

_SIZE = 320


class Previews:
    """Paints the same crops with the same codes and noise each time, so that sheets compare."""

    def __init__(self, pairs: Pairs, source: Bands, target: Bands, device: torch.device) -> None:
        self._sources = PictureStore(pairs.sources, source.centre, source.spread, device)
        self._targets = PictureStore(pairs.targets, target.centre, target.spread, device)
        self._bands = source, target, target, target

    @torch.no_grad()
    def write(self, generator: Generator, profile: Profile, path: Path) -> None:
        count, device = len(self._sources.sizes), self._sources.sizes.device
        index, corners = torch.arange(count, device=device), (self._sources.sizes - _SIZE) // 2
        source = self._sources.crops(index, corners - generator.halo, _SIZE + 2 * generator.halo)
        columns = [trim(source, generator.halo)]
        for seed in range(2):
            z_s, z_t, _ = draw_codes(profile, seed)
            codes = torch.tensor(np.concatenate([z_s, z_t])[None])
            noise = chip_noise(seed, Box(0, 0, _SIZE, _SIZE), geometry_of(generator), profile)
            columns.append(
                generator(source, codes.to(device), torch.tensor(noise[None]).to(device))
            )
        columns.append(self._targets.crops(index, corners, _SIZE))
        restored = [b.restore(c.cpu().numpy()) for b, c in zip(self._bands, columns, strict=True)]
        sheet = np.concatenate(restored, axis=3).transpose(0, 2, 3, 1).reshape(count * _SIZE, -1, 3)
        content = io.BytesIO()
        Image.fromarray(sheet.round().clip(0, 255).astype(np.uint8)).save(
            content, "PNG", compress_level=1
        )
        write_whole(path, content.getvalue())
