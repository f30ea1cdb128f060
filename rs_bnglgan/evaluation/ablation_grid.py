"""The ablation's picture: a few tiles down, and each variant's versions of them across."""

from collections.abc import Mapping
from itertools import chain, islice

import numpy as np
from PIL import Image, ImageOps

from ..explanation.sheets import Panel, sheet
from ..models.archive import Model
from ..raster.interface import Values
from .examples import panels_of
from .generation import generate
from .selection import Selection

_ROWS = 6
_SIDE = 256


def picture_grid(models: Mapping[str, Model], selection: Selection, seed: int) -> bytes:
    """A PNG. ``seed`` is that of the models' training, for the caption."""
    count = len(selection.blocks)
    spaced = np.unique((np.arange(_ROWS) + 0.5) * count // _ROWS).astype(int).tolist()
    candidates = dict.fromkeys(chain(spaced, range(count)))
    with_data = (
        n for n in candidates if selection.reader.read(selection.blocks[n]).target.valid.any()
    )
    numbers = sorted(islice(with_data, _ROWS))
    panels: list[Panel] = []
    for number in numbers:
        sides = {
            variant: {
                name: _middle(each) for name, each in panels_of(tile, model.card.source).items()
            }
            for variant, model in models.items()
            for tile in filter(None, generate(model, selection, "cpu", twice=True, only=[number]))
        }
        first = next(iter(sides.values()))
        panels.append(("Source, and real target", [_stacked(first["Source"], first["Real"])]))
        panels += [(v, [_stacked(s["Generated"], s["Another seed"])]) for v, s in sides.items()]
    footer = f"The runs with seed {seed}. Under each variant are two versions of the same tile."
    return sheet(panels, 2 * (len(models) + 1) if len(numbers) > 3 else len(models) + 1, footer)


def _stacked(upper: Values, lower: Values) -> Values:
    return np.vstack([upper, np.full_like(upper[:2], 255), lower])


def _middle(picture: Image.Image) -> Values:
    """At full size where the tile allows: texture is what tells the variants apart."""
    side = min(_SIDE, *picture.size)
    left, top = ((size - side) // 2 for size in picture.size)
    middle = picture.crop((left, top, left + side, top + side))
    return np.asarray(ImageOps.contain(middle, (_SIDE, _SIDE), Image.Resampling.NEAREST))
