"""The provider's settings, and what ``rsgan qgis`` recorded when it built the plugin."""

import json
import shutil
from pathlib import Path

from qgis.core import QgsProcessingException, QgsSettings

HOME = Path(__file__).parent
PROGRAM = "RSGAN_PROGRAM"
WEB_LIMIT, WEB_DEFAULT = "RSGAN_WEB_MEGAPIXELS", 50
WHERE = "Settings > Options > Processing > Providers > rsgan"

_RECORDED = json.loads((HOME / "recorded.json").read_bytes())
VERSION: str = _RECORDED["version"]
DEFAULT_MODEL: str = _RECORDED["default"]
STARTERS: list[str] = _RECORDED["starters"]
PRESETS: list[str] = _RECORDED["presets"]


def program() -> str:
    """The rsgan in the settings, else the one that built the plugin, else the one on PATH."""
    if chosen := _stored(PROGRAM):
        if found := shutil.which(chosen):
            return found
        raise QgsProcessingException(f"{chosen} is not a program. Correct it in {WHERE}.")
    if found := shutil.which(_RECORDED["program"] or "rsgan") or shutil.which("rsgan"):
        return found
    raise QgsProcessingException(
        "The rsgan program was not found. Install it in a Python environment of its own, and "
        f"give its path (bin/rsgan, or Scripts\\rsgan.exe on Windows) in {WHERE}."
    )


def web_megapixels() -> float:
    return float(_stored(WEB_LIMIT) or WEB_DEFAULT)


def _stored(name: str) -> str:
    return str(QgsSettings().value(f"Processing/Configuration/{name}") or "")
