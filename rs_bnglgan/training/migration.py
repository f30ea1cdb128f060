"""Brings a checkpoint of format 1 up to date."""

from collections.abc import Sequence

import numpy as np

from ..errors import OptionError
from ..pairs.reader import Block, PairReader
from ..pairs.survey import PICTURE
from ..pairs.views import Pair
from .checkpoint import RunState


def add_bands(state: RunState, pairs: Sequence[Pair]) -> None:
    """Format 1 kept only the deviations. Its centres were the medians of every 16th pixel."""
    count, pixels, *spreads = state.request.pop("pairs")
    if (count, pixels) != (len(pairs), sum(pair.grid.box.area for pair in pairs)):
        raise OptionError("This run was started on other pairs. Train into a new folder.")
    reader = PairReader(PICTURE, PICTURE)
    samples = (reader.read(Block(pair, pair.grid.box)) for pair in pairs)
    sparse = [
        np.concatenate([each.source.values, each.target.values])[:, ::16, ::16].reshape(6, -1)
        for each in samples
    ]
    centres = np.median(np.concatenate(sparse, axis=1), axis=1).tolist()
    state.bands = [
        PICTURE.model_dump(mode="json") | {"centre": centres[side], "spread": spreads[side]}
        for side in (slice(3), slice(3, 6))
    ]
