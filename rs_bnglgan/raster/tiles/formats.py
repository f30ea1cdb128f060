"""What a pyramid's name and options ask for, and how its tiles are encoded."""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ...errors import OptionError
from ...files import Name
from ...geo.web_mercator import MAX_ZOOM
from ..formats import Format

if TYPE_CHECKING:
    from PIL import Image

FOLDER, MBTILES, PMTILES = "folder", "mbtiles", "pmtiles"
TEMPLATE = "{z}/{x}/{y}"

MARK = "Synthetic pixels from a GAN, made by rsgan."
"""Every file of a pyramid holds this, which also tells it from files that are not rsgan's."""

_CODECS = {"jpg": "JPEG", "jpeg": "JPEG", "webp": "WEBP", "png": "PNG"}
# PMTiles states one type for all its tiles, so it gets one that can be transparent.
_USUAL = {MBTILES: "jpg", PMTILES: "webp", FOLDER: "png"}
_QUALITY = 90
_XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><RDF xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    f'<Description xmlns:dc="http://purl.org/dc/elements/1.1/" dc:source="{MARK}"/></RDF>'
    "</x:xmpmeta>"
).encode()


def container_of(out: Name) -> str | None:
    """The kind of pyramid that a name asks for, if it asks for one."""
    path = Path(out)
    if re.search(r"\{-?[xyz]\}", os.fspath(out), re.I):
        return FOLDER
    suffix = path.suffix.lower().lstrip(".")
    return suffix if suffix in (MBTILES, PMTILES) else None


def split_template(out: Name) -> tuple[Path, str]:
    """The folder that ``DIR/{z}/{x}/{y}.png`` names, and its tiles' extension."""
    path = Path(out)
    if "/".join(path.with_suffix("").parts[-3:]) != TEMPLATE or path.suffix[1:] not in _CODECS:
        raise OptionError(
            f'A folder of tiles is named as in "tiles/{TEMPLATE}.png", with .png, .jpg or .webp, '
            f"and not as {out}."
        )
    folder = path.parents[2]
    return folder.resolve() if folder.name in ("", "..") else folder, path.suffix[1:]


def parse_zooms(zooms: object) -> tuple[int, int]:
    """The first and last of ``"12-18"``, ``(12, 18)`` or ``range(12, 19)``. ``18`` is one zoom."""
    if isinstance(zooms, range) and zooms and zooms.step == 1:
        zooms = zooms[0], zooms[-1]
    text = "-".join(map(str, zooms)) if isinstance(zooms, tuple | list) else str(zooms)
    if match := re.fullmatch(r"\s*(\d{1,2})\s*(?:[-\N{EN DASH}]\s*(\d{1,2})\s*)?", text):
        first, last = int(match[1]), int(match[2] or match[1])
        if first <= last <= MAX_ZOOM:
            return first, last
    raise OptionError(
        f"--zooms takes one zoom or a rising range up to {MAX_ZOOM}, such as 12-18, not {text}."
    )


@dataclass(frozen=True)
class PyramidFormat(Format):
    """``driver`` is the container. Without a ``first_zoom``, it goes up until all fits a tile."""

    extension: str
    first_zoom: int | None

    @classmethod
    def of(
        cls, container: str, extension: str | None, zooms: str | None, options: Mapping[str, object]
    ) -> Self:
        extension = (extension or _USUAL[container]).lower().lstrip(".")
        if extension not in _CODECS:
            raise OptionError(f"--format must be jpg, webp or png for tiles, not {extension}.")
        chosen = {key.upper(): str(value) for key, value in options.items()}
        if unknown := sorted(chosen.keys() - {"QUALITY"}):
            raise OptionError(
                f"Tiles take no --co {unknown[0]}, only QUALITY. --format chooses jpg, webp or png."
            )
        if chosen and extension == "png":
            raise OptionError("PNG tiles lose nothing, so they have no --co QUALITY.")
        if not re.fullmatch(r"100|[1-9]\d?", quality := chosen.get("QUALITY", str(_QUALITY))):
            raise OptionError(f"--co QUALITY must be a whole number from 1 to 100, not {quality}.")
        first = None if zooms is None else parse_zooms(zooms)[0]
        return cls(container, {"QUALITY": quality}, None, extension, first)

    @property
    def codec(self) -> str:
        return _CODECS[self.extension]

    def encode(self, tile: "Image.Image") -> bytes:
        """JPEG has no transparency, so a tile with an alpha band becomes a PNG in its place."""
        from PIL.PngImagePlugin import PngInfo

        codec = "PNG" if self.codec == "JPEG" and tile.mode == "RGBA" else self.codec
        settings: dict[str, Any] = {"quality": int(self.options["QUALITY"])}
        if codec == "JPEG":  # Halved colour planes would be smoothed in a tile, but not across two.
            settings |= {"subsampling": "4:4:4", "comment": MARK}
        elif codec == "WEBP":
            settings |= {"method": 0, "xmp": _XMP}
        else:
            settings = {"compress_level": 1, "pnginfo": PngInfo()}
            settings["pnginfo"].add_text("Comment", MARK)
        tile.save(buffer := io.BytesIO(), codec, **settings)
        return buffer.getvalue()
