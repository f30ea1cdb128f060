"""Covers a map with what the reader must see through: names, numbers, icons, shields and arrows."""

import numpy as np
import shapely
from matplotlib.path import Path

from .canvas import Canvas, Ink
from .glyphs import Glyph, Glyphs, placed
from .palettes import mixed
from .plan import Dice, Points, Shape, Town, pairs, points_of
from .styles import ROADS, MapStyle

_ICON_COLOURS = "734a08 734a08 734a08 ac39ac ac39ac c77400 0092da 000000 bf0000 8461c4 555555"
_NAME_COLOURS = (
    "000000 222222 222222 777777 777777 888888 666666 "
    "4863a0 6470b8 0c8416 46673b 7e4a3c 6b6b0a 99334d"
)
_SHIELDS = ("#f3e3cf", "#eeefd7", "#f1f1f1", "#eccdd1", "#f2d7ce")
_SQUARE = Path(pairs(np.array([0, 1, 1 + 1j, 1j, 0]) - 0.5 - 0.5j), closed=True)
_ARROW = Path(
    pairs(np.array([-6 - 0.5j, 1 - 0.5j, 1 - 2.5j, 6, 1 + 2.5j, 1 + 0.5j, -6 + 0.5j, 0])),
    closed=True,
)


class Letterer:
    def __init__(self, canvas: Canvas, glyphs: Glyphs, style: MapStyle, dice: Dice) -> None:
        self._canvas, self._glyphs, self._style, self._dice = canvas, glyphs, style, dice
        others = dict.fromkeys(("greek", "arabic", "hebrew", "devanagari", "thai", "capitals"), 0.4)
        self._script = dice.pick(latin=10, cyrillic=1, han=1.5, **others)
        self._taken = np.zeros((int(canvas.size) // 4 + 1,) * 2, bool)

    def letter(self, town: Town, pixel_size: float, zoom: int) -> None:
        dice, tiles = self._dice, (self._canvas.size / 256) ** 2
        shapes = {kind: shapely.transform(town[kind], lambda xy: xy / pixel_size) for kind in town}
        busy = dice.between(0.1, 1) ** 1.5
        for spot in self._spots(tiles * dice.between(0.5, 3)):
            self._name(spot, dice.between(10, 16 if dice.chance(0.85) else 22), _NAME_COLOURS)
        for water in shapes.get("water", ()):
            for spot in self._spots(tiles * 3):
                if shapely.contains_xy(water, spot.real, spot.imag):
                    ends = spot + np.array([-150, 150]) * (
                        dice.heading() if dice.chance(0.6) else 1
                    )
                    self._along(shapely.LineString(pairs(ends)), dice.between(10, 16), "#4d80b3")
        for kind in ("boundary", "district", "ferry", "stream", "footway", "cycleway", *ROADS)[
            ::-1
        ]:
            for way in (*shapes.get(kind, ()), *shapes.get(f"{kind} bridge", ())):
                if way.length > 40:
                    self._way(way, kind, zoom)
        buildings = points_of(shapely.centroid(shapes.get("building", [])))
        dice.random.shuffle(buildings)
        count = tiles * busy * (12 if zoom < 17 else 30)
        for spot in (*buildings[: int(count)], *self._spots(count / 6)):
            self._icon(spot, named=dice.chance(0.2 if zoom < 17 else 0.5))
        if zoom >= 17 and dice.chance(0.75):
            for spot in buildings[-int(tiles * 90) :]:
                script = "digits" if dice.chance(0.93) else self._script
                self._name(spot, dice.between(8, 10.5), "666666 666666 444444", script, most=1)

    def point(self, town: Town, pixel_size: float) -> None:
        """Only the one-way arrows of the Maps style, which keep their size on the ground."""
        dice = self._dice
        colour = mixed("#9898b4", "#c4c4cc", dice.between(0, 1))
        arrow = Path(np.asarray(_ARROW.vertices) * (1, dice.between(1, 1.8)), _ARROW.codes)
        for way in (way for kind in ROADS for way in town.get(kind, ())):
            for _ in range(dice.random.poisson(way.length / 130)):
                spot, ahead = points_of(way.interpolate(dice.between(0, way.length) - np.arange(2)))
                turn = np.exp(1j * np.angle(ahead - spot)) * dice.between(0.7, 1.1)
                self._fill([arrow], [spot / pixel_size], [turn / pixel_size], colour)

    def _spots(self, count: float) -> Points:
        random = self._dice.random
        places = random.uniform(0, self._canvas.size, (random.poisson(count), 2))
        return np.asarray(places @ [1, 1j])

    def _way(self, way: Shape, kind: str, zoom: int) -> None:
        dice, major = self._dice, self._style.widths.get(kind, 0) > self._style.widths["street"]
        minor = kind in ("footway", "cycleway", "service", "aisle")
        colours = {"boundary": "#845283", "district": "#845283", "ferry": "#6666ff"}
        size = dice.between(8.5, 10) + (zoom >= 17) * dice.between(0, 2.5)
        colour = colours.get(kind, "#111111" if self._style.standard else self._grey())
        halo = self._style.inks[kind][-1].colour if major else "#ffffff"
        for _ in range(1 + int(way.length / 200)):
            if dice.chance(0.1 if minor else 0.8):
                self._along(way, size if self._style.standard else size * 1.15, colour, halo)
            spot, ahead = points_of(way.interpolate(dice.between(0, way.length - 2) + np.arange(2)))
            if major and dice.chance(0.15):
                self._shield(spot)
            elif major and dice.chance(0.4):
                stop = dice.pick(**{"#0092da": 3, "#7981b0": 1})
                self._fill([_SQUARE], [spot + 7 * dice.heading()], [dice.between(5.5, 9)], stop)
            elif zoom >= 17 and not minor and dice.chance(0.3):
                self._icon(spot, named=dice.chance(0.3))
            elif dice.chance(0.1 if kind == "footway" else 0.6) and self._claim([spot], 4):
                tint = {"cycleway": "#00008b", "primary": "#6b4500", "footway": "#c04030"}
                self._fill([_ARROW], [spot], [ahead - spot], tint.get(kind, "#555555"))

    def _along(self, way: Shape, size: float, colour: str, halo: str = "#ffffff") -> None:
        words = self._glyphs.words(self._dice, self._script, self._dice.count(1, 3))
        outlines, starts, length = _set(words, size)
        if length > way.length:
            return
        start = self._dice.between(0, way.length - length)
        first, last = points_of(way.interpolate([start, start + length]))
        if last.real < first.real:
            way, start = way.reverse(), way.length - start - length
        places, ahead = (points_of(way.interpolate(start + starts.real + n)) for n in (0, 3))
        if self._claim(list(places), size / 3):
            turns = np.exp(1j * np.angle(ahead - places))
            self._fill(outlines, list(places), list(turns * size), colour, halo)

    def _name(
        self, spot: complex, size: float, colours: str, script: str = "", most: int = 4
    ) -> None:
        dice, outlines, places = self._dice, [], []
        for row in range(min(dice.count(1, most), dice.count(1, most))):
            words = self._glyphs.words(dice, script or self._script, 1 + dice.chance(0.1 * most))
            letters, starts, length = _set(words, size)
            outlines += letters
            places += list(spot + starts - length / 2 - 1.25j * size * row)
        if self._claim(places, size / 2):
            colour = self._one_of(colours) if self._style.standard or most < 4 else self._grey()
            self._fill(outlines, places, [size] * len(places), colour, "#ffffff")

    def _icon(self, spot: complex, *, named: bool) -> None:
        dice, colour = self._dice, self._one_of(_ICON_COLOURS)
        size = dice.between(11, 15) if dice.chance(0.75) else dice.between(3.5, 9)
        if not self._claim([spot], size / 2):
            return
        icon = self._glyphs.icons[dice.count(0, len(self._glyphs.icons) - 1)]
        if dice.chance(0.04 if self._style.standard else 0.5):
            tint = colour if dice.chance(0.5) else "#" + dice.random.bytes(3).hex()
            self._fill([Path.unit_circle()], [spot], [size * 0.65], tint, "#ffffff")
            self._fill([icon], [spot], [size * 0.7], "#ffffff")
        else:
            self._fill([icon if size > 7 else Path.circle(radius=0.5)], [spot], [size], colour)
        if named:
            self._name(spot - 1j * (size / 2 + 13), dice.between(9.5, 11), colour[1:], most=3)

    def _shield(self, spot: complex) -> None:
        outlines, starts, length = _set(self._glyphs.words(self._dice, "digits", 1), 11)
        box = placed([_SQUARE], np.zeros(1, complex), np.ones(1, complex))
        box = Path(np.asarray(box.vertices) * (length + 10, self._dice.between(15, 20)), box.codes)
        if self._claim([spot], 12):
            fill = _SHIELDS[self._dice.count(0, len(_SHIELDS) - 1)]
            self._fill([box], [spot], [1], fill, "#b8a888")
            self._fill(outlines, list(spot + starts - length / 2), [11] * len(starts), "#4c3e20")

    def _fill(
        self,
        outlines: list[Path],
        places: list[complex],
        scales: list[complex],
        colour: str,
        halo: str | None = None,
    ) -> None:
        path = placed(outlines, np.array(places), np.array(scales))
        if halo:
            width = self._dice.between(1.6, 3.3 if self._style.standard else 4)
            self._canvas.draw(path, Ink(0, halo, width, opacity=self._dice.between(0.55, 1)))
        self._canvas.draw(path, Ink(0, colour))

    def _claim(self, places: list[complex], radius: float) -> bool:
        """Reserve the ground around ``places``, unless another label has any of it."""
        around = np.array(places)[:, None] + radius * np.array([0, 1, -1, 1j, -1j])
        cells = tuple((pairs(around.ravel()) // 4).astype(int).clip(0, len(self._taken) - 1).T)
        if self._taken[cells].any():
            return False
        self._taken[cells] = True
        return True

    def _one_of(self, colours: str) -> str:
        return f"#{self._dice.random.choice(colours.split())}"

    def _grey(self) -> str:
        shade = self._dice.between(40, 160) + self._dice.random.uniform(-20, 20, 3)
        return "#" + shade.astype(np.uint8).tobytes().hex()


def _set(words: list[list[Glyph]], size: float) -> tuple[list[Path], Points, float]:
    """The outlines of one line of text, where each starts, and the line's length."""
    outlines, starts, pen = [], [], 0.0
    for word in words:
        for outline, advance in word:
            outlines.append(outline)
            starts.append(pen)
            pen += advance * size
        pen += 0.26 * size
    return outlines, np.array(starts, complex), pen
