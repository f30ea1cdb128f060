"""What a model of kinds knows of each kind: its traits, and the colours that it may have."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ..cartography.kinds import KINDS, TRAITS, kin
from ..cartography.style import channels
from .record import Record

_Traits = Annotated[str, Field(pattern=rf"^[0-8]{{{len(TRAITS)}}}$")]
_Colour = Annotated[str, Field(pattern=r"^#[0-9a-f]{6}$")]
_Colours = Annotated[tuple[_Colour, ...], Field(min_length=1)]


class Palette(Record):
    """``traits`` holds only the kinds that the model learnt. Each other borrows from its kin.

    An object of a kind takes one of that kind's ``colours``.
    """

    traits: dict[str, _Traits]
    colours: dict[str, _Colours]

    @model_validator(mode="after")
    def _knows_the_ground(self) -> Self:
        if "ground" not in self.traits:
            raise ValueError("traits must have ground")
        return self

    @property
    def borrowed(self) -> dict[str, str]:
        """Each kind that the model did not learn, and the one that stands in for it."""
        unknown = (kind.name for kind in KINDS if kind.name not in self.traits)
        return {name: next(filter(self.traits.__contains__, kin(name))) for name in unknown}

    @cached_property
    def trait_table(self) -> NDArray[np.uint8]:
        """A row of digits for each of ``KINDS``."""
        borrowed = self.borrowed
        rows = (self.traits[borrowed.get(kind.name, kind.name)] for kind in KINDS)
        return np.array([list(map(int, row)) for row in rows], np.uint8)

    @cached_property
    def colour_tables(self) -> list[NDArray[np.float64]]:
        """Rows of RGB for each of ``KINDS``."""
        listed = (self.colours.get(kind.name, (kind.colour,)) for kind in KINDS)
        return [np.array(list(map(channels, colours)), np.float64) for colours in listed]
