"""The provider's settings, and what ``rsgan qgis`` recorded when it built the plugin."""

import json
import os
import shutil
from pathlib import Path

from qgis.core import QgsProcessingException, QgsSettings
from qgis.PyQt.QtCore import QStandardPaths

HOME = Path(__file__).parent
PROGRAM = "RSGAN_PROGRAM"
WEB_LIMIT, WEB_DEFAULT = "RSGAN_WEB_MEGAPIXELS", 50
WHERE = "Settings > Options > Processing > Providers > rsgan"

_RECORDED = json.loads((HOME / "recorded.json").read_bytes())
VERSION: str = _RECORDED["version"]
DEFAULT_MODEL: str = _RECORDED["default"]
STARTERS: list[str] = _RECORDED["starters"]
PRESETS: list[str] = _RECORDED["presets"]
PYTHON: str = _RECORDED["python"]
WHEEL = HOME / f"rs_bnglgan-{VERSION}-py3-none-any.whl"


def program() -> str:
    """The rsgan in the settings, else the one that built the plugin, its own, or that on PATH."""
    if chosen := _stored(PROGRAM):
        if found := shutil.which(chosen):
            return found
        raise QgsProcessingException(f"{chosen} is not a program. Correct it in {WHERE}.")
    own = own_program("rsgan") if _own_version() == VERSION else None
    for name in filter(None, [_RECORDED["program"], own, "rsgan"]):
        if found := shutil.which(name):
            return found
    if WHEEL.is_file():
        state = "is of another version than this plugin" if _own_version() else "is not set up yet"
        raise QgsProcessingException(
            f'The rsgan program {state}. Run "Set up rsgan" in the Processing Toolbox.'
        )
    raise QgsProcessingException(
        "The rsgan program was not found. Install it in a Python environment of its own, and "
        f"give its path (bin/rsgan, or Scripts\\rsgan.exe on Windows) in {WHERE}."
    )


def own_folder() -> Path:
    """Not in the QGIS profile, which Windows may copy to a server at every sign-out."""
    place = QStandardPaths.StandardLocation.GenericDataLocation
    return Path(QStandardPaths.writableLocation(place), "rsgan")


def own_program(name: str) -> str:
    within = f"Scripts/{name}.exe" if os.name == "nt" else f"bin/{name}"
    return str(own_folder() / "environment" / within)


def uses_own_program() -> bool:
    return Path(program()) == Path(own_program("rsgan"))


def ready_file() -> Path:
    """It holds the version that was last set up."""
    return own_folder() / "environment" / "rsgan-version.txt"


def web_megapixels() -> float:
    return float(_stored(WEB_LIMIT) or WEB_DEFAULT)


def _own_version() -> str:
    return ready_file().read_text() if ready_file().is_file() else ""


def _stored(name: str) -> str:
    return str(QgsSettings().value(f"Processing/Configuration/{name}") or "")
