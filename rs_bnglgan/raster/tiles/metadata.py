"""What a pyramid says of itself, in the terms of MBTiles and TileJSON."""

import html
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...geo.box import Box
from ...geo.web_mercator import TILE, degrees_of
from .formats import MARK


def credit_in(metadata: Mapping[str, Any]) -> str | None:
    """As plain text. That of a set of tiles is HTML."""
    attribution = re.sub(r"<[^<>]*>", "", str(metadata.get("attribution") or ""))
    return str(metadata.get("TIFFTAG_COPYRIGHT") or html.unescape(attribution).strip()) or None


@dataclass(frozen=True)
class TileMetadata:
    """``extent`` is in the world's pixels at the last of ``zooms``. ``tags`` are a GeoTIFF's."""

    name: str
    extension: str
    extent: Box
    zooms: range
    tags: Mapping[str, str]

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        return degrees_of(self.extent, self.zooms[-1])

    @property
    def centre(self) -> tuple[float, float, int]:
        """Longitude, latitude, and the zoom at which a window shows about all of it."""
        west, south, east, north = self.bounds
        out = (max(self.extent.shape) // (4 * TILE)).bit_length()
        return (west + east) / 2, (south + north) / 2, max(self.zooms[0], self.zooms[-1] - out)

    @property
    def credit(self) -> str:
        return ". ".join(filter(None, ["Synthetic imagery", self.tags.get("TIFFTAG_COPYRIGHT")]))

    def fields(self) -> dict[str, Any]:
        """Web maps show ``attribution`` as HTML, so it is escaped."""
        return {
            "name": self.name,
            "description": f"{MARK} Not an observation.",
            "attribution": html.escape(self.credit, quote=False),
            "type": "overlay",
            "version": "1.0.0",
            "format": self.extension.replace("jpeg", "jpg"),
            "minzoom": self.zooms[0],
            "maxzoom": self.zooms[-1],
            "bounds": self.bounds,
            "center": self.centre,
            **self.tags,
        }
