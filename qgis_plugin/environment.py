"""The environment of a child process: the user's, without what QGIS has added for itself.

It imports nothing of QGIS.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

# QGIS's values for these steer its own Python, Qt, GDAL and PROJ, and break those of a wheel.
_QGIS_ONLY = (
    "__PYVENV_LAUNCHER__",
    "GDAL_DATA",
    "GDAL_DRIVER_PATH",
    "GEOTIFF_CSV",
    "OSGEO4W_",
    "PROJ_",
    "PYTHON",
    "QGIS_",
    "QT_",
    "VIRTUAL_ENV",
)
# A QGIS that is installed here shares these folders with the rest of the system.
_SHARED_PREFIXES = (Path("/"), Path("/usr"), Path("/usr/local"))
_WINDOWS_FOLDERS = ("System32", "", "System32/Wbem")


def clean_environment(
    inherited: Mapping[str, str], qgis_folders: Iterable[str], program: str
) -> dict[str, str]:
    """What ``program`` is to get of ``inherited``. No path in it lies in ``qgis_folders``."""
    roots = [Path(each) for each in qgis_folders if each and Path(each) not in _SHARED_PREFIXES]
    clean = {}
    for name, value in inherited.items():
        entries = value.split(os.pathsep)
        kept = [each for each in entries if not any(map(Path(each).is_relative_to, roots))]
        if kept and not name.startswith(_QGIS_ONLY):
            clean[name] = os.pathsep.join(kept)
    if os.name == "nt":
        # Windows looks for DLLs on PATH, and ONNX Runtime crashes on an older C++ runtime.
        system = (Path(inherited["SYSTEMROOT"], each) for each in _WINDOWS_FOLDERS)
        clean["PATH"] = os.pathsep.join(map(str, [Path(program).parent, *system]))
    return clean
