"""The repainter: redraws a light street map in the style that map2sat was trained on.

Like the generator it is unpadded, so that any tiling on its stride gives the same pixels. The
learnt part only reads: it sorts cells of 2 x 2 pixels into classes and finds the fine lines. A
fixed part paints them, because a network that is unsure of an edge would paint it blurred.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise, product

import torch
from torch import Tensor, nn
from torch.nn import functional

from .generator import conv_block, trim

STRIDE = 16
HALO = 63

CLASSES = (
    *("ground", "park", "grass", "sand", "paved", "parking", "water"),
    *("building", "street", "highway", "motorway"),
)
LINES = ("wall", "rail", "path")

Colours = Mapping[str, Sequence[int]]
"""RGB for each class and line, and for "casing" and "shadow"."""

_WIDTHS = (16, 32, 64, 96)
_SKIP_TRIMS = (5, 13, 29)
_LIGHT, _CONTRAST = 215.0, 32.0

# Chosen by what map2sat makes of the result. Heavier walls darken the roofs, lower scores let
# lettering through, and a stray speck of these classes does more harm than a missing one.
_WALL_STRENGTH = 0.45
_LEAST_SCORES = {"wall": 0.35, "rail": -0.3, "path": 0.0}
_DOUBTS = {"water": 0.7, "highway": 1.5, "motorway": 1.5}


class Reader(nn.Module):
    """Takes RGB from 0 to 255, with ``HALO`` pixels more on each side."""

    def __init__(self) -> None:
        super().__init__()
        fine, *_, coarse = _WIDTHS
        self.encoder = nn.ModuleList(conv_block(a, b, 4, 2) for a, b in pairwise([3, *_WIDTHS]))
        self.middle = nn.Sequential(conv_block(coarse, coarse, 3), conv_block(coarse, coarse, 3))
        steps = list(pairwise(_WIDTHS[::-1]))
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1, bias=False) for a, b in steps)
        self.skips = nn.ModuleList(nn.Conv2d(b, b, 1) for _, b in steps)
        self.decoder = nn.ModuleList(conv_block(b, b, 3) for _, b in steps)
        self.classes = nn.Conv2d(fine, len(CLASSES), 1)
        self.strokes = conv_block(3, fine, 6, 2)
        self.context = nn.Conv2d(fine, fine, 2)
        self.lines = nn.Sequential(
            nn.LeakyReLU(0.2), conv_block(fine, fine, 1), nn.Conv2d(fine, 4 * len(LINES), 1)
        )

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Class scores by cell, one cell past the middle on each side, and line scores by block.

        A block is the 2 x 2 pixels around a corner of the cells.
        """
        levels = [(picture - _LIGHT) / _CONTRAST]
        for block in self.encoder:
            levels.append(block(levels[-1]))
        features = self.middle(levels.pop())
        for narrow, skip, block, margin in zip(
            self.narrow, self.skips, self.decoder, _SKIP_TRIMS, strict=True
        ):
            features = narrow(features)
            with torch.autocast(picture.device.type, enabled=False):  # It would widen this.
                features = functional.interpolate(features, scale_factor=2)
            features = block(features + skip(trim(levels.pop(), margin)))
        strokes = self.strokes(trim(levels.pop(), HALO - 3))
        return self.classes(features), self.lines(strokes + self.context(features))


def as_pixels(blocks: Tensor) -> Tensor:
    return trim(functional.pixel_shuffle(blocks, 2), 1)


class Repainter(nn.Module):
    """A picture with its halo to the middle of it, in ``colours``."""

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
        self.reader = reader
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

    def forward(self, picture: Tensor) -> Tensor:
        classes, lines = self.reader(picture.float())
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
