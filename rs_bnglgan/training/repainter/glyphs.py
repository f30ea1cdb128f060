"""Letters and icons as outlines, from a folder of fonts and SVG symbols."""

import pathlib
import string
from collections.abc import Sequence

import numpy as np
from fontTools.pens.recordingPen import RecordingPen
from fontTools.svgLib import SVGPath
from matplotlib.ft2font import FT2Font, LoadFlags
from matplotlib.path import Path

from .plan import Dice, Points, pairs

Glyph = tuple[Path, float]
"""An outline one em high, and how far it moves the pen."""

_SCRIPTS = {
    "latin": [*map(ord, "eeeeaaaoooiinnnrrssttllu" + string.ascii_lowercase + "éäöø-'")],
    "capitals": [*map(ord, string.ascii_uppercase)],
    "digits": [*map(ord, string.digits)],
    "cyrillic": range(0x430, 0x450),
    "greek": range(0x3B1, 0x3CA),
    "arabic": range(0xFE8F, 0xFEF5),
    "hebrew": range(0x5D0, 0x5EB),
    "devanagari": range(0x915, 0x93A),
    "thai": range(0xE01, 0xE2F),
    "han": [*range(0x4E00, 0x9FA0, 61), *range(0x3042, 0x3094), *range(0xAC00, 0xD7A0, 151)],
}
_MARK_FOLDERS = ("generating_patterns", "natural", "religion")
_VERBS = {"moveTo": Path.MOVETO, "lineTo": Path.LINETO, "qCurveTo": Path.CURVE3}


class Glyphs:
    """``icons`` and ``marks`` are one unit across, around the origin. Marks make patterns."""

    def __init__(self, folder: pathlib.Path) -> None:
        self._faces: dict[str, list[list[Glyph]]] = {script: [] for script in _SCRIPTS}
        for file in sorted(folder.rglob("*.tt[fc]")):
            font = FT2Font(str(file))
            font.set_size(100, 72)
            for script, codes in _SCRIPTS.items():
                if font.get_char_index(codes[0]) and font.get_char_index(codes[-1]):
                    present = filter(font.get_char_index, codes)
                    self._faces[script].append([_letter(font, code) for code in present])
        files = (file for file in sorted(folder.rglob("*.svg")) if file.stat().st_size < 8000)
        icons = {
            file: icon for file in files if "shield" not in str(file) and (icon := _icon(file))
        }
        self.icons = list(icons.values())
        self.marks = [icon for file, icon in icons.items() if file.parent.name in _MARK_FOLDERS]
        if missing := [script for script, faces in self._faces.items() if not faces]:
            raise SystemExit(f"{folder} has no font for {', '.join(missing)}.")
        if not self.marks:
            raise SystemExit(f"{folder} does not hold OpenStreetMap Carto's symbols.")

    def words(self, dice: Dice, script: str, count: int) -> list[list[Glyph]]:
        """Nonsense in one face. The network has only to know lettering when it sees it."""
        face = dice.count(0, 999)
        letters, capitals = (
            self._faces[each][face % len(self._faces[each])] for each in (script, "capitals")
        )
        longest = 4 if script in ("digits", "han") else 11
        words = []
        for _ in range(count):
            chosen = dice.random.integers(len(letters), size=dice.count(longest // 4, longest))
            first = [capitals[dice.count(0, 25)]] * (script == "latin")
            words.append(first + [letters[index] for index in chosen])
        return words


def placed(outlines: Sequence[Path], places: Points, scales: Points) -> Path:
    """One path of outlines, each multiplied by a complex scale and moved to its place."""
    vertices = [
        np.asarray(outline.vertices) @ [1, 1j] * scale + place
        for outline, place, scale in zip(outlines, places, scales, strict=True)
    ]
    codes = np.concatenate([np.asarray(outline.codes) for outline in outlines])
    return Path(pairs(np.concatenate(vertices)), codes)


def _letter(font: FT2Font, code: int) -> Glyph:
    advance = font.load_char(code, LoadFlags.NO_HINTING).linearHoriAdvance / 65536
    vertices, codes = font.get_path()
    return Path(vertices / 100 - (0, 0.33), codes), advance / 100


def _icon(file: pathlib.Path) -> Path | None:
    pen = RecordingPen()
    try:
        SVGPath(str(file)).draw(pen)
    except (ValueError, NotImplementedError, TypeError):  # Units or transforms that it lacks.
        return None
    steps = [(point, _VERBS.get(verb, Path.CURVE4)) for verb, run in pen.value for point in run]
    if len(steps) < 3:
        return None
    vertices = np.array([point for point, _ in steps]) * (1, -1)
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    return Path((vertices - (low + high) / 2) / (high - low).max(), [code for _, code in steps])
