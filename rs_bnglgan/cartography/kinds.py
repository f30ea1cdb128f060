"""The kinds of ground, and the kind raster that stands between every source and ``osm2sat``.

Tags, mappings, the map reader, the drawn map and the manual all take their kinds from this table.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..geo.box import Box
from ..geo.lattice import Lattice

TRAITS = ("built", "paved", "grassy", "wooded", "wet", "tilled", "busy")
NO_COLOUR = -1
LEVELS = 3
"""The ground, and two heights of bridge. A source that covers another takes the next three."""


class Tier(IntEnum):
    """A kind covers those of lower tiers. Within a tier, small areas cover large ones."""

    ZONE = 0
    COVER = 1
    WATER = 2
    PAVING = 3
    WAY = 4
    BUILDING = 5


class Kind(NamedTuple):
    """One row of the table.

    Attributes:
        traits: A digit from 0 to 8 for each of ``TRAITS``. The generator sees these and not the
            name, so kinds that are alike share what it learns.
        colour: A usual colour from the air, for a model whose training data lacked the kind.
        like: The kind whose traits it then borrows.
        pen: What draws it on a street map, if anything does.
        width: That of a line which gives none, in metres. At 0 the kind is only an area.
        varied: Each object has a colour and an outline of its own.
    """

    name: str
    tier: Tier
    traits: str
    colour: str
    like: str | None
    pen: str | None
    width: float = 0
    varied: bool = False


_Z, _C, _W, _P, _L, _B = Tier
KINDS = (
    Kind("ground", _Z, "0244000", "#4c5a46", None, None),
    Kind("residential", _Z, "0244010", "#505c4a", "ground", None),
    Kind("campus", _Z, "0344001", "#56604e", "residential", "campus"),
    Kind("hospital", _Z, "0334001", "#5a6252", "campus", "hospital"),
    Kind("industrial", _Z, "0522002", "#868782", "ground", None),
    Kind("commercial", _Z, "0522003", "#868782", "industrial", None),
    Kind("railyard", _Z, "0421004", "#8a8780", "industrial", None),
    Kind("airport", _Z, "0080012", "#546346", "meadow", "airport"),
    Kind("farmland", _C, "0040080", "#8a8560", "meadow", "grass", varied=True),
    Kind("meadow", _C, "0080030", "#4e6344", "grass", "grass", varied=True),
    Kind("grass", _C, "0081000", "#4e6242", "ground", "grass"),
    Kind("park", _C, "0165002", "#3e5238", "grass", "park"),
    Kind("cemetery", _C, "0435042", "#545e4e", "park", "cemetery"),
    Kind("allotments", _C, "0154060", "#526048", "residential", "park"),
    Kind("orchard", _C, "0055050", "#445a3a", "park", "wood"),
    Kind("heath", _C, "0062010", "#5c6046", "meadow", "park"),
    Kind("wetland", _C, "0062200", "#4a5a42", "meadow", "park"),
    Kind("scrub", _C, "0036000", "#44583a", "wood", "wood"),
    Kind("wood", _C, "0008000", "#344a32", "ground", "wood"),
    Kind("bare", _C, "0310050", "#a89884", "farmland", "sand"),
    Kind("sand", _C, "0400060", "#c8b89c", "farmland", "sand"),
    Kind("pitch", _C, "0440044", "#58744e", "grass", "pitch", varied=True),
    Kind("water", _W, "0000800", "#26343c", "ground", "water", 4),
    Kind("pool", _W, "0200802", "#58a8c0", "water", "water"),
    Kind("paved", _P, "0800001", "#a09e9a", "parking", "paved", 5),
    Kind("parking", _P, "0800045", "#828486", "service", "parking"),
    Kind("pier", _P, "0800100", "#a4a098", "paved", "pier", 3),
    Kind("apron", _P, "0800022", "#c8c6c0", "runway", "paved"),
    Kind("runway", _P, "0800023", "#c4c2bc", "paved", "runway", 30),
    Kind("track", _L, "0430020", "#8c8670", "path", "path", 2.8),
    Kind("path", _L, "0620000", "#92928a", "service", "path", 2),
    Kind("pavement", _L, "0710000", "#989690", "path", None, 2),
    Kind("tram", _L, "0500087", "#868480", "rail", "tram", 2.4),
    Kind("rail", _L, "0400088", "#8a8884", "service", "rail", 3.2),
    Kind("service", _L, "0810003", "#8c8e8c", "street", "service", 4),
    Kind("street", _L, "0800005", "#888a8a", "ground", "street", 6.5),
    Kind("ramp", _L, "0800007", "#8c8e8e", "avenue", "ramp", 6.5),
    Kind("avenue", _L, "0800008", "#8c8e8e", "street", "avenue", 9),
    Kind("highway", _L, "0800018", "#8c8e8e", "avenue", "highway", 10),
    Kind("motorway", _L, "0800028", "#8c8e8e", "highway", "motorway", 11),
    Kind("shed", _B, "6400000", "#8c8c88", "house", "building", varied=True),
    Kind("house", _B, "8400030", "#96786c", "building", "building", varied=True),
    Kind("building", _B, "8400034", "#948682", "house", "building", varied=True),
    Kind("hall", _B, "8800006", "#b0b2b2", "building", "building", varied=True),
)
"""Of the ways, later rows cover earlier ones."""

NUMBERS = {kind.name: number for number, kind in enumerate(KINDS)}
PENS = {kind.name: kind.pen for kind in KINDS}
UNMAPPED = frozenset(name for name, pen in PENS.items() if pen is None)
"""The kinds that a street map in rsgan's own style does not show."""

_SHED_AREA, _HOUSE_AREA = 40, 260
_HALL_WIDTH = 20


def kin(name: str) -> Iterator[str]:
    """A kind, then each that may stand in for it, the nearest first and ground last."""
    seen: list[str] = []
    following: str | None = name
    while following and following not in seen:
        seen.append(following)
        following = KINDS[NUMBERS[following]].like
    return iter(dict.fromkeys([*seen, "ground"]))


def building_kinds(areas: NDArray[np.float64], outlines: NDArray[np.float64]) -> NDArray[np.uint8]:
    """The numbers of the kinds that buildings of no stated type take, by their size in metres."""
    sizes = areas < _SHED_AREA, areas < _HOUSE_AREA, 2 * areas < _HALL_WIDTH * outlines
    kinds = [NUMBERS[name] for name in ("shed", "house", "building")]
    return np.select(sizes, kinds, NUMBERS["hall"]).astype(np.uint8)


class KindPatch(NamedTuple):
    """A box of the kind raster. Each pixel of ``objects`` names a row of the other arrays.

    Attributes:
        kinds: Numbers in ``KINDS``.
        keys: What the object's colour is drawn by, with the seed. It follows from the object's
            place on the ground, and is the same in every box. Objects of a varied kind have an
            outline between them where their keys differ.
        directions: The object's long axis as ``exp(2j * angle)``, the angle running from the
            columns' direction towards the rows'. It is shorter where unsure, and 0 where unknown.
        colours: ``0xRRGGBB`` where the data states a colour, else ``NO_COLOUR``.
    """

    objects: NDArray[np.intp]
    kinds: NDArray[np.uint8]
    keys: NDArray[np.uint64]
    directions: NDArray[np.complex128]
    colours: NDArray[np.int32]


class KindRaster(Protocol):
    """Kinds on the pixels that a model works on, to be read on any thread."""

    def read(self, box: Box) -> KindPatch:
        """Any box, even past the scene's edge. No pixel depends on the box that it is read in."""


Purpose = Literal["map", "training map", "kinds"]
"""A map leaves some kinds out. One for training gives a colour to each class that it lacks."""


@runtime_checkable
class Drawn(Protocol):
    """A source that knows its kinds, so that they need not be read from its pixels."""

    def kinds_on(self, lattice: Lattice) -> KindRaster: ...
