"""Checks the options that ask for web tiles against each other and the output's name."""

from collections.abc import Mapping
from typing import Any

from ...errors import OptionError
from ...files import Name
from .formats import FOLDER, TEMPLATE, container_of, split_template


def read_tiles_request(
    out: Name, extension: str | None, given: Mapping[str, Any]
) -> tuple[Name, dict[str, Any]]:
    """The file or folder to write, and the fields of ``Options`` that its name settles."""
    container, web = container_of(out), given.get("web_optimised")
    has = {name for name, value in given.items() if value is not None and value is not False}
    if (container or web) and "like" in has:
        raise OptionError("Web tiles have a grid of their own, so leave --like out.")
    if container is None:
        if "zooms" in has:
            raise OptionError(
                "--zooms is for a pyramid of tiles. Give --out a .mbtiles, a .pmtiles or "
                f'"DIR/{TEMPLATE}.png".'
            )
        if extension:
            raise OptionError(
                f"--format is for a folder, or for tiles. The name {out} gives a file's format."
            )
        return out, {}
    if {"zooms", "pixel_size"} <= has:
        raise OptionError("The last of --zooms sets the pixel size, so leave --pixel-size out.")
    for name in sorted(has & {"cog", "web_optimised", "nodata"}):
        flag = f"--{name.replace('_', '-')}"
        raise OptionError(f"{flag} is for a GeoTIFF, and {out} is a pyramid of tiles.")
    if container == FOLDER:
        asked, (out, extension) = extension, split_template(out)
        if asked and asked.lower().lstrip(".") != extension:
            raise OptionError(f"The tiles are named .{extension}, so leave --format out.")
    return out, {"pyramid": container, "tile_format": extension}
