"""The repainter: redraws a light street map in the style that map2sat was trained on.

A second head on the map reader's trunk sorts cells of 2 x 2 pixels into that style's classes and
finds its fine lines. A fixed part paints them, because a network that is unsure of an edge would
paint it blurred.
"""

from collections.abc import Mapping, Sequence
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from .generator import trim
from .reader import FINE, KindHead, Trunk, clamped_conv

CLASSES = (
    *("ground", "park", "wood", "grass", "sand", "paved", "parking", "water"),
    *("building", "street", "highway", "motorway"),
)
"""Their number is a multiple of four, as the integer kernels need."""

LINES = ("wall", "rail", "path")

Colours = Mapping[str, Sequence[int]]
"""RGB for each class and line, and for "casing" and "shadow"."""

_WIDTH = 96

# Chosen by what map2sat makes of the result. Heavier walls darken the roofs, lower scores let
# lettering through, and a stray speck of these classes does more harm than a missing one.
_WALL_STRENGTH = 0.45
_LEAST_SCORES = {"wall": 0.35, "rail": -0.3, "path": 0.0}
_DOUBTS = {"water": 0.7, "highway": 1.5, "motorway": 1.5}


class StyleHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Sequential(clamped_conv(FINE, _WIDTH, 2), clamped_conv(_WIDTH, _WIDTH, 1))
        self.classes = nn.ConvTranspose2d(_WIDTH, len(CLASSES), 2, 2)
        self.lines = nn.ConvTranspose2d(_WIDTH, 4 * len(LINES), 2, 2)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Class scores by cell, one cell past the middle on each side, and line scores by block.

        A block is here the 2 x 2 pixels around a corner of the cells.
        """
        hidden = self.hidden(features)
        return self.classes(hidden), functional.pad(self.lines(hidden), [0, -1, 0, -1])


class Reader(nn.Module):
    """All that is trained. Each exported graph has the trunk and one head."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.kinds, self.style = Trunk(), KindHead(), StyleHead()


def as_pixels(blocks: Tensor) -> Tensor:
    return trim(functional.pixel_shuffle(blocks, 2), 1)


class Repainter(nn.Module):
    """The blocks of a picture with its halo to the middle of it, in ``colours``."""

    ground: Tensor
    flat: Tensor
    edges: Tensor
    thresholds: Tensor
    edge_inks: Tensor
    line_inks: Tensor
    doubts: Tensor
    least_scores: Tensor

    def __init__(self, reader: Reader, colours: Colours) -> None:
        super().__init__()
        self.trunk, self.head = reader.trunk, reader.style
        ink = {name: torch.tensor(rgb, dtype=torch.float32) for name, rgb in colours.items()}
        crisp = ("building", "street")
        palette = torch.stack([ink["ground" if name in crisp else name] for name in CLASSES], 1)
        building, street = (torch.eye(len(CLASSES))[None, CLASSES.index(name)] for name in crisp)
        # How much of a class is at each pixel, the level and width of its edge, and what that adds.
        edges = (
            (_spread(street), 0.22, 0.25, ink["casing"] - ink["ground"]),
            (_spread(street), 0.55, 0.4, ink["street"] - ink["casing"]),
            (_spread(building), 0.5, 0.35, ink["building"] - ink["ground"]),
            (_spread(building, 0.9) - _spread(building), 0.25, 0.3, ink["shadow"] - ink["ground"]),
        )
        wall = (_WALL_STRENGTH * (ink["wall"] - ink["building"])).round()
        least = torch.tensor([_LEAST_SCORES[name] for name in LINES])
        buffers = {
            "ground": ink["ground"].repeat_interleave(4),
            "flat": _whole(_spread(palette - ink["ground"][:, None])),
            "edges": torch.cat([amount / width for amount, _, width, _ in edges]),
            "thresholds": torch.tensor(
                [0.5 - level / width for _, level, width, _ in edges]
            ).repeat_interleave(4),
            "edge_inks": _by_pixel([change for *_, change in edges]),
            "line_inks": _by_pixel([wall, ink["rail"] - ink["ground"], ink["path"] - ink["park"]]),
            "doubts": torch.tensor([_DOUBTS.get(name, 0) for name in CLASSES])[:, None, None],
            "least_scores": least.repeat_interleave(4)[:, None, None],
        }
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def forward(self, blocks: Tensor) -> Tensor:
        classes, lines = self.head(self.trunk(blocks.float()))
        shares = (1.5 * (classes - self.doubts)).softmax(dim=1)
        edges = functional.conv2d(shares, self.edges, self.thresholds).clamp(0, 1)
        strokes = (0.45 * (lines - self.least_scores)).clamp(0, 1)
        return as_pixels(
            functional.conv2d(shares, self.flat, self.ground)
            + functional.conv2d(edges, self.edge_inks)
            + functional.conv2d(strokes, self.line_inks)
        )


def _spread(mixes: Tensor, down: float = 0) -> Tensor:
    """A kernel that mixes the classes of four cells, and interpolates that over their block."""
    weights = [
        torch.outer(torch.tensor([1 - y, y]), torch.tensor([1 - x, x]))
        for y, x in product((0.25 - down / 2, 0.75 - down / 2), (0.25, 0.75))
    ]
    return torch.einsum("mc,pyx->mpcyx", mixes, torch.stack(weights)).flatten(0, 1)


def _whole(kernel: Tensor) -> Tensor:
    """Whole numbers with the same sum over the taps, so that a fill is exact in integers too."""
    sums = kernel.flatten(2).cumsum(2).round()
    return functional.pad(sums, [1, 0]).diff().view_as(kernel)


def _by_pixel(inks: Sequence[Tensor]) -> Tensor:
    """A kernel from each plane's four pixels to those of red, green and blue."""
    return torch.kron(torch.stack(list(inks), 1), torch.eye(4))[..., None, None]
